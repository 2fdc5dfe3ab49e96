"""Apart from the rest, so that a project without an orch branch pays for no further import."""

from taskplane.errors import UserError
from taskplane.git.repository import Repository
from taskplane.settings.workspace import Workspace


def orch_branches(workspace: Workspace) -> list[str]:
    """Those of any repository, oldest first. Outside git there are none."""
    try:
        repositories = filter(Repository.exists, map(Repository, workspace.repositories().values()))
        names = {name for each in repositories for name in each.branches("orch/")}
    except UserError:
        return []
    return sorted(names, key=lambda name: (name.rpartition("-")[2], name))

"""What must hold before a batch goes to a cluster."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from taskplane.git.repository import Repository
from taskplane.git.submodules import declares_submodules
from taskplane.hosts.ray.errors import HeadLost, TokenRefused
from taskplane.hosts.ray.nodes import Nodes
from taskplane.hosts.ray.reservations import room_of, wish_of
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import batches_on_nodes
from taskplane.worktrees.setup import INCLUDE_FILE

_LOCALLY = "run it on this machine, with `--cluster local`"


def check_cluster(workspace: Workspace, config: Config, address: str) -> list[Problem]:
    """Returns what the batch can live with."""
    check_portable(workspace)
    room = room_of(config.cluster)
    with closing(Nodes(address)) as nodes, nodes.link().driver() as driver:
        members = nodes.members()
        driver.reserve(0, room, 0)  # Only to hear whether Ray would refuse the wish.
        driver.release(0)
    found = caveats(workspace, config)
    if not any(map(room.times_in, members)):
        found.append(Problem(f"no node has {wish_of(config.cluster)}, so the tasks wait until one joins"))
    return found


def check_token(address: str) -> None:
    """An engine keeps the environment that it starts with. A head that is away, it waits for."""
    with closing(Nodes(address)) as nodes:
        try:
            nodes.link()
        except HeadLost as error:
            if isinstance(error, TokenRefused):
                raise


def check_portable(workspace: Workspace) -> None:
    """What a lane committed to either would stay on its node."""
    for repo, root in workspace.repositories().items():
        if declares_submodules(root):
            raise UserError(f"a bundle cannot carry the submodules{in_repo(repo)} to a node", hint=_LOCALLY)
        if Repository(root).uses_lfs():
            raise UserError(f"a bundle cannot carry the LFS files{in_repo(repo)} to a node", hint=_LOCALLY)


def caveats(workspace: Workspace, config: Config) -> list[Problem]:
    found = []
    if unset := [name for name in config.cluster.send_variables if name not in os.environ]:
        found.append(Problem(f"cluster.sendVariables names {listed(unset)}, which this shell does not set"))
    if left := sorted(batches_on_nodes(workspace)):
        found.append(
            Problem(f"batch {listed(left)} has lanes on nodes; if it has ended, run `taskplane clean`")
        )
    for repo, root in workspace.repositories().items():
        settings = config.worktrees_in(repo)
        if settings.copy_files or settings.link_files or _has_include_file([root, workspace.root]):
            words = f"the untracked files{in_repo(repo)} are not sent, so each node needs its own"
            found.append(Problem(f"{words} in its mirror; `taskplane doctor` says where that is"))
    return found


def _has_include_file(folders: Iterable[Path]) -> bool:
    return any((folder / INCLUDE_FILE).is_file() for folder in folders)

"""Finding out that a task started early on work that has since been skipped or redone."""

from collections.abc import Sequence

from taskplane.core.events import EarlyBase
from taskplane.git.repository import Repository


def outdated_base(
    repository: Repository, repo: str, work: str, bases: Sequence[EarlyBase], onto: str
) -> str | None:
    """Return the newest early base in the history of `work` that has a prerequisite which `onto` lacks."""
    for base in reversed(bases):
        prerequisites = (commits[repo] for commits in base.works.values() if repo in commits)
        is_outdated = not all(repository.contains(onto, commit) for commit in prerequisites)
        if is_outdated and repository.contains(work, base.commits[repo]):
            return base.commits[repo]
    return None

"""What a workspace consists of. `workspace_file` reads it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from taskplane.errors import Problem
from taskplane.git.clone import is_vacant
from taskplane.roots import RepoRoot
from taskplane.text import listed, suggestion


@dataclass(frozen=True)
class Member:
    root: RepoRoot
    default_branch: str | None = None
    url: str | None = field(default=None, repr=False)  # It may hold a password.
    listed_at: str = ""  # The file and line, for messages.

    @property
    def awaits_clone(self) -> bool:
        return self.url is not None and is_vacant(self.root)


@dataclass(frozen=True)
class Definition:
    members: dict[str, Member]
    tasks_root: str  # From the workspace's root.
    default_repo: str
    packet_repo: str
    strict: bool
    tasks_root_at: str = ""  # The file and line, for messages.
    warnings: tuple[Problem, ...] = ()


def unknown_repo(id: str, known: Iterable[str]) -> str:
    """The end of a sentence about an ID that the workspace does not have."""
    ids = list(known)
    return f"{id}, which is no repository of the workspace ({listed(ids)}){suggestion(id, ids)}"

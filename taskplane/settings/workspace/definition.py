"""What a workspace consists of. `workspace_file` reads it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import count

from taskplane.git.transfer import is_vacant
from taskplane.util.errors import Problem
from taskplane.util.roots import RepoRoot
from taskplane.util.text import listed, slug, suggestion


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


MAX_ID_LENGTH = 64


def repo_id(name: str, taken: Collection[str] = ()) -> str:
    """The valid and free ID that is most like `name`."""
    stem = slug(name, MAX_ID_LENGTH) or "repo"
    return next(id for n in count(1) if (id := f"{stem}-{n}" if n > 1 else stem) not in taken)

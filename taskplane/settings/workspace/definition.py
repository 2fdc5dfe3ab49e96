"""The repositories and routing of a workspace, and how `taskplane-workspace.yaml` is read to get them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, count

from taskplane.git.transfer import is_vacant
from taskplane.util.errors import Problem
from taskplane.util.roots import RepoRoot
from taskplane.util.text import listed, slug, suggestion

_MAX_GENERATED_ID_LENGTH = 64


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
    tasks_root: str  # Relative to the workspace's root.
    default_repo: str
    packet_repo: str  # The repository that holds the task folders.
    strict: bool
    tasks_root_at: str = ""  # The file and line, for messages.
    warnings: tuple[Problem, ...] = ()


def unknown_repo(id: str, known: Iterable[str]) -> str:
    """Return the end of an error message about a repository ID that the workspace does not have."""
    ids = list(known)
    return f"{id}, which is no repository of the workspace ({listed(ids)}){suggestion(id, ids)}"


def repo_id(name: str, taken: Collection[str] = ()) -> str:
    """Make a valid repository ID from `name`, with a number appended if the ID is taken."""
    stem = slug(name, _MAX_GENERATED_ID_LENGTH) or "repo"
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(id for id in candidates if id not in taken)

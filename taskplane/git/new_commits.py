"""The commits that were made in a lane."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from taskplane.git.command import GitError, git
from taskplane.git.private_repo.repository import PrivateRepository
from taskplane.git.worktree import Worktree
from taskplane.util.files import text_if_any

_HEAD_LOG = "logs/HEAD"


@dataclass(frozen=True)
class NewCommits:
    parents: Mapping[str, list[str]]

    @classmethod
    def find(cls, repository: PrivateRepository, known: Iterable[str]) -> "NewCommits":
        """On any branch, in the stash or in a reflog; but not the user's, a remote's or the `known` ones."""
        old = ("--not", "--remotes", *repository.borrowed(), *known)
        listing = git(repository.root, "rev-list", "--parents", "--ignore-missing", "--all", "--reflog", *old)
        return cls({commit: parents for commit, *parents in map(str.split, listing.stdout.splitlines())})

    @property
    def heads(self) -> list[str]:
        """Together they have all the others in their histories."""
        below = {parent for parents in self.parents.values() for parent in parents}
        return [commit for commit in self.parents if commit not in below]

    def history_of(self, *tips: str) -> tuple[set[str], set[str]]:
        """The new commits in the history of the `tips`, and the older commits that those build on."""
        new, bases, pending = set[str](), set[str](), list(tips)
        while pending:
            if (commit := pending.pop()) not in self.parents:
                bases.add(commit)
            elif commit not in new:
                new.add(commit)
                pending += self.parents[commit]
        return new, bases


def fetched_commits(worktree: Worktree) -> list[str]:
    """What the last `git fetch` or `git pull` brought from another repository, also to no remote's branch."""
    with suppress(GitError):  # The worktree is gone.
        lines = text_if_any(worktree.git_dir / "FETCH_HEAD").split("\n")
        return [line.split("\t")[0] for line in lines if "\t" in line and not line.endswith(" of .")]
    return []


class _Move(NamedTuple):
    """An entry of HEAD's reflog."""

    old: str
    new: str
    is_checkout: bool

    @classmethod
    def parse(cls, line: str) -> "_Move":
        old, new, _ = line.split(" ", 2)
        return cls(old, new, "\tcheckout: " in line)


def visited_commits(worktree: Worktree) -> list[str]:
    """Where HEAD was since `forget_visits`. A checkout that the next one undid has left no file behind."""
    lines = text_if_any(worktree.git_dir / _HEAD_LOG).split("\n")
    moves = [_Move.parse(line) for line in lines if "\t" in line]
    return [
        move.new
        for move, later in zip_longest(moves, moves[1:])
        if not (move.is_checkout and later and later.is_checkout and later.old == move.new)
    ]


def forget_visits(worktree: Worktree) -> None:
    """The caller has pinned those commits."""
    (worktree.git_dir / _HEAD_LOG).unlink(missing_ok=True)

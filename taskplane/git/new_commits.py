"""Finding the commits that were made, fetched or checked out in a lane."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

from taskplane.git.command import GitError, git
from taskplane.git.private_repo.repository import PrivateRepository
from taskplane.git.worktree import Worktree
from taskplane.util.files import text_if_any

_HEAD_LOG = "logs/HEAD"
_REFLOG_ENTRY = re.compile(r"^(?P<old>\w+) (?P<new>\w+) .*?\t(?P<checkout>checkout: )?", re.MULTILINE)


@dataclass(frozen=True)
class NewCommits:
    parents: Mapping[str, list[str]]

    @classmethod
    def find(cls, repository: PrivateRepository, known: Iterable[str]) -> Self:
        """Search all refs, the stash and reflogs, leaving out the user's, remotes' and `known` commits."""
        excluded = ("--not", "--remotes", *repository.borrowed(), *known)
        options = ("--parents", "--ignore-missing", "--all", "--reflog")
        listing = git(repository.root, "rev-list", *options, *excluded)
        return cls({commit: parents for commit, *parents in map(str.split, listing.stdout.splitlines())})

    @property
    def heads(self) -> list[str]:
        """The new commits that have no new child. Their histories contain all the others."""
        all_parents = {parent for parents in self.parents.values() for parent in parents}
        return [commit for commit in self.parents if commit not in all_parents]

    def history_of(self, *tips: str) -> tuple[set[str], set[str]]:
        """Return the new commits in the history of `tips`, and the older commits that they build on."""
        new, bases, pending = set[str](), set[str](), list(tips)
        while pending:
            if (commit := pending.pop()) not in self.parents:
                bases.add(commit)
            elif commit not in new:
                new.add(commit)
                pending += self.parents[commit]
        return new, bases


def fetched_commits(worktree: Worktree) -> list[str]:
    """Return what the last `git fetch` or `git pull` got from another repository, even without a branch."""
    with suppress(GitError):  # The worktree is gone.
        lines = text_if_any(worktree.git_dir / "FETCH_HEAD").split("\n")
        return [line.split("\t")[0] for line in lines if "\t" in line and not line.endswith(" of .")]
    return []


def visited_commits(worktree: Worktree) -> list[str]:
    """Return where HEAD has been since its reflog was cleared, except for checkouts undone at once."""
    entries = list(_REFLOG_ENTRY.finditer(text_if_any(worktree.git_dir / _HEAD_LOG)))
    # A checkout that was undone at once has left no file behind.
    return [
        entry["new"]
        for entry, later in zip_longest(entries, entries[1:])
        if not (entry["checkout"] and later and later["checkout"] and later["old"] == entry["new"])
    ]


def clear_head_reflog(worktree: Worktree) -> None:
    """Clear HEAD's reflog. The caller has saved the commits in it."""
    (worktree.git_dir / _HEAD_LOG).unlink(missing_ok=True)

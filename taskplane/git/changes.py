"""How a worktree differs from a commit."""

from collections.abc import Sequence
from pathlib import Path

from taskplane.git.worktree import Worktree

_PLAIN = ("--no-ext-diff", "--no-color", "--no-relative", "--ignore-submodules=none")


def changes_since_fork(worktree: Worktree, branch: str, otherwise: str) -> dict[str, str]:
    """Each path that differs, committed or not, from where HEAD left `branch`: A, D, M or T."""
    diff = ("diff", *_PLAIN, "-z", "--name-status", "--no-renames")
    found = worktree.git(*diff, "--merge-base", f"refs/heads/{branch}", "--", accept=(0, 128))
    fields = (worktree.git(*diff, otherwise, "--") if found.code else found).fields
    untracked = worktree.git("ls-files", "-z", "--others", "--exclude-standard").fields
    changes = dict(zip(fields[1::2], fields[::2], strict=True))
    return changes | {path: "M" if path in changes else "A" for path in untracked}


def fork_point(worktree: Worktree, branch: str, otherwise: str) -> str:
    return worktree.git("merge-base", f"refs/heads/{branch}", "HEAD", accept=(0, 1, 128)).line or otherwise


def is_exactly(worktree: Worktree, commit: str) -> bool:
    """At that commit, with nothing changed or new."""
    lines = worktree.git("status", "--porcelain=v2", "--branch", "-unormal").stdout.splitlines()
    return f"# branch.oid {commit}" in lines and all(line.startswith("#") for line in lines)


def take_from(worktree: Worktree, commit: str, paths: Sequence[str]) -> None:
    worktree.git("checkout", commit, "--", *(f":(literal){path}" for path in paths))


def write_patch(worktree: Worktree, base: str, without: Sequence[str], file: Path) -> None:
    excluded = (f":(exclude,literal){path}" for path in without)
    worktree.git("diff", *_PLAIN, "--stat", "--patch", f"--output={file}", base, "HEAD", "--", ".", *excluded)


def differs_from(worktree: Worktree, commit: str, without: Sequence[str]) -> bool:
    """Whether anything but `without` does, committed or not. Git may have lost the commit."""
    paths = ("--", ".", *(f":(exclude,literal){path}" for path in without))
    changed = worktree.git("diff", *_PLAIN, "--quiet", commit, *paths, accept=(0, 1, 128)).code
    return bool(changed or worktree.git("ls-files", "--others", "--exclude-standard", *paths).stdout)

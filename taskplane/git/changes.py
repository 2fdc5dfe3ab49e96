"""How a worktree differs from a commit."""

from collections.abc import Sequence
from pathlib import Path

from taskplane.git.conflicts import merge_heads
from taskplane.git.repository import literal_pathspecs
from taskplane.git.worktree import Worktree

_PLAIN = ("--no-ext-diff", "--no-color", "--no-relative", "--ignore-submodules=none")


def changes_since(worktree: Worktree, base: str) -> dict[str, str]:
    """Return the status (A, D, M or T) of each path that differs from `base`, committed or not."""
    fields = worktree.git("diff", *_PLAIN, "-z", "--name-status", "--no-renames", base, "--").fields
    untracked = worktree.git("ls-files", "-z", "--others", "--exclude-standard").fields
    changes = dict(zip(fields[1::2], fields[::2], strict=True))
    return changes | {path: "M" if path in changes else "A" for path in untracked}


def fork_points(worktree: Worktree, tip: str) -> list[str]:
    """Return the latest commits in `tip`'s history that HEAD has, or that a merge in progress brings.

    There can be several if the work started on a task that has landed since.
    """
    if worktree.loose_head() == tip:
        return [tip]
    listing = ("merge-base", "--all", tip, "HEAD", *merge_heads(worktree))
    return worktree.git(*listing, accept=(0, 1, 128)).stdout.split() or [tip]


def is_clean_at(worktree: Worktree, commit: str, forced: Sequence[str] = ()) -> bool:
    """Whether the worktree is clean and at `commit`. Under `forced`, ignored files count as changes too."""
    status = ("status", "--porcelain=v2", "--branch", "-unormal", "--ignore-submodules=none")
    lines = worktree.git(*status).stdout.splitlines()
    ignored = forced and worktree.git("ls-files", "--others", "--", *literal_pathspecs(forced)).stdout
    return f"# branch.oid {commit}" in lines and all(line.startswith("#") for line in lines) and not ignored


def last_commit_with(worktree: Worktree, path: str) -> str:
    if worktree.git("cat-file", "-e", f"HEAD:{path}", accept=(0, 1, 128)).code == 0:
        return "HEAD"
    deletion = worktree.repository.last_change(worktree.head(), path)
    return f"{deletion}^" if deletion else "HEAD"


def check_out_paths(worktree: Worktree, commit: str, paths: Sequence[str]) -> None:
    """Check out `paths` from `commit`. A tracked file that `commit` lacks is removed."""
    worktree.git("checkout", "--no-overlay", commit, "--", *literal_pathspecs(paths))


def write_patch(worktree: Worktree, base: str, without: Sequence[str], file: Path) -> None:
    excluded = (f":(exclude,literal){path}" for path in without)
    worktree.git("diff", *_PLAIN, "--stat", "--patch", f"--output={file}", base, "HEAD", "--", ".", *excluded)


def differs_from(worktree: Worktree, commit: str, without: Sequence[str]) -> bool:
    """Whether any path outside `without` differs, committed or not. True if git has lost the commit."""
    paths = ("--", ".", *(f":(exclude,literal){path}" for path in without))
    changed = worktree.git("diff", *_PLAIN, "--quiet", commit, *paths, accept=(0, 1, 128)).code
    return bool(changed or worktree.git("ls-files", "--others", "--exclude-standard", *paths).stdout)

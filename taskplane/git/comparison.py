"""Comparing two versions for display. A worker may be busy, so nothing here locks a worktree."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.git.command import NO_HOOKS, GitOutput, git, scratch_folder
from taskplane.git.repository import Repository, nul_terminated
from taskplane.git.worktree import Worktree

_PLAIN = ("--find-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")
_PATCH = ("--patch", "--src-prefix=a/", "--dst-prefix=b/")
_CONFIG = {**NO_HOOKS, "core.quotePath": "false", "diff.suppressBlankEmpty": "false"}


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old_path: str  # It differs after a rename.
    old_mode: str  # Zeros if the file is new, and likewise below if it is deleted.
    new_mode: str
    lines: tuple[int, int] | None  # The lines added and removed, or None if git takes it for binary.
    version: str  # It changes whenever the file's patch does.


@dataclass(frozen=True)
class Comparison:
    folder: Path
    revisions: str
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def between(cls, repository: Repository, old: str, new: str) -> "Comparison":
        """Compare `new` with the commit at which it diverged from `old`."""
        return cls(repository.root, f"{old}...{new}")

    @classmethod
    @contextmanager
    def of_worktree(cls, worktree: Worktree, old: str) -> Iterator["Comparison"]:
        """Like `between`, for a worktree with its uncommitted and untracked files."""
        with scratch_folder(worktree.path) as scratch:
            index = worktree.copy_index(scratch)
            add = ("add", "--intent-to-add", "--ignore-errors", ".")
            git(worktree.path, *add, env=index, config=_CONFIG, accept=(0, 1, 128))
            yield cls(worktree.path, git(worktree.path, "merge-base", "HEAD", old).line, index)

    def text(self, without: Sequence[str], *, stat: bool) -> str:
        """Return what `git diff` shows."""
        return self._diff(("--stat",) if stat else _PATCH, _all_but(without)).stdout

    def files(self, without: Sequence[str]) -> list[ChangedFile]:
        fields = iter(self._diff(("--raw", "--numstat", "--no-abbrev", "-z"), _all_but(without)).fields)
        entries, counts = list[tuple[str, ...]](), dict[str, tuple[int, int] | None]()
        for first in fields:
            if first.startswith(":"):
                old_mode, new_mode, old_blob, new_blob, kind = first[1:].split()
                old_path = next(fields)
                path = next(fields) if kind[0] in "RC" else old_path
                entries.append(
                    (path, old_path, old_mode, new_mode, old_blob + self._content_id(path, new_blob))
                )
            else:
                added, removed, path = first.split("\t", 2)
                if not path:  # A rename's two paths follow.
                    _, path = next(fields), next(fields)
                counts[path] = None if added == "-" else (int(added), int(removed))
        return [
            ChangedFile(path, old_path, old_mode, new_mode, counts.get(path), version)
            for path, old_path, old_mode, new_mode, version in entries
        ]

    def patch(self, paths: Sequence[str], context: int, max_bytes: int) -> bytes:
        """Return the start of the patch of these files. An attribute cannot make a text file binary."""
        with scratch_folder(self.folder) as scratch:
            options = (*_PATCH, "--text", "--submodule=short", f"-U{context}", f"--output={scratch}/patch")
            self._diff(options, list(map(_exactly, paths)))
            with (scratch / "patch").open("rb") as file:
                return file.read(max_bytes)

    def generated(self, paths: Sequence[str]) -> dict[str, bool]:
        """Return what the `linguist-generated` attribute says of the paths that have it."""
        query = ("check-attr", "-z", "--stdin", "linguist-generated")
        fields = git(self.folder, *query, stdin=nul_terminated(paths), env=self.env).fields
        values = zip(fields[::3], fields[2::3], strict=True)
        return {path: value in ("set", "true") for path, value in values if value != "unspecified"}

    def _content_id(self, path: str, blob: str) -> str:
        """Git gives zeros for a file that is not staged."""
        if self.env and not blob.strip("0"):
            with suppress(OSError):
                return str((self.folder / path).lstat().st_ctime_ns)
        return blob

    def _diff(self, options: Sequence[str], paths: Sequence[str]) -> GitOutput:
        arguments = ("diff", *_PLAIN, *options, self.revisions, "--", *paths)
        return git(self.folder, *arguments, env=self.env, config=_CONFIG)


def _exactly(path: str) -> str:
    """Return a pathspec for this file alone. A literal one would also match all in a folder of that name."""
    return ":(glob)" + re.sub(r"[*?\[\\]|.\Z", r"\\\g<0>", path, flags=re.DOTALL)


def _all_but(paths: Sequence[str]) -> list[str]:
    return [".", *(f":(exclude,literal){path}" for path in paths)]

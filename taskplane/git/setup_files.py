"""Keeping the files that setup made, or that were copied from the user's checkout, out of commits."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from taskplane.git.private_repo.settings import PrivateSettings
from taskplane.git.repository import nul_terminated
from taskplane.git.worktree import Worktree
from taskplane.util.files import write_anew
from taskplane.util.redaction import is_env_file

_MAX_PATTERNS = 200  # Beyond this whole folders are excluded, as git tries each pattern on each file.


@dataclass(frozen=True)
class SuppliedFiles:
    worktree: Worktree
    settings: PrivateSettings

    def record(self, copied: Sequence[str]) -> None:
        """Exclude the paths `copied` from the user's checkout, and every other file that is untracked now."""
        paths = files = self._untracked()
        if len(files) > _MAX_PATTERNS:
            paths = self._untracked("--directory", "--no-empty-directory")
        # An agent may rewrite .gitignore, and setup's dependencies and env files must still stay out.
        ignored = self._untracked("--ignored", "--directory")
        ignored = [path for path in ignored if path.endswith("/") or is_env_file(PurePosixPath(path).name)]
        self._write("ignored", ignored)
        self._write("supplied", sorted({*files} - {*copied}))
        self._write("brought", copied)
        escaped = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in {*paths, *ignored, *copied})
        write_anew(self.settings.extra_excludes, os.fsencode("".join(f"/{path}\n" for path in escaped)))
        self.settings.hide_contents(copied)

    def made_by_setup(self) -> list[str]:
        """Return the files that setup made. A task may still commit one with `git add -f`."""
        return self._read("supplied")

    def copied_files(self) -> list[str]:
        """Return the copies of the user's files, and the links to them. No task may commit one."""
        return self._read("brought")

    def new_files(self) -> list[str]:
        """Return the files made since `record`. They are work, even in a folder that is excluded whole."""
        if not (made := self.made_by_setup()):
            return []
        ignored = tuple(self._read("ignored"))
        new = {*self._untracked()} - {*made, *self.copied_files()}
        return sorted(path for path in new if not path.startswith(ignored))

    def _untracked(self, *options: str) -> list[str]:
        listing = ("ls-files", "-z", "--others", "--exclude-standard", *options)
        return self.worktree.git(*listing, config={"core.excludesFile": os.devnull}).fields

    def _read(self, name: str) -> list[str]:
        file = self.worktree.git_dir / f"taskplane-{name}"
        return os.fsdecode(file.read_bytes()).split("\0")[:-1] if file.exists() else []

    def _write(self, name: str, paths: Sequence[str]) -> None:
        write_anew(self.worktree.git_dir / f"taskplane-{name}", os.fsencode(nul_terminated(paths)))

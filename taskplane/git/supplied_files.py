"""The files that were put into a worktree for its work, and that no commit may take."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from taskplane.git.private_repo.settings import PrivateSettings
from taskplane.git.repository import nul_ended
from taskplane.git.worktree import Worktree
from taskplane.util.redaction import is_env_file

_MOST_PATTERNS = 200  # Beyond this whole folders are excluded, as git tries each pattern on each file.


@dataclass(frozen=True)
class Supplied:
    worktree: Worktree
    settings: PrivateSettings

    def record(self, brought: Sequence[str]) -> None:
        """The paths `brought` from the user's checkout, and all else that is new and not ignored."""
        paths = files = self._untracked()
        if len(files) > _MOST_PATTERNS:
            paths = self._untracked("--directory", "--no-empty-directory")
        # An agent may rewrite .gitignore, and setup's dependencies and env files must still stay out.
        ignored = self._untracked("--ignored", "--directory")
        ignored = [path for path in ignored if path.endswith("/") or is_env_file(PurePosixPath(path).name)]
        self._write("ignored", ignored)
        self._write("supplied", sorted({*files} - {*brought}))
        self._write("brought", brought)
        patterns = (
            "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) + "\n" for path in {*paths, *ignored, *brought}
        )
        self.settings.extra_excludes.write_bytes(os.fsencode("".join(patterns)))
        self.settings.hide_contents(brought)

    def made_by_setup(self) -> list[str]:
        """A task may commit one of these with `git add -f`."""
        return self._read("supplied")

    def brought(self) -> list[str]:
        """The copies of the user's files, and the links to them. No task may commit one."""
        return self._read("brought")

    def newcomers(self) -> list[str]:
        """What was made since is work, even in a folder that is excluded whole."""
        if not (made := self.made_by_setup()):
            return []
        ignored = tuple(self._read("ignored"))
        return sorted(
            path for path in {*self._untracked()} - {*made, *self.brought()} if not path.startswith(ignored)
        )

    def _untracked(self, *options: str) -> list[str]:
        listing = ("ls-files", "-z", "--others", "--exclude-standard", *options)
        return self.worktree.git(*listing, config={"core.excludesFile": os.devnull}).fields

    def _read(self, name: str) -> list[str]:
        file = self.worktree.git_dir / f"taskplane-{name}"
        return os.fsdecode(file.read_bytes()).split("\0")[:-1] if file.exists() else []

    def _write(self, name: str, paths: Sequence[str]) -> None:
        (self.worktree.git_dir / f"taskplane-{name}").write_bytes(os.fsencode(nul_ended(paths)))

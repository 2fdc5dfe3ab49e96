"""The files that were put into a worktree for its work, and that no commit may take."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import git
from taskplane.git.repository import nul_ended

_MOST_PATTERNS = 200  # Beyond this whole folders are excluded, as git tries each pattern on each file.
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


@dataclass(frozen=True)
class Supplied:
    folder: Path
    git_dir: Path

    def git_config(self) -> dict[str, str]:
        return {"core.excludesFile": str(self._excludes)} if self._excludes.exists() else {}

    def record(self, users_excludes: Path) -> None:
        """All that is untracked now, and that the project does not ignore anyway."""
        paths = files = git(self.folder, *_UNTRACKED).fields
        if len(files) > _MOST_PATTERNS:
            paths = git(self.folder, *_UNTRACKED, "--directory", "--no-empty-directory").fields
        self._excludes.unlink(missing_ok=True)
        if files:
            self._list.write_bytes(os.fsencode(nul_ended(files)))
            patterns = "".join("\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in paths)
            # Our file takes the place of the user's own.
            inherited = users_excludes.read_bytes() if users_excludes.is_file() else b""
            self._excludes.write_bytes(inherited + os.fsencode(patterns))

    def files(self) -> list[str]:
        return os.fsdecode(self._list.read_bytes()).split("\0")[:-1] if self._excludes.exists() else []

    def stage_newcomers(self) -> None:
        """What was made since is work, even in a folder that is excluded whole."""
        if (supplied := self.files()) and (new := {*git(self.folder, *_UNTRACKED).fields} - {*supplied}):
            git(self.folder, "update-index", "--add", "-z", "--stdin", stdin=nul_ended(sorted(new)))

    @property
    def _excludes(self) -> Path:
        return self.git_dir / "taskplane-excludes"

    @property
    def _list(self) -> Path:
        return self.git_dir / "taskplane-supplied"

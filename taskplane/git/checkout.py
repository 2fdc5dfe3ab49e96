"""The operator's checkout. Only integration changes it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from taskplane.git.command import git
from taskplane.git.repository import Repository, nul_ended

_LITERAL = {"GIT_LITERAL_PATHSPECS": "1"}
_PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


@dataclass(frozen=True)
class Checkout:
    repository: Repository

    def edited_paths(self) -> set[str]:
        """Tracked paths that differ from HEAD, in the index or on disk."""
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        entries = git(self.repository.root, *status, env={"GIT_OPTIONAL_LOCKS": "0"}).fields
        return {entry[3:] for entry in entries}

    def index_blobs(self) -> dict[str, str]:
        entries = (entry.split("\t", 1) for entry in git(self.repository.root, "ls-files", "-sz").fields)
        return {path: about.split()[1] for about, path in entries}

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.repository.root / path)

    def disk_blobs(self, paths: Sequence[str]) -> dict[str, str]:
        """The object ID that each plain file among `paths` would get."""
        root = self.repository.root
        files = [path for path in paths if (root / path).is_file() and "\n" not in path]
        listing = "".join(f"./{path}\n" for path in files)
        return dict(
            zip(files, git(root, "hash-object", "--stdin-paths", stdin=listing).stdout.split(), strict=True)
        )

    def fast_forward(self, commit: str, replacing: Sequence[str]) -> None:
        """Move to `commit`. The local files in `replacing` give way, and come back if that fails."""
        root = self.repository.root
        originals = {root / path: (root / path).read_bytes() for path in replacing if self.exists(path)}
        try:
            if replacing:
                git(root, "reset", "-q", *_PATHS_ON_STDIN, stdin=nul_ended(replacing), env=_LITERAL)
            for file in originals:
                file.unlink()
            git(root, "merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
        except BaseException:
            for file, content in originals.items():
                file.write_bytes(content)
            raise

"""The user's own checkout. Only integration changes it."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import GitError, git
from taskplane.git.index import read_index
from taskplane.git.repository import Repository, nul_terminated

_LITERAL = {"GIT_LITERAL_PATHSPECS": "1"}
_PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


@dataclass(frozen=True)
class LocalFiles:
    """The user's uncommitted files that would block a fast-forward."""

    in_the_way: Sequence[str]
    kept: Sequence[str]  # The paths in `in_the_way` whose local content is put back afterwards.


@dataclass(frozen=True)
class Checkout:
    repository: Repository

    def edited_paths(self, *, untracked: bool = False) -> set[str]:
        """Return the paths that differ from HEAD in the index or on disk, and optionally untracked files."""
        status = ("status", "--porcelain", "-z", "--no-renames", "-uall" if untracked else "-uno")
        entries = git(self.repository.root, *status, env={"GIT_OPTIONAL_LOCKS": "0"}).fields
        return {entry[3:] for entry in entries}

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.repository.root / path)

    def disk_blobs(self, paths: Sequence[str]) -> dict[str, str]:
        """Return the object ID that each regular file among `paths` would get."""
        root = self.repository.root
        files = [path for path in paths if (root / path).is_file() and "\n" not in path]
        listing = "".join(f"./{path}\n" for path in files)
        object_ids = git(root, "hash-object", "--stdin-paths", stdin=listing).stdout.split()
        return dict(zip(files, object_ids, strict=True))

    def check_idle(self) -> None:
        """Fail early if git is locked or merging here, before any other repository has been moved."""
        root, git_dir = self.repository.root, self.repository.git_dir
        if (lock := git_dir / "index.lock").exists():
            hint = "let the other git command end; if none runs, delete that file"
            raise GitError(f"git is locked by {lock}", hint=hint, exit_code=1)
        # With a reftable, MERGE_HEAD is still a file, but CHERRY_PICK_HEAD is not.
        in_progress = (git_dir / "MERGE_HEAD").exists() or self.repository.resolve("CHERRY_PICK_HEAD")
        if in_progress or git(root, "ls-files", "--unmerged").stdout:
            raise GitError("a merge is under way in your checkout", hint="finish or abort it", exit_code=1)

    def advance(self, head: str, result: str, local: LocalFiles, *, commit: bool) -> None:
        """Fast-forward from `head` to `result`. Without `commit`, only the index and the files change."""
        root = self.repository.root
        if self.repository.commit("HEAD") != head:
            raise GitError("your branch moved meanwhile; nothing was changed", hint="try again", exit_code=1)
        aside = Path(tempfile.mkdtemp(prefix="taskplane-aside-", dir=self.repository.common_dir))
        moved = {path: aside / str(i) for i, path in enumerate(local.in_the_way) if self.exists(path)}
        to_restore, blocked = list(moved), set(local.in_the_way)
        entries = [str(entry) for entry in read_index(root) if entry.path in blocked]
        try:
            if local.in_the_way:
                paths = nul_terminated(local.in_the_way)
                git(root, "reset", "-q", *_PATHS_ON_STDIN, stdin=paths, env=_LITERAL)
            for path, backup in moved.items():
                shutil.move(root / path, backup)
            options = ["--ff-only", "--no-autostash", "--no-overwrite-ignore"]
            if not commit:
                options.append("--squash")
            no_merge_options = {f"branch.{self.repository.current_branch()}.mergeOptions": ""}
            git(root, "merge", "-q", *options, result, config=no_merge_options)
            to_restore = list(local.kept)
        except GitError:
            git(root, "update-index", "-z", "--index-info", stdin=nul_terminated(entries))
            raise
        finally:
            for path in to_restore:
                if os.path.lexists(moved[path]):
                    (root / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(moved[path], root / path)
            shutil.rmtree(aside)

"""A worktree of our own, which may be reset and removed."""

import re
import shutil
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import Output, git
from taskplane.git.repository import Repository

_MARKER = re.compile(rb"^(<{7,}|>{7,}) ", re.MULTILINE)


@dataclass(frozen=True)
class Worktree:
    repository: Repository
    path: Path

    def _git(self, *arguments: str, accept: Container[int] = (0,), stdin: str = "") -> Output:
        # Left to search, git would climb from a worktree that lost its link to the operator's checkout.
        here = {"GIT_DIR": str(self.path / ".git"), "GIT_WORK_TREE": str(self.path)}
        return git(self.path, *arguments, accept=accept, stdin=stdin, env=here)

    def head(self) -> str:
        return self._git("rev-parse", "HEAD").line

    def reset(self, commit: str, branch: str | None = None) -> None:
        """Hold exactly `commit`, plus ignored files. The caller has saved what was here."""
        if not (self.path / ".git").is_file():
            shutil.rmtree(self.path, ignore_errors=True)
            with self.repository.administration():
                add = ("worktree", "add", "-ff", "--detach", "--no-checkout", str(self.path), commit)
                git(self.repository.root, *add)
        self._drop_leftovers()
        self._git("checkout", "-qf", *(("--no-track", "-B", branch) if branch else ("--detach",)), commit)
        self._git("clean", "-qffd")

    def merge_if_clean(self, commit: str, message: str) -> tuple[str, ...]:
        """Bring `commit` in, or change nothing and return the paths that conflict."""
        head = self.head()
        if self.repository.contains(head, commit):
            return ()
        merged = self.repository.merge_tree(head, commit)
        if not merged.conflicts:
            self._git(
                "reset", "-q", "--hard", self.repository.commit_tree(merged.tree, [head, commit], message)
            )
        return merged.conflicts

    def commit(self, message: str, forced: Sequence[str] = ()) -> None:
        """Commit everything as a person would, hooks and signing included."""
        self._stage(forced)
        merging = (self._git_dir() / "MERGE_HEAD").exists()
        if merging or self._git("diff-index", "--cached", "--quiet", "HEAD", accept=(0, 1)).code:
            self._git("commit", "-qF", "-", stdin=message)

    def rescue(self, message: str, forced: Sequence[str] = ()) -> str:
        """A commit of everything here, which no hook or signer can refuse. Writers have been stopped."""
        if not (self.path / ".git").exists():
            with self.repository.administration():
                git(self.repository.root, "worktree", "repair", accept=(0, 1))
        self._drop_leftovers()
        self._stage(forced)
        head, tree = self.head(), self._git("write-tree").line
        if tree == self.repository.tree_of(head):
            return head
        return self.repository.commit_tree(tree, [head], message)

    def open_conflicts(self) -> list[str]:
        """The unmerged paths that nobody has touched since the merge, or that still have markers."""
        unmerged = self._git("diff-files", "--name-only", "--diff-filter=U", "-z").fields
        if not unmerged:
            return []
        edited = self._git("diff", "--name-only", "--no-renames", "-z", "AUTO_MERGE", accept=(0, 128)).fields
        return [path for path in unmerged if path not in edited or self.has_markers(path)]

    def has_markers(self, path: str) -> bool:
        file = self.path / path
        return file.is_file() and bool(_MARKER.search(file.read_bytes()))

    def set_aside(self, name: str) -> Path:
        """Move the files to a plain folder beside this one."""
        aside = self.path.rename(self.path.with_name(name))
        with suppress(OSError):
            (aside / ".git").unlink()
        return aside

    def remove(self) -> None:
        """The caller has saved what was here."""
        if self.path in self.repository.worktrees():
            shutil.rmtree(self.path, ignore_errors=True)  # Git refuses a folder that lost its link.
            with self.repository.administration():
                git(self.repository.root, "worktree", "remove", "-ff", str(self.path))

    def _stage(self, forced: Sequence[str]) -> None:
        if (self._git_dir() / "MERGE_HEAD").exists() and self.open_conflicts():
            # Concluding the merge would pass the markers off as a resolution.
            self._git("merge", "--quit")
        self._git("add", "-A")
        if present := [f":(literal){path}" for path in forced if (self.path / path).exists()]:
            self._git("add", "-f", "--", *present)

    def _git_dir(self) -> Path:
        return self.path / (self.path / ".git").read_text().removeprefix("gitdir: ").removesuffix("\n")

    def _drop_leftovers(self) -> None:
        """What a killed git command leaves behind would block the next one."""
        git_dir = self._git_dir()
        for lock in git_dir.glob("*.lock"):
            lock.unlink()
        for half_done in ("rebase-merge", "rebase-apply", "sequencer"):
            shutil.rmtree(git_dir / half_done, ignore_errors=True)

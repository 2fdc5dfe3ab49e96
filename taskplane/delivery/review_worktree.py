"""A worktree that shows a branch's changes as staged, for the operator to read. Their edits are kept."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import GitError
from taskplane.git.worktree import Worktree
from taskplane.util.files import replace_text
from taskplane.util.processes import end_processes


@dataclass(frozen=True)
class ReviewWorktree:
    worktree: Worktree

    @property
    def path(self) -> Path:
        return self.worktree.path

    def exists(self) -> bool:
        self.worktree.repair()
        return self.worktree.exists()

    def is_edited(self) -> bool:
        """Whether the operator has edited it. A foreign or half-made folder counts as edited, to be safe."""
        if not self.exists():
            return self.path.exists()
        with suppress(GitError, FileNotFoundError):
            head, staged = self._marker.read_text().split()
            git, modules = self.worktree.git, "--ignore-submodules=none"
            entries = git("status", "--porcelain", "-z", "--no-renames", "-unormal", modules).fields
            is_restaged = git("diff-index", "--cached", "--quiet", staged, "--", accept=(0, 1)).code
            has_unstaged = any(entry[1] != " " for entry in entries)
            return bool(is_restaged or has_unstaged or self.worktree.head() != head)
        return True

    def show(self, start: str, tip: str) -> str | None:
        """Check out `start`, and stage the changes up to `tip`. Return a remark for the operator, if any."""
        remark, shown = None, f"{start} {tip}"
        if self.exists() and not self._marker.exists():
            end_processes(self.worktree.slot)  # A killed engine may have left git running.
            if any(path.name != ".git" for path in self.path.iterdir()):
                saved = self.worktree.set_aside()
                remark = f"Its review worktree was half made. What was in it is in {saved}."
        elif self.is_edited():
            if not self.exists():
                raise GitError(f"{self.path} is in the way of its review worktree", hint="move that folder")
            is_current = self._marker.read_text().endswith(tip)
            late = "" if is_current else ", and lacks the branch's latest changes"
            return f"You have edited its review worktree, so that is left alone{late}."
        elif self.exists():
            if self._marker.read_text() == shown:
                return None
            self._marker.unlink()
        self.worktree.reset(start)
        self.worktree.restore(tip)
        replace_text(self._marker, shown)
        return remark

    def remove(self) -> None:
        self.worktree.remove()
        with suppress(OSError):  # The folder may hold other worktrees.
            self.path.parent.rmdir()

    @property
    def _marker(self) -> Path:
        """The file that records the start and the tip, written once the staging is complete."""
        return self.worktree.git_dir / "taskplane-review"

"""A worktree in which a branch's changes are staged, for the operator to read. What they edit there stays."""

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
        """Or else there is no telling: it is another's folder, or a kill left it half made."""
        if not self.exists():
            return self.path.exists()
        with suppress(GitError, FileNotFoundError):
            head, staged = self._note.read_text().split()
            git, modules = self.worktree.git, "--ignore-submodules=none"
            entries = git("status", "--porcelain", "-z", "--no-renames", "-unormal", modules).fields
            is_restaged = git("diff-index", "--cached", "--quiet", staged, "--", accept=(0, 1)).code
            return bool(
                is_restaged or self.worktree.head() != head or any(each[1] != " " for each in entries)
            )
        return True

    def show(self, start: str, tip: str) -> str | None:
        """Returns a remark, if there is one to make."""
        remark, shown = None, f"{start} {tip}"
        if self.exists() and not self._note.exists():
            end_processes(self.worktree.slot)  # The git of a killed engine.
            if any(each.name != ".git" for each in self.path.iterdir()):
                remark = (
                    f"Its review worktree was half made. What was in it is in {self.worktree.set_aside()}."
                )
        elif self.is_edited():
            if not self.exists():
                raise GitError(f"{self.path} is in the way of its review worktree", hint="move that folder")
            late = "" if self._note.read_text().endswith(tip) else ", and lacks the branch's latest changes"
            return f"You have edited its review worktree, so that is left alone{late}."
        elif self.exists():
            if self._note.read_text() == shown:
                return None
            self._note.unlink()
        self.worktree.reset(start)
        self.worktree.restore(tip)
        replace_text(self._note, shown)
        return remark

    def remove(self) -> None:
        self.worktree.remove()
        with suppress(OSError):  # It holds others.
            self.path.parent.rmdir()

    @property
    def _note(self) -> Path:
        """It says what was staged, once that is done."""
        return self.worktree.git_dir / "taskplane-review"

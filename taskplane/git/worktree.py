"""A worktree of our own, which may be reset and removed."""

import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from taskplane.git.command import NO_HOOKS, TIMEOUT_SECONDS, GitError, Output, git
from taskplane.git.repository import Repository, linked_folder, literal
from taskplane.git.submodules import check_out_submodules
from taskplane.util.processes import OWNER_VARIABLE
from taskplane.util.roots import RepoRoot

_OVERRULED = {"submodule.recurse": "false", "diff.autoRefreshIndex": "true"}  # Whatever the user has set.
_OPERATIONS = ("rebase-merge", "rebase-apply", "sequencer")


@dataclass(frozen=True)
class Worktree:
    repository: Repository
    path: Path
    slot: str  # Whoever takes the worktree over ends this slot's processes, and so any git left at work here.

    @property
    def checkout(self) -> RepoRoot:
        """The user's."""
        return self.repository.root

    def variables(self) -> dict[str, str]:
        """What any process that runs git here needs in its environment."""
        return {}

    def git(
        self,
        *arguments: str,
        accept: Container[int] = (0,),
        stdin: str = "",
        config: Mapping[str, str] = NO_HOOKS,
        env: Mapping[str, str] | None = None,
        seconds: float = TIMEOUT_SECONDS,
    ) -> Output:

        self._require_link()
        env = {**self.variables(), OWNER_VARIABLE: f"{self.slot}.git", **(env or {})}
        config = {**config, **_OVERRULED}
        return git(self.path, *arguments, accept=accept, stdin=stdin, env=env, config=config, seconds=seconds)

    def exists(self) -> bool:
        return self._linked_dir() is not None

    @property
    def git_dir(self) -> Path:
        return self._require_link()

    def repair(self) -> None:
        """Restore the link to the repository, if it was deleted or the project has moved.

        In a copy of the project, `git worktree repair` would take the original's worktrees away from it.
        """
        if not self.path.is_dir() or self.exists():
            return
        with self.repository.administration():
            for record in self.repository.common_dir.glob("worktrees/*/gitdir"):
                if recorded_path(record.parent).parts[-2:] == self.path.parts[-2:]:
                    self._link(record.parent)

    def head(self) -> str:
        return self.loose_head() or self.git("rev-parse", "HEAD").line

    def loose_head(self) -> str | None:
        """HEAD's commit at the price of no process, if git has it in a plain file."""
        with suppress(OSError):
            ref = self.head_ref()
            file = self.repository.common_dir / ref if ref else self.git_dir / "HEAD"
            if found := re.fullmatch(rb"([0-9a-f]{40,64})\n", file.read_bytes()):
                return found[1].decode()
        return None

    def head_ref(self) -> str:
        """Empty if HEAD is detached. With a reftable, it is a name that no ref has."""
        return (self.git_dir / "HEAD").read_text(errors="replace").partition("ref: ")[2].strip()

    def reset(self, commit: str, branch: str | None = None) -> None:
        """Hold exactly `commit`, plus ignored files. The caller has saved what was here."""
        self.repair()
        if new := not self.exists():
            if self.path.is_dir() and any(self.path.iterdir()):
                self.set_aside()  # Git no longer knows it, so nothing shows that it was saved.
            self._add(commit)
        self.drop_locks()
        self.forget_operations()
        self.repository.drop_ref_locks([f"refs/heads/{branch}"] if branch else [])
        # An agent may have checked the branch out in a worktree of its own.
        onto = ("--no-track", "--ignore-other-worktrees", "-B", branch) if branch else ("--detach",)
        try:
            self.git("checkout", "-qf", *onto, commit)
            self.git("clean", "-qffd")
            check_out_submodules(self.path, self.checkout, self.checkout)
        except GitError:
            if new:
                self.remove()
            raise

    def restore(self, tree: str) -> None:
        """Make `tree` the uncommitted changes."""
        self.git("read-tree", "-u", "--reset", tree)
        check_out_submodules(self.path, self.checkout, self.checkout)

    def wipe(self, paths: Sequence[str] = (".",)) -> None:
        """Remove the ignored files too."""
        if self.exists():
            self.git("clean", "-qffdx", "--", *literal(paths))

    def locks(self) -> list[Path]:
        """Those of the index, HEAD and the branch."""
        ref, own = self.head_ref(), [*self.git_dir.glob("*.lock"), *self.git_dir.glob("reftable/*.lock")]
        return [*own, *self.repository.ref_locks([ref] if ref else [])]

    def drop_locks(self) -> None:
        """What a killed git command leaves behind would block the next one."""
        for lock in self.locks():
            lock.unlink(missing_ok=True)

    def forget_operations(self) -> None:
        """Give up a rebase, a series of commits or a bisection. HEAD and the files stay as they are."""
        for folder in (*_OPERATIONS, "refs/bisect"):
            shutil.rmtree(self.git_dir / folder, ignore_errors=True)
        for file in self.git_dir.glob("BISECT_*"):
            file.unlink()

    def set_aside(self) -> Path:
        """Move the files to a plain folder beside this one."""
        aside = self.path.rename(tempfile.mkdtemp(prefix=f"unsaved-{self.path.name}-", dir=self.path.parent))
        with suppress(OSError):
            (aside / ".git").unlink()
        return aside

    def remove(self) -> None:
        """The caller has saved what was here."""
        self.repair()
        if _canonical(self.path) in map(_canonical, self.repository.worktrees()):
            shutil.rmtree(self.path, ignore_errors=True)  # Git refuses a folder that lost its link.
            with self.repository.administration():
                git(self.repository.root, "worktree", "remove", "-ff", str(self.path))

    def _add(self, commit: str) -> None:
        with self.repository.administration():
            add = ("worktree", "add", "-ff", "--detach", "--no-checkout", str(self.path), commit)
            git(self.repository.root, *add)

    def _link(self, record: Path) -> None:
        """`record` is the folder in which git keeps this worktree's HEAD and index."""
        (record / "gitdir").write_bytes(bytes(self.path.resolve() / ".git") + b"\n")
        (self.path / ".git").write_bytes(b"gitdir: " + bytes(record) + b"\n")

    def _require_link(self) -> Path:
        if folder := self._linked_dir():
            return folder
        raise GitError(f"{self.path} is no longer a worktree")

    def _linked_dir(self) -> Path | None:
        with suppress(OSError):
            folder = _follow(self.path, (self.path / ".git").read_bytes(), self.repository.common_dir)
            if folder and folder.is_dir():
                return folder
        return None


def recorded_path(record: Path) -> Path:
    """Where git last knew the worktree of this record to be."""
    return Path(os.path.normpath(record / os.fsdecode((record / "gitdir").read_bytes().strip()))).parent


@lru_cache(maxsize=256)  # It is asked before every command, and all the while an agent runs.
def _follow(worktree: Path, link: bytes, common_dir: Path) -> Path | None:
    """In a copy of the project, the link still leads to the original."""
    folder = linked_folder(worktree, link)
    return folder if folder.is_relative_to(common_dir.resolve()) else None


def _canonical(path: Path) -> str:
    """Git records where links lead, and on macOS it joins a letter and its accent."""
    return unicodedata.normalize("NFC", str(path.resolve()))

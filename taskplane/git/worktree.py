"""A worktree that Taskplane owns, and so may reset and remove."""

import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import NO_HOOKS, TIMEOUT_SECONDS, GitError, GitOutput, git
from taskplane.git.repository import Repository, linked_folder, literal_pathspecs
from taskplane.git.submodules import check_out_submodules
from taskplane.util.files import write_anew
from taskplane.util.processes import OWNER_VARIABLE
from taskplane.util.roots import RepoRoot

_FORCED_CONFIG = {"submodule.recurse": "false", "diff.autoRefreshIndex": "true"}  # Overrides the user's.
_OPERATION_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")


@dataclass(frozen=True)
class Worktree:
    repository: Repository
    path: Path
    slot: str  # Tags the git processes here, so that whoever takes over the worktree can end them.

    @property
    def checkout(self) -> RepoRoot:
        """The root of the user's checkout."""
        return self.repository.root

    def variables(self) -> dict[str, str]:
        """Return the environment variables that any process needs to run git here."""
        return {}

    def git(
        self,
        *arguments: str,
        accept: Container[int] = (0,),
        stdin: str = "",
        config: Mapping[str, str] = NO_HOOKS,
        env: Mapping[str, str] | None = None,
        seconds: float = TIMEOUT_SECONDS,
    ) -> GitOutput:
        """Run git in this worktree, with hooks disabled unless another `config` is given."""
        self._require_link()
        env = {**self.variables(), OWNER_VARIABLE: f"{self.slot}.git", **(env or {})}
        config = {**config, **_FORCED_CONFIG}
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
        with self.repository.admin_lock():
            for file in self.repository.common_dir.glob("worktrees/*/gitdir"):
                if recorded_path(file.parent).parts[-2:] == self.path.parts[-2:]:
                    self._link(file.parent)

    def head(self) -> str:
        return self.loose_head() or self.git("rev-parse", "HEAD").line

    def find_head(self) -> str:
        """Return HEAD's commit, or "" if its branch has none."""
        return self.loose_head() or self.git("rev-parse", "-q", "--verify", "HEAD", accept=(0, 1)).line

    def loose_head(self) -> str | None:
        """Read HEAD's commit without starting git. Return None unless it is stored in a plain file."""
        with suppress(OSError):
            ref = self.head_ref()
            file = self.repository.common_dir / ref if ref else self.git_dir / "HEAD"
            if found := re.fullmatch(rb"([0-9a-f]{40,64})\n", file.read_bytes()):
                return found[1].decode()
        return None

    def head_ref(self) -> str:
        """Return the ref that HEAD names, or "" if it is detached. A reftable gives a placeholder name."""
        ref = (self.git_dir / "HEAD").read_text(errors="replace").partition("ref: ")[2].strip()
        # An agent can write anything there, and callers use the name as a path.
        return ref if ref.startswith("refs/") and not re.search(r"\.\.|[*?\[\0]", ref) else ""

    def copy_index(self, folder: Path) -> dict[str, str]:
        """Copy the index into `folder`, and return the environment in which git uses the copy."""
        with suppress(FileNotFoundError):
            shutil.copy2(self.git_dir / "index", folder / "index", follow_symlinks=False)
        return {"GIT_INDEX_FILE": str(folder / "index")}

    def reset(self, commit: str, branch: str | None = None) -> None:
        """Check out exactly `commit`, keeping ignored files. The caller has saved any work here."""
        self.repair()
        if is_new := not self.exists():
            if self.path.is_dir() and any(self.path.iterdir()):
                self.set_aside()  # Git no longer knows this folder, so its files may be unsaved.
            self._add(commit)
        self.drop_locks()
        self.abandon_operations()
        self.repository.drop_ref_locks([f"refs/heads/{branch}"] if branch else [])
        # An agent may have checked the branch out in a worktree of its own.
        target_options = ("--no-track", "--ignore-other-worktrees", "-B", branch) if branch else ("--detach",)
        try:
            self.git("checkout", "-qf", *target_options, commit)
            self.git("clean", "-qffd")
            check_out_submodules(self.path, self.checkout, self.checkout)
        except GitError:
            if is_new:
                self.remove()
            raise

    def restore(self, tree: str) -> None:
        """Put `tree` into the index and the files, as uncommitted changes."""
        self.git("read-tree", "-u", "--reset", tree)
        check_out_submodules(self.path, self.checkout, self.checkout)

    def wipe(self, paths: Sequence[str] = (".",)) -> None:
        """Remove the untracked files under `paths`, including ignored ones."""
        if self.exists():
            self.git("clean", "-qffdx", "--", *literal_pathspecs(paths))

    def locks(self) -> list[Path]:
        """Return the lock files of the index, HEAD and the current branch."""
        ref, own = self.head_ref(), [*self.git_dir.glob("*.lock"), *self.git_dir.glob("reftable/*.lock")]
        return [*own, *self.repository.ref_locks([ref] if ref else [])]

    def drop_locks(self) -> None:
        """Remove the locks that a killed git command left, which would block the next one."""
        for lock in self.locks():
            lock.unlink(missing_ok=True)

    def abandon_operations(self) -> None:
        """Abandon a rebase, `am`, cherry-pick, revert or bisect. HEAD and the files stay as they are."""
        for folder in (*_OPERATION_FOLDERS, "refs/bisect"):
            shutil.rmtree(self.git_dir / folder, ignore_errors=True)
        for file in self.git_dir.glob("BISECT_*"):
            file.unlink()

    def set_aside(self) -> Path:
        """Move the files to a plain folder next to this one, and return that folder."""
        aside = self.path.rename(tempfile.mkdtemp(prefix=f"unsaved-{self.path.name}-", dir=self.path.parent))
        with suppress(OSError):
            (aside / ".git").unlink()
        return aside

    def remove(self) -> None:
        """Delete the worktree. The caller has saved any work here."""
        self.repair()
        if _canonical(self.path) in map(_canonical, self.repository.worktrees()):
            shutil.rmtree(self.path, ignore_errors=True)  # Git refuses a folder that lost its link.
            with self.repository.admin_lock():
                git(self.repository.root, "worktree", "remove", "-ff", str(self.path))

    def _add(self, commit: str) -> None:
        with self.repository.admin_lock():
            add = ("worktree", "add", "-ff", "--detach", "--no-checkout", str(self.path), commit)
            git(self.repository.root, *add)

    def _link(self, admin_dir: Path) -> None:
        """Connect the worktree with `admin_dir`, the folder in which git keeps its HEAD and index."""
        write_anew(admin_dir / "gitdir", bytes(self.path.resolve() / ".git") + b"\n")
        write_anew(self.path / ".git", b"gitdir: " + bytes(admin_dir) + b"\n")

    def _require_link(self) -> Path:
        if folder := self._linked_dir():
            return folder
        raise GitError(f"{self.path} is no longer a worktree")

    def _linked_dir(self) -> Path | None:
        with suppress(OSError):
            folder = linked_folder(self.path, (self.path / ".git").read_bytes())
            # In a copy of the project, the link still leads to the original.
            if folder.is_relative_to(self.repository.real_common_dir) and folder.is_dir():
                return folder
        return None


def recorded_path(admin_dir: Path) -> Path:
    """Return the last known location of a worktree, given its folder under `.git/worktrees`."""
    link = os.fsdecode((admin_dir / "gitdir").read_bytes().strip())
    return Path(os.path.normpath(admin_dir / link)).parent


def _canonical(path: Path) -> str:
    """Spell a path as git records it: with symlinks resolved and, as on macOS, accents composed."""
    return unicodedata.normalize("NFC", str(path.resolve()))

"""A worktree of a private repository: a lane, or a clean room."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import GitError, git
from taskplane.git.new_commits import forget_visits
from taskplane.git.private_repo.inheritance import Inheritance
from taskplane.git.private_repo.repository import PrivateRepository
from taskplane.git.private_repo.settings import PrivateSettings
from taskplane.git.repository import Repository, linked_folder
from taskplane.git.status import clear_index_flags, hide_conversions, unstaged_paths
from taskplane.git.submodules import embed_git_folders, keep_nested_history
from taskplane.git.supplied_files import Supplied
from taskplane.git.worktree import Worktree, recorded_path
from taskplane.util.roots import RepoRoot

# A broken link in the folder of the lanes. In a lane that has lost its own, git stops here with an error,
# instead of finding the user's checkout.
_BARRIER = ".git"


@dataclass(frozen=True)
class PrivateWorktree(Worktree):
    repository: PrivateRepository

    @property
    def original(self) -> Repository:
        """The user's repository."""
        return self.repository.original

    @property
    def checkout(self) -> RepoRoot:
        return self.original.root

    @property
    def settings(self) -> PrivateSettings:
        return PrivateSettings(self.original, self.repository.common_dir, self.path)

    @property
    def supplied(self) -> Supplied:
        return Supplied(self, self.settings)

    def variables(self) -> dict[str, str]:
        return {"GIT_CONFIG_GLOBAL": str(self.settings.global_config)}

    def start(self, commit: str, branch: str | None = None, shown: Mapping[str, str] | None = None) -> None:
        """Begin a new use at a commit of the user's repository, with its settings and refs as they are now.

        `shown` are more branches to read, with their commits. The caller has saved what was here.
        """
        self.repair()
        pin = f"refs/heads/{branch}" if branch else self.repository.start_pin
        self._inherit(commit, shown or {})
        self.repository.pin({pin: commit})
        self.path.parent.mkdir(parents=True, exist_ok=True)
        (self.path.parent / _BARRIER).write_text("gitdir: no-repository-above-a-lane\n")
        self.reset(commit, branch)

    def reset(self, commit: str, branch: str | None = None) -> None:
        self.settings.restore()
        super().reset(commit, branch)
        hide_conversions(self, unstaged_paths(self))

    def restore(self, tree: str) -> None:
        super().restore(tree)
        hide_conversions(self, unstaged_paths(self))

    def put_back(self, commit: str) -> None:
        """The missing files of the index, of `commit` and of the submodules. No other file changes."""
        missing = ("checkout-index", "-aq")
        self.drop_locks()
        self.forget_operations()
        self.git(*missing, accept=(0, 1))
        self.git("merge", "--quit")
        self.git("read-tree", commit)
        self.git(*missing, accept=(0, 1))
        self.git("submodule", "foreach", "--recursive", "git checkout-index -aq || true", accept=(0, 1, 128))

    def undo_unstaged(self) -> None:
        clear_index_flags(self)
        hide_conversions(self, unstaged_paths(self))

    def fingerprint(self, names: Sequence[str]) -> str:
        """Changes when a staged file with one of these names does, or when setup's git settings are lost."""
        patterns = [f":(glob)**/{name}" for name in names]
        return self.settings.version() + (
            self.git("ls-files", "-sz", "--", *patterns).stdout if names else ""
        )

    def repair(self) -> None:
        self.locate()
        if self.exists() or not (self.path.is_dir() and self._has_record()):
            return
        if (self.path / ".git").is_dir():  # The agent deleted the link, and ran `git init`.
            keep_nested_history(self.path, self.checkout)
            shutil.rmtree(self.path / ".git")
        self._link(self._record)

    def locate(self) -> None:
        """Find it again if the project has moved, and convert it if it is a worktree of the user's."""
        if self.exists():
            return
        if record := self._record_in_original():
            self._convert(record)
        if self._has_record():
            self.repository.create()
            self._move_here()
            if (self.path / ".git").is_file():
                self._link(self._record)
        if record and self.exists():
            self.drop_locks()
            clear_index_flags(self)  # It was as sparse as the user's checkout.

    def is_shared(self) -> bool:
        """Whether it is still a worktree of the user's repository, as earlier releases made them."""
        return not self.exists() and self._record_in_original() is not None

    def remove(self) -> None:
        self.repair()
        if self.exists():
            shutil.rmtree(self.path, ignore_errors=True)
            if self.path.exists():
                raise GitError(f"{self.path} could not be removed", hint="delete that folder yourself")
        if self.repository.root.exists():
            self.repository.remove()

    @property
    def _record(self) -> Path:
        return self.repository.common_dir / "worktrees" / self.path.name

    def _has_record(self) -> bool:
        return all((self._record / name).is_file() for name in ("gitdir", "HEAD", "commondir"))

    def _inherit(self, start: str, shown: Mapping[str, str]) -> None:
        inheritance, repository = Inheritance.of(self.original), self.repository
        repository.create()
        self.settings.inherit(inheritance)
        if self.exists():
            self.settings.copy_tool_files(self._record)
            forget_visits(self)
        repository.fetch_missing(start, inheritance)
        branches = {f"refs/heads/{name}": target for name, target in shown.items()}
        repository.copy_refs(branches, start)

    def _add(self, commit: str) -> None:
        """By hand, so that the record has a known name even after a kill."""
        shutil.rmtree(self._record, ignore_errors=True)
        for folder in (self._record, self.path):
            folder.mkdir(parents=True, exist_ok=True)
        (self._record / "commondir").write_text("../..\n")
        (self._record / "HEAD").write_text(f"{commit}\n")
        self.settings.copy_tool_files(self._record)
        self._link(self._record)

    def _move_here(self) -> None:
        """A worktree beside the project does not move with it, and its folder is named for the old place."""
        old = recorded_path(self._record)
        for folder in () if self.path.exists() else (old, self.path.parents[1].joinpath(*old.parts[-2:])):
            with suppress(FileNotFoundError):
                # In a copy of the project, this is still the original's worktree.
                if not linked_folder(folder, (folder / ".git").read_bytes()).exists():
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(folder, self.path)
                    remove_if_empty(folder.parent)
                    return

    def _record_in_original(self) -> Path | None:
        batch = self.repository.root.parent.name
        for file in self.original.common_dir.glob("worktrees/*/gitdir") if self.original.exists() else ():
            path = recorded_path(file.parent)
            if path.name == self.path.name and f"{path.parent.name}-".startswith(f"{batch}-"):
                return file.parent
        return None

    def _convert(self, record: Path) -> None:
        """Move git's record of the worktree into a new private repository. The files stay untouched."""
        head = git(self.checkout, f"--git-dir={record}", "rev-parse", "HEAD", accept=(0, 128))
        ref = git(self.checkout, f"--git-dir={record}", "symbolic-ref", "-q", "HEAD", accept=(0, 1, 128)).line
        commit = self.original.commit("HEAD") if head.code else head.line
        self._inherit(self.original.commit("HEAD"), {})
        lanes = self.original.refs(f"refs/heads/task/*-{self.path.name}-{self.repository.batch_id}")
        self.repository.set_own_refs({lane: self.original.commit(lane) for lane in lanes})
        if ref:
            self.repository.set_own_refs({ref: commit})
        shutil.rmtree(self._record, ignore_errors=True)
        embed_git_folders(record)
        skipped = shutil.ignore_patterns("logs", "reftable", "config.worktree", "sparse-checkout")
        shutil.copytree(record, self._record, symlinks=True, ignore=skipped)
        (self._record / "HEAD").write_text(f"ref: {ref}\n" if ref else f"{commit}\n")
        if (excludes := record / "taskplane-excludes").exists():
            shutil.copyfile(excludes, self.settings.extra_excludes)
        self.settings.copy_tool_files(self._record)
        self.settings.restore()
        with self.original.administration():
            (record / "gitdir").unlink()
            shutil.rmtree(record)


def remove_if_empty(folder: Path) -> None:
    """The folder of a batch's worktrees, and then the one that holds all such folders."""
    with suppress(OSError):  # It holds a lane, another batch, or work that was set aside.
        if not any(each.is_file() for each in folder.glob("*/.git")):
            (folder / _BARRIER).unlink(missing_ok=True)
        if folder.exists():
            folder.rmdir()
        folder.parent.rmdir()

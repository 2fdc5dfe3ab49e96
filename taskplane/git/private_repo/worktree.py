"""A worktree of a private repository: a lane, or a clean room."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from taskplane.git.command import GitError, confine, end_session, git
from taskplane.git.new_commits import clear_head_reflog
from taskplane.git.private_repo.inheritance import InheritedSettings
from taskplane.git.private_repo.repository import PrivateRepository
from taskplane.git.private_repo.settings import PrivateSettings
from taskplane.git.repository import Repository, linked_folder
from taskplane.git.setup_files import SuppliedFiles
from taskplane.git.status import clear_index_flags, hide_conversions, unstaged_paths
from taskplane.git.submodules import embed_git_folders, keep_nested_history
from taskplane.git.worktree import Worktree, recorded_path
from taskplane.sandbox.sandbox import Sandbox
from taskplane.util.files import replace_text
from taskplane.util.roots import RepoRoot

# A deliberately broken `.git` file in the folder above the lanes. If a lane loses its own `.git`, git stops
# here with an error instead of finding the user's checkout.
BARRIER_FILE = ".git"


@dataclass(frozen=True)
class PrivateWorktree(Worktree):
    repository: PrivateRepository

    def __post_init__(self) -> None:
        confine((self.path, self.repository.root), self)

    @property
    def sandbox(self) -> Sandbox:
        """The sandbox that the last `start` was given. Whichever process runs a command here uses it."""
        try:
            stored = _parse_sandbox(self._sandbox_file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return Sandbox()
        if not stored.is_on or self.path in stored.worktrees:
            return stored
        moved = {  # Or copied, and then the temporary folder is the original's.
            "worktrees": self.writable_folders,
            "checkouts": (*stored.checkouts, self.checkout),
            "temp": stored.temp.with_name(self.slot),
        }
        return stored.model_copy(update=moved)

    @property
    def writable_folders(self) -> tuple[Path, Path]:
        """The folders that commands here may change. The stored settings lie outside them."""
        return self.path, self.repository.common_dir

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
    def supplied(self) -> SuppliedFiles:
        return SuppliedFiles(self, self.settings)

    def variables(self) -> dict[str, str]:
        return {"GIT_CONFIG_GLOBAL": str(self.settings.global_config)}

    def start(
        self, commit: str, sandbox: Sandbox, branch: str | None = None, shown: Mapping[str, str] | None = None
    ) -> None:
        """Check out a commit of the user's repository, with fresh copies of the user's settings and refs.

        `shown` maps extra branches to create to their commits. The caller has saved any work here.
        """
        self.repair()
        self.repository.create()
        if sandbox != self.sandbox:
            # Unlike pydantic, `json` can carry a path that is not UTF-8.
            replace_text(self._sandbox_file, json.dumps(sandbox.model_dump(), default=str))
        pin = f"refs/heads/{branch}" if branch else self.repository.start_pin
        self._inherit(commit, shown or {})
        self.repository.pin({pin: commit})
        self.path.parent.mkdir(parents=True, exist_ok=True)
        (self.path.parent / BARRIER_FILE).write_text("gitdir: no-repository-above-a-lane\n")
        self.reset(commit, branch)

    def reset(self, commit: str, branch: str | None = None) -> None:
        self.settings.restore()
        super().reset(commit, branch)
        hide_conversions(self, unstaged_paths(self))

    def restore(self, tree: str) -> None:
        super().restore(tree)
        hide_conversions(self, unstaged_paths(self))

    def restore_deleted_files(self, commit: str) -> None:
        """Restore deleted files from the index, `commit` and the submodules. No other file changes."""
        write_missing = ("checkout-index", "-aq")
        self.drop_locks()
        self.abandon_operations()
        self.git(*write_missing, accept=(0, 1))
        self.git("merge", "--quit")
        self.git("read-tree", commit)
        self.git(*write_missing, accept=(0, 1))
        self.git("submodule", "foreach", "--recursive", "git checkout-index -aq || true", accept=(0, 1, 128))

    def undo_unstaged(self) -> None:
        clear_index_flags(self)
        hide_conversions(self, unstaged_paths(self))

    def fingerprint(self, names: Sequence[str]) -> str:
        """Return text that changes if a staged file with one of `names` does, or setup's config is lost."""
        patterns = [f":(glob)**/{name}" for name in names]
        version = self.settings.version()
        staged = self.git("ls-files", "-sz", "--", *patterns).stdout if names else ""
        return version + staged

    def repair(self) -> None:
        self.locate()
        if self.exists() or not (self.path.is_dir() and self._has_admin_dir()):
            return
        if (self.path / ".git").is_dir():  # The agent deleted the link, and ran `git init`.
            keep_nested_history(self.path, self.checkout)
            shutil.rmtree(self.path / ".git")
        self._link(self._admin_dir)

    def locate(self) -> None:
        """Find the worktree if the project has moved, and convert it if it uses the user's repository."""
        if self.exists():
            return
        self.settings.remove_links()
        if old_admin_dir := self._admin_dir_in_original():
            self._convert_to_private(old_admin_dir)
        if self._has_admin_dir():
            self.repository.create()
            self._move_here()
            if (self.path / ".git").is_file():
                self._link(self._admin_dir)
        if old_admin_dir and self.exists():
            self.drop_locks()
            clear_index_flags(self)  # The converted worktree was as sparse as the user's checkout.

    def is_shared(self) -> bool:
        """Whether this is still a worktree of the user's repository, as earlier releases made them."""
        return not self.exists() and self._admin_dir_in_original() is not None

    def remove(self) -> None:
        self.repair()
        if self.exists():
            shutil.rmtree(self.path, ignore_errors=True)
            if self.path.exists():
                raise GitError(f"{self.path} could not be removed", hint="delete that folder yourself")
        end_session(self.path)
        if (sandbox := self.sandbox).is_on:
            shutil.rmtree(sandbox.temp, ignore_errors=True)
        if self.repository.root.exists():
            self.repository.remove()

    @property
    def _sandbox_file(self) -> Path:
        return self.repository.root / "sandbox.json"

    @property
    def _admin_dir(self) -> Path:
        return self.repository.common_dir / "worktrees" / self.path.name

    def _has_admin_dir(self) -> bool:
        return all((self._admin_dir / name).is_file() for name in ("gitdir", "HEAD", "commondir"))

    def _inherit(self, start: str, shown: Mapping[str, str]) -> None:
        inheritance, repository = InheritedSettings.of(self.original), self.repository
        repository.borrow_lfs_storage(inheritance.value("lfs.storage"))
        repository.create()
        self.settings.inherit(inheritance, is_confined=self.sandbox.is_on)
        if self.exists():
            self.settings.copy_tool_files(self._admin_dir)
            clear_head_reflog(self)
        repository.fetch_missing(start, inheritance)
        branches = {f"refs/heads/{name}": target for name, target in shown.items()}
        repository.copy_refs(branches, start)

    def _add(self, commit: str) -> None:
        """Create the worktree without git, so that its admin folder has a known name even after a kill."""
        shutil.rmtree(self._admin_dir, ignore_errors=True)
        for folder in (self._admin_dir, self.path):
            folder.mkdir(parents=True, exist_ok=True)
        (self._admin_dir / "commondir").write_text("../..\n")
        (self._admin_dir / "HEAD").write_text(f"{commit}\n")
        self.settings.copy_tool_files(self._admin_dir)
        self._link(self._admin_dir)

    def _move_here(self) -> None:
        """Move back a worktree that stayed behind, or kept its old folder name, when the project moved."""
        if self.path.exists():
            return
        old = recorded_path(self._admin_dir)
        for folder in (old, self.path.parents[1].joinpath(*old.parts[-2:])):
            with suppress(FileNotFoundError):
                # In a copy of the project, this is still the original's worktree.
                if not linked_folder(folder, (folder / ".git").read_bytes()).exists():
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(folder, self.path)
                    remove_if_empty(folder.parent)
                    return

    def _admin_dir_in_original(self) -> Path | None:
        if not self.original.exists():
            return None
        batch = self.repository.root.parent.name
        for file in self.original.common_dir.glob("worktrees/*/gitdir"):
            path = recorded_path(file.parent)
            if path.name == self.path.name and f"{path.parent.name}-".startswith(f"{batch}-"):
                return file.parent
        return None

    def _convert_to_private(self, source: Path) -> None:
        """Move the worktree's admin folder `source` into a new private repository. No work file changes."""
        head = git(self.checkout, f"--git-dir={source}", "rev-parse", "HEAD", accept=(0, 128))
        ref = git(self.checkout, f"--git-dir={source}", "symbolic-ref", "-q", "HEAD", accept=(0, 1, 128)).line
        commit = self.original.commit("HEAD") if head.code else head.line
        self._inherit(self.original.commit("HEAD"), {})
        lanes = self.original.refs(f"refs/heads/task/*-{self.path.name}-{self.repository.batch_id}")
        self.repository.set_own_refs({lane: self.original.commit(lane) for lane in lanes})
        if ref:
            self.repository.set_own_refs({ref: commit})
        shutil.rmtree(self._admin_dir, ignore_errors=True)
        embed_git_folders(source)
        skipped = shutil.ignore_patterns("logs", "reftable", "config.worktree", "sparse-checkout")
        shutil.copytree(source, self._admin_dir, symlinks=True, ignore=skipped)
        (self._admin_dir / "HEAD").write_text(f"ref: {ref}\n" if ref else f"{commit}\n")
        if (excludes := source / "taskplane-excludes").exists():
            shutil.copyfile(excludes, self.settings.extra_excludes)
        self.settings.copy_tool_files(self._admin_dir)
        self.settings.restore()
        with self.original.admin_lock():
            (source / "gitdir").unlink()
            shutil.rmtree(source)


@lru_cache(maxsize=256)
def _parse_sandbox(text: bytes) -> Sandbox:
    return Sandbox.model_validate(json.loads(text))


def remove_if_empty(folder: Path) -> None:
    """Remove a batch's worktree folder if it is empty, and then its parent if that is empty too."""
    with suppress(OSError):  # It holds a lane, another batch, or work that was set aside.
        if not any(link.is_file() for link in folder.glob("*/.git")):
            (folder / BARRIER_FILE).unlink(missing_ok=True)
        if folder.exists():
            folder.rmdir()
        folder.parent.rmdir()

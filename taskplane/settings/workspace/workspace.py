"""Where a project is, which repositories it has, and where its run files go."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.git.command import top_level
from taskplane.settings.files.names import POINTER_FILE, has_config, shown_path
from taskplane.settings.workspace.cloning import clone_missing
from taskplane.settings.workspace.definition import Definition
from taskplane.settings.workspace.discovery import find_root, link_back
from taskplane.settings.workspace.pointer import find_workspace_file, read_pointer
from taskplane.settings.workspace.workspace_file import read_definition
from taskplane.util.errors import Problem, UserError
from taskplane.util.roots import SOLE_REPOSITORY, RepoRoot, WorkspaceRoot

_NO_REPOSITORY = "run `git init`, then commit; or, in a folder of repositories, `taskplane init`"


@dataclass(frozen=True)
class Workspace:
    """A project. Its root holds `.pi/`, and need not be the root of a repository."""

    root: WorkspaceRoot

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        return cls(find_root(start))

    @cached_property
    def file(self) -> Path | None:
        """The one that lists the repositories. None in a project of one repository."""
        return find_workspace_file(self.root)

    @cached_property
    def definition(self) -> Definition | None:
        """None in a project of one repository."""
        if not self.file:
            return None

        return read_definition(self.root, self.file)

    @property
    def packet_repo(self) -> str:
        """The repository that holds the task folders."""
        return self.definition.packet_repo if self.definition else SOLE_REPOSITORY

    @property
    def config_root(self) -> Path:
        """Where the config and `agents/` are. A faulty pointer is among the warnings of the settings."""
        if not has_config(self.root):
            with suppress(UserError):
                return self._pointed_to() or self.root
        return self.root

    def pointer_warning(self) -> Problem | None:
        """Why the config of a workspace is not read from where a pointer says."""
        fallback, has_own = f"the config is read from {self.root / '.pi'}", has_config(self.root)
        try:
            target = self._pointed_to()
        except UserError as error:
            return Problem(f"{error}; {fallback}")
        if not (target or has_own):
            return Problem(f"there is no .pi/{POINTER_FILE}, so {fallback}")
        if target and has_own and target != self.root and has_config(target):
            shown = shown_path(self.root, target)
            return Problem(f"the config in {shown} is not read, because the workspace has its own")
        return None

    def _pointed_to(self) -> Path | None:
        if not (self.definition and (pointer := read_pointer(self.root))):
            return None
        target = pointer.target(self.definition)
        if not target.is_dir() and not self.definition.members[pointer.repo].awaits_clone:
            raise UserError(f"{pointer.name}: it points to {target}, which is no folder")
        return target

    def prepare(self, say: Callable[[str], None]) -> None:
        """Clone each repository that is still only a URL, and let those elsewhere find their way here."""
        if self.definition:
            clone_missing(self.root, self.definition.members, self.clone_lock, say)
            for member in self.definition.members.values():
                link_back(member.root, self.root)

    def prepare_to_read(self, say: Callable[[str], None]) -> None:
        """Clone only the repositories that hold the tasks and the config."""
        needed, members = set(), {}
        # A faulty file is reported by whatever reads it. It must not keep a batch from being stopped.
        with suppress(UserError):
            if self.definition:
                needed, members = {self.packet_repo}, self.definition.members
                if not has_config(self.root) and (pointer := read_pointer(self.root)):
                    needed.add(pointer.repo)
        clone_missing(self.root, {id: members[id] for id in members if id in needed}, self.clone_lock, say)

    def repositories(self) -> dict[str, RepoRoot]:
        """The root of each repository, by its ID. In a workspace, it may not be there."""
        if self.definition:
            return {id: member.root for id, member in self.definition.members.items()}
        top = top_level(self.root)
        if top is None:
            read_pointer(self.root)  # If it is faulty, that is why this is taken for no workspace.
            raise UserError(f"{self.root} is not in a git repository", hint=_NO_REPOSITORY)
        return {SOLE_REPOSITORY: top}

    @property
    def state_file(self) -> Path:
        return self.root / ".pi" / "batch-state.json"

    @property
    def runtime(self) -> Path:
        return self.root / ".pi" / "runtime"

    @property
    def journal(self) -> Path:
        return self.runtime / "journal.db"

    @property
    def engine_lock(self) -> Path:
        return self.runtime / "engine.lock"

    @property
    def batch_lock(self) -> Path:
        return self.runtime / "batch.lock"

    @property
    def engine_log(self) -> Path:
        return self.runtime / "engine.log"

    @property
    def clone_lock(self) -> Path:
        return self.runtime / "clone.lock"

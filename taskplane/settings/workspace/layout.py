"""`Workspace`: where a project is, which repositories it has, and where its runtime files go."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.git.command import top_level
from taskplane.git.transfer import clone, without_credentials
from taskplane.settings.files.names import POINTER_FILE, has_config, shown_path
from taskplane.settings.workspace.definition import WorkspaceDefinition, WorkspaceRepo, read_definition
from taskplane.settings.workspace.discovery import find_root, link_back
from taskplane.settings.workspace.pointer import find_workspace_file, read_pointer
from taskplane.util.errors import Problem, UserError
from taskplane.util.files import locked
from taskplane.util.roots import SOLE_REPOSITORY, RepoRoot, WorkspaceRoot

_NO_REPOSITORY_HINT = "run `git init`, then commit; or, in a folder of repositories, `taskplane init`"


@dataclass(frozen=True)
class Workspace:
    """A project of one or more repositories. Its root holds `.pi/`, and need not be a repository's root."""

    root: WorkspaceRoot

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        return cls(find_root(start))

    @cached_property
    def file(self) -> Path | None:
        """The file that lists the repositories, or None in a project of one repository."""
        return find_workspace_file(self.root)

    @cached_property
    def definition(self) -> WorkspaceDefinition | None:
        """The content of the workspace file, or None in a project of one repository."""
        return read_definition(self.root, self.file) if self.file else None

    @property
    def tasks_repo(self) -> str:
        """The ID of the repository that holds the task folders."""
        return self.definition.tasks_repo if self.definition else SOLE_REPOSITORY

    @property
    def default_repo(self) -> str:
        """The ID of the repository for work that names none."""
        return self.definition.default_repo if self.definition else SOLE_REPOSITORY

    @property
    def config_root(self) -> Path:
        """The folder with the config and `agents/`. An invalid pointer is left to `pointer_warning`."""
        if not has_config(self.root):
            with suppress(UserError):
                return self._pointer_target() or self.root
        return self.root

    def pointer_warning(self) -> Problem | None:
        """Return a warning if the pointer file is missing, invalid or overridden."""
        fallback, has_own = f"the config is read from {self.root / '.pi'}", has_config(self.root)
        try:
            target = self._pointer_target()
        except UserError as error:
            return Problem(f"{error}; {fallback}")
        if not (target or has_own):
            return Problem(f"there is no .pi/{POINTER_FILE}, so {fallback}")
        if target and has_own and target != self.root and has_config(target):
            shown = shown_path(self.root, target)
            return Problem(f"the config in {shown} is not read, because the workspace has its own")
        return None

    def _pointer_target(self) -> Path | None:
        if not (self.definition and (pointer := read_pointer(self.root))):
            return None
        target = pointer.target(self.definition)
        if not target.is_dir() and not self.definition.members[pointer.repo].needs_clone:
            raise UserError(f"{pointer.name}: it points to {target}, which is not a folder")
        return target

    def prepare(self, say: Callable[[str], None]) -> None:
        """Clone the missing repositories, and link those outside the root back to this workspace."""
        if self.definition:
            self._clone_missing(self.definition.members, say)
            for member in self.definition.members.values():
                link_back(member.root, self.root)

    def prepare_to_read(self, say: Callable[[str], None]) -> None:
        """Clone only the repositories that hold the tasks and the config."""
        needed, members = set(), {}
        # An invalid file is reported by the code that needs it, and must not prevent stopping a batch.
        with suppress(UserError):
            if self.definition:
                needed, members = {self.tasks_repo}, self.definition.members
                if not has_config(self.root) and (pointer := read_pointer(self.root)):
                    needed.add(pointer.repo)
        self._clone_missing({id: members[id] for id in members if id in needed}, say)

    def _clone_missing(self, members: Mapping[str, WorkspaceRepo], say: Callable[[str], None]) -> None:
        # Sorting by path clones a nested repository after the one that contains it.
        for id, member in sorted(members.items(), key=lambda item: item[1].root):
            if not (member.url and member.needs_clone):
                continue
            url = without_credentials(member.url)
            try:
                self.runtime.mkdir(parents=True, exist_ok=True)
                with locked(self.runtime / "clone.lock"):
                    if member.needs_clone:  # Another command may have cloned it while we waited.
                        say(f"Cloning {id} from {url} into {member.root}")
                        clone(member.url, member.root, member.default_branch, start=self.root)
            except (UserError, OSError) as error:
                raise UserError(
                    f"repository {id} ({member.listed_at}): cannot clone {url}: {error}",
                    hint=f"check its URL, its default_branch and your access, or clone it to {member.root}",
                ) from None

    def repositories(self) -> dict[str, RepoRoot]:
        """Map each repository's ID to its root. In a workspace, that folder may not exist."""
        if self.definition:
            return {id: member.root for id, member in self.definition.members.items()}
        top = top_level(self.root)
        if top is None:
            read_pointer(self.root)  # This raises if an invalid pointer is why no workspace was found.
            raise UserError(f"{self.root} is not in a git repository", hint=_NO_REPOSITORY_HINT)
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

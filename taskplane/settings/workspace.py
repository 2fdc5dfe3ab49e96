"""Where a project is, which repositories it has, and where its run files go."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from taskplane.errors import UserError
from taskplane.git.command import top_level
from taskplane.roots import SOLE_REPOSITORY, RepoRoot, WorkspaceRoot
from taskplane.settings.definition import Definition, read_definition

CONFIG_FILE = "taskplane-config.json"
RUNNER_YAML = "task-runner.yaml"
ORCHESTRATOR_YAML = "task-orchestrator.yaml"
WORKSPACE_FILE = "taskplane-workspace.yaml"


@dataclass(frozen=True)
class Workspace:
    """A project. Its root holds `.pi/`, and need not be the root of a repository."""

    root: WorkspaceRoot

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        """The nearest folder with a config, up to the repository's root, which is the default."""
        start = start.resolve()
        top = top_level(start)
        for folder in (start, *start.parents):
            if folder == top or _has_config(folder):
                return cls(WorkspaceRoot(folder))
        return cls(WorkspaceRoot(start))

    @cached_property
    def definition(self) -> Definition | None:
        """None in a project of one repository."""
        file = self.root / ".pi" / WORKSPACE_FILE
        return read_definition(self.root, file) if file.exists() else None

    @property
    def packet_repo(self) -> str:
        """The repository that holds the task folders."""
        return self.definition.packet_repo if self.definition else SOLE_REPOSITORY

    @property
    def config_root(self) -> Path:
        return self.root

    def repositories(self) -> dict[str, RepoRoot]:
        """The root of each repository, by its ID. In a workspace, it may not be there."""
        if self.definition:
            return {id: member.root for id, member in self.definition.members.items()}
        top = top_level(self.root)
        if top is None:
            raise UserError(f"{self.root} is not in a git repository", hint="run `git init`, then commit")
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
    def engine_log(self) -> Path:
        return self.runtime / "engine.log"


def _has_config(folder: Path) -> bool:
    names = (CONFIG_FILE, RUNNER_YAML, ORCHESTRATOR_YAML)
    # `.pi/` holds the config of the project above it, and is no project itself.
    places = () if folder.name == ".pi" else (folder / ".pi", folder)
    return any((place / name).is_file() for place in places for name in names)

"""Finds the files that hold a project's settings, and reads and saves them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.settings.files.documents import DataDocument, parse_json
from taskplane.settings.files.layer import ALIASES, SettingsLayer
from taskplane.settings.files.names import CONFIG_FILE, ORCHESTRATOR_YAML, RUNNER_YAML, shown_path
from taskplane.settings.files.yaml_documents import parse_yaml
from taskplane.settings.models.known_keys import WORKSPACE, Key
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.files import read_text, replace_users_text

INIT_DEFAULTS = "initAgentDefaults"
# These preferences are not project settings: `init` reads the first, and the second is only stored.
PREFERENCES_ONLY = (INIT_DEFAULTS, "dashboardPort")
FLAT_PREFERENCES = {
    "operatorId": "orchestrator.orchestrator.operatorId",
    "sessionPrefix": "orchestrator.orchestrator.sessionPrefix",
    "tmuxPrefix": "orchestrator.orchestrator.sessionPrefix",
    "spawnMode": "orchestrator.orchestrator.spawnMode",
    "workerModel": "taskRunner.worker.model",
    "reviewerModel": "taskRunner.reviewer.model",
    "mergeModel": "orchestrator.merge.model",
    "mergeThinking": "orchestrator.merge.thinking",
    "supervisorModel": "orchestrator.supervisor.model",
}


@dataclass(frozen=True)
class SettingsFile:
    """A settings file, which need not exist."""

    path: Path
    name: str  # The path as messages show it.
    section: Key = ()  # The config section that the file's top level is.
    is_preferences: bool = False

    @property
    def is_yaml(self) -> bool:
        return self.path.suffix == ".yaml"

    @property
    def exists(self) -> bool:
        # A broken link counts, so that it is reported and not taken for "no settings".
        return os.path.lexists(self.path)

    def text(self) -> str:
        return read_text(self.path) if self.exists else ""

    def save(self, text: str) -> None:
        try:
            replace_users_text(self.path, text)
        except OSError as error:
            raise UserError(f"cannot write {self.name}: {error.strerror}") from None

    def parse(self, text: str) -> DataDocument:
        return parse_yaml(text, self.name) if self.is_yaml else parse_json(text, self.name)

    def layer(self, text: str) -> SettingsLayer:
        document = self.parse(text)
        if not self.is_preferences:
            return SettingsLayer(document, self.section)
        settings = {name: value for name, value in document.data.items() if name not in PREFERENCES_ONLY}
        return SettingsLayer(replace(document, data=settings), aliases=ALIASES | FLAT_PREFERENCES)


def preferences_source() -> SettingsFile:
    folder = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    path = Path(folder).expanduser() / "taskplane" / "preferences.json"
    return SettingsFile(path, str(path), is_preferences=True)


def json_source(workspace: Workspace) -> SettingsFile:
    return _locate(workspace, CONFIG_FILE)


def yaml_sources(workspace: Workspace) -> list[SettingsFile]:
    sections = {RUNNER_YAML: "taskRunner", ORCHESTRATOR_YAML: "orchestrator"}
    return [_locate(workspace, name, (section,)) for name, section in sections.items()]


def project_sources(workspace: Workspace) -> list[SettingsFile]:
    """Return the JSON file, or the two YAML files if only they exist. The two forms never mix."""
    json, pair = json_source(workspace), yaml_sources(workspace)
    return pair if not json.exists and any(source.exists for source in pair) else [json]


def workspace_sources(workspace: Workspace) -> list[SettingsFile]:
    """Return the workspace file, if there is one. It may hold settings for each repository."""
    file = workspace.file
    return [SettingsFile(file, shown_path(workspace.root, file), WORKSPACE)] if file else []


def all_sources(workspace: Workspace) -> list[SettingsFile]:
    """Return every settings file, from the lowest precedence to the highest."""
    return [preferences_source(), *workspace_sources(workspace), *project_sources(workspace)]


def _locate(workspace: Workspace, file: str, section: Key = ()) -> SettingsFile:
    root = workspace.config_root
    paths = (root / ".pi" / file, root / file)
    hidden, plain = (SettingsFile(path, shown_path(workspace.root, path), section) for path in paths)
    # A folder that a pointer names inside a repository is for the config alone, and needs no `.pi/`.
    default = hidden if root == workspace.root or (root / ".git").exists() else plain
    return next((source for source in (hidden, plain) if source.exists), default)

"""Which files hold a project's settings, and reading and saving one of them."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.errors import UserError
from taskplane.files import read_text, replace_text
from taskplane.settings.documents import Document, parse_json
from taskplane.settings.keys import Key
from taskplane.settings.layer import ALIASES, Layer
from taskplane.settings.workspace import CONFIG_FILE, ORCHESTRATOR_YAML, RUNNER_YAML

YAML_SECTIONS = {RUNNER_YAML: "taskRunner", ORCHESTRATOR_YAML: "orchestrator"}
# Preferences that are no settings of a project: `init` reads the first, and the second is only stored.
INIT_DEFAULTS = "initAgentDefaults"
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
class Source:
    """A settings file, which need not exist."""

    path: Path
    name: str  # As messages show it.
    section: Key = ()  # The key of the whole file.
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
        """Replace the text. A link stays a link, and a private file stays private."""
        target = Path(os.path.realpath(self.path))
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            replace_text(target, text, target.stat().st_mode & 0o777 if target.exists() else 0o666)
        except OSError as error:
            raise UserError(f"cannot write {self.name}: {error.strerror}") from None

    def parse(self, text: str) -> Document:
        if self.is_yaml:
            from taskplane.settings.yaml_documents import parse_yaml

            return parse_yaml(text, self.name)
        return parse_json(text, self.name)

    def layer(self, text: str) -> Layer:
        document = self.parse(text)
        if not self.is_preferences:
            return Layer(document, self.section)
        settings = {name: value for name, value in document.data.items() if name not in PREFERENCES_ONLY}
        return Layer(replace(document, data=settings), aliases=ALIASES | FLAT_PREFERENCES)


def preferences_source() -> Source:
    folder = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    path = Path(folder).expanduser() / "taskplane" / "preferences.json"
    return Source(path, str(path), is_preferences=True)


def json_source(root: Path) -> Source:
    return _locate(root, CONFIG_FILE)


def yaml_sources(root: Path) -> list[Source]:
    return [_locate(root, name, (section,)) for name, section in YAML_SECTIONS.items()]


def project_sources(root: Path) -> list[Source]:
    """The JSON file, or the YAML pair in a project that has only that. The two forms never mix."""
    json, pair = json_source(root), yaml_sources(root)
    return pair if not json.exists and any(source.exists for source in pair) else [json]


def _locate(root: Path, file: str, section: Key = ()) -> Source:
    places = [Source(root / name, name, section) for name in (f".pi/{file}", file)]
    return next((source for source in places if source.exists), places[0])

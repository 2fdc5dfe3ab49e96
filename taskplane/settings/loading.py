"""The settings in effect: the defaults, then the user's preferences, the project, the environment."""

import getpass
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from taskplane.settings.consistency import check_tasks_root, layout_errors, workspace_warnings
from taskplane.settings.files.layer import Entry, Origin
from taskplane.settings.files.sources import (
    Source,
    json_source,
    preferences_source,
    project_sources,
    workspace_sources,
    yaml_sources,
)
from taskplane.settings.models.config import DEFAULT_AREA, DEFAULT_TASKS_FOLDER, Config, area_at
from taskplane.settings.models.known_keys import AREAS, Key, dotted
from taskplane.settings.models.schema import allowed_values
from taskplane.settings.roles import role_warnings
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import slug

OPERATOR_VARIABLE = "TASKPLANE_OPERATOR_ID"
OPERATOR_KEY = ("orchestrator", "orchestrator", "operatorId")
MAX_OPERATOR_LENGTH = 12
DEFAULT = Origin("default")


@dataclass(frozen=True)
class Settings:
    config: Config
    warnings: list[Problem]
    entries: dict[Key, Entry]  # Whatever was set, inert keys too, as it was written.
    has_file: bool  # The project has a config that is not blank.

    def origin(self, key: Key) -> Origin:
        return self.entries[key].origin if key in self.entries else DEFAULT


def load_settings(workspace: Workspace, drafts: Mapping[Source, str] | None = None) -> Settings:
    """`drafts` stand in for the text of files, so that a change is checked before it is saved."""
    if drafts is None:  # `init` drafts the config of a tasks root that it has yet to make.
        check_tasks_root(workspace)
    drafts, own = drafts or {}, workspace_sources(workspace)
    project = [json_source(workspace)] if json_source(workspace) in drafts else project_sources(workspace)
    sources = [preferences_source(), *own, *project]
    entries: dict[Key, Entry] = {}
    errors: list[Problem] = []
    unknown: list[Problem] = []
    warnings = [
        Problem(f"not read, because {sources[-1].name} exists", source.name)
        for source in yaml_sources(workspace)
        if source.exists and source not in sources
    ]
    texts = {source: drafts[source] if source in drafts else source.text() for source in sources}
    has_file = any(texts[source].strip() for source in project)
    for source, text in texts.items():
        if source.exists and not text.strip():
            warnings.append(Problem("the file is empty, so it sets nothing", source.name))
        layer = source.layer(text)
        entries |= layer.entries
        errors += layer.errors
        unknown += layer.unknown_keys()
        warnings += [] if source in own else layer.inert_keys()
    entries |= implied_area(workspace, entries)
    warnings += workspace_warnings(workspace, entries)
    warnings += role_warnings(workspace, entries)
    if operator := os.environ.get(OPERATOR_VARIABLE, "").strip():
        entries[OPERATOR_KEY] = Entry(_slug(operator), Origin(f"${OPERATOR_VARIABLE}"))
    try:
        settings = Settings(Config.model_validate(_nested(entries)), unknown + warnings, entries, has_file)
        errors += layout_errors(workspace, settings.config, entries)
    except ValidationError as invalid:
        errors += [_explain(error, entries) for error in invalid.errors()]
        if any(error["type"] == "missing" for error in invalid.errors()):
            errors += unknown  # The missing key may be among them, misspelt.
    if errors:
        in_order = sorted(dict.fromkeys(errors), key=lambda error: (error.file or "", error.line or 0))
        raise UserError.of(in_order, hint="correct the settings, then check them with `taskplane config`")
    return settings


def implied_area(workspace: Workspace, entries: Mapping[Key, Entry]) -> dict[Key, Entry]:
    """The keys of the area that a project has while `entries` set none."""
    if any(key[:-1] == AREAS for key in entries):
        return {}
    area = area_at(workspace.definition.tasks_root if workspace.definition else DEFAULT_TASKS_FOLDER)
    return {
        (*AREAS, DEFAULT_AREA, name): Entry(value, DEFAULT)
        for name, value in area.model_dump().items()
        if value
    }


def operator_name(config: Config) -> str:
    """Who runs the batch, in a form that is safe in a ref, a path and a tmux session's name."""
    return _slug(config.orchestrator.orchestrator.operator_id) or _slug(_login_name()) or "op"


def _slug(name: str) -> str:
    return slug(name, MAX_OPERATOR_LENGTH)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


def _nested(entries: Mapping[Key, Entry]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, entry in sorted(entries.items(), key=lambda item: len(item[0])):
        if entry.inert or not key:
            continue
        section = data
        for name in key[:-1]:
            # Below a section that is no section, the value is dropped; the section is reported.
            child = section.setdefault(name, {})
            section = child if isinstance(child, dict) else {}
        section[key[-1]] = {} if entry.value == {} else entry.value
    return data


def _explain(error: ErrorDetails, entries: Mapping[Key, Entry]) -> Problem:
    key = tuple(name for name in error["loc"] if isinstance(name, str))
    # A missing key has no entry, and neither has one that a shorthand stands for.
    written = next(key[:end] for end in range(len(key), -1, -1) if key[:end] in entries)
    entry = entries[written]
    if error["type"] == "missing":
        return entry.origin.problem(f"{dotted(key)} is missing")
    rule = error["ctx"]["error"] if error["type"] == "value_error" else f"must be {allowed_values(key)}"
    found = "nothing" if entry.value is None else json.dumps(entry.value, ensure_ascii=False)
    return entry.origin.problem(
        f"{dotted(written)} {rule}; found {found if len(found) < 80 else found[:77] + '...'}"
    )

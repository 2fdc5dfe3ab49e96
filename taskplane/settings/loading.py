"""Loads the settings: the defaults, overridden by the user's preferences, the project and the environment."""

import getpass
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from taskplane.settings.consistency import check_tasks_root, layout_errors, workspace_warnings
from taskplane.settings.files import sources
from taskplane.settings.files.layer import Origin, SettingEntry
from taskplane.settings.files.sources import SettingsFile
from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import AREAS, Key, dotted
from taskplane.settings.models.schema import allowed_values
from taskplane.settings.models.task_runner import DEFAULT_AREA, DEFAULT_TASKS_FOLDER, area_at
from taskplane.settings.roles import role_warnings
from taskplane.settings.sandbox_overrides import drop_sandbox_keys, sandbox_entries_from_environment
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import shortened, slug

OPERATOR_VARIABLE = "TASKPLANE_OPERATOR_ID"
OPERATOR_KEY = ("orchestrator", "orchestrator", "operatorId")
MAX_OPERATOR_LENGTH = 12
DEFAULT_ORIGIN = Origin("default")


@dataclass(frozen=True)
class Settings:
    """The validated config, with its warnings and the origin of each value."""

    config: Config
    warnings: list[Problem]
    entries: dict[Key, SettingEntry]  # Every key that was set, even an ignored one, with its raw value.
    has_file: bool  # The project has a config that is not blank.

    def origin(self, key: Key) -> Origin:
        return self.entries[key].origin if key in self.entries else DEFAULT_ORIGIN


def load_settings(workspace: Workspace, drafts: Mapping[SettingsFile, str] | None = None) -> Settings:
    """Read, merge and validate the settings. `drafts` replace files' text, to check an unsaved change."""
    if drafts is None:  # `init` passes drafts before it has created the tasks root.
        check_tasks_root(workspace)
    drafts, workspace_files = drafts or {}, sources.workspace_sources(workspace)
    json_file = sources.json_source(workspace)
    project = [json_file] if json_file in drafts else sources.project_sources(workspace)
    files = [sources.preferences_source(), *workspace_files, *project]
    entries: dict[Key, SettingEntry] = {}
    errors: list[Problem] = []
    unknown: list[Problem] = []
    warnings = [
        Problem(f"not read, because {files[-1].name} exists", source.name)
        for source in sources.yaml_sources(workspace)
        if source.exists and source not in files
    ]
    texts = {source: drafts[source] if source in drafts else source.text() for source in files}
    has_file = any(texts[source].strip() for source in project)
    for source, text in texts.items():
        if source.exists and not text.strip():
            warnings.append(Problem("the file is empty, so it sets nothing", source.name))
        layer = source.layer(text)
        if not source.is_preferences:
            warnings += drop_sandbox_keys(layer)
        entries |= layer.entries
        errors += layer.errors
        unknown += layer.unknown_keys()
        if source not in workspace_files:
            warnings += layer.ignored_keys()
    entries |= implied_area(workspace, entries)
    entries |= sandbox_entries_from_environment(entries)
    warnings += workspace_warnings(workspace, entries)
    warnings += role_warnings(workspace, entries)
    if operator := os.environ.get(OPERATOR_VARIABLE, "").strip():
        origin = Origin(f"${OPERATOR_VARIABLE}")
        entries[OPERATOR_KEY] = SettingEntry(slug(operator, MAX_OPERATOR_LENGTH), origin)
    try:
        config = Config.model_validate(_nest_entries(entries))
        errors += layout_errors(workspace, config, entries)
    except ValidationError as invalid:
        errors += [_explain_invalid(error, entries) for error in invalid.errors()]
        if any(error["type"] == "missing" for error in invalid.errors()):
            errors += unknown  # The missing key may be among them, misspelt.
    if errors:
        in_order = sorted(dict.fromkeys(errors), key=lambda error: (error.file or "", error.line or 0))
        raise UserError.of(in_order, hint="correct the settings, then check them with `taskplane config`")
    return Settings(config, unknown + warnings, entries, has_file)


def implied_area(workspace: Workspace, entries: Mapping[Key, SettingEntry]) -> dict[Key, SettingEntry]:
    """Return the entries of the default task area, or none if `entries` define an area."""
    if any(key[:-1] == AREAS for key in entries):
        return {}
    area = area_at(workspace.definition.tasks_root if workspace.definition else DEFAULT_TASKS_FOLDER)
    return {
        (*AREAS, DEFAULT_AREA, name): SettingEntry(value, DEFAULT_ORIGIN)
        for name, value in area.model_dump().items()
        if value
    }


def operator_name(config: Config) -> str:
    """Return the user's name in a form that is safe in a ref, a path and a tmux session name."""
    name = slug(config.orchestrator.orchestrator.operator_id, MAX_OPERATOR_LENGTH)
    with suppress(KeyError, OSError):  # A container's user may have no name.
        name = name or slug(getpass.getuser(), MAX_OPERATOR_LENGTH)
    return name or "op"


def _nest_entries(entries: Mapping[Key, SettingEntry]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, entry in sorted(entries.items(), key=lambda item: len(item[0])):
        if entry.ignored_as or not key:
            continue
        section = data
        for name in key[:-1]:
            # If a section holds a plain value, validation reports that, and the keys below it are dropped.
            child = section.setdefault(name, {})
            section = child if isinstance(child, dict) else {}
        section[key[-1]] = {} if entry.value == {} else entry.value  # A new dict, since it gets filled.
    return data


def _explain_invalid(error: ErrorDetails, entries: Mapping[Key, SettingEntry]) -> Problem:
    """Turn a pydantic error into a message that points at the file and line."""
    key = tuple(name for name in error["loc"] if isinstance(name, str))
    # A key that is missing or implied by a shorthand has no entry, so its nearest section is used.
    written = next(key[:end] for end in range(len(key), -1, -1) if key[:end] in entries)
    entry = entries[written]
    if error["type"] == "missing":
        return entry.origin.problem(f"{dotted(key)} is missing")
    rule = error["ctx"]["error"] if error["type"] == "value_error" else f"must be {allowed_values(key)}"
    found = "nothing" if entry.value is None else json.dumps(entry.value, ensure_ascii=False)
    shown = shortened(found, 80)
    return entry.origin.problem(f"{dotted(written)} {rule}; found {shown}")

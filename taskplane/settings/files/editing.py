"""Sets one key in a settings file, and leaves the rest of the file as it is."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from taskplane.settings.files import sources
from taskplane.settings.files.documents import json_text
from taskplane.settings.files.layer import SettingsLayer
from taskplane.settings.files.sources import SettingsFile
from taskplane.settings.files.yaml_documents import edit_yaml
from taskplane.settings.loading import implied_area, load_settings
from taskplane.settings.models.known_keys import ANY_NAME, AREAS, SANDBOX, WORKSPACE, Key, dotted, node_at
from taskplane.settings.models.schema import schema_at
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError


def parse_value(key: Key, text: str) -> object:
    """Convert typed text to the type that `key` takes. Text that does not fit is left for validation."""
    kind = schema_at(key).get("type")
    if kind == "object":
        raise UserError(
            f"{dotted(key)} is a section", hint=f"`taskplane config {dotted(key)}` lists its keys"
        )
    try:
        # A shell command may start with `[` too.
        if kind == "array" and not re.match(r'\s*\[\s*["\]]', text):
            if key[0] == "agents":
                return shlex.split(text)
            return [text] if text.strip() else []
        return json.loads(text) if kind in ("array", "boolean", "integer", "number") else text
    except (ValueError, RecursionError):
        return text


def set_value(workspace: Workspace, key: Key, value: object, *, for_user: bool = False) -> SettingsFile:
    """Save `value` if the settings are valid with it, and return the file that was changed."""
    if key[:1] == WORKSPACE and (for_user or not workspace.definition):
        raise UserError(
            f"{dotted(key)} can be set only in the config of a workspace",
            hint="run it in one, without --user; `taskplane init` makes one of a folder of repositories",
        )
    if key[:1] == SANDBOX and not for_user:
        raise UserError(
            f"a project's config cannot set {dotted(key)}", hint="add --user, for your preferences"
        )
    source = sources.preferences_source() if for_user else _project_source(workspace, key)
    text = source.text()
    for changed_key, new_value in {**_implied_areas(workspace, key), key: value}.items():
        text = _with_value(source, text, changed_key, new_value)
    try:
        load_settings(workspace, {source: text})
        if for_user:  # Check it without the project's files too, whose value would hide a bad one.
            load_settings(workspace, {source: text} | dict.fromkeys(sources.project_sources(workspace), ""))
    except UserError as error:
        raise UserError(str(error), hint=f"{source.name} is unchanged; give a value that fits") from None
    source.save(text)
    return source


def _project_source(workspace: Workspace, key: Key) -> SettingsFile:
    files = sources.project_sources(workspace)
    if files[0].is_yaml:  # Each section then has a file of its own.
        files += sources.workspace_sources(workspace)
    return next((file for file in files if file.section == key[:1]), files[0])


def _implied_areas(workspace: Workspace, key: Key) -> Mapping[Key, object]:
    """Return the default area's keys, to be written out before a new area would make it disappear."""
    if key[:2] != AREAS:
        return {}
    layers = [source.layer(source.text()) for source in sources.all_sources(workspace)]
    entries = {other: entry for layer in layers for other, entry in layer.entries.items()}
    return {other: entry.value for other, entry in implied_area(workspace, entries).items()}


def _with_value(source: SettingsFile, text: str, key: Key, value: object) -> str:
    layer = source.layer(text)
    for depth in range(1, len(key)):
        if (entry := layer.entries.get(key[:depth])) and entry.value != {}:
            message = f"{dotted(key[:depth])} must be a section of keys and values"
            raise UserError.of([entry.origin.problem(message)])

    def change(data: Any) -> None:
        *sections, last = _location_of(source, layer, key)
        for name in sections:
            if isinstance(data, list) and isinstance(name, str):  # A new area in a list of areas.
                data.append({"name": name})
                name = -1
            elif isinstance(data, dict) and data.get(name) is None:
                data[name] = {}
            data = data[name]
        data[last] = value

    if source.is_yaml:
        edited = edit_yaml(text, change)
        if _other_values(source.layer(edited), key) != _other_values(layer, key):
            message = f"setting {dotted(key)} would change other settings, which share it through an alias"
            raise UserError(message, hint=f"edit {source.name} by hand")
        return edited
    document = source.parse(text)
    # The TypeScript Taskplane refuses a config without a version.
    data = document.data or ({} if source.is_preferences else {"configVersion": 1})
    change(data)
    return json_text(data, like=text)


def _other_values(layer: SettingsLayer, key: Key) -> dict[Key, object]:
    return {other: entry.value for other, entry in layer.entries.items() if other != key[: len(other)]}


def _location_of(source: SettingsFile, layer: SettingsLayer, key: Key) -> list[str | int]:
    """Return the location of `key` in the file's own spelling, or the location at which to add it."""
    location: list[str | int] = []
    for depth, name in enumerate(key, 1):
        keeps_spelling = ANY_NAME in node_at(key[: depth - 1]).children or name.isupper()
        if entry := layer.entries.get(key[:depth]):
            location = list(entry.location)
        elif key[:depth] != source.section:
            location.append(to_snake(name) if source.is_yaml and not keeps_spelling else name)
    return location

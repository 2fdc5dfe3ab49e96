"""Setting one key in a file, and leaving the rest of the file as it is."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from taskplane.settings.files.documents import json_text
from taskplane.settings.files.layer import Layer
from taskplane.settings.files.sources import (
    Source,
    all_sources,
    preferences_source,
    project_sources,
    workspace_sources,
)
from taskplane.settings.files.yaml_documents import edit_yaml
from taskplane.settings.loading import implied_area, load_settings
from taskplane.settings.models.known_keys import ANY_NAME, AREAS, WORKSPACE, Key, dotted, known_keys
from taskplane.settings.models.schema import schema_at
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError


def parse_value(key: Key, text: str) -> object:
    """What was typed, as the kind of value that `key` takes. Validation reports what does not fit."""
    kind = schema_at(key).get("type")
    if kind == "object":
        raise UserError(
            f"{dotted(key)} is a section", hint=f"`taskplane config {dotted(key)}` lists its keys"
        )
    try:
        # A shell command may start with `[` too.
        if kind == "array" and not re.match(r'\s*\[\s*["\]]', text):
            return shlex.split(text) if key[0] == "agents" else [text] if text.strip() else []
        return json.loads(text) if kind in ("array", "boolean", "integer", "number") else text
    except (ValueError, RecursionError):
        return text


def set_value(workspace: Workspace, key: Key, value: object, *, for_user: bool = False) -> Source:
    """Save `value` if the settings are valid with it. Returns the file that holds it."""
    if key[:1] == WORKSPACE and (for_user or not workspace.definition):
        raise UserError(
            f"{dotted(key)} can be set only in the config of a workspace",
            hint="run it in one, without --user; `taskplane init` makes one of a folder of repositories",
        )
    source = preferences_source() if for_user else _project_source(workspace, key)
    text = source.text()
    for change in {**_implied_areas(workspace, key), key: value}.items():
        text = _with_value(source, text, *change)
    try:
        load_settings(workspace, {source: text})
        if for_user:  # Alone too, since the project's own value would hide a bad one.
            load_settings(workspace, {source: text} | dict.fromkeys(project_sources(workspace), ""))
    except UserError as error:
        raise UserError(str(error), hint=f"{source.name} is unchanged; give a value that fits") from None
    source.save(text)
    return source


def _project_source(workspace: Workspace, key: Key) -> Source:
    sources = project_sources(workspace)
    if sources[0].is_yaml:  # Each section then has a file of its own.
        sources += workspace_sources(workspace)
    return next((source for source in sources if source.section == key[:1]), sources[0])


def _implied_areas(workspace: Workspace, key: Key) -> Mapping[Key, object]:
    """The default area holds only while none is set, so it is written down before the first one is."""
    if key[:2] != AREAS:
        return {}
    layers = [source.layer(source.text()) for source in all_sources(workspace)]
    entries = {other: entry for layer in layers for other, entry in layer.entries.items()}
    return {other: entry.value for other, entry in implied_area(workspace, entries).items()}


def _with_value(source: Source, text: str, key: Key, value: object) -> str:
    layer = source.layer(text)
    for section in (key[:depth] for depth in range(1, len(key))):
        if (entry := layer.entries.get(section)) and entry.value != {}:
            raise UserError.of(
                [entry.origin.problem(f"{dotted(section)} must be a section of keys and values")]
            )

    def change(data: Any) -> None:
        *sections, last = _place(source, layer, key)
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


def _other_values(layer: Layer, key: Key) -> dict[Key, object]:
    return {other: entry.value for other, entry in layer.entries.items() if other != key[: len(other)]}


def _place(source: Source, layer: Layer, key: Key) -> list[str | int]:
    """Where `key` is in the file, in the file's own spelling, or else where it belongs."""
    place: list[str | int] = []
    slot = known_keys()
    for depth, name in enumerate(key, 1):
        chosen = ANY_NAME in slot.children or name.isupper()
        slot = slot.children[ANY_NAME if ANY_NAME in slot.children else name]
        if entry := layer.entries.get(key[:depth]):
            place = list(entry.place)
        elif key[:depth] != source.section:
            place.append(to_snake(name) if source.is_yaml and not chosen else name)
    return place

"""`taskplane config`: show the settings in effect, or change one."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Annotated

from typer import Argument

from taskplane.agents.adapters.registry import agent_named
from taskplane.cli.context import current_workspace, say, say_json, say_result, warn
from taskplane.cli.options import AsJson, flag
from taskplane.settings.detection.starter_config import save_init_defaults
from taskplane.settings.files.editing import parse_value, set_value
from taskplane.settings.files.sources import preferences_source, project_sources
from taskplane.settings.loading import load_settings
from taskplane.settings.models.known_keys import Key, dotted, find_key, node_at
from taskplane.settings.models.schema import config_schema
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError

_AGENT_KEYS = ("defaultAgent", "agent", "fallbackAgent")
_json_literal = partial(json.dumps, ensure_ascii=False)


def config(
    key: Annotated[str | None, Argument(help="A key or a section. `maxLanes` is enough.")] = None,
    value: Annotated[str | None, Argument(help="Its new value. Write a list as JSON.")] = None,
    user: Annotated[bool, flag("--user", "Set it in your preferences, for all projects.")] = False,
    save_as_defaults: Annotated[
        bool, flag("--save-as-defaults", "Have `init` reuse this project's model choices.")
    ] = False,
    schema: Annotated[bool, flag("--schema", "Print the config's JSON Schema.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each setting and where it came from, or set one."""
    if sum([key is not None, save_as_defaults, schema]) > 1:
        raise UserError("give only one of KEY, --save-as-defaults and --schema")
    if user and value is None:
        raise UserError("--user needs a key and a value", hint="`taskplane config --user KEY VALUE`")
    if schema:
        say_json(config_schema())
    elif save_as_defaults:
        _save_as_defaults(current_workspace(), as_json)
    elif key is not None and value is not None:
        _set(current_workspace(), find_key(key), value, user, as_json)
    else:
        _show(current_workspace(), () if key is None else find_key(key), as_json)


def _show(workspace: Workspace, section: Key, as_json: bool) -> None:
    settings = load_settings(workspace)
    rows = [
        (dotted(key), value, str(settings.origin(key)))
        for key, value in _flatten(settings.config.model_dump(mode="json"))
        if key[: len(section)] == section
    ]
    if not rows:
        raise UserError(f"{dotted(section)} is not set", hint="`taskplane config` lists what is")
    if as_json:
        listed = [{"key": key, "value": value, "origin": origin} for key, value, origin in rows]
        say_json({"settings": listed, "warnings": list(map(str, settings.warnings))})
        return
    warn(settings.warnings)
    lines = [(f"{key} = {_json_literal(value)}", origin) for key, value, origin in rows]
    width = min(72, max(len(line) for line, _ in lines))
    for line, origin in lines:
        say(f"{line:<{width}}  {origin}")


def _set(workspace: Workspace, key: Key, text: str, for_user: bool, as_json: bool) -> None:
    value = parse_value(key, text)
    is_own_name = key[-1] not in node_at(key[:-1]).children  # As that of a test command.
    if key[-1] in _AGENT_KEYS and not is_own_name and isinstance(value, str) and value:
        _check_agent_name(workspace, value)
    source = set_value(workspace, key, value, for_user=for_user)
    message = f"Set {dotted(key)} = {_json_literal(value)} in {source.name}"
    say_result(as_json, {"key": dotted(key), "value": value, "file": source.name}, message)
    winner = load_settings(workspace).origin(key)
    if winner.source != source.name:
        warn([f"the value from {winner} wins over it here"])


def _check_agent_name(workspace: Workspace, name: str) -> None:
    try:
        config = load_settings(workspace).config
    except UserError:
        return  # The new value may be what repairs the config.
    agent_named(config, name)


def _save_as_defaults(workspace: Workspace, as_json: bool) -> None:
    if not any(source.exists for source in project_sources(workspace)):
        raise UserError(
            f"{workspace.root} has no config to take the choices from", hint="run `taskplane init`"
        )
    choices, file = save_init_defaults(load_settings(workspace)), preferences_source().name
    lines = [f"Saved for `taskplane init` in {file}:"]
    lines += (f"  {name} = {_json_literal(choice)}" for name, choice in choices.items())
    say_result(as_json, {"file": file, "initAgentDefaults": choices}, "\n".join(lines))


def _flatten(value: object, key: Key = ()) -> Iterator[tuple[Key, object]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _flatten(item, (*key, name))
    else:
        yield key, int(value) if isinstance(value, float) and value.is_integer() else value

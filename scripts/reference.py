"""Write the files that are generated from the code. `make docs` runs this."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from taskplane.cli.app import COMMANDS, application
from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import ANY_NAME, Key, KeyNode, dotted, known_keys
from taskplane.settings.models.schema import allowed_values, config_schema, schema_at

ROOT = Path(__file__).parents[1]
_GENERATED = "<!-- Generated from the code by `make docs`. -->"
_PYTHON_TYPE = re.compile(r" <(str|list\[str\])>")
_COMMANDS = """\
This is what `--help` says. Every command also takes `-C DIR`, and works from any subfolder of the project. \
[Running a batch](running.md) shows how they fit together, and [the public interface](interface.md) has \
their exit codes and their JSON."""
_SETTINGS = """\
`NAME` stands for a name of your choice, and times accept fractions. [Configuration](configuration.md) says \
where the keys go, and which page explains each section."""


def generated() -> dict[Path, str]:
    return {
        ROOT / "docs/commands.md": _page("# Commands", _COMMANDS, *_commands()),
        ROOT / "docs/settings.md": _page("# Settings", _SETTINGS, *_section((), known_keys())),
        ROOT / "config/taskplane-config.schema.json": json.dumps(config_schema(), indent=2) + "\n",
    }


def _page(title: str, *blocks: str) -> str:
    return "\n\n".join([title, _GENERATED, *blocks]) + "\n"


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = (
        " | ".join(cell.replace("|", "\\|") for cell in row) for row in [head, ["---"] * len(head), *rows]
    )
    return "\n".join(f"| {line} |" for line in lines)


def _commands() -> Iterator[str]:
    every: Any = typer.main.get_command(application())
    for panel, names in COMMANDS.items():
        yield f"## {panel}"
        for name in names:
            yield from _command(name, every.commands[name])


def _command(name: str, command: Any) -> Iterator[str]:
    yield f"### `{name}`"
    yield re.sub(r"(?<!\n)\n(?!\n)", " ", command.help)
    context = typer.Context(command)
    records = [each.get_help_record(context) for each in command.params if each.opts != ["-C"]]
    if rows := [[f"`{_PYTHON_TYPE.sub('', usage)}`", " ".join(text.split())] for usage, text in records]:
        yield _table(["Takes", "Meaning"], rows)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def _section(key: Key, slot: KeyNode) -> Iterator[str]:
    """The two largest sections get a heading for each of their parts."""
    in_use = {name: each for name, each in slot.children.items() if not each.ignored_as}
    is_split = key in ((), ("taskRunner",), ("orchestrator",))
    parts = {name: each for name, each in in_use.items() if is_split and each.children}
    own = KeyNode({name: each for name, each in in_use.items() if name not in parts})
    if key:
        yield f"{'#' * (len(key) + 1)} `{dotted(key)}`"
        yield schema_at(key)["description"]
    leaves = [leaf for leaf, each in own.descendants() if not each.children and not each.ignored_as]
    if leaves:
        yield _table(["Key", "Default", "Takes", "Meaning"], [_setting(key, leaf) for leaf in leaves])
    for name, part in parts.items():
        yield from _section((*key, name), part)


def _setting(section: Key, leaf: Key) -> list[str]:
    key = (*section, *leaf)
    name, takes = dotted(leaf).replace(ANY_NAME, "NAME"), allowed_values(key)
    return [f"`{name}`", _default(key), takes, schema_at(key)["description"]]


def _default(key: Key) -> str:
    value: Any = Config().model_dump(mode="json")
    for name in key:
        value = value.get(name, {})
    if ANY_NAME in key:
        value = schema_at(key).get("default")
    items = value if isinstance(value, list) else [] if value in (None, "", {}) else [value]
    shown = (item if isinstance(item, str) else json.dumps(item).removesuffix(".0") for item in items)
    return ", ".join(f"`{each}`" for each in shown)


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

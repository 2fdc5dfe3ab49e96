"""Write the files that are generated from the code. `make docs` runs this."""

import inspect
import json
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from taskplane.agents.answer_format import answer_format
from taskplane.agents.roles import ROLES
from taskplane.cli.app import COMMANDS, application
from taskplane.cli.commands.preview_details import Delegation, Estimate
from taskplane.cli.help import parameter_row
from taskplane.cli.mcp import acting, reading
from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import ANY_NAME, Key, KeyNode, dotted, known_keys
from taskplane.settings.models.schema import allowed_values, config_schema, schema_at
from taskplane.views.report.model import BatchReport
from taskplane.views.status import BatchStatus
from taskplane_supervisor.playbooks import PLAYBOOKS
from taskplane_supervisor.remedies import REMEDY_TEXTS

ROOT = Path(__file__).parents[1]
_GENERATED = "<!-- Generated from the code by `make docs`. -->"
_COMMANDS = """\
This is the text of `--help`. Every command also takes `-C DIR`, and works from any subfolder. \
[The public interface](interface.md) has the exit codes and the JSON."""
_SETTINGS = """\
`NAME` stands for a name of your choice, and times accept fractions. [File formats](formats.md#config) says \
where the keys go."""
_MCP = """\
`taskplane mcp` is a stdio server. In a client's config:

```json
{"mcpServers": {"taskplane": {"command": "taskplane", "args": ["mcp", "-C", "/path/to/repository"]}}}
```

A batch inherits the server's environment, so name your agents' variables in that config. `--read-only` \
offers only the tools that read. The others also need a `reason`, which the audit trail records. A result is \
cut to 12,000 characters. A `?` marks an optional parameter."""
_PLAYBOOKS = """\
A playbook names the recovery action for one kind of failure. The journal and the JSON call the failure a \
*symptom*, and the action a *remedy*. Your [autonomy level](../unattended.md#how-much-it-decides-for-you) \
says whether Taskplane asks first. *Free uses* do not count toward `maxRetries`."""
_JSON = """\
[The public interface](interface.md#json-output) says which command prints which record. In a report, a \
task's changes leave out task folders, and a line that two tasks changed counts twice. A batch's time \
includes pauses."""
_ANSWERS = """\
Your own program writes one JSON object to `$TASKPLANE_RESULT`. A `?` marks an optional field. A worker's \
summary may end with `Caveat:` and any doubts."""
_WHEN_AUTOMATIC = {
    "always": "Always",
    "safe": "From `supervised`",
    "bold": "`autonomous`",
    "operator": "Never",
}
_TOOL_GROUPS = {
    "Tools that read": reading.TOOLS,
    "Tools that change something": acting.GENTLE,
    "Tools that are marked as destructive": acting.DRASTIC,
}
_RECORDS = {"Status": [BatchStatus], "Report": [BatchReport], "Plan": [Estimate, Delegation]}


def generated() -> dict[Path, str]:
    folder = ROOT / "docs/reference"
    return {
        folder / "commands.md": _page("# Commands", _COMMANDS, *_commands()),
        folder / "settings.md": _page("# Settings", _SETTINGS, *_section((), known_keys())),
        folder / "mcp.md": _page("# MCP tools", _MCP, *_tools()),
        folder / "playbooks.md": _page("# Playbooks", _PLAYBOOKS, *_playbooks()),
        folder / "json.md": _page("# JSON", _JSON, *_records(), "## Agents' answers", _ANSWERS, *_answers()),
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
    parameters = (parameter_row(each) for each in command.params if each.opts != ["-C"])
    if rows := [[f"`{usage}`", text] for usage, text in parameters]:
        yield _table(["Takes", "Meaning"], rows)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)


def _tools() -> Iterator[str]:
    for heading, tools in _TOOL_GROUPS.items():
        yield f"## {heading}"
        yield _table(["Tool", "Meaning"], [[_call(tool), " ".join(tool.__doc__.split())] for tool in tools])


def _call(tool: Any) -> str:
    own = (
        each for each in inspect.signature(tool).parameters.values() if each.name not in ("client", "reason")
    )
    names = (each.name if each.default is each.empty else f"{each.name}?" for each in own)
    return f"`{tool.__name__}({', '.join(names)})`"


def _playbooks() -> Iterator[str]:
    rows = [
        [
            f"`{name}`",
            book.diagnosis,
            f"`{book.remedy}`",
            _WHEN_AUTOMATIC[book.tier],
            str(book.free_uses or ""),
        ]
        for name, book in PLAYBOOKS.items()
    ]
    yield _table(["Failure", "Cause", "Action", "Automatic", "Free uses"], rows)
    actions = [[f"`{name}`", text.does, text.risk] for name, text in REMEDY_TEXTS.items()]
    yield _table(["Action", "Effect", "Risk"], actions)


def _records() -> Iterator[str]:
    """Describe each model once, under the first record that holds it."""
    seen: set[type[BaseModel]] = set()
    for heading, models in _RECORDS.items():
        yield f"## {heading}"
        due = list(models)
        while due:
            if (model := due.pop(0)) not in seen:
                seen.add(model)
                yield f"### {model.__name__}"
                yield _table(["Field", "Type", "Note"], _fields(model))
                due += (inner for field in model.model_fields.values() for inner in _models(field.annotation))


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if inspect.isclass(annotation) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


def _fields(model: type[BaseModel]) -> list[list[str]]:
    """A field's note is the comment on its line."""
    source = "".join(
        inspect.getsource(each) for each in model.__mro__ if each.__module__.startswith("taskplane")
    )
    notes = dict(re.findall(r"^    (\w+): .*  # (.*)", source, re.MULTILINE))
    names = {field.alias: name for name, field in model.model_fields.items()}
    schemas = model.model_json_schema(mode="serialization")["properties"]
    return [
        [f"`{key}`", _type(schema), _note(notes.get(names.get(key, ""), ""))]
        for key, schema in schemas.items()
    ]


def _note(comment: str) -> str:
    """Spell names and values as JSON does."""
    comment = re.sub(r"`[a-z]+(_[a-z]+)+`", lambda name: f"`{to_camel(name[0].strip('`'))}`", comment)
    return re.sub(r"\bNone\b", "`null`", comment)


def _type(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if values := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return ", ".join(f"`{value}`" for value in values)
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    if isinstance(inner := schema.get("additionalProperties"), dict):
        return f"map of {_type(inner)}"
    return str(schema["type"])


def _answers() -> Iterator[str]:
    roles = sorted((role for role in ROLES.values() if role.answer), key=lambda role: role.answer.__name__)
    for answer, group in groupby(roles, lambda role: role.answer):
        yield f"### {', '.join(role.name for role in group)}"
        yield f"```ts\n{answer_format(answer)}\n```"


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

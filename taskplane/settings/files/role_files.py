"""The files in `.pi/agents/`, with which a project adds to a role's prompt, or has a role of its own."""

import re
import textwrap
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError, field_validator

from taskplane.settings.files.yaml_documents import parse_yaml
from taskplane.settings.models.values import ModelName, Tools
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.model import Model
from taskplane.util.text import as_seen, printable

_RULES = {
    "description": "text",
    "triggers": "text or a list",
    "model": "a name",
    "tools": "a list of names",
    "standalone": "true or false",
}
_USUAL_TOOLS = ("read", "write", "edit", "bash", "grep", "find", "ls")
# Files that were written for Claude Code spell them in its way.
_TOOL_NAMES = {name: name for name in _USUAL_TOOLS} | {"glob": "find"}
_TOOL = re.compile(r"[\w*][\w*.:/-]*(?:\([^()]*\))?")
_COMMENT = re.compile(r"<!--.*?(?:-->|(\Z))", re.DOTALL)


class Guidance(Model):
    text: str = ""
    standalone: bool = False  # It replaces the built-in advice.
    model: ModelName = ""
    tools: Tools = ()
    description: str = ""
    triggers: tuple[str, ...] = ()  # The kinds of work that call for the role.

    def after(self, general: "Guidance") -> "Guidance":
        """What a worker is told in this role, given what every worker is told."""
        if self.standalone:
            return self
        text = "\n\n".join(filter(None, [general.text, self.text]))
        return self.model_copy(update={"text": text, "standalone": general.standalone})

    @field_validator("description", mode="before")
    @classmethod
    def _one_line(cls, value: object) -> str:
        return _words(value)

    @field_validator("triggers", mode="before")
    @classmethod
    def _phrases(cls, value: object) -> tuple[str, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(filter(None, map(_words, items)))

    @field_validator("tools", mode="before")
    @classmethod
    def _tool_names(cls, value: object) -> tuple[str, ...]:
        if isinstance(value, dict):  # As opencode has it: switches, which are on unless they are set.
            switches = dict.fromkeys(_USUAL_TOOLS, "*" not in value or value["*"])
            switches |= {_tool(name): on for name, on in value.items() if name != "*"}
            return tuple(name for name, on in switches.items() if on is True) or ("read",)
        names = [_tool(name) for name in _TOOL.findall(_words(value))]
        return () if {"*", "all", "inherit"} & {*map(str.lower, names)} else tuple(dict.fromkeys(names))


def _tool(name: str) -> str:
    return _TOOL_NAMES.get(name.lower(), name)


def _words(value: object) -> str:
    """YAML takes text with a colon for a mapping, and text in brackets for a list."""
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_words(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_words, value))
    return "" if value is None else " ".join(printable(str(value)).split())


def _uncommented(text: str) -> str:
    """A comment that is never closed is text. Taking it whole spares a search from each later `<!--`."""
    return _COMMENT.sub(lambda found: "" if found[1] is None else found[0], text)


def read_guidance(root: Path, file: str) -> Guidance:
    places = (root / ".pi" / "agents" / file, root / "agents" / file)
    if not (path := next((place for place in places if place.is_file()), None)):
        return Guidance()
    settings, text = split_front_matter(printable(read_text(path)), _RULES, str(path))
    try:
        return Guidance.model_validate({**settings, "text": _uncommented(text).strip()})
    except ValidationError as invalid:
        key = str(invalid.errors()[0]["loc"][0])
        raise UserError(
            f"{path}: {key} must be {_RULES[key]}; found {_words(settings[key])[:80]}",
            hint="correct its front matter",
        ) from None


MAX_FRONT_MATTER_LENGTH = 32 * 1024
_FRONT_MATTER = re.compile(r"\s*+---[^\S\n]*\n(.*?)^(?:---|\.\.\.)[^\S\n]*$", re.DOTALL | re.MULTILINE)
_UNCLOSED = re.compile(r"\s*+---[^\S\n]*\n[^\S\n]*[\w-]+:")
_REMARK = re.compile(r"^#.*\n", re.MULTILINE)
_ENTRY = re.compile(r"^ ?([\w-]+) *:(.*(?:\n(?! ?[\w-]+ *:).*)*)", re.MULTILINE)


def split_front_matter(text: str, keys: Collection[str], file: str) -> tuple[dict[str, object], str]:
    """The values of those of the `keys` that are set, and the text that follows."""
    if not (front := _FRONT_MATTER.match(text)):
        if _UNCLOSED.match(text):
            raise UserError(f"{file}: its front matter has no end", hint="close it with a line `---`")
        return {}, text
    if len(front[1]) > MAX_FRONT_MATTER_LENGTH:
        raise UserError(f"{file}: its front matter is longer than {MAX_FRONT_MATTER_LENGTH} characters")
    lines = _REMARK.sub("", textwrap.dedent(as_seen(front[1]).expandtabs(2)))
    written = {name.lower(): value for name, value in _ENTRY.findall(lines)}
    values = {name: _value(value, file) for name, value in written.items() if name in keys}
    return {name: value for name, value in values.items() if value not in (None, "")}, text[front.end() :]


def _value(text: str, file: str) -> object:

    with suppress(UserError):
        return parse_yaml(f"value: {text}", file).data["value"]
    return re.sub(r"(?m)[ \t]#.*", "", text).strip(" \n\"'[]“”")

"""Reads the files in `.pi/agents/`, which add to a built-in role's prompt or define a custom role."""

import re
import textwrap
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError, field_validator

from taskplane.settings.files.yaml_documents import parse_yaml
from taskplane.settings.models.values import ModelName, Tools
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.model import Model
from taskplane.util.text import normalize_unicode, printable, shortened

_EXPECTED_VALUES = {
    "description": "text",
    "triggers": "text or a list",
    "model": "a name",
    "tools": "a list of names",
    "standalone": "true or false",
}
_USUAL_TOOLS = ("read", "write", "edit", "bash", "grep", "find", "ls")
# Role files written for Claude Code capitalize tool names, and call `find` Glob.
_TOOL_NAMES = {name: name for name in _USUAL_TOOLS} | {"glob": "find"}
_TOOL = re.compile(r"[\w*][\w*.:/-]*(?:\([^()]*\))?")
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|(\Z))", re.DOTALL)
MAX_FRONT_MATTER_LENGTH = 32 * 1024
_FRONT_MATTER = re.compile(r"\s*+---[^\S\n]*\n(.*?)^(?:---|\.\.\.)[^\S\n]*$", re.DOTALL | re.MULTILINE)
_UNCLOSED = re.compile(r"\s*+---[^\S\n]*\n[^\S\n]*[\w-]+:")
_YAML_COMMENT = re.compile(r"^#.*\n", re.MULTILINE)
_ENTRY = re.compile(r"^ ?([\w-]+) *:(.*(?:\n(?! ?[\w-]+ *:).*)*)", re.MULTILINE)


class RoleGuidance(Model):
    text: str = ""
    standalone: bool = False  # Whether the text replaces the built-in advice.
    model: ModelName = ""
    tools: Tools = ()
    description: str = ""
    triggers: tuple[str, ...] = ()  # The kinds of work that call for the role.

    def appended_to(self, general: "RoleGuidance") -> "RoleGuidance":
        """Add this role's text to the `general` text that every worker gets, unless it is standalone."""
        if self.standalone:
            return self
        text = "\n\n".join(filter(None, [general.text, self.text]))
        return self.model_copy(update={"text": text, "standalone": general.standalone})

    @field_validator("description", mode="before")
    @classmethod
    def _one_line(cls, value: object) -> str:
        return _as_text(value)

    @field_validator("triggers", mode="before")
    @classmethod
    def _phrases(cls, value: object) -> tuple[str, ...]:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(filter(None, map(_as_text, items)))

    @field_validator("tools", mode="before")
    @classmethod
    def _tool_names(cls, value: object) -> tuple[str, ...]:
        if isinstance(value, dict):  # This is opencode's form: a switch per tool, which is on by default.
            switches = dict.fromkeys(_USUAL_TOOLS, value.get("*", True))
            switches |= {_tool_name(name): on for name, on in value.items() if name != "*"}
            return tuple(name for name, on in switches.items() if on is True) or ("read",)
        names = [_tool_name(name) for name in _TOOL.findall(_as_text(value))]
        return () if {"*", "all", "inherit"} & {*map(str.lower, names)} else tuple(dict.fromkeys(names))


def _tool_name(name: str) -> str:
    return _TOOL_NAMES.get(name.lower(), name)


def _as_text(value: object) -> str:
    """Flatten a value to one line, since YAML reads text with a colon or brackets as a mapping or list."""
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_as_text(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_as_text, value))
    return "" if value is None else " ".join(printable(str(value)).split())


def read_guidance(root: Path, file: str) -> RoleGuidance:
    candidates = (root / ".pi" / "agents" / file, root / "agents" / file)
    if not (path := next((candidate for candidate in candidates if candidate.is_file()), None)):
        return RoleGuidance()
    settings, text = _split_front_matter(printable(read_text(path)), str(path))
    # An unclosed comment is kept, and is matched whole to avoid quadratic time.
    text = _HTML_COMMENT.sub(lambda found: "" if found[1] is None else found[0], text)
    try:
        return RoleGuidance.model_validate({**settings, "text": text.strip()})
    except ValidationError as invalid:
        key = str(invalid.errors()[0]["loc"][0])
        raise UserError(
            f"{path}: {key} must be {_EXPECTED_VALUES[key]}; found {shortened(_as_text(settings[key]), 80)}",
            hint="correct its front matter",
        ) from None


def _split_front_matter(text: str, file: str) -> tuple[dict[str, object], str]:
    """Return the front matter's values for the known keys, and the text after it."""
    if not (front := _FRONT_MATTER.match(text)):
        if _UNCLOSED.match(text):
            raise UserError(f"{file}: its front matter has no end", hint="close it with a line `---`")
        return {}, text
    if len(front[1]) > MAX_FRONT_MATTER_LENGTH:
        raise UserError(f"{file}: its front matter is longer than {MAX_FRONT_MATTER_LENGTH} characters")
    lines = _YAML_COMMENT.sub("", textwrap.dedent(normalize_unicode(front[1]).expandtabs(2)))
    written = {name.lower(): value for name, value in _ENTRY.findall(lines)}
    values = {name: _parse_value(value, file) for name, value in written.items() if name in _EXPECTED_VALUES}
    return {name: value for name, value in values.items() if value not in (None, "")}, text[front.end() :]


def _parse_value(text: str, file: str) -> object:
    """Parse one value as YAML, or take it as plain text if it is not valid YAML."""
    with suppress(UserError):
        return parse_yaml(f"value: {text}", file).data["value"]
    return re.sub(r"(?m)[ \t]#.*", "", text).strip(" \n\"'[]“”")

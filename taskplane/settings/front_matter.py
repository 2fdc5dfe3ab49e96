"""The front matter of a role's file, read key by key: as a whole it is often not valid YAML."""

import re
import textwrap
from collections.abc import Collection
from contextlib import suppress

from taskplane.errors import UserError
from taskplane.text import as_seen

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
    from taskplane.settings.yaml_documents import parse_yaml  # Slow to import.

    with suppress(UserError):
        return parse_yaml(f"value: {text}", file).data["value"]
    return re.sub(r"(?m)[ \t]#.*", "", text).strip(" \n\"'[]“”")

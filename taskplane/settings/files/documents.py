"""A settings file as plain data, with the line of each key."""

import json
import re
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from taskplane.util.errors import Problem, UserError
from taskplane.util.model import Model
from taskplane.util.text import ODD_SPACE, named

Shape = TypeVar("Shape", bound="Model")

MAX_DEPTH, MAX_VALUES = 32, 10_000
# The keys and list positions that lead to a value, as the file spells them.
Place = tuple[str | int, ...]

_STRING = r'(?P<string>"(?:[^"\\\n]|\\.)*+"?)'
_JSON_TOKEN = re.compile(_STRING + r"(?P<colon>\s*+:)?|[][{},]|\n\s*+")
_UNQUOTED_SPACE = re.compile(f"{_STRING}|{ODD_SPACE.pattern}")
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Document:
    file: str
    data: dict[str, object]
    lines: dict[Place, int]

    def validated(self, shape: type[Shape]) -> Shape:
        """Its keys may have any case and separators."""

        data = {named(key, shape.model_fields) or key: value for key, value in self.data.items()}
        try:
            return shape.model_validate(data)
        except ValidationError as invalid:
            place, message = next((error["loc"], error["msg"]) for error in invalid.errors())
            line = next(filter(None, (self.lines.get(place[:end]) for end in range(len(place), 0, -1))), 1)
            raise syntax_error(self.file, line, f"{'.'.join(map(str, place))}: {message}") from None


def syntax_error(file: str, line: int | None, message: str, column: int | None = None) -> UserError:
    where = f" (column {column})" if column else ""
    return UserError.of([Problem(message + where, file, line)], hint=f"correct {file}")


def check_text(text: str, file: str, line: int) -> None:
    """Refuse what an escape can spell but no command line, file name or journal can hold."""
    if found := _UNUSABLE.search(text):
        raise syntax_error(file, line, f"the character U+{ord(found[0]):04X} cannot be used")


def _with_plain_spaces(text: str) -> str:
    """Text that is copied from a page has no-break spaces. Between double quotes they may be meant."""
    return _UNQUOTED_SPACE.sub(lambda found: found["string"] or " ", text) if ODD_SPACE.search(text) else text


def parse_json(text: str, file: str, most_values: int = MAX_VALUES) -> Document:
    text = _with_plain_spaces(text)
    if not text.strip():
        return Document(file, {}, {})
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        position, cause = _explain(error)
        line, column = _line_and_column(text, position)
        raise syntax_error(file, line, f"not valid JSON: {cause}", column) from None
    except RecursionError:
        raise syntax_error(file, None, f"nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise syntax_error(file, None, "a number has too many digits") from None
    if not isinstance(data, dict):
        raise syntax_error(file, 1, "must hold one JSON object, `{...}`")
    return Document(file, data, _json_lines(text, file, most_values))


def json_text(data: object, like: str = "") -> str:
    """`data` for a person to read, indented in the same way as the text `like`."""
    indent = re.search(r'^[ \t]++(?=")', like, re.MULTILINE)
    return json.dumps(data, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _explain(error: json.JSONDecodeError) -> tuple[int, str]:
    """The place and cause of the slips that people make, which Python's own words do not name."""
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if re.match(r",\s*[]}]", after):
        return error.pos, "remove the comma after the last item"
    if before.endswith(",") and after.startswith(("]", "}")):
        return len(before) - 1, "remove the comma after the last item"
    if after.startswith(("//", "/*", "#")):
        return error.pos, "JSON has no comments"
    if after.startswith(tuple("'‘’“”")):
        return error.pos, 'use plain double quotes (")'
    if after[:1] and not after[0].isprintable() and not after[0].isascii():
        return error.pos, f"remove the invisible character U+{ord(after[0]):04X}"
    if not after:
        return len(before), "the file ends too early"
    return error.pos, error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")


def _line_and_column(text: str, position: int) -> tuple[int, int]:
    return text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)


def _json_lines(text: str, file: str, most_values: int) -> dict[Place, int]:
    """The line of each key of valid JSON. The standard parser keeps none, and lets a repeated key win."""
    lines: dict[Place, int] = {}
    place: list[str | int] = []
    line, values = 1, 0
    for token in _JSON_TOKEN.finditer(text):
        if (values := values + (token[0] in "{[,")) > most_values:
            raise syntax_error(file, line, f"more than {most_values} values")
        if token["string"]:
            string = json.loads(token["string"])
            check_text(string, file, line)
        if token["colon"]:
            place[-1] = string
            if first := lines.get(tuple(place)):
                column = _line_and_column(text, token.start())[1]
                raise syntax_error(file, line, f"the key {string} is already on line {first}", column)
            lines[tuple(place)] = line
        elif token[0] in ("{", "["):
            lines.setdefault(tuple(place), line)
            place.append("" if token[0] == "{" else 0)
            if len(place) > MAX_DEPTH:
                raise syntax_error(file, line, f"nested more than {MAX_DEPTH} deep")
        elif token[0] in ("}", "]"):
            place.pop()
        elif token[0] == "," and isinstance(place[-1], int):
            place[-1] += 1
        line += token[0].count("\n")
    return lines

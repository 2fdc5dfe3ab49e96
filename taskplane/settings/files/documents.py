"""Parses a JSON file into plain data with the line number of each key, and explains syntax errors."""

import json
import re
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from taskplane.util.errors import Problem, UserError
from taskplane.util.model import Model
from taskplane.util.text import ODD_SPACE, match_name

_ModelT = TypeVar("_ModelT", bound=Model)

MAX_DEPTH, MAX_VALUES = 32, 10_000
# The keys and list positions that lead to a value, as the file spells them.
DataLocation = tuple[str | int, ...]

_STRING = r'(?P<string>"(?:[^"\\\n]|\\.)*+"?)'
_JSON_TOKEN = re.compile(_STRING + r"(?P<colon>\s*+:)?|[][{},]|\n\s*+")
_UNQUOTED_SPACE = re.compile(f"{_STRING}|{ODD_SPACE.pattern}")
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True)
class DataDocument:
    file: str
    data: dict[str, object]
    lines: dict[DataLocation, int]

    def to_model(self, model: type[_ModelT]) -> _ModelT:
        """Return the data as an instance of `model`. Top-level keys may use any case and separators."""
        data = {match_name(key, model.model_fields) or key: value for key, value in self.data.items()}
        try:
            return model.model_validate(data)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            location, message = error["loc"], error["msg"]
            lines = (self.lines.get(location[:end]) for end in range(len(location), 0, -1))
            line = next(filter(None, lines), 1)
            raise syntax_error(self.file, line, f"{'.'.join(map(str, location))}: {message}") from None


def syntax_error(file: str, line: int | None, message: str, column: int | None = None) -> UserError:
    where = f" (column {column})" if column else ""
    return UserError.of([Problem(message + where, file, line)], hint=f"correct {file}")


def check_text(text: str, file: str, line: int) -> None:
    """Refuse NUL and surrogates, which an escape can spell but no command, path or journal can hold."""
    if found := _UNUSABLE.search(text):
        raise syntax_error(file, line, f"the character U+{ord(found[0]):04X} cannot be used")


def parse_json(text: str, file: str, most_values: int = MAX_VALUES) -> DataDocument:
    # Text copied from a web page has no-break spaces. They are kept only inside strings.
    text = _UNQUOTED_SPACE.sub(lambda found: found["string"] or " ", text)
    if not text.strip():
        return DataDocument(file, {}, {})
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        position, cause = _explain_json_error(error)
        line, column = _line_and_column(text, position)
        raise syntax_error(file, line, f"not valid JSON: {cause}", column) from None
    except RecursionError:
        raise syntax_error(file, None, f"nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise syntax_error(file, None, "a number has too many digits") from None
    if not isinstance(data, dict):
        raise syntax_error(file, 1, "must hold one JSON object, `{...}`")
    return DataDocument(file, data, _json_lines(text, file, most_values))


def json_text(data: object, like: str = "") -> str:
    """Format `data` as JSON, with the same indentation as the text `like`."""
    indent = re.search(r'^[ \t]++(?=")', like, re.MULTILINE)
    return json.dumps(data, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _explain_json_error(error: json.JSONDecodeError) -> tuple[int, str]:
    """Return the position and cause of an error, naming common mistakes that Python's message does not."""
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


def _json_lines(text: str, file: str, most_values: int) -> dict[DataLocation, int]:
    """Find the line of each key in valid JSON, enforce the size limits, and refuse a repeated key."""
    lines: dict[DataLocation, int] = {}
    location: list[str | int] = []
    line, values = 1, 0
    for token in _JSON_TOKEN.finditer(text):
        if token[0] in ("{", "[", ","):
            values += 1
        if values > most_values:
            raise syntax_error(file, line, f"more than {most_values} values")
        if token["string"]:
            string = json.loads(token["string"])
            check_text(string, file, line)
        if token["colon"]:
            location[-1] = string
            if first := lines.get(tuple(location)):
                column = _line_and_column(text, token.start())[1]
                raise syntax_error(file, line, f"the key {string} is already on line {first}", column)
            lines[tuple(location)] = line
        elif token[0] in ("{", "["):
            lines.setdefault(tuple(location), line)
            location.append("" if token[0] == "{" else 0)
            if len(location) > MAX_DEPTH:
                raise syntax_error(file, line, f"nested more than {MAX_DEPTH} deep")
        elif token[0] in ("}", "]"):
            location.pop()
        elif token[0] == "," and isinstance(location[-1], int):
            location[-1] += 1
        line += token[0].count("\n")
    return lines

"""Parses YAML 1.2 into plain data with the line number of each key, and edits YAML in place."""

import re
import warnings
from collections.abc import Callable
from io import StringIO
from itertools import count
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from taskplane.settings.files import documents
from taskplane.settings.files.documents import DataDocument, DataLocation, check_text, syntax_error
from taskplane.util.text import ODD_SPACE

MAX_LENGTH = 256 * 1024  # The parser is slow.
_MAX_DIGITS = 1000
_SEPARATING_TABS = re.compile(r"(?m)^[ -]*+(?:[\w.-]++:)?(?<=[:-])[ \t]++|(?<![ \t])[ \t]++(?=$|#)")
_INDENT = re.compile(r"^\s+")
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+)+")  # An anchor or a tag, before its value.
_CORE_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_CORE_TAG + name for name in ("null", "bool", "int", "float")}
_TEXT_TAGS = {_CORE_TAG + name for name in ("str", "timestamp", "value", "merge")}


def parse_yaml(text: str, file: str) -> DataDocument:
    if len(text) > MAX_LENGTH:
        raise syntax_error(file, None, f"longer than {MAX_LENGTH} characters")
    reader = _Reader(file)
    try:
        with warnings.catch_warnings(action="ignore"):  # The parser warns of a reused anchor, which is legal.
            data = reader.read(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise syntax_error(file, mark.line + 1, f"not valid YAML: {cause}", mark.column + 1) from None
    except ReaderError as error:
        message = f"the character U+{error.character:04X} cannot be used"
        raise syntax_error(file, text.count("\n", 0, error.position) + 1, message) from None
    except (YAMLError, ValueError, LookupError, AssertionError, OverflowError) as error:
        # The parser raises plain exceptions for some errors: a bad escape, `!!int x`, an unknown `%YAML`.
        cause = str(error).partition("\n")[0]
        raise syntax_error(file, None, f"not valid YAML: {cause}") from None
    if not isinstance(data, dict | None):
        raise syntax_error(file, 1, "must hold `key: value` lines")
    return DataDocument(file, data or {}, reader.lines)


def edit_yaml(text: str, change: Callable[[dict[str, Any]], None]) -> str:
    """Apply `change` to the data of valid YAML, keeping its comments, quotes and indentation."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 10_000
    nested = re.search(r"^ ++(?=\w)", text, re.MULTILINE)
    indent = len(nested[0]) if nested else 2
    listed = re.search(r"^( *+)\w.*\n\1( *+)- ", text, re.MULTILINE)
    offset = len(listed[2]) if listed else indent
    yaml.indent(mapping=indent, sequence=offset + 2, offset=offset)
    with warnings.catch_warnings(action="ignore"):
        data = yaml.load(_Reader("").normalize_spaces(text))
    output = StringIO()
    if data is None:  # The parser has nowhere to keep the comments of a file without keys.
        output.write(text.rstrip() + "\n" if text.strip() else "")
        data = {}
    change(data)
    yaml.dump(data, output)
    return output.getvalue()


def _restore_scalar(written: str, normalized: str, style: str | None) -> str:
    """Restore a scalar's original whitespace, except in its indentation and in the header of a block."""
    if not style:
        written = written.replace("\xa0", " ")  # Outside quotes, a no-break space is a pasting accident.
    rows, normalized_rows = written.split("\n"), normalized.split("\n")
    first = normalized_rows[0] if style in ("|", ">") else rows[0]
    indented = (_INDENT.sub(lambda gap: ODD_SPACE.sub(" ", gap[0]), row) for row in rows[1:])
    return "\n".join([first, *indented])


class _Reader:
    """Builds the data from the parser's nodes, so that aliases are counted as they expand."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.lines: dict[DataLocation, int] = {}
        self._yaml = YAML(typ="safe", pure=True)
        self._values = count(1)
        self._length = 0

    def read(self, text: str) -> object:
        root = self._yaml.compose(self.normalize_spaces(text))
        return self._value(root, (), 0) if root else None

    def normalize_spaces(self, text: str) -> str:
        """Replace tabs and unusual spaces outside values. YAML allows tabs there, but the parser does not."""
        normalized = _SEPARATING_TABS.sub(lambda found: found[0].replace("\t", " "), ODD_SPACE.sub(" ", text))
        pieces, done, depth = [], 0, 0
        # Composing recurses and is slow, so the limits are first applied to the flat stream of events.
        for number, event in enumerate(YAML(typ="safe", pure=True).parse(normalized)):
            if isinstance(event, CollectionStartEvent):
                depth += 1
            elif isinstance(event, CollectionEndEvent):
                depth -= 1
            self._check_limits(depth, number // 3, event.start_mark.line + 1)
            if isinstance(event, ScalarEvent):
                end = event.end_mark.index
                anchor = _PROPERTIES.match(normalized, event.start_mark.index, end)
                start = anchor.end() if anchor else event.start_mark.index
                scalar = _restore_scalar(text[start:end], normalized[start:end], event.style)
                pieces += [normalized[done:start], scalar]
                done = end
        return "".join(pieces) + normalized[done:]

    def _check_limits(self, depth: int, values: int, line: int) -> None:
        if depth > documents.MAX_DEPTH:
            raise syntax_error(self.file, line, f"nested more than {documents.MAX_DEPTH} deep")
        if values > documents.MAX_VALUES:
            message = f"more than {documents.MAX_VALUES} values, with aliases expanded"
            raise syntax_error(self.file, line, message)

    def _value(self, node: Node, location: DataLocation, depth: int) -> object:
        line = node.start_mark.line + 1
        self._check_limits(depth, next(self._values), line)
        self.lines.setdefault(location, line)
        if isinstance(node, MappingNode):
            return self._mapping(node, location, depth)
        if isinstance(node, SequenceNode):
            return [self._value(item, (*location, index), depth + 1) for index, item in enumerate(node.value)]
        self._check_text(node.value, line)
        if node.tag in _TYPED_TAGS:
            if len(node.value) > _MAX_DIGITS:
                raise syntax_error(self.file, line, "a number has too many digits")
            return self._yaml.constructor.construct_object(node)
        if node.tag not in _TEXT_TAGS:
            raise syntax_error(self.file, line, f"{node.tag} is read as a YAML tag; put the value in quotes")
        return node.value

    def _check_text(self, text: str, line: int) -> None:
        self._length += len(text)
        if self._length > MAX_LENGTH:
            raise syntax_error(self.file, line, f"longer than {MAX_LENGTH} characters, with aliases expanded")
        check_text(text, self.file, line)

    def _mapping(self, node: MappingNode, location: DataLocation, depth: int) -> dict[str, object]:
        own: dict[str, object] = {}
        merged: dict[str, object] = {}
        for key, value in node.value:
            line, column = key.start_mark.line + 1, key.start_mark.column + 1
            if not isinstance(key, ScalarNode):
                raise syntax_error(self.file, line, "a key must be plain text", column)
            self._check_text(key.value, line)
            if key.tag == _CORE_TAG + "merge":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    inherited = self._value(source, location, depth + 1)
                    if not isinstance(inherited, dict):
                        raise syntax_error(self.file, line, "`<<` must name a mapping", column)
                    merged = inherited | merged
            elif key.value in own:
                first = self.lines[*location, key.value]
                raise syntax_error(self.file, line, f"the key {key.value} is already on line {first}", column)
            else:
                self.lines[*location, key.value] = line
                own[key.value] = self._value(value, (*location, key.value), depth + 1)
        return merged | own

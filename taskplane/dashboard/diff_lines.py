"""One file's patch as numbered lines with syntax highlighting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.lexers.special import TextLexer
from pygments.token import Token, is_token_subtype
from pygments.util import ClassNotFound

from taskplane.util.model import Model
from taskplane.util.redaction import redacted_lines

MAX_PATCH_BYTES = 64 << 20
# A lexer that starts inside a string colours the code wrongly, so it reads far more than is shown.
LEXED_CONTEXT = 1000
_MAX_LEXED_CHARACTERS, _MAX_LEXED_LINE, _MAX_SHOWN_LINE = 500_000, 2000, 20_000
_MAX_SHOWN_CHARACTERS_PER_LINE = 400  # On average, so that a page of minified code stays small.
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufeff]")
_STYLES = {
    Token.Comment: "comment",
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Name.Tag: "keyword",
    Token.Literal.String: "string",
    Token.Literal.Number: "number",
    Token.Name.Builtin: "number",
    Token.Name.Function: "name",
    Token.Name.Class: "name",
    Token.Name.Decorator: "name",
    Token.Generic.Heading: "name",
    Token.Generic.Subheading: "name",
}

LineKind = Literal["context", "added", "removed"]
Pieces = list[tuple[str, str]]  # Each has a style and a text.
_KINDS: dict[str, LineKind] = {" ": "context", "+": "added", "-": "removed"}


class DiffLine(Model):
    kind: LineKind
    old: int | None  # Its number in the old file.
    new: int | None
    pieces: Pieces
    after_gap: bool  # The lines before it are left out.


class FileDiff(Model):
    lines: list[DiffLine]
    notes: list[str]  # What the lines alone do not show.
    has_more: bool = False


@dataclass
class _Line:
    kind: LineKind
    old: int
    new: int
    text: str
    ending: str  # "LF", "CRLF" or "none".


def file_diff(patch: bytes, path: str, context: int, limit: int) -> FileDiff:
    """Return up to `limit` lines: the changed ones, and `context` lines around them."""
    if b"\0" in patch:
        return FileDiff(lines=[], notes=["This is a binary file."])
    lines = _parse(patch.decode(errors="replace"))
    shown = _near_changes(lines, context)
    count = _fitting_count([lines[index] for index in shown[:limit]], limit * _MAX_SHOWN_CHARACTERS_PER_LINE)
    pieces = _highlighted(lines, path)
    found, previous = [], _Line("removed", 0, 1, "", "LF")
    for index in shown[:count]:
        line = lines[index]
        found.append(
            DiffLine(
                kind=line.kind,
                old=None if line.kind == "added" else line.old,
                new=None if line.kind == "removed" else line.new,
                pieces=[*pieces[index], *_ending_mark(line)],
                after_gap=line.new > previous.new + (previous.kind != "removed"),
            )
        )
        previous = line
    notes = list(_ending_notes(lines))
    if len(patch) >= MAX_PATCH_BYTES:
        notes.append(
            f"Only the first {MAX_PATCH_BYTES >> 20} MiB are here; `taskplane diff` shows all of it."
        )
    return FileDiff(lines=found, notes=notes, has_more=count < len(shown))


def _parse(patch: str) -> list[_Line]:
    lines: list[_Line] = []
    old = new = 0
    is_in_hunk = False
    for row in patch.split("\n"):
        if row.startswith("diff --git "):
            is_in_hunk = False
        elif hunk := _HUNK.match(row):
            old, new, is_in_hunk = max(1, int(hunk[1])), max(1, int(hunk[2])), True
        elif is_in_hunk and row.startswith("\\"):
            lines[-1].ending = "none"
        elif is_in_hunk and (kind := _KINDS.get(row[:1])):
            text = _INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", row[1:].removesuffix("\r"))
            lines.append(_Line(kind, old, new, text, "CRLF" if row.endswith("\r") else "LF"))
            old, new = old + (kind != "added"), new + (kind != "removed")
    return lines


def _near_changes(lines: list[_Line], context: int) -> list[int]:
    shown: list[int] = []
    for index, line in enumerate(lines):
        if line.kind != "context":
            first = max(index - context, shown[-1] + 1 if shown else 0)
            shown += range(first, min(len(lines), index + context + 1))
    return shown


def _fitting_count(lines: list[_Line], room: int) -> int:
    for count, line in enumerate(lines):
        if (room := room - min(len(line.text), _MAX_SHOWN_LINE)) < 0:
            return max(1, count)
    return len(lines)


def _highlighted(lines: list[_Line], path: str) -> dict[int, Pieces]:
    """Lex the old and the new version separately, and return the pieces of each line by its index."""
    pieces: dict[int, Pieces] = {}
    for other_side in ("added", "removed"):
        indexes = [index for index, line in enumerate(lines) if line.kind != other_side]
        texts = redacted_lines([lines[index].text for index in indexes])
        pieces |= zip(indexes, _lex(texts, path), strict=False)
    return pieces


def _lex(texts: list[str], path: str) -> Iterator[Pieces]:
    lengths = list(map(len, texts))
    if sum(lengths) > _MAX_LEXED_CHARACTERS or max(lengths, default=0) > _MAX_LEXED_LINE:
        yield from map(_plain, texts)
        return
    line: Pieces = []
    for kind, text in _lexer(path).get_tokens("\n".join(texts) + "\n"):
        style = next((style for general, style in _STYLES.items() if is_token_subtype(kind, general)), "")
        *ended, rest = text.split("\n")
        for part in ended:
            yield _joined([*line, (style, part)])
            line = []
        line.append((style, rest))


def _lexer(path: str) -> Lexer:
    try:
        return get_lexer_for_filename(path, stripnl=False)
    except ClassNotFound:
        return TextLexer(stripnl=False)


def _joined(pieces: Pieces) -> Pieces:
    runs = groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0])
    return [(style, "".join(text for _, text in run)) for style, run in runs]


def _plain(text: str) -> Pieces:
    if (left_out := len(text) - _MAX_SHOWN_LINE) > 0:
        return [("", text[:_MAX_SHOWN_LINE]), ("mark", f"and {left_out:,} more characters")]
    return [("", text)]


def _ending_mark(line: _Line) -> Pieces:
    if line.kind == "context" or line.ending == "LF":
        return []
    return [("mark", "CRLF" if line.ending == "CRLF" else "no newline at the end")]


def _ending_notes(lines: list[_Line]) -> Iterator[str]:
    before, after = (
        " and ".join(sorted({line.ending for line in lines if line.kind != other_side} - {"none"}))
        for other_side in ("added", "removed")
    )
    if before and after and before != after:
        yield f"The line endings changed from {before} to {after}."

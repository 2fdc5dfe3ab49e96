"""Markdown in which other people's text stays text.

A word that Markdown or GitHub would act on goes in a code span. A backslash would not stop a mention,
a reference or a bare link, and reads badly in a terminal.
"""

import re
from collections.abc import Sequence
from textwrap import dedent, indent

from taskplane.tasks.parse.markdown import code_span, fenced, one_line
from taskplane.util.text import printable, shortened

_LINE_LENGTH, _BLOCK_LINES, _WIDEST_PADDING = 300, 15, 40
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_PUNCTUATED = re.compile(r"""([("']*)(.+?)([)"'.,;:!?]*)""")
_SPAN = re.compile(r"`[^`]+`")
_ACTIVE = re.compile(
    r"[\\`*~<>\[\]|#@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Within a word, an underscore is harmless.
    r"|&\w|\$(?!\d)|:[\w+-]+:"  # Entities, formulas and emoji.
    r"|//|www\.|\bgh-\d",
    re.IGNORECASE,
)
_OPENS_BLOCK = re.compile(r"[-+=]+|\d+[.)]")


def text(words: str) -> str:
    """On one line. Code spans that it has are kept."""
    return _WORD.sub(_inert, _one_line(words))


def code(words: str) -> str:
    return code_span(_one_line(words) or " ")


def item(lead: str, words: str = "") -> str:
    """A list item: `lead` is Markdown; the first line of `words` follows it, and the others are fenced."""
    first, *rest = printable(words).strip().splitlines() or [""]
    lines = [shortened(line, _LINE_LENGTH) for line in dedent("\n".join(rest)).splitlines()]
    if len(lines) > _BLOCK_LINES:
        lines[: -_BLOCK_LINES + 1] = ["…"]  # The end of a command's output says most.
    block = indent("\n" + fenced("\n".join(lines)), "  ") if lines else ""
    return f"- {lead}{text(first)}{block}"


def nested(head: str, items: Sequence[str]) -> str:
    return "\n".join([head, *(indent(each, "  ") for each in items)])


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """The cells are Markdown. A column with nothing in it is left out."""
    columns = [[cell.replace("|", r"\|") for cell in column] for column in zip(head, *rows, strict=True)]
    padded = []
    for name, *cells in (column for column in columns if any(column[1:])):
        width = min(_WIDEST_PADDING, max(3, len(name), *map(len, cells)))
        padded.append([cell.ljust(width) for cell in (name, "-" * width, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))


def _inert(found: re.Match[str]) -> str:
    word = found[0]
    if found.start() == 0 and _OPENS_BLOCK.fullmatch(word):
        return code_span(word)
    parts = _PUNCTUATED.fullmatch(word)
    assert parts
    before, core, after = parts.groups()
    if _SPAN.fullmatch(core) or not _ACTIVE.search(word):
        return word
    return f"{before}{code_span(core)}{after}"


def _one_line(words: str) -> str:
    return shortened(one_line(printable(words)), _LINE_LENGTH)

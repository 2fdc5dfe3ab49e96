"""Builds Markdown in which untrusted text is shown literally.

A word that Markdown or GitHub would act on goes in a code span. A backslash would not stop a mention,
a reference or a bare link, and reads badly in a terminal.
"""

import re
from collections.abc import Sequence
from textwrap import dedent, indent

from taskplane.tasks.parse.markdown import code_span, fenced, one_line
from taskplane.util.text import printable, shortened

_LINE_LENGTH, _BLOCK_LINES, _WIDEST_PADDING = 300, 15, 40
_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")
# The arguments of a call and a subscript belong to their word, so that code stays in one piece.
_WORD = re.compile(rf"(?:{_SPAN.pattern}|(?<=\w)\((?:[^()`]|\([^()`]*\))*\)|(?<=\w)\[[^][`]*\]|\S)+")
_OPERATOR = re.compile(r"\*\*?|\|\|?|[<>]=?|[-=]>|[#@~]")  # Between two spaces, Markdown ignores these.
_PUNCTUATED = re.compile(r"""([("']*)(.+?)([)"'.,;:!?]*)""")
_SPECIAL = re.compile(
    r"[\\`*~<>\[\]|#@]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # Within a word, an underscore is harmless.
    r"|&\w|\$(?!\d)|:[\w+-]+:"  # Entities, formulas and emoji.
    r"|//|www\.|\bgh-\d",
    re.IGNORECASE,
)
_OPENS_BLOCK = re.compile(r"[-+=*#~]+|>=?|\d+[.)]")


def text(content: str) -> str:
    """Escape text for use on one line. Its own code spans are kept."""
    return _WORD.sub(_escape_word, _one_line(content))


def code(content: str) -> str:
    return code_span(_one_line(content) or " ")


def item(lead: str, content: str = "") -> str:
    """Make a list item from the Markdown `lead` and the first line of `content`. Further lines are fenced."""
    first, *rest = printable(content).strip().splitlines() or [""]
    lines = [shortened(line, _LINE_LENGTH) for line in dedent("\n".join(rest)).splitlines()]
    if len(lines) > _BLOCK_LINES:
        lines[: -_BLOCK_LINES + 1] = ["…"]  # The end of a command's output says most.
    block = indent("\n" + fenced("\n".join(lines)), "  ") if lines else ""
    return f"- {lead}{text(first)}{block}"


def nested(head: str, items: Sequence[str]) -> str:
    return "\n".join([head, *(indent(entry, "  ") for entry in items)])


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Make a table from cells that are Markdown already. Empty columns are left out."""
    columns = [[cell.replace("|", r"\|") for cell in column] for column in zip(head, *rows, strict=True)]
    padded = []
    for name, *cells in columns:
        if any(cells):
            width = min(_WIDEST_PADDING, max(3, len(name), *map(len, cells)))
            padded.append([cell.ljust(width) for cell in (name, "-" * width, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))


def _escape_word(found: re.Match[str]) -> str:
    word = found[0]
    if found.start() == 0 and _OPENS_BLOCK.fullmatch(word):
        return code_span(word)
    if _OPERATOR.fullmatch(word) and 0 < found.start() < found.end() < len(found.string):
        return word
    if not _SPECIAL.search(_SPAN.sub(" ", word)):
        return word
    parts = _PUNCTUATED.fullmatch(word)
    assert parts
    before, core, after = parts.groups()
    while after and (core.count("(") > core.count(")") or core.count('"') % 2):
        core, after = core + after[0], after[1:]
    return f"{before}{code_span(core)}{after}"


def _one_line(content: str) -> str:
    return shortened(one_line(printable(content)), _LINE_LENGTH)

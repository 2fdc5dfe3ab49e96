"""Parsing Markdown into front matter, sections, code blocks and list items, and helpers for writing it.

Patterns run over whole sections and start with a literal newline, which is many times faster
than a full parser or a loop over lines.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from taskplane.util.text import nearest, normalize_unicode, with_newlines

BULLET = r"(?:[-*+•]|[0-9]{1,3}[.)])"
CHECKBOX = rf"[ \t]*{BULLET}[ \t]+\[([ xX~/-])\](?![(\[])"

_FRONT_MATTER = re.compile(
    r"\s*+---[ \t]*\n((?:[ \t]*#.*\n)*[ \t]*[\w-]+:.*(?:\n.*)*?)\n[ \t]*(?:---|\.\.\.)[ \t]*(?=\n|\Z)"
)
_OPENER = re.compile(rf"\n([ \t]*+(?:{BULLET} ++)?+)(?:(`{{3,}}+|~{{3,}}+)([^`\n]*+)(?=\n)|<!--)")
_UNDERLINED = re.compile(
    r"(?<=\n)[ \t]*(\w.*)\n[ \t]*={3,}[ \t]*(?=\n)|(?<=\n\n)(\w[\w ]*)\n-{4,}[ \t]*(?=\n)"
)
_HEADING = re.compile(r"\n([ \t]*+)(#{1,6}+)(?:[ \t]++|(?<=##)(?=[A-Za-z]))(.*)")
_ITEM = re.compile(rf"([ \t]*)(?:({BULLET})[ \t]+(?:\[[ xX]\][ \t]+)?)?(.*)")
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_UNDERSCORED = re.compile(r"(?<!\w)_+(?=[^\W_])|(?<=[^\s_])_+(?!\w)")
_TITLE_MARKUP = re.compile(r"[*`]|</?\w+>|\{#[\w-]+\}|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")
_TITLE_PREFIX = re.compile(r"^[\W\d_]+")
_GAP = re.compile(r"(^[ \t]++|(?<!`)(`++).{1,500}?\2)|[ \t]++")
# The headings and field names whose misspellings are corrected.
_KNOWN_NAMES = (
    *("dependencies", "dependency", "task dependencies", "depends on", "depends upon", "blocked by"),
    *("prerequisites", "prerequisite", "file scope", "review level", "steps", "implementation steps"),
    *("completion criteria", "acceptance criteria"),
    # These mean the opposite of a name above, and are listed so that they are not corrected to it.
    *("dependents", "dependent", "dependent tasks", "task dependents", "depended on", "blocked"),
)
_LEADING_NAME = re.compile(r"[a-z][a-z _-]{3,22}[a-z](?=$|\s*[:(])")

Matcher = Callable[[str], re.Match[str] | None]


class Fence(NamedTuple):
    """A fenced code block."""

    line: int
    language: str
    code: str


class Section(NamedTuple):
    """A heading and the text up to the next heading of any level."""

    level: int  # 0 for the text above the first heading.
    title: str
    line: int
    body: str  # Each of its lines starts with a newline. Code and comments are blanked.
    last_line: int
    topic: str  # The title in lower case, without numbering, emoji, emphasis or misspellings.


@dataclass
class Item:
    """A list item, a table row or a line of prose, with its wrapped lines joined."""

    line: int
    indent: int
    listed: bool
    text: str


class MarkdownDocument:
    """A parsed Markdown file. `prose` is its text with front matter, code and comments blanked out."""

    def __init__(self, text: str) -> None:
        self.text = with_newlines(text.removeprefix("\ufeff"))
        prose = "\n" + normalize_unicode(self.text)
        self.front_matter = ""
        if match := _FRONT_MATTER.match(prose):
            lines_above = prose.count("\n", 0, match.start(1)) - 1
            self.front_matter = "\n" * lines_above + _normalize_spaces(match[1])
            prose = _blank_out(match[0]) + prose[match.end() :]
        prose, fences = _extract_code(prose)
        rows = self.text.split("\n")
        self.fences = fences if self.text.isascii() else [_restore_code(fence, rows) for fence in fences]
        self.prose = _UNDERLINED.sub(_hash_heading, _normalize_spaces(prose))
        self.sections = list(_split_sections(self.prose))

    def with_subsections(self, index: int) -> list[Section]:
        """Return the section at `index` followed by its subsections."""
        end = index + 1
        while end < len(self.sections) and self.sections[end].level > self.sections[index].level:
            end += 1
        return self.sections[index:end]


def parse_items(body: str, line: int) -> list[Item]:
    """Parse the items of a section's body, which starts after line number `line`."""
    found: list[Item] = []
    wraps = False
    for number, row in enumerate(body.split("\n"), line):
        match = _ITEM.match(row) if row else None
        if not match or not (text := match[3].rstrip()).strip("-*_=|: "):
            wraps = False
            continue
        indent = len(match[1].expandtabs(4))
        if wraps and not match[2] and text[0] != "|" and _is_continuation(found[-1], indent):
            found[-1].text += f" {text}"
        else:
            found.append(Item(number, indent, bool(match[2]) or text[0] == "|", text))
        wraps = True
    return found


def line_matches(pattern: re.Pattern[str], text: str, line: int = 0) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield each match with the number of the line on which it ends. `text` starts after `line`."""
    position = 0
    for match in pattern.finditer(text):
        line, position = line + text.count("\n", position, match.end()), match.end()
        yield line, match


def table_cells(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))]


def strip_links(text: str) -> str:
    return _LINK.sub(r"\1", text)


def strip_markup(text: str) -> str:
    """Strip links, emphasis and backticks from `text`."""
    text = strip_links(text).replace("*", "").replace("`", "")
    return _UNDERSCORED.sub("", text).strip()


def one_line(text: str) -> str:
    return " ".join(text.split())


def fenced(code: str, language: str = "") -> str:
    fence = _backticks(code, least=3)
    return f"{fence}{language}\n{code}\n{fence}"


def code_span(code: str) -> str:
    """Format `code` as inline code on one line. Empty code gives an empty string."""
    ticks, space = _backticks(code, least=1), " " if "`" in code else ""
    return f"{ticks}{space}{' '.join(code.splitlines())}{space}{ticks}" if code else ""


def demote_headings(text: str, level: int = 3) -> str:
    """Prepare `text` for embedding in another document: drop its title, and demote headings to `level`."""
    document = MarkdownDocument(text)
    lines, headings = document.text.split("\n"), document.sections[1:]
    if [heading.line for heading in headings if heading.level == 1] == [1]:
        lines[0], headings = "", headings[1:]
    shift = max(0, level - min((heading.level for heading in headings), default=level))
    for heading in headings:
        if lines[heading.line - 1].lstrip().startswith("#"):
            lines[heading.line - 1] = f"{'#' * min(6, heading.level + shift)} {heading.title}"
    return "\n".join(lines).strip()


def _backticks(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", code))])


def _is_continuation(item: Item, indent: int) -> bool:
    return indent > item.indent if item.listed else len(item.text) > 60 and item.text[-1].isalpha()


def _normalize_spaces(text: str) -> str:
    """Collapse repeated spaces and strip trailing ones, except in indentation and code spans."""
    rows = [row.rstrip(" \t") for row in text.split("\n")]
    for index, row in enumerate(rows):
        if "\t" in row or "  " in row.lstrip():
            rows[index] = _GAP.sub(lambda gap: gap[1] or " ", row)
    return "\n".join(rows)


def _hash_heading(underlined: re.Match[str]) -> str:
    return f"# {underlined[1]}\n" if underlined[1] else f"## {underlined[2]}\n"


def _blank_out(text: str) -> str:
    return "\n" * text.count("\n")


def _extract_code(text: str) -> tuple[str, list[Fence]]:
    """Blank out code blocks and comments, and return the blocks too. An unclosed one is left as text."""
    kept: list[str] = []
    fences: list[Fence] = []
    unclosed: set[str] = set()
    done = position = line = 0
    while opener := _OPENER.search(text, position):
        position = opener.end()
        closer = _closing_pattern(len(opener[1]), opener[2])
        end = None if closer in unclosed else re.compile(closer).search(text, position)
        if end is None:
            unclosed.add(closer)
            continue
        line += text.count("\n", done, opener.start())
        blanked = _blank_out(text[opener.start() : end.end()])
        if opener[2]:
            language = re.split(r"[\s,{]", opener[3].strip().lower())[0]
            fences.append(Fence(line + 1, language, text[position + 1 : end.start()]))
        kept += (text[done : opener.start()], blanked)
        line += len(blanked)
        done = position = end.end()
    return "".join(kept) + text[done:], fences


def _restore_code(fence: Fence, rows: list[str]) -> Fence:
    """Restore a block's original characters, since it may be run. Only copy-and-paste spaces are fixed."""
    code = "\n".join(rows[fence.line : fence.line + fence.code.count("\n") + 1]) if fence.code else ""
    return fence._replace(code=code.replace("\xa0", " ").replace("\u200b", ""))


def _closing_pattern(indent: int, fence: str | None) -> str:
    return rf"\n[ \t]{{0,{indent + 3}}}{fence}{fence[0]}*[ \t]*(?=\n|\Z)" if fence else "-->"


@lru_cache(maxsize=1024)  # Fuzzy matching is slow, and every prompt repeats the same headings.
def fix_spelling(topic: str) -> str:
    """Correct a misspelling such as "dependancies" or "file_scope" at the start of a lower-case `topic`."""
    if not (match := _LEADING_NAME.match(topic)):
        return topic
    written = re.sub(r"[_-]", " ", match[0])
    similar = [name for name in _KNOWN_NAMES if name[0] == written[0] and abs(len(name) - len(written)) <= 2]
    swapped = next((name for name in similar if sorted(name) == sorted(written)), None)
    meant = swapped or nearest(written, similar, least=0.82)
    return meant + topic[match.end() :] if meant else topic


def topic_of(title: str) -> str:
    return fix_spelling(_TITLE_PREFIX.sub("", _TITLE_MARKUP.sub("", title)).rstrip(" :_").lower())


def _split_sections(prose: str) -> Iterator[Section]:
    level, title, line, start = 0, "", 0, 0
    for match in _HEADING.finditer(prose):
        indent, hashes, heading = match.groups()
        if level and hashes == "#" and len(indent) >= 4:
            continue  # A comment in indented code.
        body = prose[start : match.start()]
        last_line = line + body.count("\n")
        yield Section(level, title, line, body, last_line, topic_of(title))
        level, title, line, start = len(hashes), heading.rstrip(), last_line + 1, match.end()
        if title.endswith("#") and title.rstrip("#").endswith(" "):
            title = title.rstrip("#").rstrip()
    yield Section(level, title, line, prose[start:], line + prose.count("\n", start), topic_of(title))

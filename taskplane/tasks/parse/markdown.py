"""The outline of a Markdown file: its front matter, headings, code blocks and list items.

Patterns run over whole sections and start with a literal newline, which is many times faster
than a full parser or a loop over lines.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from taskplane.tasks.parse.spelling import respelled
from taskplane.util.text import as_seen, with_newlines

BULLET = r"(?:[-*+•]|[0-9]{1,3}[.)])"
BOX = rf"[ \t]*{BULLET}[ \t]+\[([ xX~/-])\](?![(\[])"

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
_TRIMMINGS = re.compile(r"[*`]|</?\w+>|\{#[\w-]+\}|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")
_DECORATION = re.compile(r"^[\W\d_]+")
_GAP = re.compile(r"(^[ \t]++|(?<!`)(`++).{1,500}?\2)|[ \t]++")


Matcher = Callable[[str], re.Match[str] | None]


def remembered(matcher: Matcher) -> Matcher:
    """For headings, most of which a project's prompts share."""
    return lru_cache(maxsize=1024)(matcher)


class Fence(NamedTuple):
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
    topic: str  # The title in lower case, without numbering, emoji, emphasis or slips.


@dataclass
class Item:
    """A list item, a table row or a line of prose, with its wrapped lines joined."""

    line: int
    indent: int
    listed: bool
    text: str


class Document:
    def __init__(self, text: str) -> None:
        self.text = with_newlines(text.removeprefix("\ufeff"))
        prose = "\n" + as_seen(self.text)
        self.front_matter = ""
        if match := _FRONT_MATTER.match(prose):
            self.front_matter = "\n" * (prose.count("\n", 0, match.start(1)) - 1) + _evenly_spaced(match[1])
            prose = _blank(match[0]) + prose[match.end() :]
        prose, fences = _lift_code(prose)
        rows = [] if self.text.isascii() else self.text.split("\n")
        self.fences = [_as_written(fence, rows) for fence in fences] if rows else fences
        prose = _evenly_spaced(prose)
        if "===" in prose or "\n----" in prose:
            prose = _UNDERLINED.sub(
                lambda found: f"# {found[1]}\n" if found[1] else f"## {found[2]}\n", prose
            )
        self.prose = prose
        self.sections = list(_sections(prose))

    def family(self, index: int) -> list[Section]:
        """A section and those under it."""
        end = index + 1
        while end < len(self.sections) and self.sections[end].level > self.sections[index].level:
            end += 1
        return self.sections[index:end]


def items(body: str, line: int) -> list[Item]:
    """The items of a section's body, which starts after `line`."""
    found: list[Item] = []
    wraps = False
    for number, row in enumerate(body.split("\n"), line):
        match = _ITEM.match(row) if row else None
        if not match or not (text := match[3].rstrip()).strip("-*_=|: "):
            wraps = False
            continue
        indent = len(match[1].expandtabs(4))
        if wraps and not match[2] and text[0] != "|" and _continues(found[-1], indent):
            found[-1].text += f" {text}"
        else:
            found.append(Item(number, indent, bool(match[2]) or text[0] == "|", text))
        wraps = True
    return found


def numbered(pattern: re.Pattern[str], text: str, line: int = 0) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match, with the line on which it ends. `text` starts after `line`."""
    position = 0
    for match in pattern.finditer(text):
        line, position = line + text.count("\n", position, match.end()), match.end()
        yield line, match


def cells(row: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row.strip().strip("|"))]


def unlinked(text: str) -> str:
    return _LINK.sub(r"\1", text) if "](" in text else text


def plain(text: str) -> str:
    """`text` without links, emphasis or backticks."""
    text = unlinked(text).replace("*", "").replace("`", "")
    return (_UNDERSCORED.sub("", text) if "_" in text else text).strip()


def one_line(text: str) -> str:
    return " ".join(text.split())


def fenced(code: str, language: str = "") -> str:
    fence = _ticks(code, least=3)
    return f"{fence}{language}\n{code}\n{fence}"


def code_span(code: str) -> str:
    """On one line. Nothing, if there is no code."""
    ticks, space = _ticks(code, least=1), " " * ("`" in code)
    return code and f"{ticks}{space}{' '.join(code.splitlines())}{space}{ticks}"


def nested(text: str, level: int = 3) -> str:
    """To stand inside another document: without a title, and with no heading above that `level`."""
    document = Document(text)
    lines, headings = document.text.split("\n"), document.sections[1:]
    if headings and [each.level for each in headings].count(1) == headings[0].level == headings[0].line == 1:
        lines[0], headings = "", headings[1:]
    shift = max(0, level - min((each.level for each in headings), default=level))
    for each in headings:
        if lines[each.line - 1].lstrip().startswith("#"):
            lines[each.line - 1] = f"{'#' * min(6, each.level + shift)} {each.title}"
    return "\n".join(lines).strip()


def _ticks(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", code))])


def _continues(item: Item, indent: int) -> bool:
    return indent > item.indent if item.listed else len(item.text) > 60 and item.text[-1].isalpha()


def _evenly_spaced(text: str) -> str:
    """With one space between words and none after the last. Indentation and code spans stay."""
    rows = [row.rstrip(" \t") for row in text.split("\n")]
    return "\n".join([_closed_up(row) if "\t" in row or "  " in row.lstrip() else row for row in rows])


def _closed_up(row: str) -> str:
    return _GAP.sub(lambda gap: gap[1] or " ", row)


def _blank(text: str) -> str:
    return "\n" * text.count("\n")


def _lift_code(text: str) -> tuple[str, list[Fence]]:
    """Blank code blocks and comments. One that is never closed is text, so it hides nothing."""
    kept: list[str] = []
    fences: list[Fence] = []
    unclosed: set[str] = set()
    done = position = line = 0
    while opener := _OPENER.search(text, position):
        position = opener.end()
        closer = _closer(len(opener[1]), opener[2])
        end = None if closer in unclosed else re.compile(closer).search(text, position)
        if end is None:
            unclosed.add(closer)
            continue
        line += text.count("\n", done, opener.start())
        blanked = _blank(text[opener.start() : end.end()])
        if opener[2]:
            language = re.split(r"[\s,{]", opener[3].strip().lower())[0]
            fences.append(Fence(line + 1, language, text[position + 1 : end.start()]))
        kept += (text[done : opener.start()], blanked)
        line += len(blanked)
        done = position = end.end()
    return "".join(kept) + text[done:], fences


def _as_written(fence: Fence, rows: list[str]) -> Fence:
    """Code is run, so its characters stay; but for those that come with copying from a page."""
    code = "\n".join(rows[fence.line : fence.line + fence.code.count("\n") + 1]) if fence.code else ""
    return fence._replace(code=code.replace("\xa0", " ").replace("\u200b", ""))


def _closer(indent: int, fence: str | None) -> str:
    return rf"\n[ \t]{{0,{indent + 3}}}{fence}{fence[0]}*[ \t]*(?=\n|\Z)" if fence else "-->"


@lru_cache(maxsize=1024)  # A project's prompts share most of their headings.
def topic_of(title: str) -> str:
    return respelled(_DECORATION.sub("", _TRIMMINGS.sub("", title)).rstrip(" :_").lower())


def _sections(prose: str) -> Iterator[Section]:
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

"""Parsing the file scope: the paths that a prompt says its task will change."""

import re
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import takewhile
from operator import attrgetter

from taskplane.tasks.parse.fields import Field
from taskplane.tasks.parse.informal_headings import CaptionedDocument
from taskplane.tasks.parse.markdown import Item, Matcher, Section, parse_items, strip_links, table_cells
from taskplane.util.text import normalize_unicode

_VERB = r"(?:modif|creat|chang|touch|edit|updat|add|affect|involv)\w*"
is_scope_topic = re.compile(r"(?:files? scope|scope of files|files? in scope)\b").match
_is_similar_topic = re.compile(
    rf"(?:(?:{_VERB}|target|expected|new|impacted|owned|allowed) )?(?:files|paths)"
    rf"(?: (?:to |to be |likely to )?{_VERB}.*)?$|scope$|write[ -]allowed$"
).match
_EXCLUDING = re.compile(
    r"out[ -]of[ -]scope|not in scope|read[ -]only|off[ -]limits|exclu[ds]|write[ -]prohibited|forbidden"
    r"|\b(?:do not|don.t|must not|never|avoid|not (?:to be )?(?:modif|touch|chang|edit)\w*)\b"
    r"(?!.{0,100}\b(?:outside|beyond|except|other than|but)\b)"
    r"|untouched|unchanged|no changes|references?\b|non-goals|read first|to read\b",
    re.I,
)
_EXCLUDING_NOTE = re.compile(
    r"[\s(*_—–:-]*(?:out of scope|do not (?:modify|touch|edit|change)(?: it)?)"
    r"[*_]*\s*(?:$|[).,;—–])",
    re.I,
)
# Matches "New:", "(optional)", "[MODIFY]" or "Create" before a path.
_PATH_PREFIX = re.compile(
    r"(?:[^\x00-\x7f\w]+ *)?(?:\*{0,2}(?:[\w ,/-]{1,30}(?: ?\([^()`]*\))?\*{0,2}:|\([^()`]*\)|\[\w+\]"
    rf"|(?:{_VERB}|new|delete|remove|possibly|optionally)(?: files?)?\*{{0,2}}(?: [—–-])?)\*{{0,2}} +)?",
    re.I,
)
_TOKEN = re.compile(r"\*{0,2}`([^`]+)`\*{0,2}|\*\*([^\s*`/][^\s*`]*)\*\*|((?:[^\s,;`{]|\{[^{}\s]*\})+)")
_SEPARATOR = re.compile(r"(?: *\([^()]*\))?(?: *(?:[,;+&/]|→|->|\band\b|\bor\b))+ *| +(?=`)")
_PATH = re.compile(
    r"(?!\w+://|\.\.\.|(?:e\.g|i\.e|n/a|and/or|etc)\.?$)[^\s<>=\"|]*(?:/[^\s\"|]*|\.[a-z*{][\w*{},-]*|\*\*)"
    r"|(?-i:[A-Z]\w*file|LICENSE|README|CHANGELOG|NOTICE|CODEOWNERS|VERSION)|justfile",
    re.I,
)


def read_scope(
    document: CaptionedDocument, fields: Sequence[Field], in_steps: Container[int]
) -> tuple[str, ...]:
    paths: list[str] = []
    groups = _scope_sections(document, is_scope_topic, in_steps)
    for main, *subsections in groups or _scope_sections(document, _is_similar_topic, in_steps):
        for section in (main, *(part for part in subsections if not _EXCLUDING.match(part.topic))):
            items = parse_items(section.body, section.line)
            paths += _paths_in_list(items) or _paths_in_code(document, section)
    if paths:
        return tuple(dict.fromkeys(paths))
    for field in fields:
        if field.name == "scope" and field.describes_task:
            first, newline, rest = field.value.partition("\n")
            paths += _paths_in_list([Item(field.line, 0, True, first.strip())])
            paths += _paths_in_list(parse_items(newline + rest, field.line))
    return tuple(dict.fromkeys(paths))


def _scope_sections(
    document: CaptionedDocument, is_topic: Matcher, in_steps: Container[int]
) -> list[list[Section]]:
    return [
        [section for section in group if section.line not in in_steps]
        for group in document.sections_about(is_topic)
        if group[0].line not in in_steps
    ]


def _paths_in_code(document: CaptionedDocument, section: Section) -> Iterator[str]:
    first = bisect_right(document.fences, section.line, key=attrgetter("line"))
    for fence in takewhile(lambda fence: fence.line <= section.last_line, document.fences[first:]):
        for row in normalize_unicode(fence.code).split("\n"):
            yield from _leading_paths(row.strip().removeprefix("- "), listed=False)


def _paths_in_list(listed: Iterable[Item]) -> list[str]:
    paths: list[str] = []
    excluding: Item | None = None  # A line such as "Out of scope:", which rules out the list under it.
    parent: tuple[int, str] | None = None  # The indent and path of the item that deeper ones belong to.
    for item in listed:
        heads_list = item.text.rstrip("*").endswith(":") or (not item.listed and item.text.endswith("**"))
        if excluding and (item.indent <= excluding.indent if excluding.listed else heads_list):
            excluding = None
        if parent and item.indent <= parent[0]:
            parent = None
        if excluding:
            continue
        if item.text.startswith("|"):
            row = table_cells(item.text)
            found = next(filter(None, (_leading_paths(cell, listed=False) for cell in row)), [])
            if not any(map(_EXCLUDING_NOTE.match, row)):
                paths += found
        elif not (found := _leading_paths(item.text, listed=item.listed and not parent)):
            excluding = item if heads_list and _EXCLUDING.search(item.text) else None
        elif not parent:
            paths += found
            parent = (item.indent, found[0])
        elif parent[1].endswith("/"):
            paths += [path if "/" in path.rstrip("/") else parent[1] + path for path in found]
        else:
            paths += [path for path in found if "/" in path]
    return paths


def _leading_paths(text: str, *, listed: bool) -> list[str]:
    """Return the paths at the start of `text`. Paths in a note after them are only examples or context."""
    text = strip_links(text)
    lead = _PATH_PREFIX.match(text)
    position = lead.end() if lead else 0
    if _EXCLUDING.search(text, 0, position):
        return []
    paths: list[str] = []
    while token := _TOKEN.match(text, position):
        rest = text[token.end() :]
        if not (path := _as_path(token, rest, any_name=listed and not paths)):
            break
        if not _EXCLUDING_NOTE.match(rest):
            paths.append(_expand_suffix(path, paths))
        if not (separator := _SEPARATOR.match(text, token.end())):
            break
        position = separator.end()
    return paths


def _as_path(token: re.Match[str], rest: str, *, any_name: bool) -> str | None:
    stands_alone = not re.match(r" +\w", rest)
    if not token[1]:
        path = (token[2] or token[3]).rstrip(".:")
        # Unquoted, "read/write tools" and "Node.js only" are prose.
        clear = stands_alone or re.search(r"/.*[./*]|/$|^[A-Z_]+\.", path)
        return path if clear and _PATH.fullmatch(path) else None
    path = normalize_scope_path(re.split(r" [(—–#]| - ", token[1].strip())[0])
    if _PATH.fullmatch(path) or (any_name and stands_alone and re.fullmatch(r"[\w*-]+", path)):
        return path
    # A name with spaces must be distinguished from a command.
    spaced = "/" in path.partition(" ")[0] or (any_name and not rest)
    return path if spaced and _PATH.fullmatch(path.replace(" ", "_")) else None


def _expand_suffix(path: str, before: Sequence[str]) -> str:
    """Expand a suffix: `_test.go` after `store/disk.go` means `store/disk_test.go`."""
    if before and re.fullmatch(r"_[a-z]+\.go|\.(?:test|spec)\.\w+", path):
        return before[0].rpartition(".")[0] + path
    return normalize_scope_path(path)


def normalize_scope_path(path: str) -> str:
    """Strip `./` and any line number, and use forward slashes unless the path starts with a drive."""
    path = re.sub(r"(\.\w+):[0-9-]+$", r"\1", path.strip())
    if "\\" in path and not re.match(r"[A-Za-z]:\\", path):
        path = re.sub(r"(?<=[^\\])\\(?=_)", "", path) if "/" in path else path
        path = path.replace("\\", "/")
    return path if path == "./" else path.removeprefix("./")

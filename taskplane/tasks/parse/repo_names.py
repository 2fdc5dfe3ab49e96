"""Parsing repository names, and the `Segment:` marker lines that assign checkboxes to a repository."""

import re
from typing import NamedTuple

from taskplane.tasks.parse.markdown import MarkdownDocument, line_matches, strip_markup

_QUOTED = re.compile(r"[\s*_]*+[`\"']([^`\"']+)[`\"']|\s*+\*\*([^\s*]+)\*\*")
_NOTE = re.compile(r"[(,;:—–]|\s(?:--?\s|#|<!--)|\.(?:\s|$)")
_MARKER = re.compile(
    r"\n[ \t]*+(?:#{1,6}+|\*\*|__)[^\w\n]*+_*+segment(?: [0-9]{1,3})?[*_]*+"
    r"(?:[ \t]*+[:—–]| - | (?=`))(?:\*\*(?= )|__(?= ))?(.*)",
    re.I,
)
_MENTION = re.compile(
    r"[\n|][^\w\n|]*+(?:seg[a-z]{3,6}|repo(?:s|sitory)?)\b[^\w\n]++"
    r"([\w-]++(?:[ `*]*+[,+&][ `*]*+[\w-]++)*+)",
    re.I,
)


class RepoName(NamedTuple):
    id: str  # As written, so it may be invalid or unknown.
    line: int


def read_repo_name(text: str, line: int) -> RepoName:
    """Parse the name at the start of `text`, in lower case and without any note after it."""
    quoted = _QUOTED.match(text)
    name = strip_markup(quoted[1] or quoted[2] if quoted else text)
    return RepoName(_NOTE.split(name, maxsplit=1)[0].strip().lower(), line)


def segment_markers(document: MarkdownDocument) -> list[RepoName]:
    return [read_repo_name(match[1], line) for line, match in line_matches(_MARKER, document.prose)]


def repo_mentions(document: MarkdownDocument) -> list[RepoName]:
    """Return the names on every line that resembles a marker or a target, whether or not it is one."""
    return [
        RepoName(name.lower(), line)
        for line, match in line_matches(_MENTION, document.prose)
        for name in re.findall(r"[\w-]+", match[1])
    ]

"""How a task's files name a repository, and the `Segment:` lines that do so."""

import re
from typing import NamedTuple

from taskplane.tasks.parse.markdown import Document, numbered, plain

REPO_ID = re.compile(r"[a-z0-9][a-z0-9-]*")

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
    id: str  # As written, so it may be neither valid nor known.
    line: int


def repo_name(text: str, line: int) -> RepoName:
    """The name that opens `text`, in lower case and without the note after it."""
    quoted = _QUOTED.match(text)
    name = plain(quoted[1] or quoted[2] if quoted else text)
    return RepoName(_NOTE.split(name, maxsplit=1)[0].strip().lower(), line)


def segment_markers(document: Document) -> list[RepoName]:
    return [repo_name(match[1], line) for line, match in numbered(_MARKER, document.prose)]


def mentions(document: Document) -> list[RepoName]:
    """The names on every line that looks like a marker or a target, whether or not it is one."""
    return [
        RepoName(name.lower(), line)
        for line, match in numbered(_MENTION, document.prose)
        for name in re.findall(r"[\w-]+", match[1])
    ]

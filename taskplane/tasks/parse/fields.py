"""Parsing named values in a prompt: `**Size:** M`, `## Review Level: 2`, table rows and front matter."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from taskplane.tasks.parse.informal_headings import CaptionedDocument
from taskplane.tasks.parse.markdown import BULLET, Section, fix_spelling

FieldName = Literal[
    "id", "title", "size", "review", "agent", "role", "category", "tier", "issue", "dependencies", "scope"
]

_SPELLINGS: dict[FieldName, str] = {
    "id": r"(?:task[ _-]?)?id",
    "title": r"title|name",
    "size": r"(?:task |estimated )?size",
    "review": r"review[ _-]?level",
    "agent": r"agent",
    "role": r"role",
    "category": r"category",
    "tier": r"(?:model[ _-]?)?tier",
    "issue": r"(?:github )?issues?",
    "dependencies": r"(?:task |hard )?dependenc(?:y|ies)|depends(?:[ _-]?(?:up)?on)?|deps"
    r"|blocked[ _-]?(?:by|on)|requires|pre-?req(?:uisite)?s?|needs|(?:(?:runs?|starts?)[ _-]?)?after"
    r"|depend[ae]nt on|waits?[ _-]?(?:for|on)|predecessors?",
    "scope": r"file[ _-]?scope|files(?: to (?:modify|change|touch))?",
}
_NAME = "(?:" + "|".join(f"(?P<{name}>{spelling})" for name, spelling in _SPELLINGS.items()) + ")"
_KEY = re.compile(_NAME, re.I)
_FIELD = re.compile(
    rf"\n(?P<lead>[^\w\n]*+(?:__)?){_NAME}"
    rf"(?P<mark>[*_]*+ *[:|][*_]{{0,2}}(?=\s|$)|[*_]*+:|\*\* +[-–—] )"
    r"(?P<value>.*)",
    re.I,
)
_NEXT_ON_LINE = re.compile(
    r"(?<![ \t|·•,])[ \t|·•,]++(?=\*\*[\w ]{1,20}(?::\*\*|\*\*:))| [|·•] (?=\w[\w ]{0,20}: )"
)
_LABEL = re.compile(r"(\n[^\w\n]*+)([bdfpr][a-z _-]{7,20}+)(?=\**:)", re.I)
_LIST = re.compile(rf"\n*(?:\n[ \t]*{BULLET}[ \t].*)+")
# These words name a field only in the header.
_COMMON_WORD = re.compile(r"id|name|title|after|needs|wait|run|start|role|category|tier", re.I)
_ABOUT_THE_TASK = re.compile(
    r"meta|details|environment|execution|task (?:info|details|meta)|review level|size"
)


class Field(NamedTuple):
    name: FieldName
    value: str  # On several lines where a list follows the name.
    line: int
    describes_task: bool  # False if it may describe something else, as in a step or a list in the mission.


def read_fields(document: CaptionedDocument, steps: Sequence[range]) -> list[Field]:
    fields = list(_front_matter_fields(document.front_matter))
    step_lines = range(steps[0].start, steps[-1].stop) if steps else range(0)
    for section in document.captioned:
        if (key := _KEY.fullmatch(section.topic)) and _field_name(key) in ("size", "review"):
            describes_task = section.line not in step_lines
            fields.append(Field(_field_name(key), _first_line(section), section.line, describes_task))
    for index, section in enumerate(document.sections):
        if (key := _KEY.match(section.topic)) and (value := _heading_value(section, key)) is not None:
            fields.append(Field(_field_name(key), value, section.line, section.line not in step_lines))
        in_header = index <= 1 and section.line not in step_lines
        for line, match in _field_matches(section, split_lines=in_header):
            name = _field_name(match)
            emphasised = match["lead"].strip() in ("**", "__") and not _COMMON_WORD.match(match[name])
            describes_task = in_header or emphasised or _ABOUT_THE_TASK.match(section.topic) is not None
            fields.append(Field(name, _field_value(match), line, describes_task and line not in step_lines))
    return fields


def _field_name(match: re.Match[str]) -> FieldName:
    return next(filter(match.group, _SPELLINGS))


def _heading_value(section: Section, key: re.Match[str]) -> str | None:
    """Return the value of `## Size: M`, `## Review Level 2`, or `## Size` with the value below it."""
    if (name := _field_name(key)) in ("id", "title"):
        return None
    rest = section.topic[key.end() :].strip()
    if rest.startswith(":") or (rest and name == "review"):
        # The value comes from the title, because the topic has lost the case of agents and paths.
        return section.title.partition(":")[2].strip() or rest
    if rest or name in ("dependencies", "scope", "role", "tier", "issue"):  # Such a section is prose.
        return None
    return _first_line(section)


def _first_line(section: Section) -> str:
    return section.body.strip().partition("\n")[0].lstrip("-* ")


def _field_matches(section: Section, *, split_lines: bool) -> Iterator[tuple[int, re.Match[str]]]:
    # A carriage return before each added newline keeps it out of the line count.
    body = _NEXT_ON_LINE.sub(_break_line, section.body) if split_lines else section.body
    body = _LABEL.sub(lambda label: label[1] + fix_spelling(label[2].lower()), body)
    line, position = section.line, 0
    for match in _FIELD.finditer(body):
        start = match.start() + 1
        line += body.count("\n", position, start) - body.count("\r", position, start)
        position = start
        yield line, match


def _break_line(match: re.Match[str]) -> str:
    before = match.string[max(0, match.start() - 2) : match.start()]
    return match[0] if before[-1:] == "\n" or before in ("\n-", "\n*", " -", " *") else "\r\n"


def _field_value(match: re.Match[str]) -> str:
    value = match["value"].strip(" \t\r|")
    if value or not (listed := _LIST.match(match.string, match.end())):
        return value
    if not re.match(rf"[ \t]*{BULLET} ", match["lead"]):
        return listed[0]
    # The name is a list item itself, so only the items under it are its value.
    indent = len(match["lead"]) - len(match["lead"].lstrip())
    return re.split(rf"\n[ \t]{{0,{indent}}}\S", listed[0])[0]


def _front_matter_fields(text: str) -> Iterator[Field]:
    """Parse key by key, because hand-written front matter is often invalid YAML (`name: Fix: this`)."""
    text = "\n" + textwrap.dedent(text)
    line, position = 0, 0
    for match in re.finditer(r"\n([\w -]+):(.*(?:\n(?:[ \t]|- ).*)*)", text):
        line += text.count("\n", position, match.start() + 1)
        position = match.start() + 1
        if key := _KEY.fullmatch(fix_spelling(match[1].lower())):
            name = _field_name(key)
            value = _yaml_value(match[2], listed=name in ("dependencies", "scope"))
            # To YAML, `#12` is a comment.
            yield Field(name, re.sub(r"[\[\]\"']", "", match[2]) if name == "issue" else value, line, True)


def _yaml_value(text: str, *, listed: bool) -> str:
    if listed:
        return re.sub(r"[\[\]\"']| #.*", "", text).strip(" ")
    quoted = re.fullmatch(r"([\"'])(.*)\1(?: +#.*)?", text.strip())
    return quoted[2] if quoted else " ".join(re.sub(r" #.*|^ *[>|]-?", "", text).split())

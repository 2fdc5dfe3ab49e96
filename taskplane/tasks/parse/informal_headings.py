"""Captions: lines that act as headings without a `#`, being bold, underlined, in HTML tags or alone."""

import re
from collections.abc import Iterator

from taskplane.tasks.parse.markdown import MarkdownDocument, Matcher, Section, topic_of

_CAPTION = re.compile(
    r"\n[ \t]{0,8}+(?![-*+•] |[|>`])(?:[0-9]{1,2}[.)] (?=\*\*|__))?"
    r"(?P<mark>(?:[^\w\n<]|_){0,8}+(?:<\w+>){0,3}+)"
    r"(?P<title>(?:[0-9]{1,2}[.)] )?[A-Za-z][A-Za-z &'()_-]{1,60}+)(?P<end>(?:</\w+>|[*:\]= \t])*+)"
    r"(?:\([\w ]{1,30}\):?)?(?=\n|\Z)(?P<rule>\n[ \t]*[-=^~─]{3,}[ \t]*(?=\n|\Z))?"
)
# Matches a caption that subdivides a section instead of ending it.
_SUBDIVISION = re.compile(
    r"(?:hard|soft|required|optional|internal|external|related|new|create|modif\w+|update|delete|artifacts)d?"
    r"(?: files| tasks)?$|none\b|nothing\b"
)


class CaptionedDocument(MarkdownDocument):
    """A document that also has the sections that captions open. These overlap the ordinary sections."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.captioned = [part for section in self.sections for part in _split_at_captions(section)]

    def sections_about(self, is_topic: Matcher) -> list[list[Section]]:
        """Return each section on a topic with its subsections. Captioned sections come last."""
        headed = [
            self.with_subsections(index) if section.level > 1 else [section]
            for index, section in enumerate(self.sections)
            if section.level and is_topic(section.topic)
        ]
        captioned = [section for section in self.captioned if is_topic(section.topic)]
        covered = [range(group[0].line, group[-1].last_line + 1) for group in headed]
        return headed + [[part] for part in captioned if not any(part.line in lines for lines in covered)]


def _split_at_captions(section: Section) -> Iterator[Section]:
    """Split a section's body at its captions. An emphasised caption runs to the next emphasised one."""
    body = section.body
    # Without markup, a lower-case line is wrapped prose, and a numbered line is a list item.
    captions = [
        (match, topic_of(match["title"]))
        for match in _CAPTION.finditer(body)
        if match["mark"]
        or match["rule"]
        or match["title"][0].isupper()
        or (match["title"][0].isalpha() and ":" in match["end"])
    ]
    captions = [(match, topic) for match, topic in captions if not _SUBDIVISION.match(topic)]
    starts = [match.start() for match, _ in captions] + [len(body)]
    strong_start = len(body)
    ends = []
    for index in reversed(range(len(captions))):
        strong = _is_emphasised(captions[index][0])
        ends.append(strong_start if strong else starts[index + 1])
        strong_start = starts[index] if strong else strong_start
    line, position = section.line, 0
    for (match, topic), end in zip(captions, reversed(ends), strict=True):
        line += body.count("\n", position, match.end())
        position = match.end()
        text = body[position:end]
        yield Section(section.level + 1, match["title"], line, text, line + text.count("\n"), topic)


def _is_emphasised(caption: re.Match[str]) -> bool:
    return bool(caption["mark"] or caption["rule"]) or caption["title"].isupper()

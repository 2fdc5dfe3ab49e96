"""Lines that serve as headings without a `#`: bold, underlined, in HTML tags, or just alone."""

import re
from collections.abc import Iterator

from taskplane.tasks.parse.markdown import Document, Matcher, Section, topic_of

_CAPTION = re.compile(
    r"\n[ \t]{0,8}+(?![-*+•] |[|>`])(?:[0-9]{1,2}[.)] (?=\*\*|__))?"
    r"(?P<mark>(?:[^\w\n<]|_){0,8}+(?:<\w+>){0,3}+)"
    r"(?P<title>(?:[0-9]{1,2}[.)] )?[A-Za-z][A-Za-z &'()_-]{1,60}+)(?P<end>(?:</\w+>|[*:\]= \t])*+)"
    r"(?:\([\w ]{1,30}\):?)?(?=\n|\Z)(?P<rule>\n[ \t]*[-=^~─]{3,}[ \t]*(?=\n|\Z))?"
)
# A caption that divides a section, and does not end it.
_SUBDIVISION = re.compile(
    r"(?:hard|soft|required|optional|internal|external|related|new|create|modif\w+|update|delete|artifacts)d?"
    r"(?: files| tasks)?$|none\b|nothing\b"
)


class Outline(Document):
    """A document, with the sections that captions open. Their text is also in the sections around them."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.captioned = [
            part for section in self.sections if _CAPTION.search(section.body) for part in _captioned(section)
        ]

    def about(self, is_topic: Matcher) -> list[list[Section]]:
        """Each section on a topic, with those under it. Captions come after headings."""
        headed = [
            self.family(index) if section.level > 1 else [section]
            for index, section in enumerate(self.sections)
            if section.level and is_topic(section.topic)
        ]
        captioned = [section for section in self.captioned if is_topic(section.topic)]
        if not captioned:
            return headed
        inside = [range(family[0].line, family[-1].last_line + 1) for family in headed]
        return headed + [[each] for each in captioned if not any(each.line in lines for lines in inside)]


def _captioned(section: Section) -> Iterator[Section]:
    """The parts of a section's body that captions open. Each ends at the next caption of its kind."""
    body = section.body
    # Unmarked, a line in lower case is wrapped prose, and a numbered one is a list item.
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
        strong = _stands_out(captions[index][0])
        ends.append(strong_start if strong else starts[index + 1])
        strong_start = starts[index] if strong else strong_start
    line, position = section.line, 0
    for (match, topic), end in zip(captions, reversed(ends), strict=True):
        line += body.count("\n", position, match.end())
        position = match.end()
        text = body[position:end]
        yield Section(section.level + 1, match["title"], line, text, line + text.count("\n"), topic)


def _stands_out(caption: re.Match[str]) -> bool:
    return bool(caption["mark"] or caption["rule"]) or caption["title"].isupper()

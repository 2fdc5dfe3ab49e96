"""Which lines of STATUS.md are about which step. Lines count from 1."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from taskplane.tasks.parse.markdown import BOX, Document, Section, one_line, plain
from taskplane.tasks.parse.repo_names import segment_markers
from taskplane.tasks.parse.steps import StepHeading, box_text, step_heading
from taskplane.tasks.task import Step

RECORDS_TOPIC = re.compile(
    r"(?:notes|discoveries|blockers|reviews|execution log|(?:completion|acceptance) criteria)"
    r"(?:$| ?[/&(:]| and )"
)
_BOX = re.compile(BOX)
_SAYS_COMPLETE = re.compile(r"\W*(?:step \w+\W+)?(?:completed?|done|finished)\b(?! ?\?)|\W*✅\W*$", re.I)
_NOT_QUITE = re.compile(r"\b(?:not|except|partial\w*|pending|in progress|remaining)\b|[❌⬜🟨🟡]", re.I)


def field_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"([^\w\n|]*_*{name}(?:[*_]*:|:)[*_]*)[ \t]*(.*)", re.I)


_STATUS = field_pattern("Status")


@dataclass(eq=False)
class Entry:
    """The section of a step, which its pieces share."""

    heading: int
    level: int
    end: int
    status_line: int | None = None
    status: str = ""
    records: list["Record"] = field(default_factory=list)

    @property
    def says_complete(self) -> bool:
        return _SAYS_COMPLETE.match(self.status) is not None and not _NOT_QUITE.search(self.status)


@dataclass(eq=False)
class Record:
    """What the file says about one piece of a step."""

    step: Step
    entry: Entry
    marker: int | None = None
    ticked: list[int] = field(default_factory=list)
    open_boxes: list[int] = field(default_factory=list)

    @property
    def boxes(self) -> int:
        return len(self.ticked) + len(self.open_boxes)

    @property
    def finished(self) -> bool:
        if self.boxes:
            return not self.open_boxes
        # Beside another piece's boxes, the Status line may speak for that piece alone.
        return self.entry.says_complete and not any(record.boxes for record in self.entry.records)


Records = dict[tuple[int, str], Record]  # By `Step.key`. A step has one for each piece, or none.


def read_records(document: Document, steps: Sequence[Step]) -> Records:
    pieces = by_number(steps)
    markers = dict[int, str]()
    if len(pieces) < len(steps):
        markers = {marker.line: marker.id for marker in segment_markers(document)}
    readers: dict[int, _EntryReader] = {}
    for step, section in _step_sections(document, [each[0] for each in pieces.values()]):
        if step.number not in readers:
            readers[step.number] = _EntryReader(section, pieces[step.number], markers)
        readers[step.number].read(section)
    return {record.step.key: record for reader in readers.values() for record in reader.entry.records}


def by_number(steps: Iterable[Step]) -> dict[int, list[Step]]:
    pieces: dict[int, list[Step]] = {}
    for step in steps:
        pieces.setdefault(step.number, []).append(step)
    return pieces


def shown_name(step: Step) -> str:
    return one_line(f"{step.name} (step {step.label} in PROMPT.md)" if step.label else step.name)


class _EntryReader:
    """Deals the boxes of a step out to its pieces."""

    def __init__(self, section: Section, pieces: Sequence[Step], markers: dict[int, str]) -> None:
        self.entry = Entry(section.line, section.level, section.last_line)
        self.entry.records += [Record(piece, self.entry) for piece in pieces]
        self.markers = markers
        self.marked: Record | None = None
        self.last = self.entry.records[0]
        self.unseen = {
            record: Counter(map(_wording, record.step.items or (record.step.name,)))
            for record in (self.entry.records if len(pieces) > 1 else ())
        }

    def read(self, section: Section) -> None:
        entry = self.entry
        entry.end = section.last_line
        if section.level <= entry.level:  # The step has a second heading.
            self.marked = None
        offset = -1  # That of the newline before the row.
        for line, row in enumerate(section.body.split("\n"), section.line):
            if line in self.markers:
                self._mark(line)
            elif box := _BOX.match(row):
                self.last = self.marked or self._owner(section.body, offset)
                (self.last.ticked if box[1] in "xX" else self.last.open_boxes).append(line)
            elif section.line == entry.heading and not entry.status_line and (status := _STATUS.match(row)):
                entry.status_line, entry.status = line, status[2]
            offset += len(row) + 1

    def _mark(self, line: int) -> None:
        self.marked = next(
            (each for each in self.entry.records if each.step.repo == self.markers[line]), None
        )
        if self.marked:
            self.marked.marker = line

    def _owner(self, body: str, offset: int) -> Record:
        """The piece that has an item of the box's text. Pieces that share an item get a box each."""
        if not self.unseen:
            return self.last
        text = _wording(box_text(body, offset))
        having = [record for record in (self.last, *self.unseen) if text in self.unseen[record]]
        if not having:
            return self.last
        owner = next((record for record in having if self.unseen[record][text] > 0), having[0])
        self.unseen[owner][text] -= 1
        return owner


def _wording(item: str) -> str:
    return one_line(plain(item)).lower().rstrip(".")


def _step_sections(document: Document, steps: Sequence[Step]) -> Iterator[tuple[Step, Section]]:
    by_label: dict[str, list[Step]] = {}
    for each in steps:
        for label in {str(each.number), each.label or str(each.number)}:
            by_label.setdefault(label, []).append(each)
    seen: set[int] = set()
    step, step_level = None, 0
    records_level = 0  # That of the enclosing Notes, Reviews or the like.
    for section in document.sections[1:]:
        if section.level <= step_level:
            step = None
        if section.level <= records_level:
            records_level = 0
        if heading := step_heading(section.title):
            named = _step_named(
                heading, by_label.get(heading.label, []), seen, in_records=bool(records_level)
            )
            if named:
                step, step_level = named, section.level
                seen.add(named.number)
        elif section.level > 1 and not records_level and RECORDS_TOPIC.match(section.topic):
            records_level = section.level
        if step and records_level <= step_level:
            yield step, section


def _step_named(
    heading: StepHeading, steps: Sequence[Step], seen: set[int], *, in_records: bool
) -> Step | None:
    """The step that a heading opens. Under Notes, or as "Step 1 findings", it needs the step's name too."""
    same_name = [
        step for step in steps if heading.name.lower() in (step.name.lower(), shown_name(step).lower())
    ]
    candidates = same_name or (steps if heading.punctuated and not in_records else [])
    return min(candidates, key=lambda step: step.number in seen, default=None)

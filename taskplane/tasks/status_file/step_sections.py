"""Finding the lines of STATUS.md that belong to each step. Line numbers start at 1."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from taskplane.tasks.parse.markdown import CHECKBOX, MarkdownDocument, Section, one_line, strip_markup
from taskplane.tasks.parse.repo_names import segment_markers
from taskplane.tasks.parse.steps import StepHeading, box_text, step_heading
from taskplane.tasks.task import Step, StepKey

_LOG_TOPIC = re.compile(
    r"(?:notes|discoveries|blockers|reviews|execution log|(?:completion|acceptance) criteria)"
    r"(?:$| ?[/&(:]| and )"
)
_CHECKBOX = re.compile(CHECKBOX)
_SAYS_COMPLETE = re.compile(r"\W*(?:step \w+\W+)?(?:completed?|done|finished)\b(?! ?\?)|\W*✅\W*$", re.I)
_SAYS_INCOMPLETE = re.compile(r"\b(?:not|except|partial\w*|pending|in progress|remaining)\b|[❌⬜🟨🟡]", re.I)


def field_pattern(name: str) -> re.Pattern[str]:
    """Return a pattern for a `**Name:** value` line. Its groups are the label and the value."""
    return re.compile(rf"([^\w\n|]*_*{name}(?:[*_]*:|:)[*_]*)[ \t]*(.*)", re.I)


_STATUS = field_pattern("Status")


@dataclass(eq=False)
class StepSection:
    """The section of one step. The step's pieces (one per repository) share it."""

    heading: int
    level: int
    end: int
    status_line: int | None = None
    status: str = ""
    records: list["PieceRecord"] = field(default_factory=list)

    @property
    def says_complete(self) -> bool:
        return _SAYS_COMPLETE.match(self.status) is not None and not _SAYS_INCOMPLETE.search(self.status)


@dataclass(eq=False)
class PieceRecord:
    """The checkboxes of one piece of a step. `marker`, `ticked` and `unticked` hold line numbers."""

    step: Step
    section: StepSection
    marker: int | None = None
    ticked: list[int] = field(default_factory=list)
    unticked: list[int] = field(default_factory=list)

    @property
    def box_count(self) -> int:
        return len(self.ticked) + len(self.unticked)

    @property
    def finished(self) -> bool:
        if self.box_count:
            return not self.unticked
        # If another piece has checkboxes, the Status line may describe only that piece.
        return self.section.says_complete and not any(record.box_count for record in self.section.records)


def read_records(document: MarkdownDocument, steps: Sequence[Step]) -> dict[StepKey, PieceRecord]:
    """Return a record for every piece of each step that has a section in the file."""
    pieces = pieces_by_number(steps)
    markers: dict[int, str] = {}
    if len(pieces) < len(steps):
        markers = {marker.line: marker.id for marker in segment_markers(document)}
    readers: dict[int, _SectionReader] = {}
    for step, block in _step_sections(document, [group[0] for group in pieces.values()]):
        if step.number not in readers:
            readers[step.number] = _SectionReader(block, pieces[step.number], markers)
        readers[step.number].read(block)
    return {record.step.key: record for reader in readers.values() for record in reader.section.records}


def pieces_by_number(steps: Iterable[Step]) -> dict[int, list[Step]]:
    pieces: dict[int, list[Step]] = {}
    for step in steps:
        pieces.setdefault(step.number, []).append(step)
    return pieces


def is_log_section(section: Section) -> bool:
    return section.level > 1 and bool(_LOG_TOPIC.match(section.topic))


def heading_name(step: Step) -> str:
    """Return the step's name as its heading in STATUS.md shows it."""
    return one_line(f"{step.name} (step {step.label} in PROMPT.md)" if step.label else step.name)


class _SectionReader:
    """Reads a step's section, and assigns each checkbox to one of the step's pieces."""

    def __init__(self, block: Section, pieces: Sequence[Step], markers: dict[int, str]) -> None:
        self.section = StepSection(block.line, block.level, block.last_line)
        self.section.records += [PieceRecord(piece, self.section) for piece in pieces]
        self.markers = markers
        self.marked: PieceRecord | None = None
        self.last = self.section.records[0]
        self.unmatched = {
            record: Counter(map(_normalize_item, record.step.items or (record.step.name,)))
            for record in self.section.records
        }

    def read(self, block: Section) -> None:
        section = self.section
        section.end = block.last_line
        if block.level <= section.level:  # The step has a second heading.
            self.marked = None
        offset = -1  # The offset of the newline before the row.
        for line, row in enumerate(block.body.split("\n"), block.line):
            if line in self.markers:
                self._read_marker(line)
            elif box := _CHECKBOX.match(row):
                self.last = self.marked or self._find_owner(block.body, offset)
                (self.last.ticked if box[1] in "xX" else self.last.unticked).append(line)
            elif block.line == section.heading and not section.status_line and (status := _STATUS.match(row)):
                section.status_line, section.status = line, status[2]
            offset += len(row) + 1

    def _read_marker(self, line: int) -> None:
        repo = self.markers[line]
        self.marked = next((record for record in self.section.records if record.step.repo == repo), None)
        if self.marked:
            self.marked.marker = line

    def _find_owner(self, body: str, offset: int) -> PieceRecord:
        """Return the piece whose item matches the checkbox. Pieces that share an item get one box each."""
        if len(self.section.records) == 1:
            return self.last
        text = _normalize_item(box_text(body, offset))
        candidates = [record for record in (self.last, *self.unmatched) if text in self.unmatched[record]]
        if not candidates:
            return self.last
        owner = next((record for record in candidates if self.unmatched[record][text] > 0), candidates[0])
        self.unmatched[owner][text] -= 1
        return owner


def _normalize_item(item: str) -> str:
    return one_line(strip_markup(item)).lower().rstrip(".")


def _step_sections(document: MarkdownDocument, steps: Sequence[Step]) -> Iterator[tuple[Step, Section]]:
    """Yield each Markdown section that belongs to a step, together with the step."""
    by_label: dict[str, list[Step]] = {}
    for known in steps:
        for label in {str(known.number), known.label or str(known.number)}:
            by_label.setdefault(label, []).append(known)
    seen: set[int] = set()
    step, step_level = None, 0
    log_level = 0  # The heading level of the enclosing log section, such as Notes or Reviews.
    for block in document.sections[1:]:
        if block.level <= step_level:
            step = None
        if block.level <= log_level:
            log_level = 0
        if heading := step_heading(block.title):
            named = _match_step(heading, by_label.get(heading.label, []), seen, in_log=bool(log_level))
            if named:
                step, step_level = named, block.level
                seen.add(named.number)
        elif not log_level and is_log_section(block):
            log_level = block.level
        if step and log_level <= step_level:
            yield step, block


def _match_step(heading: StepHeading, steps: Sequence[Step], seen: set[int], *, in_log: bool) -> Step | None:
    """Return the step that a heading opens.

    A heading under Notes, or one like "Step 1 findings", must also have the step's name.
    """
    same_name = [
        step for step in steps if heading.name.lower() in (step.name.lower(), heading_name(step).lower())
    ]
    candidates = same_name or (steps if heading.punctuated and not in_log else [])
    return min(candidates, key=lambda step: step.number in seen, default=None)

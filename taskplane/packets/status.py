"""Reading and updating STATUS.md. Every function takes text and returns text or a reading of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from taskplane.packets.markdown import BOX, Document, Section, one_line
from taskplane.packets.steps import StepHeading, step_heading
from taskplane.packets.task import Step, Task
from taskplane.text import printable

COMPLETE = "✅ Complete"
NOT_STARTED = "⬜ Not Started"
LOG_SECTION = "Execution Log"
LOG_COLUMNS = ("Timestamp", "Action", "Outcome")
REVIEW_COLUMNS = ("#", "Type", "Step", "Verdict", "File")
DISCOVERY_COLUMNS = ("Discovery", "Disposition", "Location")

_BOX = re.compile(BOX)
_RECORDS = re.compile(
    r"(?:notes|discoveries|blockers|reviews|execution log|(?:completion|acceptance) criteria)"
    r"(?:$| ?[/&(:]| and )"
)
_SAYS_COMPLETE = re.compile(r"\W*(?:step \w+\W+)?(?:completed?|done|finished)\b(?! ?\?)|\W*✅\W*$", re.I)
_NOT_QUITE = re.compile(r"\b(?:not|except|partial\w*|pending|in progress|remaining)\b|[❌⬜🟨🟡]", re.I)


@dataclass(frozen=True)
class Progress:
    ticked: int
    total: int
    unfinished: tuple[Step, ...]  # In the task's order.


@dataclass
class _Record:
    """What the file says about one step. Lines count from 1."""

    heading: int
    end: int = 0
    status_line: int | None = None
    status: str = ""
    ticked: list[int] = field(default_factory=list)
    open_boxes: list[int] = field(default_factory=list)

    @property
    def boxes(self) -> int:
        return len(self.ticked) + len(self.open_boxes)

    @property
    def says_complete(self) -> bool:
        return _SAYS_COMPLETE.match(self.status) is not None and not _NOT_QUITE.search(self.status)

    @property
    def finished(self) -> bool:
        return not self.open_boxes if self.boxes else self.says_complete


def prepare_status(text: str | None, task: Task, today: str) -> str:
    """The file with a section for every step, and a box in each that is not finished."""
    document = Document(text if text and text.strip() else _blank_status(task, today))
    records = _read(document, task.steps)
    lines = document.text.split("\n")
    after = _end_of_steps(document, records)
    additions: dict[int, list[str]] = {}
    for step in task.steps:
        if (record := records.get(step.number)) and not record.boxes and not record.finished:
            additions.setdefault(record.status_line or record.heading, []).extend(["", *_boxes(step)])
    for step in task.steps:
        if step.number not in records:
            additions.setdefault(_last_filled(lines, after), []).extend(["", *_section(step)])
    return _inserted(lines, additions)


def read_progress(text: str, steps: Sequence[Step]) -> Progress:
    records = _read(Document(text), steps)
    finished = {number for number, record in records.items() if record.finished}
    return Progress(
        ticked=sum(len(record.ticked) for record in records.values()),
        total=sum(record.boxes for record in records.values()),
        unfinished=tuple(step for step in steps if step.number not in finished),
    )


def tick_step(text: str, step: Step, steps: Sequence[Step]) -> str:
    """The file with `step` finished, even if it had no box or no section."""
    document = Document(text)
    lines = document.text.split("\n")
    records = _read(document, steps)
    if not (record := records.get(step.number)):
        after = _last_filled(lines, _end_of_steps(document, records))
        return _inserted(lines, {after: ["", *_section(step, mark="x")]})
    if not record.boxes and not record.finished:
        return _inserted(lines, {record.status_line or record.heading: ["", *_boxes(step, mark="x")]})
    for line in record.open_boxes:
        lines[line - 1] = re.sub(r"\[.\]", "[x]", lines[line - 1], count=1)
    return "\n".join(lines)


def reopen_steps(text: str, reopened: Sequence[Step], steps: Sequence[Step]) -> str:
    """The file with no box of the `reopened` steps ticked."""
    document = Document(text)
    lines, records = document.text.split("\n"), _read(document, steps)
    for record in (records[step.number] for step in reopened if step.number in records):
        for line in record.ticked:
            lines[line - 1] = re.sub(r"\[.\]", "[ ]", lines[line - 1], count=1)
        if record.status_line:
            lines[record.status_line - 1] = _with_value(lines[record.status_line - 1], "Status", NOT_STARTED)
    return "\n".join(lines)


def with_boxes_of(before: str, text: str, kept: Sequence[Step], steps: Sequence[Step]) -> str:
    """Boxes may be reworded or split. Where a step has fewer, the unticked ones that are gone come back."""
    old, new = Document(before), Document(text)
    old_lines, lines = old.text.split("\n"), new.text.split("\n")
    old_records, records = _read(old, steps), _read(new, steps)
    additions = {}
    for step in kept:
        earlier, record = old_records.get(step.number), records.get(step.number)
        if earlier and record and record.boxes < earlier.boxes:
            boxes = record.ticked + record.open_boxes
            present = {_BOX.sub("", lines[line - 1]) for line in boxes}
            gone = (old_lines[line - 1] for line in earlier.open_boxes)
            additions[max(boxes, default=record.status_line or record.heading)] = [
                line for line in gone if _BOX.sub("", line) not in present
            ]
    return _inserted(lines, additions) if any(additions.values()) else text


def mark_steps(text: str, steps: Sequence[Step]) -> str:
    """Make the Status line of each finished step say so."""
    document = Document(text)
    lines = document.text.split("\n")
    additions = {}
    for record in _read(document, steps).values():
        if record.finished and not record.says_complete:
            if record.status_line:
                lines[record.status_line - 1] = _with_value(lines[record.status_line - 1], "Status", COMPLETE)
            else:
                additions[record.heading] = [f"**Status:** {COMPLETE}"]
    return _inserted(lines, additions)


def set_field(text: str, name: str, value: str) -> str:
    """Set one of the `**Name:** value` lines above the steps, adding it if need be."""
    document = Document(text)
    lines, prose = document.text.split("\n"), document.prose.split("\n")
    value = one_line(printable(value))
    end = next((part.line for part in document.sections if _ends_header(part)), len(prose))
    wanted, any_field = _field_pattern(re.escape(name)), _field_pattern(r"\w[\w ]*")
    for line in range(1, end):
        if wanted.match(prose[line]):
            lines[line - 1] = _with_value(lines[line - 1], name, value)
            return "\n".join(lines)
    row = f"**{name}:** {value}"
    if fields := [
        line for line in range(1, end) if prose[line].startswith("**") and any_field.match(prose[line])
    ]:
        return _inserted(lines, {fields[-1]: [row]})
    title = next((part.line for part in document.sections[1:2] if part.level == 1 and part.line < end), None)
    top = document.front_matter.count("\n") + 2 if document.front_matter else 0
    return _inserted(lines, {title: ["", row]} if title else {top: [row, ""]})


def log_action(text: str, time: str, action: str, outcome: str) -> str:
    return add_row(text, LOG_SECTION, LOG_COLUMNS, (time, action, outcome))


def add_row(text: str, section: str, columns: Sequence[str], values: Sequence[str]) -> str:
    """Add a row to the table under a heading, adding the heading and the table if need be."""
    document = Document(text)
    lines = document.text.split("\n")
    found = next((part for part in document.sections if part.topic == section.lower()), None)
    if not found:
        table = ["", f"## {section}", "", *_table(columns), _row(values)]
        return _inserted(lines, {_last_filled(lines, len(lines)): table})
    rows = [
        line for line, row in enumerate(found.body.split("\n"), found.line) if row.lstrip().startswith("|")
    ]
    if rows:
        return _inserted(lines, {rows[-1]: [_row(values)]})
    return _inserted(lines, {found.line: ["", *_table(columns), _row(values)]})


def _read(document: Document, steps: Sequence[Step]) -> dict[int, _Record]:
    records: dict[int, _Record] = {}
    for step, section in _step_sections(document, steps):
        record = records.setdefault(step.number, _Record(section.line))
        record.end = section.last_line
        for line, row in enumerate(section.body.split("\n"), section.line):
            if box := _BOX.match(row):
                if box[1] in "xX":
                    record.ticked.append(line)
                else:
                    record.open_boxes.append(line)
            elif section.line == record.heading and not record.status_line and (status := _STATUS.match(row)):
                record.status_line, record.status = line, status[2]
    return records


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
        elif section.level > 1 and not records_level and _RECORDS.match(section.topic):
            records_level = section.level
        if step and records_level <= step_level:
            yield step, section


def _step_named(
    heading: StepHeading, steps: Sequence[Step], seen: set[int], *, in_records: bool
) -> Step | None:
    """The step that a heading opens. Under Notes, or as "Step 1 findings", it needs the step's name too."""
    same_name = [step for step in steps if heading.name.lower() in (step.name.lower(), _name(step).lower())]
    candidates = same_name or (steps if heading.punctuated and not in_records else [])
    return min(candidates, key=lambda step: step.number in seen, default=None)


def _ends_header(section: Section) -> bool:
    return step_heading(section.title) is not None or (
        section.level > 1 and bool(_RECORDS.match(section.topic))
    )


def _end_of_steps(document: Document, records: dict[int, _Record]) -> int:
    if records:
        return max(record.end for record in records.values())
    later = (part.line - 1 for part in document.sections if part.level > 1 and _RECORDS.match(part.topic))
    return next(later, document.sections[-1].last_line)


def _last_filled(lines: Sequence[str], line: int) -> int:
    while line and not lines[line - 1].strip():
        line -= 1
    return line


def _inserted(lines: Sequence[str], additions: dict[int, list[str]]) -> str:
    """The text with new lines after each given line number."""
    merged = list(additions.get(0, ()))
    for number, line in enumerate(lines, 1):
        merged += (line, *additions.get(number, ()))
    return "\n".join(merged) + ("\n" if len(lines) in additions else "")


def _field_pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"([^\w\n|]*_*{name}(?:[*_]*:|:)[*_]*)[ \t]*(.*)", re.I)


_STATUS = _field_pattern("Status")


def _with_value(line: str, name: str, value: str) -> str:
    match = _field_pattern(re.escape(name)).match(line)
    label = match[1] if match and match[1].count("**") % 2 == 0 else f"**{name}:**"
    return f"{label} {value}"


def _name(step: Step) -> str:
    return one_line(f"{step.name} (step {step.label} in PROMPT.md)" if step.label else step.name)


def _boxes(step: Step, mark: str = " ") -> list[str]:
    return [f"- [{mark}] {one_line(item)}" for item in step.items or (step.name,)]


def _section(step: Step, mark: str = " ") -> list[str]:
    return [f"### Step {step.number}: {_name(step)}", f"**Status:** {NOT_STARTED}", "", *_boxes(step, mark)]


def _row(values: Sequence[str]) -> str:
    escaped = (one_line(printable(value)).replace("\\", "\\\\").replace("|", "\\|") for value in values)
    return f"| {' | '.join(escaped)} |"


def _table(columns: Sequence[str]) -> list[str]:
    return [_row(columns), "|" + "---|" * len(columns)]


def _blank_status(task: Task, today: str) -> str:
    fields = {
        "Current Step": "Not Started",
        "Status": "🔵 Ready for Execution",
        "Last Updated": today,
        "Review Level": task.review_level,
        "Review Counter": 0,
        "Iteration": 0,
        "Size": task.size,
    }
    blocks = [
        [f"# {task.id}: {one_line(task.title)} — Status"],
        [f"**{name}:** {value}" for name, value in fields.items()],
        ["## Reviews", "", *_table(REVIEW_COLUMNS)],
        ["## Discoveries", "", *_table(DISCOVERY_COLUMNS)],
        [f"## {LOG_SECTION}", "", *_table(LOG_COLUMNS)],
        ["## Blockers"],
        ["## Notes"],
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"

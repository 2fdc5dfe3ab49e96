"""Reading and updating STATUS.md. Every function takes text and returns text or a reading of it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from taskplane.tasks.parse.markdown import BOX, Document, Section, one_line
from taskplane.tasks.parse.steps import step_heading
from taskplane.tasks.status_file.step_sections import (
    RECORDS_TOPIC,
    Entry,
    Record,
    Records,
    by_number,
    field_pattern,
    read_records,
    shown_name,
)
from taskplane.tasks.task import Step, Task
from taskplane.util.roots import SOLE_REPOSITORY
from taskplane.util.text import printable

COMPLETE = "✅ Complete"
IN_PROGRESS = "🟨 In Progress"
NOT_STARTED = "⬜ Not Started"
LOG_SECTION = "Execution Log"
LOG_COLUMNS = ("Timestamp", "Action", "Outcome")
REVIEW_COLUMNS = ("#", "Type", "Step", "Verdict", "File")
DISCOVERY_COLUMNS = ("Discovery", "Disposition", "Location")

_BOX = re.compile(BOX)


@dataclass(frozen=True)
class Progress:
    ticked: int
    total: int
    unfinished: tuple[Step, ...]  # In the task's order.


def prepare_status(text: str | None, task: Task, today: str) -> str:
    """The file with a section for every step, and a box in each piece that is not finished."""
    document = Document(text if text and text.strip() else _blank_status(task, today))
    return _with_room_for(task.steps, document, task.steps, task.repo)


def read_progress(text: str, steps: Sequence[Step]) -> Progress:
    records = read_records(Document(text), steps)
    finished = {key for key, record in records.items() if record.finished}
    return Progress(
        ticked=sum(len(record.ticked) for record in records.values()),
        total=sum(record.boxes for record in records.values()),
        unfinished=tuple(step for step in steps if step.key not in finished),
    )


def tick_step(text: str, step: Step, steps: Sequence[Step]) -> str:
    """The file with `step` finished, even if it had no box or no section."""
    document = Document(_with_room_for([step], Document(text), steps, SOLE_REPOSITORY))
    lines, record = document.text.split("\n"), read_records(document, steps).get(step.key)
    for line in record.open_boxes if record else ():
        lines[line - 1] = re.sub(r"\[.\]", "[x]", lines[line - 1], count=1)
    return "\n".join(lines)


def reopen_steps(text: str, reopened: Sequence[Step], steps: Sequence[Step]) -> str:
    """The file with no box of the `reopened` steps ticked."""
    document = Document(text)
    lines, records = document.text.split("\n"), read_records(document, steps)
    undone = [records[step.key] for step in reopened if step.key in records]
    for record in undone:
        for line in record.ticked:
            lines[line - 1] = re.sub(r"\[.\]", "[ ]", lines[line - 1], count=1)
        begun = any(other.ticked for other in record.entry.records if other not in undone)
        _set_status(lines, record.entry, IN_PROGRESS if begun else NOT_STARTED)
    return "\n".join(lines)


def with_boxes_of(before: str, text: str, kept: Sequence[Step], steps: Sequence[Step]) -> str:
    """Boxes may be reworded or split. Where a step has fewer, the unticked ones that are gone come back."""
    old, new = Document(before), Document(text)
    old_lines, lines = old.text.split("\n"), new.text.split("\n")
    old_records, records = read_records(old, steps), read_records(new, steps)
    lost = {}
    for step in kept:
        earlier, record = old_records.get(step.key), records.get(step.key)
        if earlier and record and record.boxes < earlier.boxes:
            present = {_BOX.sub("", lines[line - 1]) for line in record.ticked + record.open_boxes}
            gone = (old_lines[line - 1] for line in earlier.open_boxes)
            if rows := [row for row in gone if _BOX.sub("", row) not in present]:
                lost[record] = rows
    return _inserted(lines, _placed(lines, lost)) if lost else text


def mark_steps(text: str, steps: Sequence[Step]) -> str:
    """Make the Status line of each finished step say so, and that of a step with a piece to go not."""
    document = Document(text)
    lines = document.text.split("\n")
    additions = {}
    for entry in {record.entry for record in read_records(document, steps).values()}:
        finished = all(record.finished for record in entry.records)
        if finished and not entry.status_line:
            additions[entry.heading] = [f"**Status:** {COMPLETE}"]
        elif finished and not entry.says_complete:
            _set_status(lines, entry, COMPLETE)
        elif not finished and entry.says_complete and len(entry.records) > 1:
            _set_status(lines, entry, IN_PROGRESS)
    return _inserted(lines, additions)


def set_field(text: str, name: str, value: str) -> str:
    """Set one of the `**Name:** value` lines above the steps, adding it if need be."""
    document = Document(text)
    lines, prose = document.text.split("\n"), document.prose.split("\n")
    value = one_line(printable(value))
    end = next((part.line for part in document.sections if _ends_header(part)), len(prose))
    wanted, any_field = field_pattern(re.escape(name)), field_pattern(r"\w[\w ]*")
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


def _ends_header(section: Section) -> bool:
    return step_heading(section.title) is not None or (
        section.level > 1 and bool(RECORDS_TOPIC.match(section.topic))
    )


def _with_room_for(wanted: Sequence[Step], document: Document, steps: Sequence[Step], main_repo: str) -> str:
    """The file with a section for each of `wanted`, and a box in each that is not finished."""
    records, lines = read_records(document, steps), document.text.split("\n")
    found = (records[step.key] for step in wanted if step.key in records)
    bare = {record: ["", *_boxes(record.step)] for record in found if not (record.boxes or record.finished)}
    additions = _placed(lines, bare)
    after, pieces = _last_filled(lines, _end_of_steps(document, records)), by_number(steps)
    for number in by_number(step for step in wanted if step.key not in records):
        additions.setdefault(after, []).extend(["", *_section(pieces[number], main_repo)])
    return _inserted(lines, additions)


def _placed(lines: Sequence[str], boxes: Mapping[Record, list[str]]) -> dict[int, list[str]]:
    """Each record's new rows, by the line that they must follow to be read as its own."""
    additions: dict[int, list[str]] = {}
    homeless = []
    for record, rows in boxes.items():
        entry = record.entry
        top = record.marker if len(entry.records) > 1 else entry.status_line or entry.heading
        if line := max(record.ticked + record.open_boxes, default=top):
            additions.setdefault(line, []).extend(rows)
        else:
            homeless.append(record)
    for record in homeless:  # Last, as a new marker would claim the rows after it.
        marked = ["", _marker(record.step, record.entry.level), *boxes[record]]
        additions.setdefault(_last_filled(lines, record.entry.end), []).extend(marked)
    return additions


def _set_status(lines: list[str], entry: Entry, status: str) -> None:
    if entry.status_line:
        lines[entry.status_line - 1] = _with_value(lines[entry.status_line - 1], "Status", status)


def _end_of_steps(document: Document, records: Records) -> int:
    if records:
        return max(record.entry.end for record in records.values())
    later = (
        part.line - 1 for part in document.sections if part.level > 1 and RECORDS_TOPIC.match(part.topic)
    )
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


def _with_value(line: str, name: str, value: str) -> str:
    match = field_pattern(re.escape(name)).match(line)
    label = match[1] if match and match[1].count("**") % 2 == 0 else f"**{name}:**"
    return f"{label} {value}"


def _boxes(step: Step) -> list[str]:
    return [f"- [ ] {one_line(item)}" for item in step.items or (step.name,)]


def _marker(step: Step, step_level: int = 3) -> str:
    # A heading that is not below the step's would end the step.
    return f"#### Segment: {step.repo}" if step_level < 4 else f"**Segment: {step.repo}**"


def _section(pieces: Sequence[Step], main_repo: str) -> list[str]:
    rows = [f"### Step {pieces[0].number}: {shown_name(pieces[0])}", f"**Status:** {NOT_STARTED}"]
    for piece in pieces:
        if len(pieces) > 1 or piece.repo != main_repo:
            rows += ["", _marker(piece)]
        rows += ["", *_boxes(piece)]
    return rows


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

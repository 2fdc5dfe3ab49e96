"""Reading and updating STATUS.md. The functions work on the file's text, and do no I/O."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from taskplane.tasks.parse.markdown import CHECKBOX, MarkdownDocument, one_line
from taskplane.tasks.parse.steps import step_heading
from taskplane.tasks.status_file.step_sections import (
    PieceRecord,
    StepSection,
    field_pattern,
    heading_name,
    is_log_section,
    pieces_by_number,
    read_records,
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

_CHECKBOX = re.compile(CHECKBOX)
_parse = lru_cache(maxsize=4)(MarkdownDocument)  # The runner reads one text many times over.


@dataclass(frozen=True)
class Progress:
    """How many checkboxes are ticked, and which steps are unfinished."""

    ticked: int
    total: int
    unfinished: tuple[Step, ...]  # In the task's order.


def prepare_status(text: str | None, task: Task, today: str) -> str:
    """Give every step a section and every unfinished piece a checkbox. Empty text starts a new file."""
    document = _parse(text if text and text.strip() else _blank_status(task, today))
    return _add_missing_steps(task.steps, document, task.steps, task.repo)


def read_progress(text: str, steps: Sequence[Step]) -> Progress:
    records = read_records(_parse(text), steps)
    finished = {key for key, record in records.items() if record.finished}
    return Progress(
        ticked=sum(len(record.ticked) for record in records.values()),
        total=sum(record.box_count for record in records.values()),
        unfinished=tuple(step for step in steps if step.key not in finished),
    )


def has_new_plan(text: str, original: str, step: Step, steps: Sequence[Step]) -> bool:
    """Whether a step that has not begun has a checkbox that is in neither PROMPT.md nor `original`."""
    document = _parse(text)
    lines, record = document.text.split("\n"), read_records(document, steps).get(step.key)
    if not record or record.ticked:
        return False
    given = {_CHECKBOX.sub("", row).strip() for row in (*_checkbox_rows(step), *original.splitlines())}
    return any(_CHECKBOX.sub("", lines[line - 1]).strip() not in given for line in record.unticked)


def tick_step(text: str, step: Step, steps: Sequence[Step]) -> str:
    """Tick every checkbox of `step`, first adding its section or a checkbox if either is missing."""
    document = _parse(_add_missing_steps([step], _parse(text), steps, SOLE_REPOSITORY))
    lines, record = document.text.split("\n"), read_records(document, steps).get(step.key)
    if record:
        for line in record.unticked:
            lines[line - 1] = re.sub(r"\[.\]", "[x]", lines[line - 1], count=1)
    return "\n".join(lines)


def reopen_steps(text: str, reopened: Sequence[Step], steps: Sequence[Step]) -> str:
    """Untick every checkbox of the `reopened` steps."""
    document = _parse(text)
    lines, records = document.text.split("\n"), read_records(document, steps)
    undone = [records[step.key] for step in reopened if step.key in records]
    for record in undone:
        for line in record.ticked:
            lines[line - 1] = re.sub(r"\[.\]", "[ ]", lines[line - 1], count=1)
        begun = any(other.ticked for other in record.section.records if other not in undone)
        _set_status(lines, record.section, IN_PROGRESS if begun else NOT_STARTED)
    return "\n".join(lines)


def restore_deleted_checkboxes(before: str, text: str, kept: Sequence[Step], steps: Sequence[Step]) -> str:
    """Restore the unticked checkboxes of the `kept` steps that were in `before` and have been deleted.

    Checkboxes may be reworded or split, so only a step that now has fewer of them is restored.
    """
    old, new = _parse(before), _parse(text)
    old_lines, lines = old.text.split("\n"), new.text.split("\n")
    old_records, records = read_records(old, steps), read_records(new, steps)
    lost = {}
    for step in kept:
        earlier, record = old_records.get(step.key), records.get(step.key)
        if earlier and record and record.box_count < earlier.box_count:
            present = {_CHECKBOX.sub("", lines[line - 1]) for line in record.ticked + record.unticked}
            gone = (old_lines[line - 1] for line in earlier.unticked)
            if rows := [row for row in gone if _CHECKBOX.sub("", row) not in present]:
                lost[record] = rows
    return _insert_lines(lines, _place_rows(lines, lost)) if lost else text


def update_step_statuses(text: str, steps: Sequence[Step]) -> str:
    """Mark each finished step as complete, and unmark a step that still has an unfinished piece."""
    document = _parse(text)
    lines = document.text.split("\n")
    additions = {}
    for section in {record.section for record in read_records(document, steps).values()}:
        finished = all(record.finished for record in section.records)
        if finished and not section.status_line:
            additions[section.heading] = [f"**Status:** {COMPLETE}"]
        elif finished and not section.says_complete:
            _set_status(lines, section, COMPLETE)
        elif not finished and section.says_complete and len(section.records) > 1:
            _set_status(lines, section, IN_PROGRESS)
    return _insert_lines(lines, additions)


def set_field(text: str, name: str, value: str) -> str:
    """Set one of the `**Name:** value` lines above the steps, adding the line if it is missing."""
    document = _parse(text)
    lines, prose = document.text.split("\n"), document.prose.split("\n")
    value = one_line(printable(value))
    after_header = (part for part in document.sections if step_heading(part.title) or is_log_section(part))
    end = next((part.line for part in after_header), len(prose))
    wanted, any_field = field_pattern(re.escape(name)), field_pattern(r"\w[\w ]*")
    for line in range(1, end):
        if wanted.match(prose[line]):
            lines[line - 1] = _replace_value(lines[line - 1], name, value)
            return "\n".join(lines)
    row = f"**{name}:** {value}"
    fields = [line for line in range(1, end) if prose[line].startswith("**") and any_field.match(prose[line])]
    if fields:
        return _insert_lines(lines, {fields[-1]: [row]})
    title = next((part.line for part in document.sections[1:2] if part.level == 1 and part.line < end), None)
    top = document.front_matter.count("\n") + 2 if document.front_matter else 0
    return _insert_lines(lines, {title: ["", row]} if title else {top: [row, ""]})


def log_action(text: str, time: str, action: str, outcome: str) -> str:
    return add_row(text, LOG_SECTION, LOG_COLUMNS, (time, action, outcome))


def add_row(text: str, section: str, columns: Sequence[str], values: Sequence[str]) -> str:
    """Add a row to the table under a heading, adding the heading and the table if they are missing."""
    document = _parse(text)
    lines = document.text.split("\n")
    found = next((part for part in document.sections if part.topic == section.lower()), None)
    if not found:
        table = ["", f"## {section}", "", *_table_header(columns), _table_row(values)]
        return _insert_lines(lines, {_last_nonblank_line(lines, len(lines)): table})
    body = enumerate(found.body.split("\n"), found.line)
    if rows := [line for line, row in body if row.lstrip().startswith("|")]:
        return _insert_lines(lines, {rows[-1]: [_table_row(values)]})
    return _insert_lines(lines, {found.line: ["", *_table_header(columns), _table_row(values)]})


def _add_missing_steps(
    wanted: Sequence[Step], document: MarkdownDocument, steps: Sequence[Step], main_repo: str
) -> str:
    """Give each of the `wanted` steps a section, and each unfinished one a checkbox."""
    records, lines = read_records(document, steps), document.text.split("\n")
    found = (records[step.key] for step in wanted if step.key in records)
    boxless = {
        record: ["", *_checkbox_rows(record.step)]
        for record in found
        if not (record.box_count or record.finished)
    }
    additions = _place_rows(lines, boxless)
    before_logs = (part.line - 1 for part in document.sections if is_log_section(part))
    above_log = next(before_logs, document.sections[-1].last_line)
    end_of_steps = max((record.section.end for record in records.values()), default=above_log)
    after, pieces = _last_nonblank_line(lines, end_of_steps), pieces_by_number(steps)
    for number in pieces_by_number(step for step in wanted if step.key not in records):
        additions.setdefault(after, []).extend(["", *_section_rows(pieces[number], main_repo)])
    return _insert_lines(lines, additions)


def _place_rows(lines: Sequence[str], boxes: Mapping[PieceRecord, list[str]]) -> dict[int, list[str]]:
    """Map line numbers to the new rows that must follow them to be read as part of the right piece."""
    additions: dict[int, list[str]] = {}
    unmarked = []
    for record, rows in boxes.items():
        section = record.section
        top = record.marker if len(section.records) > 1 else section.status_line or section.heading
        if line := max(record.ticked + record.unticked, default=top):
            additions.setdefault(line, []).extend(rows)
        else:
            unmarked.append(record)
    for record in unmarked:  # These go last, because a new marker would claim the rows after it.
        marked = ["", _segment_marker(record.step, record.section.level), *boxes[record]]
        additions.setdefault(_last_nonblank_line(lines, record.section.end), []).extend(marked)
    return additions


def _set_status(lines: list[str], section: StepSection, status: str) -> None:
    if section.status_line:
        lines[section.status_line - 1] = _replace_value(lines[section.status_line - 1], "Status", status)


def _last_nonblank_line(lines: Sequence[str], line: int) -> int:
    while line and not lines[line - 1].strip():
        line -= 1
    return line


def _insert_lines(lines: Sequence[str], additions: dict[int, list[str]]) -> str:
    """Join the lines, inserting each list of `additions` after its line number."""
    merged = list(additions.get(0, ()))
    for number, line in enumerate(lines, 1):
        merged += (line, *additions.get(number, ()))
    return "\n".join(merged) + ("\n" if len(lines) in additions else "")


def _replace_value(line: str, name: str, value: str) -> str:
    match = field_pattern(re.escape(name)).match(line)
    label = match[1] if match and match[1].count("**") % 2 == 0 else f"**{name}:**"
    return f"{label} {value}"


def _checkbox_rows(step: Step) -> list[str]:
    return [f"- [ ] {one_line(item)}" for item in step.items or (step.name,)]


def _segment_marker(step: Step, step_level: int = 3) -> str:
    # A heading that is not below the step's would end the step.
    return f"#### Segment: {step.repo}" if step_level < 4 else f"**Segment: {step.repo}**"


def _section_rows(pieces: Sequence[Step], main_repo: str) -> list[str]:
    rows = [f"### Step {pieces[0].number}: {heading_name(pieces[0])}", f"**Status:** {NOT_STARTED}"]
    for piece in pieces:
        if len(pieces) > 1 or piece.repo != main_repo:
            rows += ["", _segment_marker(piece)]
        rows += ["", *_checkbox_rows(piece)]
    return rows


def _table_row(values: Sequence[str]) -> str:
    escaped = (one_line(printable(value)).replace("\\", "\\\\").replace("|", "\\|") for value in values)
    return f"| {' | '.join(escaped)} |"


def _table_header(columns: Sequence[str]) -> list[str]:
    return [_table_row(columns), "|" + "---|" * len(columns)]


def _blank_status(task: Task, today: str) -> str:
    fields = {
        "Current Step": "Not Started",
        "Status": "🔵 Ready for Execution",
        "Last Updated": today,
        "Review Level": task.review,
        "Review Counter": 0,
        "Iteration": 0,
        "Size": task.size,
    }
    blocks = [
        [f"# {task.id}: {one_line(task.title)} — Status"],
        [f"**{name}:** {value}" for name, value in fields.items()],
        ["## Reviews", "", *_table_header(REVIEW_COLUMNS)],
        ["## Discoveries", "", *_table_header(DISCOVERY_COLUMNS)],
        [f"## {LOG_SECTION}", "", *_table_header(LOG_COLUMNS)],
        ["## Blockers"],
        ["## Notes"],
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"

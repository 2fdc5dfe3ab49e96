"""Parsing the steps of a prompt, whether they are written as headings, phases or a numbered list."""

import re
import textwrap
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, pairwise
from operator import attrgetter
from typing import NamedTuple

from taskplane.tasks.parse.file_scope import is_scope_topic
from taskplane.tasks.parse.informal_headings import CaptionedDocument
from taskplane.tasks.parse.markdown import BULLET, CHECKBOX, Fence, Section, one_line, strip_markup
from taskplane.tasks.task import Step

_WHOLE_TASK = "Complete the task"

_LABEL = r"([0-9]{1,6}(?:\.[0-9]{1,3})*(?:[a-z](?![a-z]))?|[a-z](?=:))"
# A label is followed by punctuation, a remark and a colon, or nothing. "Step 0–4" is a range, not a step.
_AFTER_LABEL = r"(?![-–][0-9]|[0-9])(\**[ \t]*(?:[:.)]|[-–—]+|(?=\([^()]*\)\**:)|$))?\**[ \t]*(.*)"
_STEP_LINE = re.compile(rf"\n([ \t]*)(?:{BULLET}[ \t]+(?:\[[ x]\][ \t]+)?)?([*_]*step[ \t]*[0-9].*)", re.I)
_PHASE_LINE = re.compile(r"\n([ \t]*)((?:\*\*|__)(?:phase|stage) [0-9].*)", re.I)
_NUMBERED_LINE = re.compile(r"\n([ \t]*)([0-9]{1,3}[.)][ \t]+\S.*)")
_CHECKBOX = re.compile(rf"\n{CHECKBOX}[ \t]*(\S.*(?:\n[ \t]++(?!{BULLET}[ \t]|[>|]|\*\*).+)*)")
_is_plan = re.compile(
    r"(?:(?:implementation|execution|work) )?(?:steps|plan|phases)\b|implementation$|tasks$"
).match
_is_closing_section = re.compile(
    r"(?:completion|acceptance|success|exit) criteria|definition of done|do not$|amendments"
    r"|documentation requirements|git commit convention"
).match
_is_not_work = re.compile(
    r"(?:notes?|out of scope|non-goals|future|follow-?ups?|later|examples?|open questions|rollback)\b"
    r"|.*\boptional\b|dependenc|prerequisites"
).match
_OPEN_BOX = re.compile(rf"\n[ \t]*{BULLET}[ \t]+\[ \]")
_LINE = attrgetter("line")
_SHELLS = ("sh", "bash", "shell")


class StepHeading(NamedTuple):
    label: str  # Empty if the heading has no number.
    name: str
    punctuated: bool  # "Step 1: Plan" opens a step; "Step 1 notes" usually only refers to one.


class _Block(NamedTuple):
    """The text of one step."""

    heading: StepHeading
    body: str  # Has one row for each of `lines`. The first row is blank.
    lines: range


_HeadingReader = Callable[[str], StepHeading | None]


def _heading_reader(lead: str) -> _HeadingReader:
    pattern = re.compile(f"{lead}{_LABEL}{_AFTER_LABEL}", re.I)

    def read(title: str) -> StepHeading | None:
        match = pattern.match(title)
        if not match:
            return None
        label, mark, name = match.groups()
        if title.startswith("**") and name.count("**") % 2:
            name = name.replace("**", "", 1)
        return StepHeading(label.upper().lstrip("0") or "0", name.strip(), mark is not None)

    return read


step_heading = _heading_reader(r"[\W_]*step[ \t]*")
_phase_heading = _heading_reader(r"[\W_]*(?:phase|stage|part|task)[ \t]+")
_numbered_heading = _heading_reader(r"\W*(?=[0-9])")


def read_steps(document: CaptionedDocument) -> tuple[tuple[Step, ...], list[range]]:
    """Return the steps, and the lines that each one covers. A prompt without steps becomes one step."""
    blocks = _find_blocks(document)
    step_blocks, scripts = blocks or [_whole_prompt_block(document)], _shell_blocks(document)
    pairs = zip(_assign_numbers(step_blocks), step_blocks, strict=True)
    steps = tuple(_build_step(number, block, scripts) for number, block in pairs)
    return steps, [block.lines for block in blocks]


def split_steps_at(document: CaptionedDocument, cuts: Sequence[int]) -> Iterator[tuple[int | None, Step]]:
    """Split each step at the line numbers `cuts`. Yield each part with its cut, or None for the first."""
    blocks, scripts = _find_blocks(document) or [_whole_prompt_block(document)], _shell_blocks(document)
    for number, (heading, body, lines) in zip(_assign_numbers(blocks), blocks, strict=True):
        rows, inside = body.split("\n"), cuts[bisect_left(cuts, lines.start) : bisect_left(cuts, lines.stop)]
        spans = pairwise([lines.start, *inside, lines.stop])
        for cut, (start, stop) in zip([None, *inside], spans, strict=True):
            text = "\n".join(rows[start - lines.start : stop - lines.start])
            yield cut, _build_step(number, _Block(heading, text, range(start, stop)), scripts)


def box_text(body: str, offset: int) -> str:
    """Return the text of the checkbox after the newline at `offset`, including its wrapped lines."""
    box = _CHECKBOX.match(body, offset)
    return box[2] if box else ""


def stray_sections(document: CaptionedDocument, steps: Sequence[range]) -> Iterator[Section]:
    """Yield the sections among or after the steps that have unticked checkboxes outside every step."""
    if not steps:
        return
    closing_end = 0  # The last line of the latest closing section, such as Completion Criteria.
    for index, section in enumerate(document.sections):
        if _is_closing_section(section.topic):
            closing_end = max(closing_end, document.with_subsections(index)[-1].last_line)
        elif section.line > closing_end and (section.last_line >= steps[0].start or _is_plan(section.topic)):
            boxes = _OPEN_BOX.finditer(section.body)
            rows = (section.line + section.body.count("\n", 0, box.end()) for box in boxes)
            if not _in_step(section.line, steps) and not all(_in_step(row, steps) for row in rows):
                yield section


def _in_step(line: int, steps: Sequence[range]) -> bool:
    index = bisect_left(steps, line + 1, key=lambda lines: lines.start)
    return index > 0 and line in steps[index - 1]


def _find_blocks(document: CaptionedDocument) -> list[_Block]:
    return _heading_blocks(document, step_heading) or _informal_blocks(document)


def _whole_prompt_block(document: CaptionedDocument) -> _Block:
    bodies = (
        "\n" * section.body.count("\n") if _is_closing_section(section.topic) else section.body
        for section in document.sections
    )
    return _Block(StepHeading("1", _WHOLE_TASK, True), "\n".join(bodies), range(len(document.prose) + 1))


def _informal_blocks(document: CaptionedDocument) -> list[_Block]:
    """Find steps that are not written as `Step N` headings, trying the most explicit form first."""
    plans = [
        document.with_subsections(index)
        for index, section in enumerate(document.sections)
        if section.level > 1 and _is_plan(section.topic)
    ]
    plans = plans or [
        [section]
        for section in document.captioned
        if section.topic.endswith("steps") and _is_plan(section.topic)
    ]
    plan = next((plan for plan in plans if "steps" in plan[0].topic), plans[0] if plans else [])
    within = range(plan[0].line + 1, plan[-1].last_line + 1) if plan else range(0)
    searched = plan if plan and plan[0] in document.sections else document.sections
    numbered_plan = [section for section in plan[:1] if _starts_with_numbered_list(section)]
    return (
        _list_blocks(searched, _STEP_LINE, step_heading)
        or _heading_blocks(document, _phase_heading, within or None)
        or _heading_blocks(document, _numbered_heading, within)
        or _list_blocks(plan or document.sections, _PHASE_LINE, _phase_heading)
        or _list_blocks(numbered_plan, _NUMBERED_LINE, _numbered_heading)
    )


def _starts_with_numbered_list(section: Section) -> bool:
    """Tell whether the first list is numbered. Numbers under a bullet are details, not the plan."""
    first = re.search(rf"\n[ \t]*({BULLET})[ \t]", section.body)
    return first is not None and first[1][0].isdigit()


def _heading_blocks(
    document: CaptionedDocument, read: _HeadingReader, within: range | None = None
) -> list[_Block]:
    found = {
        index: heading
        for index, section in enumerate(document.sections)
        if (heading := read(section.title)) and (within is None or section.line in within)
    }
    found = _without_scope_headings(document, found)
    # Unpunctuated headings are steps too, unless they repeat a label.
    taken = {heading.label for heading in found.values() if heading.punctuated}
    unnumbered = _unnumbered_steps(document, found)
    # Criteria inside an earlier step show that each step has its own.
    own_criteria = bool(found) and any(
        _is_closing_section(section.topic) for section in document.sections[min(found) : max(found)]
    )
    spans: list[tuple[StepHeading, list[Section]]] = []
    for index, section in enumerate(document.sections):
        heading = found.get(index)
        opener = spans[-1][1][0] if spans and spans[-1][1][-1].last_line + 1 == section.line else None
        nested = opener is not None and section.level > opener.level
        if heading and nested and (not heading.punctuated or _is_substep(heading, spans[-1][0])):
            heading = None
        if heading and (heading.punctuated or heading.label not in taken):
            taken.add(heading.label)
            spans.append((heading, [section]))
        elif nested and (own_criteria or not _is_closing_section(section.topic)):
            spans[-1][1].append(section)
        elif index in unnumbered:
            spans.append((StepHeading("", strip_markup(section.title), True), [section]))
    return [
        _Block(heading, "\n".join(part.body for part in parts), range(parts[0].line, parts[-1].last_line + 1))
        for heading, parts in spans
    ]


def _without_scope_headings(
    document: CaptionedDocument, found: dict[int, StepHeading]
) -> dict[int, StepHeading]:
    """A file scope may list its files step by step, under headings that repeat those of the real steps."""
    in_scope = {section.line for group in document.sections_about(is_scope_topic) for section in group}
    real = {
        heading.label for index, heading in found.items() if document.sections[index].line not in in_scope
    }

    def lists_files(section: Section, heading: StepHeading) -> bool:
        return section.line in in_scope and (heading.label in real or not _CHECKBOX.search(section.body))

    return {
        index: heading
        for index, heading in found.items()
        if not (real and lists_files(document.sections[index], heading))
    }


def _unnumbered_steps(document: CaptionedDocument, found: Mapping[int, StepHeading]) -> set[int]:
    """Return the indexes of headings such as "Testing" that are siblings of steps and have checkboxes."""
    if not found:
        return set()
    sections, first, last = document.sections, min(found), max(found)
    level = sections[first].level
    parent = next(index for index in reversed(range(first)) if sections[index].level < level)
    in_plan = sections[parent].level > 1 and _is_plan(sections[parent].topic)
    return {
        index
        for index, section in enumerate(document.with_subsections(parent), parent)
        if section.level == level
        and (in_plan or first < index < last or re.search(r"\bstep\b", section.topic))
        and not (_is_closing_section(section.topic) or _is_not_work(section.topic))
        and any(_CHECKBOX.search(part.body) for part in document.with_subsections(index))
    }


def _is_substep(heading: StepHeading, parent: StepHeading) -> bool:
    """Tell whether a nested heading is a substep, such as 2.1 or 2a under step 2."""
    return bool(parent.label) and re.match(rf"{re.escape(parent.label)}(?![0-9])", heading.label) is not None


def _list_blocks(sections: Sequence[Section], row: re.Pattern[str], read: _HeadingReader) -> list[_Block]:
    blocks = []
    for section in sections:
        starts = [
            (match, heading)
            for match in row.finditer(section.body)
            if (heading := read(match[2])) and heading.punctuated
        ]
        if not starts:
            continue
        first = starts[0][0]
        starts = [(match, heading) for match, heading in starts if len(match[1]) <= len(first[1])]
        line = section.line + 1 + section.body.count("\n", 0, first.start())
        ends = [match.start() for match, _ in starts[1:]] + [len(section.body)]
        for (match, heading), end in zip(starts, ends, strict=True):
            body = section.body[match.end() : end]
            lines = range(line, line + 1 + body.count("\n"))
            name = re.sub(r"^\[[ xX]\] +", "", heading.name)
            blocks.append(_Block(heading._replace(name=name), body, lines))
            line = lines.stop
    return blocks


def _shell_blocks(document: CaptionedDocument) -> list[Fence]:
    return [fence for fence in document.fences if fence.language in _SHELLS]


def _build_step(number: int, block: _Block, scripts: Sequence[Fence]) -> Step:
    (label, name, _), body, lines = block
    first, last = bisect_left(scripts, lines.start, key=_LINE), bisect_left(scripts, lines.stop, key=_LINE)
    boxes = [one_line(text) if "\n" in text else text.rstrip() for _, text in _CHECKBOX.findall(body)]
    return Step(
        number=number,
        name=name or f"Step {label or number}",
        items=tuple(boxes),
        scripts=tuple(textwrap.dedent(fence.code) for fence in scripts[first:last]),
        label=None if label in ("", str(number)) else label,
    )


def _assign_numbers(blocks: Sequence[_Block]) -> list[int]:
    """Number the steps. Each keeps its own number if it is free, so a number never means another step."""
    labels = [block.heading.label for block in blocks]
    # An unlabelled step wants 0, and gets it only if it comes first.
    wanted = [int(re.split(r"\D", label)[0] or 1) if label else 0 for label in labels]
    owners: dict[int, int] = {}
    for index in sorted(range(len(labels)), key=lambda index: not labels[index].isdigit()):
        if labels[index] or index == 0:
            owners.setdefault(wanted[index], index)
    spare = count(max(wanted) + 1)
    return [number if owners.get(number) == index else next(spare) for index, number in enumerate(wanted)]

"""Parsing which repositories a prompt assigns its work to. This matters only in a workspace."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from taskplane.tasks.parse.captions import CaptionedDocument
from taskplane.tasks.parse.markdown import Section, parse_items, strip_markup
from taskplane.tasks.parse.repo_names import REPO_ID, RepoName, read_repo_name, repo_mentions, segment_markers
from taskplane.tasks.parse.segment_dag import SegmentDag, read_segment_dag
from taskplane.tasks.parse.steps import split_steps_at
from taskplane.tasks.task import Step
from taskplane.util.errors import Problem

_is_topic = re.compile(r"execution[ _-]target|segments?[ _-]dag").match
_KEY = r"(?:repo(?:sitory)?(?: id)?|workspace)"
_TARGET = re.compile(rf"[*_`]*+(?:target )?{_KEY}[*_`]*+ *:(?:[*_]++(?= ))?(.*)", re.I)
_TARGET_LINE = re.compile(rf"\n[ \t]*+\*\*{_KEY}(?::\*\*|\*\*:)(.*)", re.I)


class StepPart(NamedTuple):
    """The checkboxes and scripts of a step that follow one `Segment:` marker, or precede all markers."""

    marker: RepoName | None
    step: Step


@dataclass(frozen=True)
class RepoTargets:
    """A prompt's Execution Target, Segment DAG and `Segment:` markers, before validation."""

    target: RepoName | None
    target_has_section: bool  # Outside a workspace, a loose `**Repo:**` line is only prose.
    dag: SegmentDag
    parts: Mapping[int, Sequence[StepPart]]  # By step number. Empty if the prompt has no marker.
    ignored_mentions: Sequence[RepoName]  # Lines that may have been meant as a marker or a target.
    warnings: tuple[Problem, ...]


def read_repo_targets(document: CaptionedDocument, in_steps: Container[int], file: str) -> RepoTargets:
    target_sections: list[Section] = []
    dag_sections: list[Section] = []
    for group in document.sections_about(_is_topic):
        found = target_sections if group[0].topic.startswith("execution") else dag_sections
        found += [section for section in group if section.line not in in_steps]
    warnings: list[Problem] = []

    stated = list(_stated_targets(target_sections))
    target = None
    for name in (*stated, *_loose_targets(document)):
        if REPO_ID.fullmatch(name.id):
            target = name
            break
        message = f'"{name.id[:40]}" is not a repository ID, so it is not taken as the target'
        warnings.append(Problem(message, file, name.line))
    if target_sections and not (target or warnings):
        message = "the Execution Target has no line such as `Repo: api`, and is ignored"
        warnings.append(Problem(message, file, target_sections[0].line))

    dag = read_segment_dag(dag_sections, file)
    if dag_sections and not (dag.repos or dag.errors):
        message = "the Segment DAG lists nothing under `Repos:`, and is ignored"
        warnings.append(Problem(message, file, dag_sections[0].line))

    markers = {marker.line: marker for marker in segment_markers(document)}
    used = {target, *markers.values()}
    dag_lines = {line for part in dag_sections for line in range(part.line, part.last_line + 1)}
    ignored = [name for name in repo_mentions(document) if name not in used and name.line not in dag_lines]
    parts: dict[int, list[StepPart]] = {}
    if markers:
        for line, step in split_steps_at(document, list(markers)):
            parts.setdefault(step.number, []).append(StepPart(markers.pop(line) if line else None, step))
    warnings += [Problem("this segment is in no step, and is ignored", file, line) for line in markers]
    return RepoTargets(target, target in stated, dag, parts, ignored, tuple(dict.fromkeys(warnings)))


def _stated_targets(sections: Sequence[Section]) -> Iterator[RepoName]:
    for section in sections:
        if after_colon := section.title.partition(":")[2].strip("*_ "):
            yield read_repo_name(after_colon, section.line)
        rows = parse_items(section.body, section.line)
        for row in rows:
            if match := _TARGET.match(row.text):
                yield read_repo_name(match[1], row.line)
        if len(rows) == 1 and rows[0].text.startswith("`") and REPO_ID.fullmatch(strip_markup(rows[0].text)):
            yield read_repo_name(rows[0].text, rows[0].line)


def _loose_targets(document: CaptionedDocument) -> Iterator[RepoName]:
    if match := _TARGET_LINE.search(document.prose):
        yield read_repo_name(match[1], document.prose.count("\n", 0, match.end()))

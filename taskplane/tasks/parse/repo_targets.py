"""Parsing which repositories a prompt assigns its work to. This matters only in a workspace."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from taskplane.tasks.parse.informal_headings import CaptionedDocument
from taskplane.tasks.parse.markdown import Item, Section, line_matches, parse_items, strip_markup
from taskplane.tasks.parse.repo_names import RepoName, read_repo_name, repo_mentions, segment_markers
from taskplane.tasks.parse.steps import split_steps_at
from taskplane.tasks.task import Step
from taskplane.util.errors import Problem
from taskplane.util.roots import REPO_ID
from taskplane.util.text import shortened, suggestion

_is_topic = re.compile(r"execution[ _-]target|segments?[ _-]dag").match
_KEY = r"(?:repo(?:sitory)?(?: id)?|workspace)"
_TARGET = re.compile(rf"[*_`]*+(?:target )?{_KEY}[*_`]*+ *:(?:[*_]++(?= ))?(.*)", re.I)
_TARGET_LINE = re.compile(rf"\n[ \t]*+\*\*{_KEY}(?::\*\*|\*\*:)(.*)", re.I)
_DAG_LABEL = re.compile(r"(?:(repos?|repositories)|edges?) *(?::|$)(.*)", re.I)
_NOTHING = re.compile(r"\W*(?:none|n/a)(?![\w-])|\W*$", re.I)
_REMARK = re.compile(r"\([^()]*\)|(?:[—–]| --? | #).*")
_ARROW = re.compile(r"--?>|=>|[→⟶⇒➔➜]")
# Each suggestion compares every repository, so an unlimited number would take quadratic time.
_MAX_SUGGESTIONS = 10


@dataclass(frozen=True)
class SegmentDag:
    """The `Segment DAG` section: the repositories of a task, and which must come before which."""

    repos: tuple[RepoName, ...] = ()  # In execution order. Empty if the prompt has no DAG.
    errors: tuple[Problem, ...] = ()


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
    loose = [read_repo_name(match[1], line) for line, match in line_matches(_TARGET_LINE, document.prose)]
    target = None
    for name in (*stated, *loose[:1]):
        if REPO_ID.fullmatch(name.id):
            target = name
            break
        message = f'"{shortened(name.id, 40)}" is not a repository ID, so it is not taken as the target'
        warnings.append(Problem(message, file, name.line))
    if target_sections and not (target or warnings):
        message = "the Execution Target has no line such as `Repo: api`, and is ignored"
        warnings.append(Problem(message, file, target_sections[0].line))

    dag = _read_segment_dag(dag_sections, file)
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


def _read_segment_dag(sections: Sequence[Section], file: str) -> SegmentDag:
    """Parse the DAG from its section and subsections."""
    reader = _DagReader(file)
    for index, section in enumerate(sections):
        if index:  # A subheading may be the label of a list.
            reader.read(Item(section.line, 0, False, section.title))
        for item in parse_items(section.body, section.line):
            reader.read(item)
    return SegmentDag(reader.order(), tuple(reader.errors))


@dataclass
class _DagReader:
    file: str
    current_list: str = ""  # "repos" or "edges": the list that the next row belongs to.
    repos: dict[str, RepoName] = field(default_factory=dict)
    edges: dict[tuple[str, str], int] = field(default_factory=dict)  # Maps each edge to its line.
    errors: list[Problem] = field(default_factory=list)

    def read(self, item: Item) -> None:
        text = strip_markup(item.text)
        if label := _DAG_LABEL.match(text):
            self.current_list, text = "repos" if label[1] else "edges", label[2]
        if _NOTHING.match(text):
            return
        for entry in filter(str.strip, re.split(r"[,;]", _REMARK.sub("", text).partition(": ")[0])):
            names = [read_repo_name(part, item.line) for part in _ARROW.split(entry)]
            valid = all(REPO_ID.fullmatch(name.id) for name in names)
            if valid and self.current_list == "repos" and len(names) == 1:
                self.repos.setdefault(names[0].id, names[0])
            elif valid and self.current_list == "edges" and len(names) > 1:
                self.edges |= {(first.id, then.id): item.line for first, then in pairwise(names)}
            else:
                expected = "list IDs under `Repos:`, and edges such as `api -> web` under `Edges:`"
                self._add_error(
                    f'cannot read "{shortened(item.text, 80)}" in the Segment DAG; {expected}', item.line
                )
                return

    def order(self) -> tuple[RepoName, ...]:
        """Sort the repositories topologically. Where the edges leave a choice, the first declared wins."""
        position = {repo: index for index, repo in enumerate(self.repos)}
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(self.repos)
        undeclared_edges = 0
        for edge, line in self.edges.items():
            if undeclared := [repo for repo in edge if repo not in self.repos]:
                undeclared_edges += 1
                hint = suggestion(undeclared[0], self.repos) if undeclared_edges <= _MAX_SUGGESTIONS else ""
                self._add_error(f"{undeclared[0]} is in an edge, but not under `Repos:`{hint}", line)
            else:
                graph.add_edge(*edge)
        if nx.is_directed_acyclic_graph(graph):
            order = nx.lexicographical_topological_sort(graph, key=position.__getitem__)
            return tuple(self.repos[repo] for repo in order)
        # Without a single root, find_cycle restarts from every node, which takes quadratic time.
        graph.add_edges_from(("", repo) for repo in self.repos)
        cycle = nx.find_cycle(graph, source="")
        path = " -> ".join([cycle[0][0], *(then for _, then in cycle)])
        self._add_error(f"the Segment DAG has a cycle: {path}", max(self.edges[edge] for edge in cycle))
        return tuple(self.repos.values())

    def _add_error(self, message: str, line: int) -> None:
        self.errors.append(Problem(message, self.file, line))

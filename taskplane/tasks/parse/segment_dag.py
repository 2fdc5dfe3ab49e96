"""The `Segment DAG` section: the repositories of a task, and which must come before which."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import networkx as nx

from taskplane.tasks.parse.markdown import Item, Section, parse_items, strip_markup
from taskplane.tasks.parse.repo_names import REPO_ID, RepoName, read_repo_name
from taskplane.util.errors import Problem
from taskplane.util.text import suggestion

_LABEL = re.compile(r"(?:(repos?|repositories)|edges?) *(?::|$)(.*)", re.I)
_NOTHING = re.compile(r"\W*(?:none|n/a)(?![\w-])|\W*$", re.I)
_REMARK = re.compile(r"\([^()]*\)|(?:[—–]| --? | #).*")
_ARROW = re.compile(r"--?>|=>|[→⟶⇒➔➜]")
# Each suggestion compares every repository, so an unlimited number would take quadratic time.
_MAX_SUGGESTIONS = 10


@dataclass(frozen=True)
class SegmentDag:
    repos: tuple[RepoName, ...] = ()  # In execution order. Empty if the prompt has no DAG.
    errors: tuple[Problem, ...] = ()


def read_segment_dag(sections: Sequence[Section], file: str) -> SegmentDag:
    """Parse the DAG from its section and subsections."""
    reader = _DagReader(file)
    for item in _rows(sections):
        reader.read(item)
    return SegmentDag(reader.order(), tuple(reader.errors))


def _rows(sections: Sequence[Section]) -> Iterator[Item]:
    for index, section in enumerate(sections):
        if index:
            yield Item(section.line, 0, False, section.title)
        yield from parse_items(section.body, section.line)


@dataclass
class _DagReader:
    file: str
    current_list: str = ""  # "repos" or "edges": the list that the next row belongs to.
    repos: dict[str, RepoName] = field(default_factory=dict)
    edges: dict[tuple[str, str], int] = field(default_factory=dict)  # Maps each edge to its line.
    errors: list[Problem] = field(default_factory=list)

    def read(self, item: Item) -> None:
        text = strip_markup(item.text)
        if label := _LABEL.match(text):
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
                self._add_error(f'cannot read "{item.text[:80]}" in the Segment DAG; {expected}', item.line)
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

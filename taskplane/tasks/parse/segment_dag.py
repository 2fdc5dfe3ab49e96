"""The `Segment DAG` section: the repositories of a task, and which must come before which."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from itertools import pairwise

from taskplane.tasks.parse.markdown import Item, Section, items, plain
from taskplane.tasks.parse.repo_names import REPO_ID, RepoName, repo_name
from taskplane.util.errors import Problem
from taskplane.util.text import suggestion

_LABEL = re.compile(r"(?:(repos?|repositories)|edges?) *(?::|$)(.*)", re.I)
_NOTHING = re.compile(r"\W*(?:none|n/a)(?![\w-])|\W*$", re.I)
_REMARK = re.compile(r"\([^()]*\)|(?:[—–]| --? | #).*")
_ARROW = re.compile(r"--?>|=>|[→⟶⇒➔➜]")


@dataclass(frozen=True)
class SegmentDag:
    repos: tuple[RepoName, ...] = ()  # In the order of the work. Empty if the prompt has no DAG.
    faults: tuple[Problem, ...] = ()


_NO_DAG = SegmentDag()


def read_segment_dag(sections: Sequence[Section], file: str) -> SegmentDag:
    """`sections` are the DAG's own and those under it."""
    if not sections:
        return _NO_DAG
    reader = _Reader(file)
    for item in _rows(sections):
        reader.read(item)
    return SegmentDag(reader.order(), tuple(reader.faults))


def _rows(sections: Sequence[Section]) -> Iterator[Item]:
    for index, section in enumerate(sections):
        if index:
            yield Item(section.line, 0, False, section.title)
        yield from items(section.body, section.line)


@dataclass
class _Reader:
    file: str
    under: str = ""  # The label that the next row is under.
    repos: dict[str, RepoName] = field(default_factory=dict)
    edges: dict[tuple[str, str], int] = field(default_factory=dict)  # With the line of each.
    faults: list[Problem] = field(default_factory=list)

    def read(self, item: Item) -> None:
        text = plain(item.text)
        if label := _LABEL.match(text):
            self.under, text = "repos" if label[1] else "edges", label[2]
        if _NOTHING.match(text):
            return
        for entry in filter(str.strip, re.split(r"[,;]", _REMARK.sub("", text).partition(": ")[0])):
            names = [repo_name(part, item.line) for part in _ARROW.split(entry)]
            valid = all(REPO_ID.fullmatch(name.id) for name in names)
            if valid and self.under == "repos" and len(names) == 1:
                self.repos.setdefault(names[0].id, names[0])
            elif valid and self.under == "edges" and len(names) > 1:
                self.edges |= {(first.id, then.id): item.line for first, then in pairwise(names)}
            else:
                expected = "list IDs under `Repos:`, and edges such as `api -> web` under `Edges:`"
                self._fault(f'cannot read "{item.text[:80]}" in the Segment DAG; {expected}', item.line)
                return

    def order(self) -> tuple[RepoName, ...]:
        """Among the repositories that are free to go next, the one declared first."""
        declared = list(self.repos.values())
        place = {name.id: index for index, name in enumerate(declared)}
        sorter = TopologicalSorter[str](dict.fromkeys(place, ()))
        for (first, then), line in self.edges.items():
            if undeclared := [repo for repo in (first, then) if repo not in place]:
                near = suggestion(undeclared[0], place)
                self._fault(f"{undeclared[0]} is in an edge, but not under `Repos:`{near}", line)
            else:
                sorter.add(then, first)
        try:
            sorter.prepare()
        except CycleError as error:
            cycle = error.args[1]
            line = max(self.edges[edge] for edge in pairwise(cycle))
            self._fault(f"the Segment DAG has a cycle: {' -> '.join(cycle)}", line)
            return tuple(declared)
        free: list[int] = []
        order = []
        while sorter.is_active():
            for repo in sorter.get_ready():
                heappush(free, place[repo])
            order.append(declared[heappop(free)])
            sorter.done(order[-1].id)
        return tuple(order)

    def _fault(self, message: str, line: int) -> None:
        self.faults.append(Problem(message, self.file, line))

"""Resolving dependencies among task folders, and what can be wrong with them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import networkx

from taskplane.tasks.backlog.discovery import Packet
from taskplane.tasks.ids import leading_id, split_id
from taskplane.tasks.parse.id_references import Reference
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem
from taskplane.util.text import listed, suggestion

# Each suggestion looks at every ID, so unlimited ones would take quadratic time.
_MAX_SUGGESTIONS = 10


@dataclass
class Resolution:
    tasks: list[Task] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def resolve(
    chosen: Sequence[Packet],
    known: Sequence[Packet],
    also_done: Collection[str] = (),
    repos: Collection[str] = (),
) -> Resolution:
    """The tasks of `chosen`, in its order, and all that keeps its pending ones from running together."""
    return _Resolver(chosen, known, also_done, repos).resolve()


class _Resolver:
    def __init__(
        self,
        chosen: Sequence[Packet],
        known: Sequence[Packet],
        also_done: Collection[str],
        repos: Collection[str],
    ) -> None:
        self.chosen = chosen
        self.also_done = {task_id.upper(): task_id for task_id in also_done}
        self.pending = {packet: place for place, packet in enumerate(chosen) if not packet.done}
        self.areas = {packet.area.lower() for packet in known}
        self.by_id: dict[str, list[Packet]] = {}
        for packet in known:
            # A finished task also answers to the ID in its folder's name.
            alias = leading_id(packet.folder.rpartition("/")[2]) if packet.done else None
            for task_id in {name.upper() for name in (packet.id, alias) if name}:
                self.by_id.setdefault(task_id, []).append(packet)
        self.edges: dict[Packet, dict[Packet, Reference]] = {packet: {} for packet in self.pending}
        self.reads = self._reads(known, repos) if repos else {}
        self.suggestions = 0
        self.result = Resolution()

    def resolve(self) -> Resolution:
        for packet in self.chosen:
            self._add(packet)
        self.result.errors += self._cycles()
        self.result.warnings = list(dict.fromkeys(self.result.warnings))
        return self.result

    def _add(self, packet: Packet) -> None:
        if packet.error:
            self.result.errors.append(packet.error)
        if not (prompt := packet.prompt):
            return
        named = (self._dependency(packet, reference) for reference in prompt.references)
        dependencies = tuple(dict.fromkeys(filter(None, named)))
        task = prompt.task
        if packet.done or dependencies != task.dependencies:
            task = task.model_copy(update={"dependencies": dependencies, "done": packet.done})
        if reads := self.reads.get(packet):
            task = task.model_copy(update={"reads": tuple(reads)})
        self.result.tasks.append(task)
        if not packet.done:
            self.result.errors += packet.faults
            self.result.warnings += [*packet.warnings, *self._mentions(packet, prompt.mentions)]
            self._check_unique(packet, task.id, prompt.id_line)

    def _reads(self, known: Sequence[Packet], repos: Collection[str]) -> dict[Packet, list[str]]:
        """The repositories upstream of each packet. One walk for each repository keeps this linear."""
        prompts = {packet: packet.prompt for packet in known if packet.prompt}
        dependents: dict[Packet, list[Packet]] = {}
        for packet, prompt in prompts.items():
            for match in (match for reference in prompt.references for match in self._matches(reference)):
                dependents.setdefault(match, []).append(packet)
        reads: dict[Packet, list[str]] = {}
        for repo in sorted(repos):
            stack = [packet for packet, prompt in prompts.items() if repo in prompt.task.repos]
            while stack:
                for dependent in dependents.get(stack.pop(), ()):
                    if repo not in reads.setdefault(dependent, []):
                        reads[dependent].append(repo)
                        stack.append(dependent)
        return reads

    def _matches(self, reference: Reference) -> list[Packet]:
        """The packets that a reference may mean: those that will run, else unfinished ones, else any."""
        matches = self.by_id.get(reference.id, [])
        if reference.area in self.areas:
            matches = [match for match in matches if match.area.lower() == reference.area]
        if len(matches) < 2:
            return matches
        return (
            [match for match in matches if match in self.pending]
            or [match for match in matches if not match.done and not match.archived]
            or [match for match in matches if match.done][:1]
            or matches
        )

    def _dependency(self, packet: Packet, reference: Reference) -> str | None:
        """The ID that `reference` means, if it means a task. Faults are noted for pending tasks only."""
        if reference.id in self.also_done:
            return self.also_done[reference.id]
        matches = self._matches(reference)
        if not matches and not reference.certain:
            if not packet.done and split_id(reference.id)[0] != split_id(packet.id or "")[0]:
                message = f"no task is called {reference.id}, so it is not taken as a dependency"
                self.result.warnings.append(_at(packet, reference, message))
            return None
        if packet.done:
            return matches[0].id if matches else reference.id
        if fault := self._fault(packet, reference, matches):
            name = f"{reference.area}/{reference.id}" if reference.area else reference.id
            self.result.errors.append(_at(packet, reference, f"{packet.id} depends on {name}, {fault}"))
        if len(matches) != 1:
            return reference.id
        if matches[0] in self.pending:
            self.edges[packet].setdefault(matches[0], reference)
        elif any(namesake in self.pending for namesake in self.by_id[reference.id]):
            return None  # As a plain ID it would mean the namesake that is about to run.
        return matches[0].id

    def _fault(self, packet: Packet, reference: Reference, matches: Sequence[Packet]) -> str | None:
        if len(matches) > 1:
            return f"which is ambiguous: {_folders(matches)}; write it as AREA/ID, or renumber one"
        if not matches:
            if elsewhere := self.by_id.get(reference.id):
                return f"which is in area {elsewhere[0].area}"
            self.suggestions += 1
            others = (name for name in self.by_id if name != (packet.id or "").upper())
            near = suggestion(reference.id, others) if self.suggestions <= _MAX_SUGGESTIONS else ""
            return f"which is unknown{near}"
        match = matches[0]
        if match.done or match in self.pending:
            return None
        if match.archived:
            return f"which is archived but not done; move {match.folder} out of the archive, or add its .DONE"
        return f"which is neither done nor selected; add {match.id} to the targets"

    def _check_unique(self, packet: Packet, task_id: str, line: int) -> None:
        namesakes = self.by_id[task_id.upper()]
        if len(namesakes) > 1:
            others = list(islice((other for other in namesakes if other is not packet), 5))
            clash = any(other in self.pending for other in namesakes if other is not packet)
            problem = Problem(f"duplicate ID {task_id}, also in {_folders(others)}", packet.file, line)
            (self.result.errors if clash else self.result.warnings).append(problem)

    def _mentions(self, packet: Packet, mentions: Sequence[Reference]) -> Iterator[Problem]:
        """One warning for the IDs that were not taken, where taking them would change the order."""
        open_tasks = [
            mention
            for mention in mentions
            if mention.id not in self.also_done
            and any(not match.done and not _waits_for(match, packet) for match in self._matches(mention))
        ]
        if open_tasks:
            names = listed([mention.id for mention in open_tasks], most=5)
            message = (
                f"{packet.id} mentions {names} without waiting; "
                f"to wait, add `- **Task:** {open_tasks[0].id}` at the top of Dependencies"
            )
            yield _at(packet, open_tasks[0], message)

    def _cycles(self) -> Iterator[Problem]:
        """One cycle from each knot of tasks that wait for each other."""
        place = self.pending
        pairs = [(place[packet], place[other]) for packet, others in self.edges.items() for other in others]
        if all(other < packet for packet, other in pairs):
            return  # The usual backlog, where tasks wait for earlier ones, needs no slow import.

        graph: networkx.DiGraph[int] = networkx.DiGraph(pairs)
        for knot in sorted(networkx.strongly_connected_components(graph), key=min):
            first = min(knot)
            if len(knot) == 1 and not graph.has_edge(first, first):
                continue
            second = min(other for other in graph[first] if other in knot)
            way_back = networkx.shortest_path(graph.subgraph(knot), second, first)
            path = [self.chosen[index] for index in (first, *way_back)]
            message = "dependency cycle: " + " -> ".join(str(packet.id) for packet in path)
            yield _at(path[0], self.edges[path[0]][path[1]], message)


def _waits_for(packet: Packet, other: Packet) -> bool:
    references = packet.prompt.references if packet.prompt else ()
    return any(reference.id == (other.id or "").upper() for reference in references)


def _at(packet: Packet, reference: Reference, message: str) -> Problem:
    return Problem(message, reference.file or packet.file, reference.line or None)


def _folders(packets: Sequence[Packet]) -> str:
    return ", ".join(packet.folder for packet in packets[:5])

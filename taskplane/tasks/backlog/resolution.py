"""Resolving the dependencies between tasks, and reporting cycles and unknown or duplicate IDs."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice

import networkx as nx

from taskplane.tasks.backlog.discovery import TaskFolder
from taskplane.tasks.ids import leading_id, split_id
from taskplane.tasks.parse.id_references import Reference
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem
from taskplane.util.text import listed, suggestion

# Each suggestion compares every ID, so an unlimited number would take quadratic time.
_MAX_SUGGESTIONS = 10


class Resolution:
    """The tasks of `chosen` in order, with every error that stops the pending ones from running."""

    def __init__(
        self,
        chosen: Sequence[TaskFolder],
        known: Sequence[TaskFolder],
        repos: Collection[str],
        also_done: Collection[str] = (),
    ) -> None:
        self.chosen = chosen
        self.also_done = {task_id.upper(): task_id for task_id in also_done}
        self.pending = {folder: index for index, folder in enumerate(chosen) if not folder.done}
        self.areas = {folder.area.lower() for folder in known}
        self.by_id: dict[str, list[TaskFolder]] = {}
        for folder in known:
            # A finished task can also be referred to by the ID in its folder's name.
            alias = leading_id(folder.path.rpartition("/")[2]) if folder.done else None
            for task_id in {name.upper() for name in (folder.id, alias) if name}:
                self.by_id.setdefault(task_id, []).append(folder)
        self.edges: dict[TaskFolder, dict[TaskFolder, Reference]] = {folder: {} for folder in self.pending}
        self.reads = self._upstream_repos(known, repos)
        self.unknown_count = 0
        self.tasks: list[Task] = []
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        for folder in chosen:
            self._add(folder)
        self.errors += self._cycle_errors()
        self.warnings = list(dict.fromkeys(self.warnings))

    def _add(self, folder: TaskFolder) -> None:
        if folder.error:
            self.errors.append(folder.error)
        if not (prompt := folder.prompt):
            return
        ids = (self._resolve_reference(folder, reference) for reference in prompt.references)
        dependencies = tuple(dict.fromkeys(filter(None, ids)))
        reads = tuple(self.reads.get(folder, ()))
        resolved = {"dependencies": dependencies, "done": folder.done, "reads": reads}
        self.tasks.append(prompt.task.model_copy(update=resolved))
        if not folder.done:
            self.errors += folder.pending_errors
            self.warnings += [*folder.warnings, *self._mention_warnings(folder, prompt.mentions)]
            self._check_unique(folder, prompt.task.id, prompt.id_line)

    def _upstream_repos(
        self, known: Sequence[TaskFolder], repos: Collection[str]
    ) -> dict[TaskFolder, list[str]]:
        """Map each task to the repositories of its direct and indirect dependencies."""
        prompts = {folder: folder.prompt for folder in known if folder.prompt}
        dependents: nx.DiGraph[TaskFolder] = nx.DiGraph()
        for folder, prompt in prompts.items():
            for reference in prompt.references:
                dependents.add_edges_from((match, folder) for match in self._candidates(reference))
        upstream: dict[TaskFolder, list[str]] = {}
        for repo in sorted(repos):  # One search per repository, not per task, keeps this linear.
            in_repo = [folder for folder, prompt in prompts.items() if repo in prompt.task.repos]
            direct = [dependent for _, dependent in dependents.out_edges(in_repo)]
            for folder in chain.from_iterable(nx.bfs_layers(dependents, set(direct))):
                upstream.setdefault(folder, []).append(repo)
        return upstream

    def _candidates(self, reference: Reference) -> list[TaskFolder]:
        """Return the tasks that a reference may mean, preferring selected ones, then unfinished ones."""
        matches = self.by_id.get(reference.id, [])
        if reference.area in self.areas:
            matches = [match for match in matches if match.area.lower() == reference.area]
        return (
            [match for match in matches if match in self.pending]
            or [match for match in matches if not match.done and not match.archived]
            or [match for match in matches if match.done][:1]
            or matches
        )

    def _resolve_reference(self, folder: TaskFolder, reference: Reference) -> str | None:
        """Return the ID that `reference` means, if any. Problems are recorded only for pending tasks."""
        if reference.id in self.also_done:
            return self.also_done[reference.id]
        matches = self._candidates(reference)
        if not matches and not reference.certain:
            if not folder.done and split_id(reference.id)[0] != split_id(folder.id or "")[0]:
                message = f"no task is called {reference.id}, so it is not taken as a dependency"
                self.warnings.append(_problem_at(folder, reference, message))
            return None
        if folder.done:
            return matches[0].id if matches else reference.id
        if reason := self._why_unmet(folder, reference, matches):
            name = f"{reference.area}/{reference.id}" if reference.area else reference.id
            message = f"{folder.id} depends on {name}, {reason}"
            self.errors.append(_problem_at(folder, reference, message))
        if len(matches) != 1:
            return reference.id
        if matches[0] in self.pending:
            self.edges[folder].setdefault(matches[0], reference)
        elif any(duplicate in self.pending for duplicate in self.by_id[reference.id]):
            return None  # Without its area, the ID would mean the selected task that has the same ID.
        return matches[0].id

    def _why_unmet(
        self, folder: TaskFolder, reference: Reference, matches: Sequence[TaskFolder]
    ) -> str | None:
        """Return a clause that says why the dependency cannot be met, or None if it can."""
        if len(matches) > 1:
            return f"which is ambiguous: {_list_paths(matches)}; write it as AREA/ID, or renumber one"
        if not matches:
            if elsewhere := self.by_id.get(reference.id):
                return f"which is in area {elsewhere[0].area}"
            self.unknown_count += 1
            others = (name for name in self.by_id if name != (folder.id or "").upper())
            hint = suggestion(reference.id, others) if self.unknown_count <= _MAX_SUGGESTIONS else ""
            return f"which is unknown{hint}"
        match = matches[0]
        if match.done or match in self.pending:
            return None
        if match.archived:
            return f"which is archived but not done; move {match.path} out of the archive, or add its .DONE"
        return f"which is neither done nor selected; add {match.id} to the targets"

    def _check_unique(self, folder: TaskFolder, task_id: str, line: int) -> None:
        same_id = self.by_id[task_id.upper()]
        if len(same_id) > 1:
            others = list(islice((other for other in same_id if other is not folder), 5))
            clash = any(other in self.pending for other in same_id if other is not folder)
            message = f"duplicate ID {task_id}, also in {_list_paths(others)}"
            (self.errors if clash else self.warnings).append(Problem(message, folder.prompt_file, line))

    def _mention_warnings(self, folder: TaskFolder, mentions: Sequence[Reference]) -> Iterator[Problem]:
        """Warn once about mentioned IDs that would change the order if they were dependencies."""
        open_tasks = [
            mention
            for mention in mentions
            if mention.id not in self.also_done
            and any(not match.done and not _waits_for(match, folder) for match in self._candidates(mention))
        ]
        if open_tasks:
            names = listed([mention.id for mention in open_tasks], most=5)
            message = (
                f"{folder.id} mentions {names} without waiting; "
                f"to wait, add `- **Task:** {open_tasks[0].id}` at the top of Dependencies"
            )
            yield _problem_at(folder, open_tasks[0], message)

    def _cycle_errors(self) -> Iterator[Problem]:
        """Report one cycle from each group of tasks that wait for each other."""
        graph: nx.DiGraph[int] = nx.DiGraph()
        for folder, dependencies in self.edges.items():
            graph.add_edges_from((self.pending[folder], self.pending[other]) for other in dependencies)
        for group in sorted(nx.strongly_connected_components(graph), key=min):
            first = min(group)
            if len(group) == 1 and not graph.has_edge(first, first):
                continue
            second = min(other for other in graph[first] if other in group)
            way_back = nx.shortest_path(graph.subgraph(group), second, first)
            path = [self.chosen[index] for index in (first, *way_back)]
            message = "dependency cycle: " + " -> ".join(str(folder.id) for folder in path)
            yield _problem_at(path[0], self.edges[path[0]][path[1]], message)


def _waits_for(folder: TaskFolder, other: TaskFolder) -> bool:
    references = folder.prompt.references if folder.prompt else ()
    return any(reference.id == (other.id or "").upper() for reference in references)


def _problem_at(folder: TaskFolder, reference: Reference, message: str) -> Problem:
    return Problem(message, reference.file or folder.prompt_file, reference.line or None)


def _list_paths(folders: Sequence[TaskFolder]) -> str:
    return ", ".join(folder.path for folder in folders[:5])

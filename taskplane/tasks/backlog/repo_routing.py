"""Giving a task, and each piece of its steps, a repository of the workspace."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.backlog.discovery import ARCHIVE, relative_folder
from taskplane.tasks.parse.prompt import Prompt, read_prompt
from taskplane.tasks.parse.repo_names import RepoName
from taskplane.tasks.parse.repo_targets import Part
from taskplane.tasks.task import PROMPT_FILE, Step, Task
from taskplane.util.errors import Problem, UserError
from taskplane.util.model import Model
from taskplane.util.text import listed, suggestion


class Routing(Model):
    """The rules of a workspace."""

    repos: tuple[str, ...]
    default_repo: str
    strict: bool = False
    area_repos: dict[str, str] = {}  # noqa: RUF012 - by the area's folder. Pydantic copies a default.

    @classmethod
    def of(cls, workspace: "Workspace", config: "Config") -> "Routing | None":
        """None outside a workspace."""
        if not (definition := workspace.definition):
            return None
        return cls(
            repos=tuple(definition.members),
            default_repo=definition.default_repo,
            strict=definition.strict,
            area_repos={
                relative_folder(workspace.root, workspace.root / area.path) or area.path: area.repo_id.lower()
                for area in reversed(config.task_runner.task_areas.values())
                if area.repo_id
            },
        )

    def unknown(self, repo: str) -> str:
        near = suggestion(repo, self.repos) or f"; it has {listed(self.repos)}"
        return f'the workspace has no repository "{repo[:40]}"{near}'


@dataclass
class Routed:
    task: Task  # Despite faults, the best reading, so that the task can be listed.
    faults: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def route(prompt: Prompt, routing: Routing | None) -> Routed:
    if routing:
        return _Router(prompt, routing).route()
    routed = Routed(prompt.task)
    if (target := prompt.routing.target) and prompt.routing.target_has_section:
        message = f"the target {target.id} has no effect, as this project is not a workspace"
        routed.warnings.append(Problem(message, f"{prompt.task.folder}/{PROMPT_FILE}", target.line))
    return routed


def routed_task(text: str, folder: str, routing: Routing | None) -> Task:
    """The task of a PROMPT.md, with the repository and the steps that the backlog would give it."""
    routed = route(read_prompt(text, folder), routing)
    if routed.faults:
        raise UserError.of(routed.faults)
    return routed.task


class _Router:
    def __init__(self, prompt: Prompt, routing: Routing) -> None:
        self.task, self.placement, self.routing = prompt.task, prompt.routing, routing
        self.file, self.id_line = f"{self.task.folder}/{PROMPT_FILE}", prompt.id_line
        self.faults = list(self.placement.dag.faults)
        self.warnings = list(self.placement.warnings)
        self.dag = [name.id for name in self.placement.dag.repos]
        self.main = self._main_repo()

    def route(self) -> Routed:
        for name in self.placement.dag.repos:
            self._check(name)
        for id, line in self.placement.unread:
            if id in self.routing.repos and id != self.main:
                forms = f"`#### Segment: {id}` in a step, or `Repo: {id}` under `## Execution Target`"
                self.warnings.append(
                    Problem(f"this line puts no work in {id}; write {forms}", self.file, line)
                )
        steps = [self._pieces(step) for step in self.task.steps]
        pieces = self._by_dag(steps) if self.dag else [piece for step in steps for piece in step]
        task = self.task.model_copy(update={"repo": self.main, "steps": tuple(pieces)})
        return Routed(task, sorted(self.faults, key=lambda fault: fault.line or 0), self.warnings)

    def _main_repo(self) -> str:
        if target := self.placement.target:
            self._check(target)
            return target.id
        if self.routing.strict:
            advice = f"add `## Execution Target` with `Repo: ID`, one of {listed(self.routing.repos)}"
            self._fault(f"routing is strict, and {self.task.id} has no target; {advice}", self.id_line)
        elif repo := self._area_repo():
            if repo not in self.routing.repos:
                self._fault(f"in the repoId of its area: {self.routing.unknown(repo)}", self.id_line)
            return repo
        tops = (path.partition("/")[0].lower() for path in self.task.file_scope)
        in_scope = Counter(top for top in tops if top in self.routing.repos).most_common(1)
        return in_scope[0][0] if in_scope else next(iter(self.dag), self.routing.default_repo)

    def _area_repo(self) -> str | None:
        area = PurePosixPath(self.task.folder).parent
        return self.routing.area_repos.get(str(area.parent if area.name.lower() == ARCHIVE else area))

    def _pieces(self, step: Step) -> list[Step]:
        """One for each repository that the step works in."""
        unmarked, *marked = self.placement.parts.get(step.number) or [Part(None, step)]
        pieces: dict[str, Step] = {}
        for marker, part in self._checked(marked):
            if part.items or part.scripts:
                pieces.setdefault(marker.id, part.model_copy(update={"repo": marker.id}))
            else:
                message = f"the segment {marker.id} has no boxes, and is left out"
                self.warnings.append(Problem(message, self.file, marker.line))
        first = unmarked.step.model_copy(update={"repo": self.main})
        if own := pieces.get(self.main):
            joined = {"items": first.items + own.items, "scripts": first.scripts + own.scripts}
            pieces[self.main] = own.model_copy(update=joined)
        elif first.items or first.scripts or not pieces:
            return [first, *pieces.values()]
        return list(pieces.values())

    def _checked(self, parts: Sequence[Part]) -> Iterator[tuple[RepoName, Step]]:
        seen: set[str] = set()
        for marker, part in parts:
            assert marker  # Only a step's first part has none.
            if marker.id in seen:
                message = f"step {part.label or part.number} has two segments for {marker.id}; join them"
                self._fault(message, marker.line)
            elif self._check(marker) and self.dag and marker.id not in self.dag:
                self._fault(f"{marker.id} has a segment, but is not in the Segment DAG", marker.line)
            seen.add(marker.id)
            yield marker, part

    def _by_dag(self, steps: Sequence[Sequence[Step]]) -> list[Step]:
        """All of one repository before the next, between the unmarked steps that open and close the task."""
        marked = [index for index, pieces in enumerate(steps) if self._is_marked(pieces[0].number)]
        # With no marker, the last step closes the task, unless it is all the work there is.
        start, stop = (marked[0], marked[-1] + 1) if marked else (0, max(len(steps) - 1, 1))
        opening, work, closing = (
            [piece for pieces in span for piece in pieces]
            for span in (steps[:start], steps[start:stop], steps[stop:])
        )
        visited = {piece.repo for pieces in steps for piece in pieces}
        spare = max(step.number for step in self.task.steps) + 1
        for number, repo in enumerate((repo for repo in self.dag if repo not in visited), spare):
            box = f"Do this task's work in {repo}"
            work.append(Step(number=number, name=f"Work in {repo}", items=(box,), repo=repo))
        place = {repo: index for index, repo in enumerate(self.dag)}
        # A main repository that the DAG leaves out goes first.
        return [*opening, *sorted(work, key=lambda piece: place.get(piece.repo, -1)), *closing]

    def _is_marked(self, number: int) -> bool:
        return len(self.placement.parts.get(number, ())) > 1

    def _check(self, name: RepoName) -> bool:
        if name.id not in self.routing.repos:
            self._fault(self.routing.unknown(name.id), name.line)
        return name.id in self.routing.repos

    def _fault(self, message: str, line: int) -> None:
        self.faults.append(Problem(message, self.file, line))

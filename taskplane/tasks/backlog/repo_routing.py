"""Routing: assigning a task, and each piece of its steps, to a repository of the workspace."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Self

from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.discovery import ARCHIVE, relative_folder
from taskplane.tasks.parse.prompt import Prompt, read_prompt
from taskplane.tasks.parse.repo_names import RepoName
from taskplane.tasks.parse.repo_targets import StepPart
from taskplane.tasks.task import PROMPT_FILE, Step, Task
from taskplane.util.errors import Problem, UserError
from taskplane.util.model import Model
from taskplane.util.text import listed, shortened, suggestion


class RoutingRules(Model):
    """A workspace's rules for choosing the repository of a task."""

    repos: tuple[str, ...]
    default_repo: str
    strict: bool = False
    area_repos: dict[str, str] = {}  # noqa: RUF012 - by the area's folder. Pydantic copies a default.

    @classmethod
    def of(cls, workspace: Workspace, config: Config) -> Self | None:
        """Return the workspace's rules, or None if the project is a single repository."""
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

    def unknown_repo_message(self, repo: str) -> str:
        """Return the error message for a repository that the workspace does not have."""
        hint = suggestion(repo, self.repos) or f"; it has {listed(self.repos)}"
        return f'the workspace has no repository "{shortened(repo, 40)}"{hint}'


@dataclass
class RoutedTask:
    task: Task  # A best effort if there are errors, so that the task can still be listed.
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)


def route_task(prompt: Prompt, routing: RoutingRules | None) -> RoutedTask:
    if routing:
        return _Router(prompt, routing).route()
    routed = RoutedTask(prompt.task)
    if (target := prompt.repo_targets.target) and prompt.repo_targets.target_has_section:
        message = f"the target {target.id} has no effect, as this project is not a workspace"
        routed.warnings.append(Problem(message, f"{prompt.task.folder}/{PROMPT_FILE}", target.line))
    return routed


def read_routed_task(text: str, folder: str, routing: RoutingRules | None) -> Task:
    """Parse and route a PROMPT.md as the backlog would. Raises UserError if routing fails."""
    routed = route_task(read_prompt(text, folder), routing)
    if routed.errors:
        raise UserError.of(routed.errors)
    return routed.task


class _Router:
    def __init__(self, prompt: Prompt, routing: RoutingRules) -> None:
        self.task, self.targets, self.routing = prompt.task, prompt.repo_targets, routing
        self.file, self.id_line = f"{self.task.folder}/{PROMPT_FILE}", prompt.id_line
        self.errors = list(self.targets.dag.errors)
        self.warnings = list(self.targets.warnings)
        self.dag = [name.id for name in self.targets.dag.repos]
        self.main_repo = self._main_repo()

    def route(self) -> RoutedTask:
        for name in self.targets.dag.repos:
            self._check_known(name)
        for repo, line in self.targets.ignored_mentions:
            if repo in self.routing.repos and repo != self.main_repo:
                forms = f"`#### Segment: {repo}` in a step, or `Repo: {repo}` under `## Execution Target`"
                self._warn(f"this line puts no work in {repo}; write {forms}", line)
        steps = [self._split_step(step) for step in self.task.steps]
        pieces = self._order_by_dag(steps) if self.dag else [piece for step in steps for piece in step]
        task = self.task.model_copy(update={"repo": self.main_repo, "steps": tuple(pieces)})
        return RoutedTask(task, sorted(self.errors, key=lambda error: error.line or 0), self.warnings)

    def _main_repo(self) -> str:
        if target := self.targets.target:
            self._check_known(target)
            return target.id
        if self.routing.strict:
            advice = f"add `## Execution Target` with `Repo: ID`, one of {listed(self.routing.repos)}"
            self._add_error(f"routing is strict, and {self.task.id} has no target; {advice}", self.id_line)
        elif repo := self._area_repo():
            if repo not in self.routing.repos:
                self._add_error(
                    f"in the repoId of its area: {self.routing.unknown_repo_message(repo)}", self.id_line
                )
            return repo
        top_folders = (path.partition("/")[0].lower() for path in self.task.file_scope)
        in_scope = Counter(top for top in top_folders if top in self.routing.repos).most_common(1)
        return in_scope[0][0] if in_scope else next(iter(self.dag), self.routing.default_repo)

    def _area_repo(self) -> str | None:
        area = PurePosixPath(self.task.folder).parent
        return self.routing.area_repos.get(str(area.parent if area.name.lower() == ARCHIVE else area))

    def _split_step(self, step: Step) -> list[Step]:
        """Split a step into one piece for each repository that it works in."""
        unmarked, *marked = self.targets.parts.get(step.number) or [StepPart(None, step)]
        pieces: dict[str, Step] = {}
        for marker, part in self._check_segments(marked):
            if part.items or part.scripts:
                pieces.setdefault(marker.id, part.model_copy(update={"repo": marker.id}))
            else:
                self._warn(f"the segment {marker.id} has no checklist items, and is ignored", marker.line)
        first = unmarked.step.model_copy(update={"repo": self.main_repo})
        if own := pieces.get(self.main_repo):
            joined = {"items": first.items + own.items, "scripts": first.scripts + own.scripts}
            pieces[self.main_repo] = own.model_copy(update=joined)
        elif first.items or first.scripts or not pieces:
            return [first, *pieces.values()]
        return list(pieces.values())

    def _check_segments(self, parts: Sequence[StepPart]) -> Iterator[tuple[RepoName, Step]]:
        seen: set[str] = set()
        for marker, part in parts:
            assert marker  # Only a step's first part has none.
            if marker.id in seen:
                message = f"step {part.label or part.number} has two segments for {marker.id}; join them"
                self._add_error(message, marker.line)
            elif self._check_known(marker) and self.dag and marker.id not in self.dag:
                self._add_error(f"{marker.id} has a segment, but is not in the Segment DAG", marker.line)
            seen.add(marker.id)
            yield marker, part

    def _order_by_dag(self, steps: Sequence[Sequence[Step]]) -> list[Step]:
        """Order the pieces by repository as the DAG says. Unmarked first and last steps stay in place."""
        with_markers = {number for number, parts in self.targets.parts.items() if len(parts) > 1}
        marked = [index for index, pieces in enumerate(steps) if pieces[0].number in with_markers]
        # Without markers, the last step stays last, unless it is the only step.
        start, stop = (marked[0], marked[-1] + 1) if marked else (0, max(len(steps) - 1, 1))
        opening, work, closing = (
            [piece for pieces in span for piece in pieces]
            for span in (steps[:start], steps[start:stop], steps[stop:])
        )
        visited = {piece.repo for pieces in steps for piece in pieces}
        unvisited = [repo for repo in self.dag if repo not in visited]
        for number, repo in enumerate(unvisited, self.task.next_step_number):
            box = f"Do this task's work in {repo}"
            work.append(Step(number=number, name=f"Work in {repo}", items=(box,), repo=repo))
        position = {repo: index for index, repo in enumerate(self.dag)}
        # A main repository that the DAG leaves out goes first.
        return [*opening, *sorted(work, key=lambda piece: position.get(piece.repo, -1)), *closing]

    def _check_known(self, name: RepoName) -> bool:
        if name.id not in self.routing.repos:
            self._add_error(self.routing.unknown_repo_message(name.id), name.line)
        return name.id in self.routing.repos

    def _add_error(self, message: str, line: int) -> None:
        self.errors.append(Problem(message, self.file, line))

    def _warn(self, message: str, line: int) -> None:
        self.warnings.append(Problem(message, self.file, line))

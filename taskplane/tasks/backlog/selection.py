"""The backlog (all of a project's tasks), and selecting from it the tasks that a command names."""

import os
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from taskplane.settings.models.config import Config
from taskplane.settings.models.orchestrator import DependencySettings
from taskplane.settings.roles import role_file_names, unknown_role_message
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.discovery import ARCHIVE, ScannedArea, TaskFolder, relative_folder
from taskplane.tasks.backlog.reading import apply_dependencies_json, read_area
from taskplane.tasks.backlog.repo_routing import RoutingRules, route_task
from taskplane.tasks.backlog.resolution import Resolution
from taskplane.tasks.task import PROMPT_FILE, Task, natural_key
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import match_name, normalize_unicode, suggestion


@dataclass(frozen=True)
class TaskSelection:
    """The pending tasks that a command's targets name."""

    tasks: list[Task]
    warnings: list[Problem]
    landed: set[TaskFolder]  # Tasks that the targets also name, but whose work is already on a branch.


class Backlog:
    """The tasks of all the areas. An invalid task raises an error only when it is selected."""

    def __init__(
        self,
        root: Path,
        areas: Mapping[str, str],
        *,
        dependencies: DependencySettings | None = None,
        routing: RoutingRules | None = None,
        roles: Collection[str] = (),
        landed: Container[str] = (),
    ) -> None:
        """`areas` maps each area's name to its path relative to `root`."""
        self.root = root
        self.routing = routing
        self.roles = roles
        self.landed: set[TaskFolder] = set()  # These count as done, although the checkout lacks their work.
        self._landed_folders = landed
        self._repos = routing.repos if routing else ()
        self._dependencies = dependencies or DependencySettings()
        self._by_folder: dict[str, ScannedArea] = {}
        self._areas = {name: self._load_area(name, path) for name, path in areas.items()}
        self._configured = list(self._by_folder.values())

    @property
    def tasks(self) -> list[Task]:
        """Every readable task, finished or not, outside the archives."""
        return self._resolution.tasks

    @property
    def warnings(self) -> list[Problem]:
        area_problems = [
            problem for area in self._configured for problem in (area.error, *area.warnings) if problem
        ]
        return [*area_problems, *self._resolution.errors, *self._resolution.warnings]

    @cached_property
    def task_folders(self) -> list[TaskFolder]:
        """Every task folder of the configured areas, including archived and unreadable ones."""
        return [folder for area in self._configured for folder in area.task_folders]

    def select(self, targets: Sequence[str], cwd: Path, *, also_done: Collection[str] = ()) -> TaskSelection:
        """Return the pending tasks that `targets` name, or raise one UserError that lists every problem."""
        finished = {task_id.upper() for task_id in also_done}
        areas = {area.folder: area for area in self._configured}
        chosen: dict[TaskFolder, None] = {}
        landed: set[TaskFolder] = set()
        errors: list[Problem] = []
        warnings: list[Problem] = []
        for target in targets:
            try:
                found, targeted = self._find(target, cwd)
            except UserError as error:
                errors.append(Problem(str(error)))
                continue
            areas |= {area.folder: area for area in found}
            if targeted is None:
                errors += [area.error for area in found if area.error]
                warnings += [problem for area in found for problem in area.warnings]
            for folder in targeted or [folder for area in found for folder in area.task_folders]:
                if folder in self.landed:
                    landed.add(folder)
                elif folder.done or (folder.id or "").upper() in finished:
                    if targeted:
                        warnings.append(Problem(f"{folder.id or folder.path} is already done"))
                elif not folder.archived:
                    chosen[folder] = None
                elif targeted and all(other.archived for other in targeted):
                    errors.append(Problem("an archived task never runs; move it out first", folder.path))
        known = [folder for area in areas.values() for folder in area.task_folders]
        resolution = Resolution(_sort_by_id(chosen), known, self._repos, also_done)
        if errors := list(dict.fromkeys([*errors, *resolution.errors])):
            raise UserError.of(errors, hint="fix the above; `taskplane tasks` lists every task")
        warnings = list(dict.fromkeys([*warnings, *resolution.warnings]))
        return TaskSelection(resolution.tasks, warnings, landed)

    @cached_property
    def _resolution(self) -> Resolution:
        listed = _sort_by_id(folder for folder in self.task_folders if not folder.archived)
        return Resolution(listed, self.task_folders, self._repos)

    @cached_property
    def _by_id(self) -> dict[str, list[TaskFolder]]:
        by_id: dict[str, list[TaskFolder]] = {}
        for folder in self.task_folders:
            if folder.id:
                by_id.setdefault(folder.id.upper(), []).append(folder)
                by_id.setdefault(f"{folder.area}/{folder.id}".upper(), []).append(folder)
        return by_id

    def _load_area(self, name: str, path: str) -> ScannedArea:
        area_path = relative_folder(self.root, self.root / path) or path
        if area_path not in self._by_folder:
            # In a workspace, dependents need to know the repositories of archived tasks too.
            area = read_area(self.root, name, path, archived_prompts=self.routing is not None)
            self._by_folder[area_path] = area
            for folder in area.task_folders:
                if not folder.done and folder.path in self._landed_folders:
                    folder.done = True
                    self.landed.add(folder)
                self._route(folder)
                self._check_role(folder)
            override = self._dependencies.source == "agent"
            if not area.error and (override or self._dependencies.cache):
                apply_dependencies_json(self.root, area, override=override)
        return self._by_folder[area_path]

    def _route(self, folder: TaskFolder) -> None:
        if folder.prompt:
            routed = route_task(folder.prompt, self.routing)
            folder.pending_errors += routed.errors
            folder.warnings += routed.warnings
            if self.routing:
                folder.prompt = replace(folder.prompt, task=routed.task)

    def _check_role(self, folder: TaskFolder) -> None:
        prompt = folder.prompt
        if self.roles and prompt and (role := prompt.task.role) and not match_name(role, self.roles):
            problem = Problem(unknown_role_message(role, self.roles), folder.prompt_file, prompt.role_line)
            folder.pending_errors.append(problem)

    def _find(self, target: str, cwd: Path) -> tuple[list[ScannedArea], list[TaskFolder] | None]:
        """Return the areas that a target touches, and the tasks that it names (None for whole areas)."""
        if target in self._areas and target != "all":
            return [self._areas[target]], None
        if target.lower() == "all":
            return self._configured, None
        wanted = normalize_unicode(target).lower()
        if areas := [area for name, area in self._areas.items() if normalize_unicode(name).lower() == wanted]:
            return areas, None
        if folders := self._by_id.get(target.upper()):
            return [], folders
        for path in (cwd / target, self.root / target):
            if target.strip() and os.access(path, os.F_OK):
                return self._find_path(target, path)
        if folders := _at_path(self.task_folders, target):
            return [], folders
        names = ["all", *self._areas, *(folder.id for folder in self.task_folders if folder.id)]
        raise UserError(f"no task, area or folder is called {target}{suggestion(target, names)}")

    def _find_path(self, target: str, path: Path) -> tuple[list[ScannedArea], list[TaskFolder] | None]:
        if not path.is_dir() and path.name != PROMPT_FILE:
            raise UserError(f"{target} is neither a folder nor a {PROMPT_FILE}")
        relative = relative_folder(self.root, path if path.is_dir() else path.parent)
        if relative is None:
            raise UserError(f"{target} is outside the project ({self.root})")
        directory = Path(relative)
        has_prompt = os.access(self.root / relative / PROMPT_FILE, os.F_OK)
        if relative in self._by_folder or relative == "." or not has_prompt:
            if directory.name.lower() == ARCHIVE:
                raise UserError(f"{target} is an archive, and archived tasks never run")
            area = self._load_area(directory.name, relative)
            if not area.task_folders and not area.error and area not in self._configured:
                raise UserError(f"{target} holds no task folder with a {PROMPT_FILE}")
            return [area], None
        # The whole parent folder is read, because the task may depend on its siblings.
        parent = directory.parent.parent if directory.parent.name.lower() == ARCHIVE else directory.parent
        area = self._load_area(parent.name, parent.as_posix())
        if not (folders := _at_path(area.task_folders, relative)):
            raise UserError(f"{target} is not a task folder; hidden folders and archives are skipped")
        return [area], folders


def load_backlog(workspace: Workspace, config: Config, landed: Container[str] = ()) -> Backlog:
    """Read the project's tasks. Tasks in the `landed` folders count as done."""
    areas = {name: area.path for name, area in config.task_runner.task_areas.items()}
    return Backlog(
        workspace.root,
        areas,
        dependencies=config.orchestrator.dependencies,
        routing=RoutingRules.of(workspace, config),
        roles=role_file_names(workspace),
        landed=landed,
    )


def _sort_by_id(folders: Iterable[TaskFolder]) -> list[TaskFolder]:
    return sorted(folders, key=lambda folder: natural_key(folder.id or folder.path))


def _at_path(folders: Iterable[TaskFolder], path: str) -> list[TaskFolder]:
    return [folder for folder in folders if normalize_unicode(folder.path) == normalize_unicode(path)]

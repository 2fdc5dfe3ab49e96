"""A project's tasks, and those among them that a command's targets name."""

import os
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from taskplane.settings.models.config import Config
from taskplane.settings.roles import role_files, unknown_role
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.backlog.dependencies_json import apply_cache
from taskplane.tasks.backlog.discovery import ARCHIVE, Area, Packet, relative_folder
from taskplane.tasks.backlog.reading import read_area
from taskplane.tasks.backlog.repo_routing import Routing, route
from taskplane.tasks.backlog.resolution import Resolution, resolve
from taskplane.tasks.task import PROMPT_FILE, Task, natural_key
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import as_seen, named, suggestion

Source = Literal["prompt", "agent"]


@dataclass(frozen=True)
class Selection:
    tasks: list[Task]
    warnings: list[Problem]
    landed: set[Packet]  # The targets name them too, and their work is on a branch.


class Backlog:
    def __init__(
        self,
        root: Path,
        areas: Mapping[str, str],
        *,
        source: Source = "prompt",
        cache: bool = True,
        routing: Routing | None = None,
        roles: Collection[str] = (),
        landed: Container[str] = (),
    ) -> None:
        """`areas` gives each area's path from `root` by its name. A faulty task raises nothing here."""
        self.root = root
        self.routing = routing
        self.roles = roles
        self.landed: set[Packet] = set()  # They count as done, although the checkout lacks their work.
        self._landed_folders = landed
        self._source = source
        self._cache = cache
        self._by_folder: dict[str, Area] = {}
        self._areas = {name: self._area(name, path) for name, path in areas.items()}
        self._configured = list(self._by_folder.values())

    @property
    def tasks(self) -> list[Task]:
        """Every readable task, finished or not, outside the archives."""
        return self._whole.tasks

    @property
    def warnings(self) -> list[Problem]:
        of_areas = [
            problem for area in self._configured for problem in (area.error, *area.warnings) if problem
        ]
        return [*of_areas, *self._whole.errors, *self._whole.warnings]

    @cached_property
    def packets(self) -> list[Packet]:
        """Every task folder of the areas, archived and unreadable ones too."""
        return [packet for area in self._configured for packet in area.packets]

    def select(self, targets: Sequence[str], cwd: Path, *, also_done: Collection[str] = ()) -> Selection:
        """The pending tasks that `targets` name. Raises one UserError with all that stands in their way."""
        finished = {task_id.upper() for task_id in also_done}
        areas = {area.folder: area for area in self._configured}
        chosen: dict[Packet, None] = {}
        landed: set[Packet] = set()
        errors: list[Problem] = []
        warnings: list[Problem] = []
        for target in targets:
            try:
                found, named = self._find(target, cwd)
            except UserError as error:
                errors.append(Problem(str(error)))
                continue
            areas |= {area.folder: area for area in found}
            if named is None:
                errors += [area.error for area in found if area.error]
                warnings += [problem for area in found for problem in area.warnings]
            for packet in named or [packet for area in found for packet in area.packets]:
                if packet in self.landed:
                    landed.add(packet)
                elif packet.done or (packet.id or "").upper() in finished:
                    warnings += [Problem(f"{packet.id or packet.folder} is already done")] if named else []
                elif not packet.archived:
                    chosen[packet] = None
                elif named and all(other.archived for other in named):
                    errors.append(Problem("an archived task never runs; move it out first", packet.folder))
        known = [packet for area in areas.values() for packet in area.packets]
        resolution = resolve(_in_order(chosen), known, also_done, self._repos)
        if errors := list(dict.fromkeys([*errors, *resolution.errors])):
            raise UserError.of(errors, hint="fix the above; `taskplane tasks` lists every task")
        warnings = list(dict.fromkeys([*warnings, *resolution.warnings]))
        return Selection(resolution.tasks, warnings, landed)

    @cached_property
    def _whole(self) -> Resolution:
        listed = _in_order(packet for packet in self.packets if not packet.archived)
        return resolve(listed, self.packets, repos=self._repos)

    @property
    def _repos(self) -> Sequence[str]:
        return self.routing.repos if self.routing else ()

    @cached_property
    def _by_id(self) -> dict[str, list[Packet]]:
        by_id: dict[str, list[Packet]] = {}
        for packet in self.packets:
            if packet.id:
                by_id.setdefault(packet.id.upper(), []).append(packet)
                by_id.setdefault(f"{packet.area}/{packet.id}".upper(), []).append(packet)
        return by_id

    def _area(self, name: str, path: str) -> Area:
        folder = relative_folder(self.root, self.root / path) or path
        if folder not in self._by_folder:
            # In a workspace, even an archived task tells its dependents where to look.
            area = read_area(self.root, name, path, archived_prompts=self.routing is not None)
            self._by_folder[folder] = area
            for packet in area.packets:
                if not packet.done and packet.folder in self._landed_folders:
                    packet.done = True
                    self.landed.add(packet)
                self._route(packet)
                self._check_role(packet)
            if not area.error and (self._cache or self._source == "agent"):
                apply_cache(self.root, area, wins=self._source == "agent")
        return self._by_folder[folder]

    def _route(self, packet: Packet) -> None:
        if packet.prompt:
            routed = route(packet.prompt, self.routing)
            packet.faults += routed.faults
            packet.warnings += routed.warnings
            if self.routing:
                packet.prompt = replace(packet.prompt, task=routed.task)

    def _check_role(self, packet: Packet) -> None:
        prompt = packet.prompt
        if self.roles and prompt and (role := prompt.task.role) and not named(role, self.roles):
            packet.faults.append(Problem(unknown_role(role, self.roles), packet.file, prompt.role_line))

    def _find(self, target: str, cwd: Path) -> tuple[list[Area], list[Packet] | None]:
        """The areas that a target reaches, and the tasks that it names if it is not whole areas."""
        if target in self._areas and target != "all":
            return [self._areas[target]], None
        if target.lower() == "all":
            return self._configured, None
        if areas := [area for name, area in self._areas.items() if _alike(name, target)]:
            return areas, None
        if packets := self._by_id.get(target.upper()):
            return [], packets
        for path in (cwd / target, self.root / target) if target.strip() else ():
            if os.access(path, os.F_OK):
                return self._find_path(target, path)
        if packets := [packet for packet in self.packets if as_seen(packet.folder) == as_seen(target)]:
            return [], packets
        names = ["all", *self._areas, *(packet.id for packet in self.packets if packet.id)]
        raise UserError(f"no task, area or folder is called {target}{suggestion(target, names)}")

    def _find_path(self, target: str, path: Path) -> tuple[list[Area], list[Packet] | None]:
        if not path.is_dir() and path.name != PROMPT_FILE:
            raise UserError(f"{target} is neither a folder nor a {PROMPT_FILE}")
        folder = relative_folder(self.root, path if path.is_dir() else path.parent)
        if folder is None:
            raise UserError(f"{target} is outside the project ({self.root})")
        place = Path(folder)
        if (
            folder in self._by_folder
            or folder == "."
            or not os.access(self.root / place / PROMPT_FILE, os.F_OK)
        ):
            if place.name.lower() == ARCHIVE:
                raise UserError(f"{target} is an archive, and archived tasks never run")
            area = self._area(place.name, folder)
            if not area.packets and not area.error and area not in self._configured:
                raise UserError(f"{target} holds no task folder with a {PROMPT_FILE}")
            return [area], None
        # Its neighbours are read too, as they may be what it depends on.
        parent = place.parent.parent if place.parent.name.lower() == ARCHIVE else place.parent
        area = self._area(parent.name, parent.as_posix())
        if not (packets := [packet for packet in area.packets if as_seen(packet.folder) == as_seen(folder)]):
            raise UserError(f"{target} is not a task folder; hidden folders and archives are skipped")
        return [area], packets


def load_backlog(workspace: Workspace, config: Config, landed: Container[str] = ()) -> Backlog:
    """The tasks in the `landed` folders count as done."""
    areas = {name: area.path for name, area in config.task_runner.task_areas.items()}
    dependencies = config.orchestrator.dependencies
    return Backlog(
        workspace.root,
        areas,
        source=dependencies.source,
        cache=dependencies.cache,
        routing=Routing.of(workspace, config),
        roles=role_files(workspace),
        landed=landed,
    )


def _alike(one: str, other: str) -> bool:
    return as_seen(one).lower() == as_seen(other).lower()


def _in_order(packets: Iterable[Packet]) -> list[Packet]:
    return sorted(packets, key=lambda packet: natural_key(packet.id or packet.folder))

"""Whether settings that are valid in themselves fit the folders and the repositories of the project."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from taskplane.settings.files.layer import Entry
from taskplane.settings.files.names import WORKSPACE_FILE
from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import AREAS, REPOS, Key, dotted
from taskplane.settings.workspace.definition import Definition, unknown_repo
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import Problem, UserError

Fault = tuple[Key, str]


def layout_errors(workspace: Workspace, config: Config, entries: Mapping[Key, Entry]) -> list[Problem]:
    faults = list(_stray_areas(workspace, config))
    if workspace.definition:
        faults += _unknown_repos(workspace.definition, config, entries)
    return [entries[key].origin.problem(f"{dotted(key)} {rule}") for key, rule in faults]


def check_tasks_root(workspace: Workspace) -> None:
    if not (definition := workspace.definition) or (workspace.root / definition.tasks_root).is_dir():
        return
    id, member = definition.packet_repo, definition.members[definition.packet_repo]
    if member.awaits_clone:
        return
    if not member.root.is_dir():
        raise UserError(
            f"repository {id} ({member.listed_at}): there is no folder {member.root}",
            hint=f"clone the repository there, or correct its path in {workspace.file}",
        )
    raise UserError(
        f"{definition.tasks_root_at}: routing.tasks_root is {definition.tasks_root}, "
        f"and there is no such folder in {workspace.root}",
        hint=f"create it with `taskplane init`, or correct {workspace.file}",
    )


def workspace_warnings(workspace: Workspace, entries: Mapping[Key, Entry]) -> list[Problem]:
    if workspace.definition:
        return [*workspace.definition.warnings, *filter(None, [workspace.pointer_warning()])]
    message = f"has no effect, since there is no .pi/{WORKSPACE_FILE}"
    return [entries[key].origin.problem(f"{dotted(key)} {message}") for key in _repo_keys(entries)]


def _stray_areas(workspace: Workspace, config: Config) -> Iterator[Fault]:
    """The models refuse `..`; only the disk can show a link that leads out."""
    tasks_root = workspace.definition.tasks_root if workspace.definition else ""
    root, bounds = _real(workspace.root), _real(workspace.root / tasks_root)
    for name, area in config.task_runner.task_areas.items():
        target = _real(root / area.path)
        if not target.is_relative_to(bounds):
            place = f"the workspace's tasks_root, {tasks_root}" if tasks_root else "the project"
            yield (*AREAS, name, "path"), f"must be inside {place}, but {area.path} leads to {target}"
        elif area.context and not (home := _real((root / area.context).parent)).is_relative_to(root):
            yield (*AREAS, name, "context"), f"must be inside the project, but {area.context} leads to {home}"


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises at a loop of links.


def _unknown_repos(definition: Definition, config: Config, entries: Mapping[Key, Entry]) -> Iterator[Fault]:
    areas = config.task_runner.task_areas
    named: list[tuple[Key, str]] = [((*AREAS, name, "repoId"), area.repo_id) for name, area in areas.items()]
    named += [(key, key[2]) for key in _repo_keys(entries)]
    named += [
        ((*REPOS, id, "needs"), each) for id, repo in config.workspace.repos.items() for each in repo.needs
    ]
    for key, id in named:
        if id not in definition.members and (id or key[:2] == REPOS):
            yield key, f"names {unknown_repo(id, definition.members)}"


def _repo_keys(entries: Mapping[Key, Entry]) -> list[Key]:
    return [key for key, entry in entries.items() if key[:-2] == REPOS and not entry.inert]

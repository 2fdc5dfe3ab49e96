"""Checks that valid settings also fit the folders and repositories of the project."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from taskplane.settings.files.layer import SettingEntry
from taskplane.settings.files.names import WORKSPACE_FILE
from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import AREAS, REPOS, Key, dotted
from taskplane.settings.workspace.definition import WorkspaceDefinition, describe_unknown_repo
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem, UserError

_Violation = tuple[Key, str]  # A key, and the rest of a sentence that says what is wrong with it.


def layout_errors(workspace: Workspace, config: Config, entries: Mapping[Key, SettingEntry]) -> list[Problem]:
    violations = list(_areas_outside_project(workspace, config))
    if workspace.definition:
        violations += _unknown_repos(workspace.definition, config, entries)
    return [entries[key].origin.problem(f"{dotted(key)} {rule}") for key, rule in violations]


def check_tasks_root(workspace: Workspace) -> None:
    if not (definition := workspace.definition) or (workspace.root / definition.tasks_root).is_dir():
        return
    id, member = definition.tasks_repo, definition.members[definition.tasks_repo]
    if member.needs_clone:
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


def workspace_warnings(workspace: Workspace, entries: Mapping[Key, SettingEntry]) -> list[Problem]:
    if workspace.definition:
        return [*workspace.definition.warnings, *filter(None, [workspace.pointer_warning()])]
    message = f"has no effect, since there is no .pi/{WORKSPACE_FILE}"
    return [entries[key].origin.problem(f"{dotted(key)} {message}") for key in _repo_keys(entries)]


def _areas_outside_project(workspace: Workspace, config: Config) -> Iterator[_Violation]:
    """Find areas outside the project. The models refuse `..`, but a symlink can lead out too."""
    tasks_root = workspace.definition.tasks_root if workspace.definition else ""
    root, allowed = _real_path(workspace.root), _real_path(workspace.root / tasks_root)
    for name, area in config.task_runner.task_areas.items():
        target = _real_path(root / area.path)
        if not target.is_relative_to(allowed):
            place = f"the workspace's tasks_root, {tasks_root}" if tasks_root else "the project"
            yield (*AREAS, name, "path"), f"must be inside {place}, but {area.path} leads to {target}"
        elif area.context and not (parent := _real_path((root / area.context).parent)).is_relative_to(root):
            rule = f"must be inside the project, but {area.context} leads to {parent}"
            yield (*AREAS, name, "context"), rule


def _real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` would raise on a symlink loop.


def _unknown_repos(
    definition: WorkspaceDefinition, config: Config, entries: Mapping[Key, SettingEntry]
) -> Iterator[_Violation]:
    areas = config.task_runner.task_areas
    uses: list[tuple[Key, str]] = [((*AREAS, name, "repoId"), area.repo_id) for name, area in areas.items()]
    uses += [(key, key[2]) for key in _repo_keys(entries)]
    for id, repo in config.workspace.repos.items():
        uses += [((*REPOS, id, "needs"), needed) for needed in repo.needs]
    for key, id in uses:
        if id not in definition.members and (id or key[:2] == REPOS):
            yield key, f"names {describe_unknown_repo(id, definition.members)}"


def _repo_keys(entries: Mapping[Key, SettingEntry]) -> list[Key]:
    return [key for key, entry in entries.items() if key[:-2] == REPOS and not entry.ignored_as]

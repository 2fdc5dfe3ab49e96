"""The agent roles that a project has, and where to find each role's file and settings."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from taskplane.settings.files.layer import SettingEntry
from taskplane.settings.files.role_files import read_guidance
from taskplane.settings.models.agents import RoleSettings
from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import Key, dotted
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import match_name, nearest, normalize_name, printable

# Like custom roles, the built-in roles of these three groups are configured under `roles`.
_PLANNING_ROLES = ("explorer", "analyst", "planner", "architect", "critic")
_VALIDATION_ROLES = ("verifier", "test-engineer", "security-auditor", "performance-analyst", "doc-writer")
_CROSS_REPO_ROLES = ("tester", "coordinator")
_ROLE_SECTIONS = {
    "worker": "taskRunner.worker",
    "reviewer": "taskRunner.reviewer",
    "merger": "orchestrator.merge",
    "supervisor": "orchestrator.supervisor",
}
_BUILT_IN = (*_ROLE_SECTIONS, *_PLANNING_ROLES, *_VALIDATION_ROLES, *_CROSS_REPO_ROLES)
BUILT_IN_FILES = {name: f"{name}.md" for name in _BUILT_IN}
BUILT_IN_FILES |= {name: f"task-{name}.md" for name in ("worker", "reviewer", "merger")}
# A file with one of these stems is a misspelling of a built-in role's file, and not a custom role.
_RESERVED = {
    normalize_name(stem): file for name, file in BUILT_IN_FILES.items() for stem in (name, Path(file).stem)
}


def role_file_names(workspace: Workspace) -> dict[str, str]:
    """Map each role to the name of its file in `.pi/agents/`, with the built-in roles first."""
    custom = (path for path in _markdown_files(workspace) if normalize_name(path.stem) not in _RESERVED)
    return BUILT_IN_FILES | {path.stem: path.name for path in custom}


def role_settings(config: Config, role: str) -> RoleSettings:
    in_own_section = {
        "worker": config.task_runner.worker,
        "reviewer": config.task_runner.reviewer,
        "merger": config.orchestrator.merge,
        "supervisor": config.orchestrator.supervisor,
    }
    name = match_name(role, config.roles)
    return in_own_section.get(role) or (config.roles[name] if name else RoleSettings())


def unknown_role_message(written: str, names: Iterable[str]) -> str:
    return (
        f"there is no role {written}, as .pi/agents/ has no such file; "
        f"the nearest role is {nearest(written, names)}"
    )


def role_warnings(workspace: Workspace, entries: Mapping[Key, SettingEntry]) -> Iterator[Problem]:
    names, seen = role_file_names(workspace), dict[str, Key]()
    for key, entry in entries.items():
        if key[:-1] != ("roles",):
            continue
        problem = entry.origin.problem
        if not (name := match_name(key[1], names)):
            yield problem(f"{dotted(key)} has no effect: {unknown_role_message(key[1], names)}")
        elif name in _ROLE_SECTIONS:
            yield problem(f"{dotted(key)} has no effect: the {name} is set up in {_ROLE_SECTIONS[name]}")
        elif seen.setdefault(name, key) != key:
            yield problem(f"{dotted(key)} has no effect: {dotted(seen[name])} names the same role")
    for path in _markdown_files(workspace):
        if (meant := _RESERVED.get(normalize_name(path.stem), path.name)) != path.name:
            message = f"not read: it has the name of a built-in role, whose file is {meant}"
            yield Problem(message, os.path.relpath(path, workspace.root))
    for name, file in names.items():
        try:
            if name not in BUILT_IN_FILES:
                read_guidance(workspace.config_root, file)
        except UserError as error:
            yield Problem(f"the role {name} cannot be used: {error}")


def _markdown_files(workspace: Workspace) -> list[Path]:
    """List the possible role files. `agents/` in the project's root is skipped, as it may be source code."""
    root = workspace.config_root
    folders = [root / ".pi" / "agents"]
    if root != workspace.root:
        folders.append(root / "agents")
    return [
        path
        for folder in folders
        for path in sorted(folder.glob("[!._]*.[mM][dD]"))
        if path.is_file() and path.stem.lower() != "readme" and printable(path.name) == path.name
    ]

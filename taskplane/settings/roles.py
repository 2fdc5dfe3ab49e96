"""Which roles a project has, and where the file and the settings of each are."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, get_args

from taskplane.settings.files.layer import Entry
from taskplane.settings.files.role_files import read_guidance
from taskplane.settings.models.agents import RoleSettings
from taskplane.settings.models.config import Config
from taskplane.settings.models.known_keys import Key, dotted
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import fold, named, nearest, printable

# The roles of a project. Like a project's own, they are set up under `roles`.
Consultant = Literal[
    "explorer",
    "analyst",
    "planner",
    "architect",
    "critic",
    "verifier",
    "test-engineer",
    "security-auditor",
    "performance-analyst",
    "doc-writer",
    "tester",
    "coordinator",
]
_OWN_SECTIONS = {
    "worker": "taskRunner.worker",
    "reviewer": "taskRunner.reviewer",
    "merger": "orchestrator.merge",
    "supervisor": "orchestrator.supervisor",
}
_FILES = {name: f"{name}.md" for name in (*_OWN_SECTIONS, *get_args(Consultant))}
_FILES |= {name: f"task-{name}.md" for name in ("worker", "reviewer", "merger")}
# The files that a file of a like name is taken to mean, so that it is no role of the project's own.
_RESERVED = {fold(stem): file for name, file in _FILES.items() for stem in (name, file.removesuffix(".md"))}


def role_files(workspace: Workspace) -> dict[str, str]:
    """The name of each role's file in `.pi/agents/`, the built-in roles first."""
    own = (path for path in _markdown_files(workspace) if fold(path.stem) not in _RESERVED)
    return _FILES | {path.stem: path.name for path in own}


def built_in_file(name: str) -> str:
    return _FILES[name]


def settings_of(config: Config, role: str) -> RoleSettings:
    return next((each for name, each in config.roles.items() if fold(name) == fold(role)), RoleSettings())


def unknown_role(written: str, names: Iterable[str]) -> str:
    return (
        f"there is no role {written}, as .pi/agents/ has no such file; "
        f"the nearest role is {nearest(written, names)}"
    )


def role_warnings(workspace: Workspace, entries: Mapping[Key, Entry]) -> Iterator[Problem]:
    names, seen = role_files(workspace), dict[str, Key]()
    for key in (key for key in entries if key[:-1] == ("roles",)):
        problem = entries[key].origin.problem
        if not (name := named(key[1], names)):
            yield problem(f"{dotted(key)} has no effect: {unknown_role(key[1], names)}")
        elif name in _OWN_SECTIONS:
            yield problem(f"{dotted(key)} has no effect: the {name} is set up in {_OWN_SECTIONS[name]}")
        elif seen.setdefault(name, key) != key:
            yield problem(f"{dotted(key)} has no effect: {dotted(seen[name])} names the same role")
    for path in _markdown_files(workspace):
        if (meant := _RESERVED.get(fold(path.stem), path.name)) != path.name:
            message = f"not read: it has the name of a built-in role, whose file is {meant}"
            yield Problem(message, os.path.relpath(path, workspace.root))
    for name in (name for name in names if name not in _FILES):
        try:
            read_guidance(workspace.config_root, names[name])
        except UserError as error:
            yield Problem(f"the role {name} cannot be used: {error}")


def _markdown_files(workspace: Workspace) -> list[Path]:
    """In a project's own root, `agents/` is as likely to hold anything else."""
    root = workspace.config_root
    folders = [root / ".pi" / "agents", *[root / "agents"] * (root != workspace.root)]
    return [
        path
        for folder in folders
        for path in sorted(folder.glob("[!._]*.[mM][dD]"))
        if path.is_file() and path.stem.lower() != "readme" and printable(path.name) == path.name
    ]

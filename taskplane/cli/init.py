"""`taskplane init`: give a project its config and a place for tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json, warn
from taskplane.errors import Problem, UserError
from taskplane.roots import WorkspaceRoot
from taskplane.settings.workspace import Workspace

if TYPE_CHECKING:
    from taskplane.packets.task import Task
    from taskplane.settings.config import Area, Config


class Preset(StrEnum):
    MINIMAL = "minimal"
    FULL = "full"


@dataclass(frozen=True)
class Change:
    path: str  # Relative to the project root.
    action: str  # create, overwrite or keep
    write: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class Setup:
    """The config that the project will have, and the way to it."""

    config: "Config"
    area: "Area"
    changes: list[Change]
    warnings: list[Problem]


def init(
    preset: Annotated[
        Preset,
        typer.Option(help="`minimal` writes what is particular to the project; `full` the defaults too."),
    ] = Preset.MINIMAL,
    tasks_root: Annotated[
        str | None, typer.Option(metavar="PATH", help="The folder for tasks. Implies --no-examples.")
    ] = None,
    examples: Annotated[
        bool | None,
        typer.Option("--include-examples/--no-examples", help="Write two tasks that need no model."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be written.")] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Set a project up: its config, a folder for tasks, and two examples."""
    from taskplane.settings.sources import project_sources

    root = current_workspace().root
    is_new = force or not any(source.exists for source in project_sources(Workspace(WorkspaceRoot(root))))
    setup = _new_config(root, tasks_root, preset) if is_new else _kept_config(root, tasks_root)
    if examples is None:
        examples = is_new and tasks_root is None
    changes = setup.changes + _area_changes(root, setup.area, examples, force)
    if not dry_run:
        _apply(changes)
    next_command = "run it again without --dry-run" if dry_run else _next_command(root, examples)
    agent = _agent(setup.config)
    if as_json:
        say_json(
            {
                "root": str(root),
                "dryRun": dry_run,
                "files": [{"path": change.path, "action": change.action} for change in changes],
                "agent": agent,
                "verify": setup.config.verify_commands,
                "warnings": list(map(str, setup.warnings)),
                "next": next_command,
            }
        )
        return
    warn(setup.warnings)
    say(f"In {root}{', with nothing written' if dry_run else ''}:")
    for change in changes:
        kept = "  (exists; --force overwrites it)" if change.action == "keep" else ""
        say(f"  {change.action:<9}  {change.path}{kept}")
    say(f"Agent: {agent or 'none found; `taskplane doctor` says how to get one'}")
    say(f"Checks: {'; '.join(setup.config.verify_commands) or 'none found, so batches will be unverified'}")
    say(f"Next: {next_command}")


def _new_config(root: Path, tasks_root: str | None, preset: Preset) -> Setup:
    from taskplane.agents.registry import installed_agents
    from taskplane.settings.config import DEFAULT_TASKS_FOLDER
    from taskplane.settings.detection import detect_test_commands
    from taskplane.settings.installers import install_commands
    from taskplane.settings.loading import load_settings
    from taskplane.settings.sources import json_source
    from taskplane.settings.starter import starter_area, starter_config

    source = json_source(Workspace(WorkspaceRoot(root)))
    area = starter_area(DEFAULT_TASKS_FOLDER if tasks_root is None else tasks_root)
    commands, warnings = detect_test_commands(root)
    agent = next(iter(installed_agents()), None)
    if load_settings(
        Workspace(WorkspaceRoot(root)), {source: starter_config(area, None, {}, installs=False, full=False)}
    ).config.default_agent:
        agent = None  # The user's preferences name one, which a detected one would hide.
    installs = bool(commands and install_commands(root))
    text = starter_config(area, agent, commands, installs=installs, full=preset is Preset.FULL)
    settings = load_settings(Workspace(WorkspaceRoot(root)), {source: text})
    change = Change(source.name, "overwrite" if source.exists else "create", partial(source.save, text))
    return Setup(settings.config, area, [change], warnings + settings.warnings)


def _kept_config(root: Path, tasks_root: str | None) -> Setup:
    from taskplane.settings.loading import load_settings
    from taskplane.settings.sources import project_sources
    from taskplane.settings.starter import starter_area

    settings = load_settings(Workspace(WorkspaceRoot(root)))
    areas = list(settings.config.task_runner.task_areas.values())
    if tasks_root is not None:
        areas = [area for area in areas if area.path == starter_area(tasks_root).path]
    if not areas:
        raise UserError(
            f"the project has a config already, and it has no area at {tasks_root}",
            hint="add one with `taskplane config taskAreas.NAME.path PATH`, or start afresh with --force",
        )
    changes = [
        Change(source.name, "keep")
        for source in project_sources(Workspace(WorkspaceRoot(root)))
        if source.exists
    ]
    return Setup(settings.config, areas[0], changes, settings.warnings)


def _area_changes(root: Path, area: "Area", examples: bool, force: bool) -> list[Change]:
    from taskplane.cli.init_examples import context_text, example_tasks
    from taskplane.files import replace_text
    from taskplane.packets.task import CONTEXT_FILE

    def write_context() -> None:
        (root / area.path).mkdir(parents=True, exist_ok=True)
        replace_text(root / area.path / CONTEXT_FILE, context_text(root, area))

    def change(path: str, write: Callable[[], object]) -> Change:
        if not (root / path).exists():
            return Change(path, "create", write)
        return Change(path, "overwrite", write) if force else Change(path, "keep")

    changes = [change(Path(area.path, CONTEXT_FILE).as_posix(), write_context)]
    for task, mission in example_tasks(area) if examples else []:
        changes.append(change(task.folder, partial(_write_example, root, task, mission)))
    return changes


def _write_example(root: Path, task: "Task", mission: str) -> None:
    from taskplane.packets.authoring import write_task
    from taskplane.packets.task import DONE_FILE, STATUS_FILE

    for name in (STATUS_FILE, DONE_FILE):  # An example that has run starts afresh.
        (root / task.folder / name).unlink(missing_ok=True)
    write_task(root, task, mission)


def _apply(changes: list[Change]) -> None:
    # The config comes last, so that a run which fails leaves a project that `init` still takes as new.
    for change in [*changes[1:], changes[0]]:
        try:
            change.write()
        except OSError as error:
            raise UserError(f"cannot write {change.path}: {error.strerror}") from None


def _agent(config: "Config") -> str | None:
    from taskplane.agents.registry import choose_agent

    try:
        return choose_agent(config)
    except UserError:
        return None


def _next_command(root: Path, examples: bool) -> str:
    from taskplane.git.command import top_level

    command = (
        "`taskplane orch all` runs the examples" if examples else '`taskplane new "TITLE"` writes a task'
    )
    return command if top_level(root) else f"`git init` and a first commit; then {command}"

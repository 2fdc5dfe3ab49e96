"""`taskplane init`: give a project its config and a place for tasks."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from taskplane.agents.adapters.registry import choose_agent, installed_agents
from taskplane.cli.context import AsJson, Directory, say, say_aside, say_json, warn
from taskplane.cli.init.changes import Change, apply, change_at
from taskplane.cli.init.examples import context_text, example_tasks
from taskplane.cli.init.findings import ask_about, offers, trial_json, trial_lines
from taskplane.cli.init.toolchains import detect_toolchain
from taskplane.cli.init.trial import Trial, try_toolchains
from taskplane.cli.init.workspace import member_warnings, workspace_changes
from taskplane.engine.launch import how_to_verify
from taskplane.engine.preflight import check_repository
from taskplane.hosts.required_programs import check_git, check_tmux
from taskplane.settings.detection.starter_config import Toolchain, starter_area, starter_config
from taskplane.settings.files.names import shown_path
from taskplane.settings.files.sources import json_source, project_sources
from taskplane.settings.loading import load_settings
from taskplane.settings.models.config import DEFAULT_TASKS_FOLDER, Area, Config
from taskplane.settings.workspace.draft import Wishes, draft_workspace
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.authoring.folders import write_task
from taskplane.tasks.task import CONTEXT_FILE, DONE_FILE, STATUS_FILE, Task
from taskplane.util.errors import Problem, UserError, describe
from taskplane.util.files import replace_text
from taskplane.util.roots import SOLE_REPOSITORY, in_repo, labelled, shown_id
from taskplane.worktrees.python.discovery import describe_environments, is_environment
from taskplane.worktrees.setup import setup_commands


class Preset(StrEnum):
    MINIMAL = "minimal"
    FULL = "full"


@dataclass(frozen=True)
class Setup:
    """The config that the project will have, and the way to it."""

    config: "Config"
    area: "Area"
    changes: list[Change]
    warnings: list[Problem]
    trials: Mapping[str, "Trial"] = field(default_factory=dict)


def init(
    preset: Annotated[
        Preset,
        typer.Option(help="`minimal` writes what is particular to the project; `full` the defaults too."),
    ] = Preset.MINIMAL,
    tasks_root: Annotated[
        str | None, typer.Option(metavar="PATH", help="The folder for tasks. Implies --no-examples.")
    ] = None,
    config_repo: Annotated[
        str | None, typer.Option(metavar="ID", help="In a workspace, the repository for the config.")
    ] = None,
    examples: Annotated[
        bool | None,
        typer.Option("--include-examples/--no-examples", help="Write two tasks that need no model."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be written.")] = False,
    no_trial: Annotated[
        bool, typer.Option("--no-trial", help="Write the checks that it detects without running them.")
    ] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Set a project up: its config, a folder for tasks, and two examples.

    It detects the agent, the test commands and what a worktree needs to run them, and keeps files that exist.

    It tries new checks in a fresh checkout of HEAD, and adds the setup that they lack.

    A folder of repositories becomes a workspace.
    """

    check_git()
    found = Workspace.find(Path.cwd())
    if not dry_run:
        found.prepare_to_read(say_aside)
    draft = draft_workspace(found, Path.cwd(), Wishes(config_repo, tasks_root, force))
    workspace, folder = (draft, draft.tasks_folder) if draft else (found, tasks_root)
    is_new = force or not any(source.exists for source in project_sources(workspace))
    if is_new:
        can_ask = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
        setup = _new_config(workspace, folder, preset, tries=not (dry_run or no_trial), can_ask=can_ask)
    else:
        setup = _kept_config(workspace, tasks_root and folder)
    if examples is None:
        has_tasks = draft and any((draft.root / setup.area.path).glob("*/PROMPT.md"))
        examples = is_new and tasks_root is None and (force or not has_tasks)
    changes = _area_changes(workspace, setup.area, examples, force)
    # The config comes after those, so that a run which fails leaves a project that is still taken as new.
    changes += setup.changes + (workspace_changes(draft, is_new, force) if draft else [])
    if not dry_run:
        apply(changes)
    setup = replace(
        setup, changes=changes, warnings=setup.warnings + (member_warnings(draft) if draft else [])
    )
    next_command = "run it again without --dry-run" if dry_run else _next_command(workspace, examples)
    if any(each.best.failure for each in setup.trials.values()):
        next_command = f"make the checks pass, as shown above. Then {next_command}"
    (_report_json if as_json else _report)(workspace, setup, dry_run, next_command)


def _report_json(workspace: Workspace, setup: Setup, dry_run: bool, next_command: str) -> None:

    definition = workspace.definition
    say_json(
        {
            "root": str(workspace.root),
            "dryRun": dry_run,
            "files": [{"path": change.path, "action": change.action} for change in setup.changes],
            "agent": _agent(setup.config),
            "verify": setup.config.verify_commands,
            "workspace": definition
            and {
                "repos": {
                    id: {"path": str(member.root), "verify": setup.config.checks_in(id)}
                    for id, member in definition.members.items()
                },
                "configRoot": str(workspace.config_root),
                "taskPacketRepo": definition.packet_repo,
                "defaultRepo": definition.default_repo,
            },
            "trials": [trial_json(each, setup.config, repo) for repo, each in setup.trials.items()],
            "warnings": list(map(str, setup.warnings)),
            "next": next_command,
        }
    )


def _report(workspace: Workspace, setup: Setup, dry_run: bool, next_command: str) -> None:

    warn(setup.warnings)
    say(f"In {workspace.root}{', with nothing written' if dry_run else ''}:")
    for change in setup.changes:
        kept = "  (exists; --force overwrites it)" if change.action == "keep" and change.forcible else ""
        say(f"  {change.action:<9}  {change.path}{kept}")
    if definition := workspace.definition:
        say(f"Repositories: {', '.join(definition.members)}")
        say(
            f"Tasks: kept in {definition.packet_repo}; those that name none work in {definition.default_repo}"
        )
        say(f"Config: in {shown_path(workspace.root, workspace.config_root)}; --config-repo ID chooses where")
    try:
        say(f"Agent: {choose_agent(setup.config)}")
    except UserError as error:
        say(f"Agent: {error}\n  {error.hint}")
    for repo, checkout in _checkouts(workspace).items():
        say("\n".join(_toolchain_lines(setup.config, repo, checkout)))
        if trial := setup.trials.get(repo):
            for line in trial_lines(trial, setup.config, repo, workspace.root):
                say(line)
    say(f"Next: {next_command}")


def _toolchain_lines(config: "Config", repo: str, checkout: Path) -> Iterator[str]:

    none = f"none found, so {'work in it' if shown_id(repo) else 'batches'} will be unverified"
    yield f"Checks{in_repo(repo)}: " + (
        "; ".join(config.checks_in(repo)) or f"{none}\n  {how_to_verify(repo)}"
    )
    if commands := setup_commands(config, repo, checkout):
        yield f"Setup of each worktree{in_repo(repo)}: {'; '.join(commands)}"
    if copies := config.worktrees_in(repo).copy_files:
        yield f"Copied into each worktree{in_repo(repo)}: {', '.join(copies)}"
    patterns = config.worktrees_in(repo).link_files
    if environments := describe_environments(checkout, patterns):
        yield f"Python in each worktree{in_repo(repo)}: {environments}"
    if links := [pattern for pattern in patterns if not is_environment(checkout / pattern)]:
        yield f"Linked into each worktree{in_repo(repo)}, so agents can change it: {', '.join(links)}"


def _checkouts(workspace: Workspace) -> Mapping[str, Path]:
    """A project of one repository may be a folder in it, or have none yet."""
    return workspace.repositories() if workspace.definition else {SOLE_REPOSITORY: workspace.root}


def _new_config(
    workspace: Workspace, tasks_root: str | None, preset: Preset, *, tries: bool, can_ask: bool
) -> Setup:

    source, checkouts = json_source(workspace), _checkouts(workspace)
    area = starter_area(DEFAULT_TASKS_FOLDER if tasks_root is None else tasks_root)

    def configure(toolchains: Mapping[str, Toolchain]) -> "Config":
        return load_settings(workspace, {source: starter_config(area, None, toolchains, full=False)}).config

    toolchains, warnings = {}, []
    for repo, checkout in checkouts.items():
        toolchains[repo], unread = detect_toolchain(checkout)
        warnings += [Problem(labelled(repo, str(problem))) for problem in unread]
    try:
        trials, untried = try_toolchains(workspace, toolchains, checkouts, configure) if tries else ({}, [])
    except KeyboardInterrupt:
        hint = "run it again, or skip the trial with `taskplane init --no-trial`"
        raise UserError("the trial was stopped, and nothing was written", hint=hint, exit_code=130) from None
    warnings += untried
    for repo, trial in trials.items():
        best = trial.best.toolchain
        accepted = ask_about(offers(trial, configure(toolchains), repo), repo) if can_ask else {}
        toolchains[repo] = replace(best, test_commands=best.test_commands | accepted)
    # If the user's preferences name an agent, a detected one would hide it.
    agent = None if configure({}).default_agent else next(iter(installed_agents()), None)
    text = starter_config(area, agent, toolchains, full=preset is Preset.FULL)
    settings = load_settings(workspace, {source: text})
    change = Change(source.name, "overwrite" if source.exists else "create", partial(source.save, text))
    return Setup(settings.config, area, [change], warnings + settings.warnings, trials)


def _kept_config(workspace: Workspace, tasks_root: str | None) -> Setup:

    settings = load_settings(workspace, drafts={})
    areas = list(settings.config.task_runner.task_areas.values())
    if tasks_root is not None:
        areas = [area for area in areas if area.path == starter_area(tasks_root).path]
    if not areas:
        raise UserError(
            f"the project has a config already, and it has no area at {tasks_root}",
            hint="add one with `taskplane config taskAreas.NAME.path PATH`, or start afresh with --force",
        )
    changes = [Change(source.name, "keep") for source in project_sources(workspace) if source.exists]
    return Setup(settings.config, areas[0], changes, settings.warnings)


def _area_changes(workspace: Workspace, area: "Area", examples: bool, force: bool) -> list[Change]:

    root = workspace.root
    repo = workspace.definition.default_repo if workspace.definition else SOLE_REPOSITORY

    def write_context() -> None:
        (root / area.path).mkdir(parents=True, exist_ok=True)
        replace_text(root / area.path / CONTEXT_FILE, context_text(root, area))

    changes = [change_at(root, Path(area.path, CONTEXT_FILE).as_posix(), write_context, force)]
    for task, mission in example_tasks(area, repo) if examples else []:
        changes.append(change_at(root, task.folder, partial(_write_example, root, task, mission), force))
    return changes


def _write_example(root: Path, task: "Task", mission: str) -> None:

    for name in (STATUS_FILE, DONE_FILE):  # An example that has run starts afresh.
        (root / task.folder / name).unlink(missing_ok=True)
    write_task(root, task, mission)


def _agent(config: "Config") -> str | None:

    try:
        return choose_agent(config)
    except UserError:
        return None


def _next_command(workspace: Workspace, examples: bool) -> str:

    command = (
        "`taskplane orch all` runs the examples" if examples else '`taskplane new "TITLE"` writes a task'
    )
    try:
        if not workspace.definition:  # Its members are among the warnings.
            check_repository(workspace, SOLE_REPOSITORY)
        check_tmux()
    except UserError as error:
        return f"{describe(error)}. Then {command}"
    return command

"""`taskplane init`: gives a project its config and a folder for tasks."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from taskplane.agents.adapters.registry import installed_agents
from taskplane.cli.context import is_interactive, say_aside
from taskplane.cli.init.changes import FileAction, member_warnings, plan_change, workspace_changes
from taskplane.cli.init.examples import context_text, example_tasks
from taskplane.cli.init.report import InitPlan, linters_to_offer, print_json_report, print_report
from taskplane.cli.init.trial import Trial, detect_toolchain, project_checkouts, try_toolchains
from taskplane.cli.options import AsJson, NoSandbox, flag
from taskplane.engine.preflight import check_repository
from taskplane.hosts.required_programs import check_git, check_tmux
from taskplane.settings.detection.starter_config import Toolchain, starter_area, starter_config
from taskplane.settings.files.sources import json_source, project_sources
from taskplane.settings.loading import load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.models.task_runner import DEFAULT_TASKS_FOLDER, AreaSettings
from taskplane.settings.workspace.draft import InitFlags, draft_workspace
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.authoring.folders import write_task
from taskplane.tasks.task import CONTEXT_FILE, DONE_FILE, STATUS_FILE, Task
from taskplane.util.errors import Problem, UserError, describe
from taskplane.util.files import replace_users_text
from taskplane.util.roots import SOLE_REPOSITORY, in_repo, labelled


def init(
    preset: Annotated[
        Literal["minimal", "full"],
        Option(help="`minimal` writes only what differs from the defaults; `full` writes every setting."),
    ] = "minimal",
    tasks_root: Annotated[
        str | None, Option(metavar="PATH", help="The folder for tasks. Implies --no-examples.")
    ] = None,
    config_repo: Annotated[
        str | None, Option(metavar="ID", help="In a workspace, the repository for the config.")
    ] = None,
    examples: Annotated[
        bool | None, Option("--include-examples/--no-examples", help="Write two tasks that need no model.")
    ] = None,
    force: Annotated[bool, flag("--force", "Overwrite files that exist.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Show what would be written.")] = False,
    no_trial: Annotated[
        bool, flag("--no-trial", "Write the checks that it detects without running them.")
    ] = False,
    _no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Write a config, a folder for tasks, and two examples.

    It detects the agent, the test commands and what a worktree needs to run them, and keeps files that exist.

    It tries new checks in a fresh checkout of HEAD, and adds the setup that they lack.

    A folder of repositories becomes a workspace.
    """
    check_git()
    found = Workspace.find(Path.cwd())
    if not dry_run:
        found.prepare_to_read(say_aside)
    draft = draft_workspace(found, Path.cwd(), InitFlags(config_repo, tasks_root, force))
    workspace, folder = (draft, draft.tasks_folder) if draft else (found, tasks_root)
    is_new = force or not any(source.exists for source in project_sources(workspace))
    if is_new:
        run_trial, can_ask = not (dry_run or no_trial), not as_json and is_interactive()
        plan = _new_config(workspace, folder, full=preset == "full", run_trial=run_trial, can_ask=can_ask)
    else:
        plan = _existing_config(workspace, folder if tasks_root else tasks_root)
    if examples is None:
        has_tasks = draft and any((draft.root / plan.area.path).glob("*/PROMPT.md"))
        examples = is_new and tasks_root is None and (force or not has_tasks)
    changes = _area_changes(workspace, plan.area, examples, force)
    # The config is written after the task area, so that the project still counts as new after a failure.
    changes += plan.changes
    if draft:
        changes += workspace_changes(draft, is_new, force)
    if not dry_run:
        for change in changes:
            change.apply()
    plan = replace(plan, changes=changes, warnings=plan.warnings + (member_warnings(draft) if draft else []))
    next_command = "run it again without --dry-run" if dry_run else _next_command(workspace, examples)
    if any(trial.best.failure for trial in plan.trials.values()):
        next_command = f"make the checks pass, as shown above. Then {next_command}"
    report = print_json_report if as_json else print_report
    report(workspace, plan, dry_run, next_command)


def _new_config(
    workspace: Workspace, tasks_root: str | None, *, full: bool, run_trial: bool, can_ask: bool
) -> InitPlan:
    source, checkouts = json_source(workspace), project_checkouts(workspace)
    area = starter_area(DEFAULT_TASKS_FOLDER if tasks_root is None else tasks_root)

    def configure(toolchains: Mapping[str, Toolchain]) -> Config:
        return load_settings(workspace, {source: starter_config(area, None, toolchains, full=False)}).config

    toolchains, warnings = {}, []
    for repo, checkout in checkouts.items():
        toolchains[repo], unreadable = detect_toolchain(checkout)
        warnings += [Problem(labelled(repo, str(problem))) for problem in unreadable]
    trials: dict[str, Trial] = {}
    try:
        if run_trial:
            trials, untried = try_toolchains(workspace, toolchains, checkouts, configure)
            warnings += untried
    except KeyboardInterrupt:
        hint = "run it again, or skip the trial with `taskplane init --no-trial`"
        raise UserError("the trial was stopped, and nothing was written", hint=hint, exit_code=130) from None
    for repo, trial in trials.items():
        best = trial.best.toolchain
        offered = linters_to_offer(trial, configure(toolchains), repo) if can_ask else {}
        checks = dict(best.test_commands)
        for name, command in offered.items():
            if typer.confirm(f"`{command}` passes{in_repo(repo)}. Add it to the checks?", default=True):
                checks[name] = command
        toolchains[repo] = replace(best, test_commands=checks)
    # If the user's preferences name an agent, a detected one would hide it.
    agent = None if configure({}).default_agent else next(iter(installed_agents()), None)
    text = starter_config(area, agent, toolchains, full=full)
    settings = load_settings(workspace, {source: text})
    change = FileAction(source.name, "overwrite" if source.exists else "create", partial(source.save, text))
    return InitPlan(settings.config, area, [change], warnings + settings.warnings, trials)


def _existing_config(workspace: Workspace, tasks_root: str | None) -> InitPlan:
    settings = load_settings(workspace, drafts={})
    areas = list(settings.config.task_runner.task_areas.values())
    if tasks_root is not None:
        areas = [area for area in areas if area.path == starter_area(tasks_root).path]
    if not areas:
        raise UserError(
            f"the project has a config already, and it has no area at {tasks_root}",
            hint="add one with `taskplane config taskAreas.NAME.path PATH`, or start over with --force",
        )
    changes = [FileAction(source.name, "keep") for source in project_sources(workspace) if source.exists]
    return InitPlan(settings.config, areas[0], changes, settings.warnings)


def _area_changes(workspace: Workspace, area: AreaSettings, examples: bool, force: bool) -> list[FileAction]:
    root = workspace.root
    repo = workspace.definition.default_repo if workspace.definition else SOLE_REPOSITORY

    def write_context() -> None:
        replace_users_text(root / area.path / CONTEXT_FILE, context_text(root, area))

    def write_example(task: Task, mission: str) -> None:
        for name in (STATUS_FILE, DONE_FILE):  # An example that has run starts afresh.
            (root / task.folder / name).unlink(missing_ok=True)
        write_task(root, task, mission)

    changes = [plan_change(root, Path(area.path, CONTEXT_FILE).as_posix(), write_context, force)]
    if examples:
        for task, mission in example_tasks(area, repo):
            changes.append(plan_change(root, task.folder, partial(write_example, task, mission), force))
    return changes


def _next_command(workspace: Workspace, examples: bool) -> str:
    command = '`taskplane new "TITLE" --mission "TEXT"` writes a task'
    if examples:
        command = "`taskplane orch all` runs the examples"
    try:
        if not workspace.definition:  # The repositories of a workspace are checked by `member_warnings`.
            check_repository(workspace, SOLE_REPOSITORY)
        check_tmux()
    except UserError as error:
        return f"{describe(error)}. Then {command}"
    return command

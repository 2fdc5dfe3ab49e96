"""Runs the checks of `doctor --overnight` in order, and checks that the batch would start at all."""

from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from pathlib import Path

from taskplane.agents.selection import AgentSelector
from taskplane.cli.doctor.cluster import cluster_checks
from taskplane.cli.doctor.installation import basic_checks, blank_command_checks
from taskplane.cli.doctor.results import Check, failed_check
from taskplane.cli.doctor.scratch_lane import scratch_lane_checks
from taskplane.cli.doctor.target_batch import TargetBatch
from taskplane.cli.doctor.unattended_settings import settings_checks
from taskplane.core.events import Commits, Overrides, RunStarted
from taskplane.core.request_validation import check_previous_finished
from taskplane.core.state.batch import BatchState
from taskplane.journal.store import Journal
from taskplane.merge_queue.staging import find_origins
from taskplane.operations.batch_selection import BatchSelection, base_commits, select_batch
from taskplane.operations.caller import Caller
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.start import build_start_event
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem, UserError, with_details
from taskplane.util.text import counted, listed
from taskplane.views.next_steps import operator_needs, why_no_work_starts
from taskplane.views.status import batch_status
from taskplane.worktrees.run_paths import RunPaths

_PREREQUISITES = ("git", "workspace", "repository", "config", "sandbox")  # If one fails, no more is checked.


def overnight_checks(
    warnings: list[Problem], targets: Sequence[str], overrides: Overrides
) -> Generator[Check, None, None]:
    results = []
    for check in basic_checks(warnings):
        results.append(check)
        yield check
        if check.name == "sandbox":  # The remaining basic checks are done more thoroughly below.
            break
    if any(check.status == "failed" and check.name in _PREREQUISITES for check in results):
        return
    workspace = Workspace.find(Path.cwd())
    members = workspace.definition.members if workspace.definition else {}
    if uncloned := [repo for repo, member in members.items() if member.needs_clone]:
        finding = f"nothing can be tried before these are cloned: {listed(uncloned)}"
        yield Check("repository", "failed", finding, "clone them, or run a first task with `taskplane orch`")
        return
    batch, obstacles = _find_target_batch(workspace, targets, overrides)
    obstacles += blank_command_checks(batch.config)
    for check in chain(obstacles, settings_checks(batch), _cluster_checks(batch)):
        results.append(check)
        yield check
    commits = base_commits(find_origins(workspace, None))
    if batch.running:
        commits |= _staged_commits(batch.running.start)
    elif batch.tasks and all(check.status != "failed" for check in results):  # Avoid repeating a failure.
        try:
            # This caller prints no warnings, as the checks already show them.
            start = build_start_event(workspace, Caller(Path.cwd()), targets, overrides, None)
            commits |= _staged_commits(start)
            yield Check("batch", "ok", "`taskplane orch` would start it")
        except UserError as error:
            yield failed_check("batch", error)
    yield from scratch_lane_checks(batch, commits)


def _find_target_batch(
    workspace: Workspace, targets: Sequence[str], overrides: Overrides
) -> tuple[TargetBatch, list[Check]]:
    """Return the running batch, or else the one that the targets would start, with the checks on it."""
    config, tasks, checks = load_settings(workspace).config, list[Task](), []
    try:
        if running := _running_batch(workspace):
            tasks = [state.task for state in running.tasks.values() if state.ended_at is None]
            batch = TargetBatch(workspace, config, tasks, running.start.overrides, running)
            return batch, list(_progress_checks(workspace, running))
    except UserError as error:
        checks.append(failed_check("batch", error))
    try:
        selection = select_batch(workspace, config, targets)
        tasks = selection.tasks
        checks.append(_tasks_check(selection))
    except UserError as error:
        checks.append(failed_check("tasks", error))
    return TargetBatch(workspace, config, tasks, overrides, None), checks


def _cluster_checks(batch: TargetBatch) -> Iterator[Check]:
    configured = batch.config.cluster.effective_address(batch.overrides.cluster)
    if address := batch.running.cluster if batch.running else configured:
        selector = AgentSelector(batch.workspace, batch.config, batch.overrides.agent)
        yield from cluster_checks(selector, address, batch.tasks, logins=True)


def _tasks_check(selection: BatchSelection) -> Check:
    notes = [*selection.lines, *map(str, selection.warnings)]  # A task runs in spite of its warnings.
    if selection.tasks:
        return Check("tasks", "ok", with_details(f"{len(selection.tasks)} pending", notes))
    finding = with_details("none is pending", notes)
    return Check("tasks", "warning", finding, 'write one with `taskplane new "TITLE" --mission "TEXT"`')


def _running_batch(workspace: Workspace) -> BatchState | None:
    """Return the running batch, if any. Raise `UserError` if a stopped batch blocks the next one."""
    with Journal.open(workspace.journal) as journal:
        latest = journal.latest_batch()
    if latest and not latest.idle and engine_pid(workspace):
        return latest
    if latest:
        check_previous_finished(latest, None)
    return None


def _progress_checks(workspace: Workspace, batch: BatchState) -> Iterator[Check]:
    if reason := why_no_work_starts(batch):
        yield Check("batch", "failed", f"{batch.id} starts no work. {reason}", "see `taskplane orch-status`")
        return
    remaining = sum(state.ended_at is None for state in batch.tasks.values())
    yield Check("batch", "ok", f"{batch.id} is running, with {counted(remaining, 'task')} to go")
    for need in operator_needs(batch_status(batch, RunPaths.of(workspace, batch), engine_pid(workspace))):
        yield Check("batch", "warning", ": ".join(filter(None, (need.task_id, need.what))), need.how)


def _staged_commits(start: RunStarted | None) -> Commits:
    return {repo: origin.staged_commit for repo, origin in start.origins.items()} if start else {}

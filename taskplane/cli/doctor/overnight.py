"""Whether a batch will run unattended: the order of the checks, and whether it would start at all."""

import io
from collections.abc import Generator, Iterator, Sequence
from contextlib import redirect_stderr
from itertools import chain
from pathlib import Path

from taskplane.agents.selection import AgentSelector
from taskplane.cli.doctor.basics import basics, empty_commands
from taskplane.cli.doctor.check import Check, failure
from taskplane.cli.doctor.cluster import cluster_checks
from taskplane.cli.doctor.night import Night
from taskplane.cli.doctor.trial import trial
from taskplane.cli.doctor.waits import waits
from taskplane.cli.doctor.wakefulness import wakefulness
from taskplane.cli.starting import prepare_batch
from taskplane.core.events import Commits, Overrides, RunStarted
from taskplane.core.request_validation import check_room_for_next
from taskplane.core.state.batch import BatchState
from taskplane.engine.batch_selection import BatchSelection, base_commits, find_outset
from taskplane.engine.client import engine_pid
from taskplane.journal.store import Journal
from taskplane.merge_queue.staging import find_origins
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem, UserError, with_details
from taskplane.util.text import counted, listed
from taskplane.views.next_steps import needs, obstacle
from taskplane.views.status import batch_status
from taskplane.worktrees.run_paths import RunPaths

_GROUNDS = ("git", "workspace", "repository", "config")  # Without these, there is nothing to try.


def overnight_checks(
    warnings: list[Problem], targets: Sequence[str], overrides: Overrides
) -> Generator[Check, None, None]:
    found = []
    for check in basics(warnings):
        found.append(check)
        yield check
        if check.name == "config":  # What follows is done more thoroughly here.
            break
    if any(each.status == "failed" and each.name in _GROUNDS for each in found):
        return
    workspace = Workspace.find(Path.cwd())
    members = workspace.definition.members if workspace.definition else {}
    if absent := [id for id, member in members.items() if member.awaits_clone]:
        finding = f"nothing can be tried before these are cloned: {listed(absent)}"
        yield Check("repository", "failed", finding, "clone them, or run a first task with `taskplane orch`")
        return
    night, obstacles = _foresee(workspace, targets, overrides)
    obstacles += empty_commands(night.config)
    for check in chain(obstacles, waits(night), [wakefulness(night.config)], _cluster(night)):
        found.append(check)
        yield check
    commits = base_commits(find_origins(workspace, None))
    if night.running:
        commits |= _staged(night.running.start)
    elif night.tasks and all(each.status != "failed" for each in found):  # Or it would say the same again.
        try:
            with redirect_stderr(io.StringIO()):  # Its warnings are among the checks.
                commits |= _staged(prepare_batch(workspace, targets, overrides, None))
            yield Check("batch", "ok", "`taskplane orch` would start it")
        except UserError as error:
            yield failure("batch", error)
    yield from trial(night, commits)


def _foresee(workspace: Workspace, targets: Sequence[str], overrides: Overrides) -> tuple[Night, list[Check]]:
    """The batch that runs, or else the one that the targets would make."""
    config, tasks, checks = load_settings(workspace).config, list[Task](), []
    try:
        if running := _running(workspace):
            tasks = [state.task for state in running.tasks.values() if state.ended_at is None]
            night = Night(workspace, config, tasks, running.start.overrides, running)
            return night, list(_progress(workspace, running))
    except UserError as error:
        checks.append(failure("batch", error))
    try:
        outset = find_outset(workspace, config, targets)
        tasks = outset.tasks
        checks.append(_pending(outset))
    except UserError as error:
        checks.append(failure("tasks", error))
    return Night(workspace, config, tasks, overrides, None), checks


def _cluster(night: Night) -> Iterator[Check]:
    flags = night.overrides
    if address := night.running.cluster if night.running else night.config.cluster.chosen(flags.cluster):
        staffing = AgentSelector(night.workspace, night.config, flags.agent)
        yield from cluster_checks(staffing, address, night.tasks, logins=True)


def _pending(outset: BatchSelection) -> Check:
    notes = [*outset.lines, *map(str, outset.warnings)]  # A task runs in spite of its warnings.
    if tasks := outset.tasks:
        return Check("tasks", "ok", with_details(f"{len(tasks)} pending", notes))
    return Check(
        "tasks", "warning", with_details("none is pending", notes), 'write one with `taskplane new "TITLE"`'
    )


def _running(workspace: Workspace) -> BatchState | None:
    """Raises for a batch that stands still, and so in the way of the next."""
    with Journal.open(workspace.journal) as journal:
        latest = journal.latest_batch()
    if latest and not latest.rest and engine_pid(workspace):
        return latest
    if latest:
        check_room_for_next(latest, None)
    return None


def _progress(workspace: Workspace, batch: BatchState) -> Iterator[Check]:
    if why := obstacle(batch):
        yield Check("batch", "failed", f"{batch.id} starts no work. {why}", "see `taskplane orch-status`")
        return
    left = sum(state.ended_at is None for state in batch.tasks.values())
    yield Check("batch", "ok", f"{batch.id} is running, with {counted(left, 'task')} to go")
    for need in needs(batch_status(batch, RunPaths.of(workspace, batch), engine_pid(workspace))):
        yield Check("batch", "warning", ": ".join(filter(None, (need.task_id, need.what))), need.how)


def _staged(start: RunStarted | None) -> Commits:
    return {repo: origin.staged_commit for repo, origin in start.origins.items()} if start else {}

"""Holding what is to join a batch against the batch as it is now."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from taskplane.core.events import SyncRequested
from taskplane.core.request_validation import check_changeable
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import RETRIABLE, SETTLED
from taskplane.delivery.waiting_work import (
    WaitingWork,
    find_waiting,
    project_relative_folders,
    waiting_by_folder,
)
from taskplane.engine.preflight import check_agents
from taskplane.git.repository import Repository
from taskplane.operations.new_batch_event import caveats, check_checks
from taskplane.settings.loading import load_settings
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import TaskSelection, load_backlog
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem, UserError
from taskplane.worktrees.run_paths import RunPaths


def check_can_change(layout: RunPaths, batch: BatchState) -> None:
    """The engine would pause over a branch that is checked out, and bring back one that was deleted."""
    check_changeable(batch)
    branch = batch.names.orch_branch
    if batch.has_ended and not layout.has_branch(branch):
        raise UserError(f"{branch} is gone", hint="start a new batch with `taskplane orch all`")
    for repository in filter(Repository.exists, layout.repositories.values()):
        if folder := repository.checkout_of(branch):
            raise UserError(
                f"{branch} cannot move while it is checked out in {folder}",
                hint="run `git switch --detach` there, then this command again",
            )


def select_for(layout: RunPaths, batch: BatchState, targets: Sequence[str], cwd: Path) -> TaskSelection:
    """The tasks that are neither in the batch nor landed anywhere. Raises if they cannot run in it."""
    workspace, config = layout.workspace, load_settings(layout.workspace).config
    own = {state.task.folder for state in batch.tasks.values()}
    elsewhere = waiting_by_folder(find_waiting(workspace, batch.commits))
    done = _done_in(layout, batch.commits[layout.placement.repo])
    backlog = load_backlog(workspace, config, {*own, *elsewhere, *done})
    selection = backlog.select(targets, cwd, also_done=batch.tasks)
    tasks = selection.tasks
    lacking = {*_done_in(layout, "HEAD"), *elsewhere} - done - own
    _check_needs(batch, tasks, [task for task in backlog.tasks if task.folder in lacking], elsewhere)
    if new := [repo for task in tasks for repo in task.repos if repo not in batch.start.origins]:
        raise UserError(f"{new[0]} joined the workspace after the batch began", hint="start a new batch")
    check_agents(workspace, config, tasks, batch.overrides)
    check_checks(config, tasks)
    named, notes = {target.upper() for target in targets}, []
    for packet in sorted(selection.landed, key=lambda packet: packet.path):
        if packet.path in elsewhere and packet.path not in own:
            notes.append(Problem(elsewhere[packet.path].message_for([str(packet.id)])))
        elif str(packet.id).upper() in named and batch.statuses().get(str(packet.id)) in RETRIABLE:
            notes.append(
                Problem(f"{packet.id} is in the batch already; see `taskplane orch-retry {packet.id}`")
            )
        elif str(packet.id).upper() in named:
            notes.append(
                Problem(f"{packet.id} is {'in the batch' if packet.path in own else 'done'} already")
            )
    return replace(selection, warnings=[*notes, *selection.warnings, *caveats(config, tasks)])


def _check_needs(
    batch: BatchState, tasks: Sequence[Task], lacking: Sequence[Task], elsewhere: Mapping[str, WaitingWork]
) -> None:
    """What counts as done may be on the operator's branch only, or on that of an earlier batch."""
    needed = {id for task in tasks for id in task.dependencies}
    for task in (task for task in lacking if task.id in needed):
        ref = elsewhere[task.folder].branch if task.folder in elsewhere else "HEAD"
        raise UserError(
            f"{batch.names.orch_branch} lacks the work of {task.id}, which these tasks need",
            hint=f"run `taskplane orch-sync {ref}` first",
        )


def done_elsewhere(layout: RunPaths, batch: BatchState, sync: SyncRequested) -> tuple[str, ...]:
    """The batch would do such a task again."""
    commit = sync.commits.get(layout.placement.repo)
    done = _done_in(layout, commit) if commit else set()
    return tuple(id for id, s in batch.tasks.items() if s.stage not in SETTLED and s.task.folder in done)


def _done_in(layout: RunPaths, commit: str) -> set[str]:
    repository = layout.repositories[layout.placement.repo]
    return set(project_relative_folders(layout.workspace, repository, done_folders(repository, commit)))

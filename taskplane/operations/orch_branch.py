"""Changing what an orch branch is to hold: adding tasks, rejecting one, and bringing in a moved base."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from taskplane.core import events as e
from taskplane.core.answer_parsing import check_message_length
from taskplane.core.request_validation import check_changeable, find_task, tasks_to_revert
from taskplane.core.scheduling.graph import plan_waves
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import RETRIABLE, SETTLED
from taskplane.delivery import waiting_work
from taskplane.engine.batch_lock import batch_lock
from taskplane.engine.preflight import check_agents
from taskplane.git.repository import Repository
from taskplane.journal.queries import earlier_rejections
from taskplane.journal.store import Journal
from taskplane.merge_queue import operator_merges
from taskplane.merge_queue.staging import stage_folders
from taskplane.operations.caller import Caller
from taskplane.operations.new_batch_event import require_checks, unverified_warnings
from taskplane.operations.requests import FOLLOW_HINT, Receipt, receipt_for_work, request
from taskplane.operations.runs import RunReader, current_run, find_run_with
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.authoring.new_task import refuse_empty_templates
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import TaskSelection, load_backlog
from taskplane.tasks.task import Task
from taskplane.util.errors import Problem, UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True, kw_only=True)
class QueuedMerge(Receipt):
    """The receipt for a revert or a sync, which is now in the merge queue."""

    merge: e.OperatorMerge
    landed_message: str  # What to print once the merge has landed.


def add_to_batch(workspace: Workspace, caller: Caller, targets: Sequence[str]) -> Receipt:
    run = current_run(workspace)
    with locked_for_change(run, caller, "orch-add") as batch:
        selection = _select_tasks_to_add(run.paths, batch, targets, caller.cwd)
        caller.warn(selection.warnings)
        if not selection.tasks:
            return Receipt(run, "There is no task to add.")
        request(run, caller, _build_add_request(run.paths, batch, selection.tasks))
    ids, blocked = [task.id for task in selection.tasks], run.fresh_batch().waiting_behind("failed")
    caller.warn(f"{id} is blocked by {cause}" for id, cause in blocked.items() if id in ids)
    return receipt_for_work(run, f"Added {listed(ids, most=30)} to batch {run.id}.")


def reject_task(workspace: Workspace, caller: Caller, task: str, reason: str) -> QueuedMerge:
    """Queue the revert of a landed task and of its landed dependents."""
    check_message_length(reason := redacted(reason).strip())
    run = find_run_with(workspace, find_task, task)
    with locked_for_change(run, caller, "orch-reject") as batch:
        rejected, *dependents = ids = tasks_to_revert(batch, find_task(batch, task))
        removals = operator_merges.plan_removals(run.paths, batch, ids)
        with Journal.open(workspace.journal) as journal:
            latest = journal.latest_batch() or batch
        operator_merges.check_not_built_on(run.paths, rejected, removals[rejected], latest)
        for id, removal in reversed(removals.items()):
            operator_merges.check_not_copied(run.paths, batch, id, removal, can_sync=run.is_latest_batch())
        id = batch.new_merge_id(f"reject-{rejected}")
        revert = e.TaskRejected(id=id, task_id=rejected, reason=reason, removals=removals)
        which = f"{rejected}, with {listed(dependents, most=30)}," if dependents else rejected
        queued = _enqueue(run, caller, revert, f"{which} is off {batch.names.orch_branch}.")
    for id in ids:
        if run.paths.has_branch(batch.names.pull_request_branch(id)):
            caller.warn([f"a pull request of {id} stays open until you close it, or the task is redone"])
    return queued


def sync_base(workspace: Workspace, caller: Caller, ref: str | None = None) -> Receipt:
    """Queue the merge of `ref`, by default the base branch. Returns a `QueuedMerge` if anything is new."""
    run = current_run(workspace)
    with locked_for_change(run, caller, "orch-sync") as batch:
        batch.crossrepo.check_can_sync()
        branch = batch.names.orch_branch
        if not (sync := operator_merges.plan_sync(run.paths, batch, ref)):
            upstream = None if ref else operator_merges.unsynced_upstream(run.paths, batch)
            more = f" `taskplane orch-sync {upstream}` brings in what you have fetched." if upstream else ""
            return Receipt(run, f"{branch} has all of {ref or 'its base'} already.{more}")
        if done := _done_by_sync(run.paths, batch, sync):
            caller.warn([f"{sync.ref} has {listed(done)} as done, so the batch will skip that"])
            sync = sync.model_copy(update={"done": done})
        return _enqueue(run, caller, sync, f"{branch} now has {sync.ref}.")


@contextmanager
def locked_for_change(run: RunReader, caller: Caller, command: str) -> Iterator[BatchState]:
    """Yield the batch, which no other operation changes or integrates in the meantime."""
    with batch_lock(run.workspace, f"`taskplane {command}`", caller.notify):
        batch, paths = run.fresh_batch(), run.paths
        check_changeable(batch)
        # The engine would restore a deleted branch, and pause over one that is checked out.
        branch = batch.names.orch_branch
        if batch.has_ended and not paths.has_branch(branch):
            raise UserError(f"{branch} is gone", hint="start a new batch with `taskplane orch all`")
        for repository in filter(Repository.exists, paths.repositories.values()):
            if folder := repository.checkout_of(branch):
                raise UserError(
                    f"{branch} cannot move while it is checked out in {folder}",
                    hint="run `git switch --detach` there, then this command again",
                )
        yield batch


def _enqueue(run: RunReader, caller: Caller, merge: e.OperatorMerge, landed_message: str) -> QueuedMerge:
    mark = run.mark()
    request(run, caller, merge)
    title = run.fresh_batch().operator_merges[merge.id].subject.title
    message = f"{title}: that is in the merge queue, as {merge.id}."
    return QueuedMerge(run, message, FOLLOW_HINT, mark, merge=merge, landed_message=landed_message)


def _select_tasks_to_add(
    paths: RunPaths, batch: BatchState, targets: Sequence[str], cwd: Path
) -> TaskSelection:
    """Select the tasks that are neither in the batch nor landed anywhere. Raises if they cannot run."""
    workspace, config = paths.workspace, load_settings(paths.workspace).config
    own = {state.task.folder for state in batch.tasks.values()}
    elsewhere = waiting_work.waiting_by_folder(waiting_work.find_waiting(workspace, batch.commits))
    done = _done_folders(paths, batch.commits[paths.repo_layout.repo])
    backlog = load_backlog(workspace, config, {*own, *elsewhere, *done})
    selection = backlog.select(targets, cwd, also_done=batch.tasks)
    tasks = selection.tasks
    lacking = {*_done_folders(paths, "HEAD"), *elsewhere} - done - own
    needed = {id for task in tasks for id in task.dependencies}
    for task in backlog.tasks:
        # A finished dependency may be only on the operator's branch, or on that of an earlier batch.
        if task.folder in lacking and task.id in needed:
            ref = elsewhere[task.folder].branch if task.folder in elsewhere else "HEAD"
            raise UserError(
                f"{batch.names.orch_branch} lacks the work of {task.id}, which these tasks need",
                hint=f"run `taskplane orch-sync {ref}` first",
            )
    if new := [repo for task in tasks for repo in task.repos if repo not in batch.start.origins]:
        raise UserError(f"{new[0]} joined the workspace after the batch began", hint="start a new batch")
    refuse_empty_templates(workspace.root, tasks)
    check_agents(workspace, config, tasks, batch.overrides)
    require_checks(config, tasks)
    named, notes = {target.upper() for target in targets}, []
    for folder in sorted(selection.landed, key=lambda folder: folder.path):
        id = str(folder.id)
        if folder.path in elsewhere and folder.path not in own:
            notes.append(Problem(elsewhere[folder.path].message_for([id])))
        elif id.upper() in named and batch.statuses().get(id) in RETRIABLE:
            notes.append(Problem(f"{id} is in the batch already; see `taskplane orch-retry {id}`"))
        elif id.upper() in named:
            notes.append(Problem(f"{id} is {'in the batch' if folder.path in own else 'done'} already"))
    return replace(selection, warnings=[*notes, *selection.warnings, *unverified_warnings(config, tasks)])


def _done_by_sync(paths: RunPaths, batch: BatchState, sync: e.SyncRequested) -> tuple[str, ...]:
    """Return the open tasks that the sync brings in as done, which the batch must not do again."""
    commit = sync.commits.get(paths.repo_layout.repo)
    done = _done_folders(paths, commit) if commit else set()
    unlanded = (state for state in batch.tasks.values() if not (state.stage in SETTLED or state.has_landed))
    return tuple(state.id for state in unlanded if state.task.folder in done)


def _done_folders(paths: RunPaths, commit: str) -> set[str]:
    repository = paths.repositories[paths.repo_layout.repo]
    folders = done_folders(repository, commit)
    return set(waiting_work.project_relative_folders(paths.workspace, repository, folders))


def _build_add_request(paths: RunPaths, batch: BatchState, tasks: Sequence[Task]) -> e.TasksRequested:
    """Stage the tasks' folders as the operator has them. No ref moves yet."""
    before = batch.start.origins[paths.repo_layout.repo].staged_commit
    staged, ignored = stage_folders(paths.workspace, tasks, before, sign=batch.config.may_sign)
    with Journal.open(paths.workspace.journal) as journal:
        rejections = earlier_rejections(journal, tasks)
    return e.TasksRequested(
        tasks=tuple(tasks),
        waves=plan_waves(tasks),
        staged_before=before,
        staged_commit=staged,
        ignored_tasks=ignored,
        messages=rejections,
    )

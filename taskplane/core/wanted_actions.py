"""Which actions must be running, given the state.

They follow from the state alone. A new engine therefore resumes a batch by replaying the journal and
starting them, exactly as the old engine did after each event.
"""

import math
from collections.abc import Iterator

from taskplane.core import actions as a
from taskplane.core.decisions.merging import green_level
from taskplane.core.decisions.suite_review import first_unproven
from taskplane.core.scheduling.scheduler import next_workers
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED, MergeItem, OperatorMergeState, WorkItem


def wanted_actions(batch: BatchState) -> list[a.Action]:
    actions = [] if batch.idle else _work(batch)
    if batch.notifications.waiting:
        actions.append(a.Notify(batch.notifications.sent))
    return actions


def _work(batch: BatchState) -> list[a.Action]:
    actions: list[a.Action] = []
    for lane, id in batch.lanes.items():
        running = batch.work_item(id)
        actions.append(a.RunAttempt(id, running.last_attempt.number, lane, _grace(batch, running)))
    if batch.is_disk_full:
        actions.append(a.AwaitRoom())
    else:
        for item in batch.task_index.started_unlanded.values():
            if isinstance(item, MergeItem) and _needs_saving(batch, item):
                actions.append(a.SaveWork(item.id, item.last_attempt.number, item.work))
        if step := _queue_step(batch, more_to_come=bool(actions)):
            actions.append(step)
        actions += _early_bases(batch)
    actions = [action for action in actions if type(action).__name__ not in batch.failed_actions]
    return actions or [_last_step(batch)]


def _early_bases(batch: BatchState) -> Iterator[a.MergeEarlyBase]:
    for start in next_workers(batch) if batch.queue.waiting else ():
        if start.needs_base(batch):
            works = tuple((id, tuple(work.items())) for id, work in start.builds_on.items())
            yield a.MergeEarlyBase(start.state.id, tuple(batch.tips.items()), works, batch.config)


def _grace(batch: BatchState, item: WorkItem) -> float | None:
    if item.stage in SETTLED or item.id in batch.withheld or batch.lost_prerequisite(item):
        return 0
    if item.id in batch.exempt and not batch.is_disk_full:
        return None
    if batch.last_wave < 0 or (batch.abort and batch.abort.hard):
        return 0
    if batch.abort:
        return batch.config.orchestrator.failure.abort_grace_period
    return math.inf if batch.paused or batch.is_disk_full else None


def _needs_saving(batch: BatchState, item: MergeItem) -> bool:
    """Whether the work must be saved on a branch. Work that is about to land needs none."""
    if not item.unsaved or batch.queue.is_landing(item.id):
        return False
    if isinstance(item, OperatorMergeState):
        return item.stage == "held"  # The commits are the operator's own. The branch is for merging by hand.
    is_kept_back = batch.abort or item.awaits_agent or item.id in batch.withheld
    awaits_repair = batch.builds_on(item.id) and item.id not in batch.stackable()
    return bool(item.stage != "merging" or not batch.may_merge or is_kept_back or awaits_repair)


def _queue_step(batch: BatchState, *, more_to_come: bool) -> a.Action | None:
    """The merge queue's next action. They run one at a time, as they share the clean room."""
    queue = batch.queue
    if (intent := queue.intent) and not (batch.recovery.repairing and "Land" in batch.failed_actions):
        works = {id: batch.merge_item(id).work for id in intent.task_ids}
        return a.Land(intent.task_ids, intent, batch.tips, works)
    if batch.recovery.repairing:
        return a.Repair()
    if not batch.tips:
        if batch.tasks:
            return a.CreateBranches(batch.start.origins)
        return _check_baseline(batch) if _agent_awaits_baseline(batch) else None
    if not batch.may_merge:
        return None
    if batch.awaiting_folders and not queue.stack:
        return a.AddFolders()
    if batch.project and not queue.stack and batch.crossrepo.has_urgent_step:
        return a.Conduct(batch.project.changes)
    stackable = batch.stackable()
    lacks_baseline = batch.checks and queue.baseline is None
    if lacks_baseline and (more_to_come or stackable or _agent_awaits_baseline(batch)):
        return _check_baseline(batch)
    if queue.stack:
        return _check_stack(batch)
    if not stackable:
        return None
    queued = tuple(a.QueuedWork.of(batch, id) for id in stackable)
    return a.BuildStack(
        queued, frozenset(queue.seniors), dict(batch.withdrawn_work), batch.tips, batch.config
    )


def _agent_awaits_baseline(batch: BatchState) -> bool:
    """Whether an agent could start, if only the base had been checked."""
    if not (batch.awaits_baseline and (batch.may_start_work or batch.exempt & batch.task_index.unblocked)):
        return False
    if batch.project and not batch.project.ending:
        return True
    return bool(batch.task_index.unblocked)


def _check_baseline(batch: BatchState) -> a.Verify:
    return a.Verify(
        None,
        tuple(batch.commits.items()),
        tuple(batch.checks.items()),
        batch.effective_config,
        digests=tuple(batch.check_digests.values()),
        is_base=not batch.has_landed,
    )


def _check_stack(batch: BatchState) -> a.Verify | a.VerifyOldTests:
    queue, config, level = batch.queue, batch.effective_config, green_level(batch)
    editor = None if level is None else first_unproven(batch, level)
    candidate = editor or queue.next_to_check()
    checks = tuple(batch.checks_up_to(queue.stack.index(candidate)).items())
    id, commits = candidate.task_id, tuple(candidate.commits.items())
    if editor and not (editor.untestable or id in queue.old_test_results):
        trials = tuple(tuple(trial.items()) for trial in editor.with_old_tests)
        return a.VerifyOldTests(id, commits, checks, trials, config, queue.first_results())
    return a.Verify(id, commits, checks, config, tips=batch.tips, baseline=queue.baseline or ())


def _last_step(batch: BatchState) -> a.Action:
    """What to do when nothing else is running."""
    phase = batch.idle_phase()
    if batch.project:  # Its work stays on the orch branch, whatever `integration` says.
        return a.Conduct(batch.project.changes) if batch.needs_workflow_step else a.Rest(phase)
    is_automatic = batch.config.orchestrator.orchestrator.integration == "auto"
    if is_automatic and phase == "completed" and not (batch.integration or batch.integration_declined):
        return a.Integrate()
    return a.Rest(phase)

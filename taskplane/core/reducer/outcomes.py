"""How the outcomes of the engine's actions change the state."""

from collections.abc import Iterable
from typing import assert_never

from taskplane.core import events as e
from taskplane.core.check_selection import with_needs
from taskplane.core.models.check_results import CheckResults, failures, repos_of
from taskplane.core.state.batch import BatchState
from taskplane.core.state.notifications import Notice
from taskplane.core.state.task import TaskState
from taskplane.util.sleeps import Sleep


def apply_outcome(batch: BatchState, event: e.EngineEvent) -> None:
    queue, recovery = batch.queue, batch.recovery
    match event:
        case e.BranchesMoved():
            _move_branches(batch, event)
        case e.EarlyBaseMerged():
            batch.tasks[event.task_id].early.next_base = event.base
        case e.FoldersAdded():
            queue.keep_baseline()
            _advance_checked_tips(batch, event.tips, batch.tips.keys() - batch.checks.keys())
            batch.tips = event.tips
            batch.awaiting_folders = [id for id in batch.awaiting_folders if id not in event.task_ids]
        case e.WorkSaved():
            batch.merge_item(event.task_id).saved = event
        case e.BaselineChecked():
            _set_baseline(batch, event.results)
        case e.StackBuilt():
            _set_stack(batch, event)
        case e.StackChecked():
            _record_stack_check(batch, event)
        case e.OldTestsChecked():
            queue.old_test_results[event.task_id] = event.results
        case e.StackLanded():
            _land_stack(batch, event)
        case e.IntegrationDeclined():
            batch.integration_declined = event.reason
        case e.ActionFailed():
            _fail_action(batch, event)
        case e.Repaired():
            batch.failed_actions, recovery.repairing = {}, False
            recovery.close_question(None)
        case e.Notified():
            del batch.notifications.waiting[: event.through - batch.notifications.sent]
            batch.notifications.sent, batch.notifications.error = event.through, event.error
        case e.ConfigEdited():
            recovery.edited_config, recovery.config_warnings = event.config, event.warnings
        case e.TroubleSeen():
            pass  # The remedy that is chosen for it makes the changes.
        case e.TroubleOver():
            recovery.troubles.pop(event.symptom, None)
        case e.EngineRestarted():
            batch.engine_restarts += 1
        case e.MachineSlept():
            batch.sleeps.append(sleep := Sleep(event.start, event.end))
            for id in {*batch.lanes.values(), *queue.waiting}:
                batch.work_item(id).sleeps.append(sleep)
        case e.DeadlineReached():
            batch.deadline.is_reached, batch.exempt = True, set()
            batch.changed_since_idle |= not batch.idle
        case e.BatchRested():
            _become_idle(batch, event)
        case _:
            assert_never(event)


def _move_branches(batch: BatchState, event: e.BranchesMoved) -> None:
    queue = batch.queue
    queue.intent = None
    queue.forget()
    if not batch.tips and batch.start.reused_baseline and event.tips == batch.bases:
        queue.baseline, queue.is_reused = batch.start.reused_baseline, True
        _adopt_baseline(batch)
    batch.tips = event.tips
    batch.withdrawn_work |= {id: batch.tasks[id].work for id in (*event.unlanded, *event.reverted)}
    for id, repos in event.reverted.items():
        batch.tasks[id].handoff.lost += repos


def _set_baseline(batch: BatchState, results: CheckResults) -> None:
    _record_results(batch, results)
    if not batch.has_landed:
        batch.base_results = results
    baseline = batch.crossrepo.excusable(results, batch.passed_checks, batch.config_without_children)
    batch.queue.baseline, batch.queue.is_reused = baseline, False
    batch.red_before = tuple(result.name for result in baseline if result.status == "failed")
    _adopt_baseline(batch)


def _set_stack(batch: BatchState, event: e.StackBuilt) -> None:
    queue = batch.queue
    queue.seniors.update(event.order)
    queue.waiting = list(dict.fromkeys([*event.order, *queue.waiting]))
    queue.stack = list(event.candidates)
    for id, files in event.conflicts.items():
        merge = batch.merge_item(id).merge
        merge.conflicts, merge.last_conflict = files, files[0]
        merge.past_conflicts.update(files)
    below = event.onto
    for candidate in event.candidates:
        item = batch.merge_item(candidate.task_id)
        if candidate.commits != below:
            item.merge.stacked = below, candidate.commits
        if isinstance(item, TaskState):
            item.suite.changes = candidate.suite_changes
        below = candidate.commits


def _record_stack_check(batch: BatchState, event: e.StackChecked) -> None:
    queue = batch.queue
    _record_results(batch, event.results)
    queue.results[event.task_id] = event.results
    if queue.is_reused and failures(event.results):
        queue.baseline = None  # No task is blamed before the base has passed on this machine, now.


def _land_stack(batch: BatchState, event: e.StackLanded) -> None:
    batch.queue.land(event.task_ids)
    for id in event.task_ids:
        merge = batch.merge_item(id).merge
        before, after = merge.stacked or ({}, {})
        merges = {repo: top for repo, top in after.items() if top != before[repo]}
        if id in batch.tasks and (revision := batch.tasks[id].open_revision):
            revision.merges = merges
        else:
            merge.landed = merge.landed | merges
    _advance_checked_tips(batch, event.commits, batch.tips)
    batch.tips, batch.integration_declined, batch.has_landed = event.commits, None, True
    batch.recovery.repairs = []
    _adopt_baseline(batch)


def _record_results(batch: BatchState, results: CheckResults) -> None:
    batch.flaky.update(name for result in results for name in result.flaky)
    batch.passed_checks.update(result.name for result in results if result.status == "passed")
    for repo in repos_of(results):
        batch.last_checks[repo] = [result for result in results if result.repo == repo]


def _advance_checked_tips(batch: BatchState, tips: e.Commits, repos: Iterable[str]) -> None:
    """Call this before the tips move. A commit that bypassed the queue stays unchecked under later ones."""
    batch.checked_tips |= {repo: tips[repo] for repo in repos if batch.tips[repo] == batch.checked_tips[repo]}


def _adopt_baseline(batch: BatchState) -> None:
    """Record what the queue's new baseline proves about the orch branches and the checks."""
    baseline = batch.queue.baseline
    if baseline is None:
        return
    batch.tip_results = baseline
    if not failures(baseline):
        covered = with_needs(batch.effective_config, repos_of(baseline))
        batch.checked_tips |= {repo: tip for repo, tip in batch.tips.items() if repo in covered}
    batch.changed_since_idle |= bool(batch.stopping_failures)
    red = repos_of(batch.configured_failures(baseline))
    for repo, digest in batch.check_digests.items():
        if repo in red:
            batch.proven_checks.discard(digest)
        else:
            batch.proven_checks.add(digest)


def _fail_action(batch: BatchState, event: e.ActionFailed) -> None:
    batch.failed_actions[event.action] = event.reason
    if event.symptom is None:
        batch.paused = True
        batch.notify(Notice("attention", f"the batch pauses: {event.reason}"))
    if event.action == "Repair":
        batch.recovery.repairing = False
        batch.recovery.close_question(None)
    if event.action == "Land" and not event.half_done:
        batch.queue.intent = None  # The stack and its results stay, so it will be accepted again.


def _become_idle(batch: BatchState, event: e.BatchRested) -> None:
    batch.idle = event
    batch.recovery.troubles.pop("lost_head", None)
    if not batch.integration:
        batch.ended_at = None
    if event.phase == "paused":
        batch.paused |= batch.deadline.is_reached
    else:
        batch.ended_at = batch.ended_at or event.time
    if batch.changed_since_idle and (notice := _idle_notice(batch, event.phase)):
        batch.notify(notice)
    batch.changed_since_idle = False


def _idle_notice(batch: BatchState, phase: e.Phase) -> Notice | None:
    if phase == "paused":
        if red := batch.stopping_failures:
            return Notice("attention", f"the batch pauses: on its branch, {red[0]}")
        if batch.over_budget:
            return Notice("attention", "the batch pauses: its budget is spent")
        if batch.deadline.is_reached:
            return Notice("attention", "the batch pauses: it was to run until", batch.deadline.time)
        return None  # The operator asked for the pause, or has been notified of its cause.
    if batch.project and (ending := batch.project.ending):
        how = f"has stopped with {ending.stop}" if ending.stop else "is complete"
        return Notice("ended", f"the project {batch.project.request.slug} {how}: {ending.outcome}")
    landed = sum(state.stage == "succeeded" for state in batch.tasks.values())
    return Notice("ended", f"the batch has ended as {phase}: {landed} of {len(batch.tasks)} landed")

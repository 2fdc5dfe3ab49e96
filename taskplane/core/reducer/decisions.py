"""How the core's own decisions change the state."""

from dataclasses import replace
from typing import assert_never

from taskplane.core import events as e
from taskplane.core.reducer.revisions import drop_revision, forget_revisions
from taskplane.core.scheduling.file_scopes import covered_by
from taskplane.core.state.batch import BatchState
from taskplane.core.state.notifications import Notice
from taskplane.core.state.recovery import Recovery
from taskplane.core.state.task import EarlyStart, TaskState
from taskplane.core.state.work_item import AttemptState, MergeItem, OperatorMergeState


def apply_decision(batch: BatchState, event: e.DecisionEvent) -> None:
    match event:
        case e.TaskAssigned():
            _assign(batch, event)
        case e.TaskRequeued():
            _requeue(batch, event)
        case e.TaskFailed():
            batch.move(batch.work_item(event.task_id), "failed", event.reason, event.time)
            if event.last_wave is not None:
                batch.wave_limits[event.task_id] = event.last_wave
        case e.TaskHeld():
            _hold(batch, event)
        case e.MergeRejected():
            handoff = batch.tasks[event.task_id].handoff
            handoff.rejection, handoff.owes_call = event, True
            batch.reduced_depth = batch.early_start_depth // 2
        case e.SuiteReviewRequested():
            suite = batch.tasks[event.task_id].suite
            suite.last_request, suite.is_open, suite.verdict = event, True, None
            batch.queue.unstack([event.task_id])
        case e.MergeRequeued():
            item = batch.merge_item(event.task_id)
            batch.move(item, "merging")
            item.hold, item.merge.was_held, item.merge.is_requested = None, False, True
        case e.StackAccepted():
            batch.queue.intent = event
        case e.TaskLanded():
            _land(batch, event)
        case e.WorkTakenOff():
            _take_off(batch, event)
        case e.RevisionDropped():
            drop_revision(batch, event)
        case e.WaveEnded():
            batch.ended_waves.add(event.number - 1)
        case e.RemedyChosen():
            _take_remedy(batch, event)
        case e.QuestionAsked():
            batch.recovery.questions[event.id] = event
            batch.recovery.asked += 1
            about = f" about {event.task_id}" if event.task_id else ""
            batch.notify(Notice("attention", f"question {event.id}{about}: {event.evidence}"))
        case e.QuestionSettled():
            _settle_question(batch, event)
        case e.ContractChanged():
            project = batch.project
            assert project
            project.crossrepo_spec = project.crossrepo_spec.with_contract(event.contract)
            project.has_stale_files = True
            project.amendments.append(event)
            project.amended[event.contract.name] += 1
            project.changes += 1
        case _:
            assert_never(event)


def _assign(batch: BatchState, event: e.TaskAssigned) -> None:
    item = batch.work_item(event.task_id)
    if event.role not in e.QUEUE_ROLES:
        batch.move(item, "running")
        item.hold = None
    if isinstance(item, MergeItem):
        item.merge.is_requested = False
        if event.role not in e.QUEUE_ROLES:
            item.merge.was_held = False
    if event.role == "supervisor":
        batch.tasks[item.id].handoff.advice = None
    if event.role == "worker":
        _start_worker(batch, batch.tasks[item.id], event)
    item.started_at = item.started_at or event.time
    item.last_attempt = AttemptState(event.attempt, event.role, event.lane, assigned_at=event.time)
    batch.lanes[event.lane] = item.id
    batch.used_lanes.add(event.lane)
    batch.lane_placements.pop(event.lane, None)


def _start_worker(batch: BatchState, state: TaskState, event: e.TaskAssigned) -> None:
    early = state.early
    if event.builds_on and early.next_base:
        early.bases.append(early.next_base)
    early.builds_on, early.next_base = event.builds_on, None
    for file, others in event.shares.items():
        state.shared_files.setdefault(file, set()).update(others)
        for other in others:
            batch.tasks[other].shared_files.setdefault(file, set()).add(state.id)


def _requeue(batch: BatchState, event: e.TaskRequeued) -> None:
    item = batch.work_item(event.task_id)
    batch.move(item, "pending", event.reason)
    if event.cost == "retry":
        item.retries += 1
        item.total_retries += 1
    if isinstance(item, MergeItem):
        item.merge.was_held = False


def _hold(batch: BatchState, event: e.TaskHeld) -> None:
    item = batch.work_item(event.task_id)
    if isinstance(item, MergeItem):
        needs_worker = isinstance(item, TaskState) and item.handoff.rejection is not None
        item.merge.was_held = item.stage in ("merging", "succeeded") and not needs_worker
    item.hold = event.cause
    batch.move(item, "held", event.reason)
    # Any other hold comes with a question, which has a notice of its own.
    if event.cause in e.ENDED_BY_RESUMING or isinstance(item, OperatorMergeState):
        batch.notify(Notice("attention", f"{item.id} is held: {event.reason}"))


def _land(batch: BatchState, event: e.TaskLanded) -> None:
    item = batch.merge_item(event.task_id)
    reason = "\n".join(filter(None, [event.reason, item.merge.merger_note]))
    batch.move(item, "succeeded", reason, event.time)
    item.saved, item.verified = None, event.verified
    if isinstance(item, TaskState):
        item.handoff.rejected_work = {}
        if revision := item.open_revision:
            revision.outcome = "landed"
        _release_early_starters(batch, item)
        _record_overlaps(batch, item, event.time)


def _release_early_starters(batch: BatchState, landed: TaskState) -> None:
    landed.early = EarlyStart()
    for state in batch.started_tasks:
        state.early.builds_on = tuple(id for id in state.early.builds_on if id != landed.id)
    if batch.reduced_depth is not None:
        batch.reduced_depth = batch.early_start_depth + 1


def _record_overlaps(batch: BatchState, landed: TaskState, time: int) -> None:
    """Of two tasks that overlap, only the one that lands second can have a conflict."""
    conflicts, layout = landed.merge.past_conflicts, batch.start.placement
    for file, others in landed.shared_files.items():
        if any(batch.tasks[id].has_landed for id in others):
            has_conflicted = bool(conflicts and covered_by([file], conflicts, landed.task.repos, layout))
            batch.overlaps.add(file, e.FileOverlap(time=time, has_conflicted=has_conflicted))
    landed.shared_files = {}


def _take_off(batch: BatchState, event: e.WorkTakenOff) -> None:
    state = batch.tasks[event.task_id]
    batch.move(state, "pending")
    forget_revisions(state)
    state.work, state.verified, state.suite.approved_edits = event.work, None, frozenset()
    rejected_work = event.work if event.is_rejected else {}
    state.handoff = replace(state.handoff, trace=None, owes_call=True, rejected_work=rejected_work)
    # The last step's approval covers the whole task, and the operator has overruled it.
    earlier_steps = {step.key for step in state.task.steps[:-1]}
    state.void_reviews(unless=lambda review: review.kind == "plan" or review.step_key in earlier_steps)


def _take_remedy(batch: BatchState, chosen: e.RemedyChosen) -> None:
    recovery = batch.recovery
    recovery.close_question(chosen.task_id)
    if chosen.symptom != "config_edited":
        recovery.history.append(Recovery.model_validate(chosen, from_attributes=True))
    if chosen.remedy == "repair":
        recovery.repairing = True
        recovery.repairs.append(chosen.symptom)
    if chosen.task_id:
        item = batch.merge_item(chosen.task_id)
        item.remedies.append(chosen)
        item.needs_operator = False
        if isinstance(item, TaskState):
            _take_task_remedy(batch, item, chosen)
    elif chosen.remedy in ("wait", "keep"):
        recovery.troubles[chosen.symptom] = chosen.evidence
        batch.notify(Notice("attention", f"{chosen.why}: {chosen.evidence}"))


def _take_task_remedy(batch: BatchState, state: TaskState, chosen: e.RemedyChosen) -> None:
    if chosen.remedy in ("guide", "consult", "refer"):
        state.referral = chosen
    elif state.referral and (chosen.symptom == state.referral.symptom or chosen.remedy == "start-over"):
        state.referral = None  # Any other remedy only restarts a supervisor agent whose lane was lost.

    if chosen.remedy == "start-over":
        state.start_over()
    elif chosen.remedy == "add-segment" and (wanted := state.wanted_segment):
        state.replace_task(state.task.with_step(wanted.step, wanted.position))
        state.wanted_segment, state.handoff.crash = None, ""
        batch.recompute()

    if chosen.symptom in ("reverted", "unlanded"):
        forget_revisions(state)
    if chosen.symptom == "reverted":
        crash = f"the task {chosen.evidence}"
        state.handoff = replace(state.handoff, owes_call=True, crash=crash, trace=None)
    elif chosen.symptom == "test_failed":  # A new worker starts from the tester's findings.
        state.handoff = replace(state.handoff, crash="", trace=None)
    elif chosen.symptom in ("review_deadlock", "rejected"):
        state.void_reviews(unless=lambda review: review.passed)


def _settle_question(batch: BatchState, event: e.QuestionSettled) -> None:
    assert batch.project
    batch.project.settled_questions.append(event)
    batch.project.changes += 1
    asker = batch.tasks.get(event.inquiry.task_id or "")
    if asker and asker.referral and asker.referral.remedy == "refer":  # The answer comes as a message.
        asker.referral, asker.handoff.crash, asker.reason = None, "", "its question is answered"

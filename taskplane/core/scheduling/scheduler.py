"""Which work starts next, in which role and in which lane."""

from collections.abc import Sequence
from itertools import chain, count

from taskplane.core.events import JobRole, TaskAssigned
from taskplane.core.scheduling.start_rules import StartRules
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, MergeItem, WorkItem


def assign_lanes(batch: BatchState) -> list[TaskAssigned]:
    if not (batch.tips or batch.consultations) or not batch.may_call_agents or batch.recovery.repairing:
        return []
    has_baseline = not batch.awaits_baseline
    may_start = batch.may_start_work and has_baseline
    # Only workers count against the limit, so the other roles of a batch get the lanes past it.
    past_limit = batch.max_lanes + 1
    groups: list[tuple[JobRole, Sequence[WorkItem], int]] = [
        ("worker", _for_workers(batch) if has_baseline else [], 1),
        ("merger", _for_mergers(batch), past_limit),
        ("reviewer", _for_reviewers(batch), past_limit),
        ("supervisor", _for_supervisor(batch) if has_baseline else [], past_limit),
        ("consultant", _for_consultants(batch) if may_start else [], 1),
    ]
    taken, withheld, assignments = set(batch.lanes), batch.withheld, []
    for role, items, first_lane in groups:
        for item in items:
            if item.id in withheld:
                continue
            earlier = _lane_of_conversation(batch, item) if role == "worker" else []
            lane = next(lane for lane in chain(earlier, count(first_lane)) if lane not in taken)
            taken.add(lane)
            attempt, repos = item.last_attempt.number + 1, item.subject.repos
            assignments.append(
                TaskAssigned(task_id=item.id, attempt=attempt, lane=lane, role=role, repos=repos)
            )
    return assignments


def _lane_of_conversation(batch: BatchState, item: WorkItem) -> list[int]:
    """A worker can continue its conversation only in the same lane."""
    trace = batch.tasks[item.id].handoff.trace
    return [trace.lane] if trace and trace.conversation and trace.lane <= batch.max_lanes else []


def _for_workers(batch: BatchState) -> list[TaskState]:
    """The tasks to start. None shares a file with another, or with a task in a lane or in the merge queue."""
    workers = sum(batch.work_item(id).last_attempt.role == "worker" for id in batch.lanes.values())
    # The operator is waiting for these, so they wait for neither a lane nor a file.
    wanted = [batch.tasks[id] for id in sorted(batch.exempt & batch.task_index.unblocked)]
    if by_hand := [state for state in wanted if state.take_over and not state.unsaved]:
        return by_hand
    free_lanes = batch.max_lanes - workers
    if free_lanes <= 0 or not (batch.may_start_work or wanted):
        return []
    rules, chosen = StartRules(batch), list[TaskState]()
    unblocked = sorted(
        batch.task_index.unblocked - batch.withheld,
        key=lambda id: (id not in batch.exempt, not batch.tasks[id].work, rules.order.ranks[id]),
    )
    for state in (batch.tasks[id] for id in unblocked):
        if rules.batch_obstacle(state):
            continue
        if not rules.own_obstacle(state):
            chosen.append(state)
            rules.claim_files(state)
            if len(chosen) == free_lanes:
                break
        elif state.work:  # It has edited these files already, and will continue from there.
            rules.claim_files(state)
    return chosen


def _for_mergers(batch: BatchState) -> list[MergeItem]:
    """Conflicts in one file take turns, as a resolution that is made meanwhile would conflict again."""
    withheld, busy = batch.withheld, set(batch.lanes.values())
    queued = [batch.merge_item(id) for id in batch.queue.waiting if id not in withheld]
    stackable = (batch.merge_item(id).merge for id in batch.stackable())
    claimed = {file for merge in stackable if merge.resolution for file in merge.resolved_files}
    claimed |= {file for item in queued if item.id in busy for file in item.merge.conflicts}
    chosen = []
    for item in queued:
        if _may_call(batch, "merger", item):
            conflicts, is_saved = item.merge.conflicts, item.id in batch.operator_merges or not item.unsaved
            if conflicts and is_saved and claimed.isdisjoint(conflicts):
                chosen.append(item)
            claimed.update(conflicts)
    return chosen


def _for_reviewers(batch: BatchState) -> list[TaskState]:
    busy = set(batch.lanes.values())
    queued = (batch.tasks[id] for id in batch.queue.waiting if id in batch.tasks and id not in busy)
    return [state for state in queued if state.suite.request and _may_call(batch, "reviewer", state)]


def _for_supervisor(batch: BatchState) -> list[TaskState]:
    waiting = (state for state in batch.started_tasks if state.stage == "pending" and not state.unsaved)
    allowed = (state for state in waiting if batch.may_start_work or state.id in batch.exempt)
    return [state for state in allowed if state.referral and state.referral.remedy != "refer"]


def _for_consultants(batch: BatchState) -> list[ConsultationState]:
    """The coordinator's questions take turns, so that each answer can take the earlier ones into account."""
    unanswered = [item for item in batch.consultations.values() if item.stage in ("pending", "running")]
    questions = [item for item in unanswered if item.consultation.inquiry]
    later = {item.id for item in sorted(questions, key=lambda item: item.stage != "running")[1:]}
    return [item for item in unanswered if item.stage == "pending" and item.id not in later]


def _may_call(batch: BatchState, role: JobRole, item: MergeItem) -> bool:
    """Past the deadline, work in the merge queue still gets one try in each role."""
    has_tried = item.last_attempt.role == role and batch.deadline.is_by(item.last_attempt.assigned_at)
    return batch.may_start_work or item.id in batch.exempt or (batch.may_finish_work and not has_tried)

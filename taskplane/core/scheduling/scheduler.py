"""Which work starts next, in which role and in which lane."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, islice

from taskplane.core.events import JobRole, TaskAssigned
from taskplane.core.scheduling.early_start import FinishedWork, current_base
from taskplane.core.scheduling.start_rules import SharedFiles, StartRules
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, MergeItem, WorkItem


@dataclass(frozen=True)
class WorkerStart:
    state: TaskState
    builds_on: FinishedWork = field(default_factory=dict)
    shares: SharedFiles = field(default_factory=dict)

    def needs_base(self, batch: BatchState) -> bool:
        """Whether its prerequisites' work must be merged first. Its lane is kept free meanwhile."""
        return bool(self.builds_on) and not current_base(batch, self.state, self.builds_on)


def assign_lanes(batch: BatchState) -> list[TaskAssigned]:
    if not _may_assign(batch):
        return []
    starts = {start.state.id: start for start in next_workers(batch) if not start.needs_base(batch)}
    has_baseline = not batch.awaits_baseline
    may_start = batch.may_start_work and has_baseline
    # Only workers count against the limit, so the other roles of a batch get the lanes past it.
    past_limit = batch.max_lanes + 1
    groups: list[tuple[JobRole, Sequence[WorkItem], int]] = [
        ("worker", [start.state for start in starts.values()], 1),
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
            assigned = TaskAssigned(task_id=item.id, attempt=attempt, lane=lane, role=role, repos=repos)
            if start := starts.get(item.id):
                assigned = assigned.model_copy(
                    update={"builds_on": (*start.builds_on,), "shares": start.shares}
                )
            assignments.append(assigned)
    return assignments


def _may_assign(batch: BatchState) -> bool:
    return bool(batch.tips or batch.consultations) and batch.may_call_agents and not batch.recovery.repairing


def _lane_of_conversation(batch: BatchState, item: WorkItem) -> list[int]:
    """A worker can continue its conversation only in the same lane."""
    trace = batch.tasks[item.id].handoff.trace
    return [trace.lane] if trace and trace.conversation and trace.lane <= batch.max_lanes else []


def next_workers(batch: BatchState) -> list[WorkerStart]:
    """Return the tasks that get the free lanes."""
    if not _may_assign(batch) or batch.awaits_baseline:
        return []
    workers = sum(batch.work_item(id).last_attempt.role == "worker" for id in batch.lanes.values())
    # The operator is waiting for these, so they wait for neither a lane nor a file.
    wanted = [batch.tasks[id] for id in sorted(batch.exempt & batch.task_index.unblocked)]
    if by_hand := [WorkerStart(state) for state in wanted if state.take_over and not state.unsaved]:
        return by_hand
    free_lanes = batch.max_lanes - workers
    if free_lanes <= 0 or not (batch.may_start_work or wanted):
        return []
    return list(islice(_in_start_order(batch), free_lanes))


def _in_start_order(batch: BatchState) -> Iterator[WorkerStart]:
    """Yield the tasks that can start. Those that share a file with another come last."""
    rules, overlapping = StartRules(batch), []
    ready = sorted(
        {*batch.task_index.unblocked, *rules.early} - batch.withheld - {*batch.lanes.values()},
        key=lambda id: (id not in batch.exempt, not batch.tasks[id].work, rules.order.ranks[id]),
    )

    def start(state: TaskState) -> WorkerStart:
        chosen = WorkerStart(state, rules.early.get(state.id, {}), rules.shared_files(state))
        rules.claim_files(state)
        return chosen

    for state in (batch.tasks[id] for id in ready):
        if rules.batch_obstacle(state):
            continue
        if rules.own_obstacle(state):
            if state.work:  # It has edited these files already, and will continue from there.
                rules.claim_files(state)
        elif rules.shared_files(state) and not (state.work or state.id in batch.exempt):
            overlapping.append(state)
        else:
            yield start(state)
    yield from (start(state) for state in overlapping if not rules.own_obstacle(state))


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

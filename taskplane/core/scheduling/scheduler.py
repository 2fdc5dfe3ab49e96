"""Which tasks start next, and in which lanes."""

from itertools import count

from taskplane.core.events import JobRole, TaskAssigned
from taskplane.core.scheduling.classification import worker_key
from taskplane.core.scheduling.precedence import Precedence
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState


class Scheduler:
    """Holds what is worth computing once for a given set of tasks and settings."""

    def __init__(self, batch: BatchState) -> None:
        self._batch = batch
        assignment = batch.config.orchestrator.assignment
        order = Precedence([state.task for state in batch.tasks.values()], batch.config)
        self._files = order.files
        self._places = order.places({task.id: assignment.size_weights[task.size] for task in order.tasks})

    def assignments(self) -> list[TaskAssigned]:
        batch = self._batch
        if not (batch.tips or batch.consultations) or not batch.can_call or batch.supervision.repairing:
            return []
        room = batch.max_lanes - sum(batch.state_of(id).role == "worker" for id in batch.lanes.values())
        # Only workers count against the limit, so the others get the lanes past it.
        past_limit = batch.max_lanes + 1
        groups: list[tuple[JobRole, list[TaskState], int]] = [
            ("merger", self._to_resolve(), past_limit),
            ("reviewer", self._to_review(), past_limit),
        ]
        if batch.starts_work and not batch.awaits_baseline:
            groups = [
                ("worker", self._to_start(room) if room > 0 else [], 1),
                *groups,
                ("supervisor", list(filter(_needs_advice, batch.frontier.stirred.values())), past_limit),
                ("consultant", self._to_consult(), 1),
            ]
        taken, withheld, found = set(batch.lanes), batch.withheld, []
        for role, states, first in groups:
            for state in (state for state in states if state.task.id not in withheld):
                taken.add(lane := next(lane for lane in count(first) if lane not in taken))
                found.append(
                    TaskAssigned(
                        task_id=state.task.id,
                        attempt=state.attempt + 1,
                        lane=lane,
                        role=role,
                        repos=state.task.repos,
                    )
                )
        return found

    def _may_call(self, role: JobRole, state: TaskState) -> bool:
        """For a task in the queue. Past the deadline, finished work still gets one try in each role."""
        batch = self._batch
        has_tried = state.role == role and batch.deadline.is_by(state.assigned_at)
        return batch.starts_work or state.task.id in batch.exempt or (batch.finishes_work and not has_tried)

    def _to_review(self) -> list[TaskState]:
        batch = self._batch
        queued = (batch.state_of(id) for id in batch.queue.waiting if id not in batch.lanes.values())
        return [state for state in queued if state.suite_review and self._may_call("reviewer", state)]

    def _to_consult(self) -> list[TaskState]:
        """Questions take turns, so that each answer can go by those before it."""
        under_way = [
            each for each in self._batch.consultations.values() if each.stage in ("pending", "running")
        ]
        questions = [each for each in under_way if each.consultation and each.consultation.inquiry]
        later = {each.task.id for each in sorted(questions, key=lambda each: each.stage != "running")[1:]}
        return [each for each in under_way if each.stage == "pending" and each.task.id not in later]

    def _to_resolve(self) -> list[TaskState]:
        """Conflicts in one file take turns: a resolution made meanwhile would conflict again."""
        batch = self._batch
        withheld = batch.withheld
        queued = [batch.state_of(id) for id in batch.queue.waiting if id not in withheld]
        busy = set(batch.lanes.values())
        resolved = map(batch.state_of, batch.stackable())
        claimed = {file for s in resolved if s.resolution for file in s.resolved_files}
        claimed |= {file for s in queued if s.task.id in busy for file in s.conflicts}
        chosen = []
        for state in (state for state in queued if self._may_call("merger", state)):
            is_safe = state.errand or not state.unsaved
            if state.conflicts and is_safe and claimed.isdisjoint(state.conflicts):
                chosen.append(state)
            claimed.update(state.conflicts)
        return chosen

    def _to_start(self, room: int) -> list[TaskState]:
        """No two have a file in common, nor has any with a task that is in a lane or in the queue."""
        batch = self._batch
        # A failed or held task holds no file and no wave, so it never stops the others.
        withheld = batch.withheld
        unblocked = sorted(
            batch.frontier.unblocked - withheld, key=lambda id: (not batch.tasks[id].work, self._places[id])
        )
        under_way = (*batch.lanes.values(), *batch.queue.waiting)
        active = [id for id in under_way if id in batch.tasks and id not in withheld]
        last_wave = batch.last_wave
        if batch.schedule == "waves":
            last_wave = min([last_wave, *(batch.tasks[id].wave for id in unblocked + active)])

        claimed = {file for id in active for file in self._files[id]}
        stirred = (state for id, state in batch.frontier.stirred.items() if id in batch.tasks)
        unavailable = {worker_key(state.task, batch.config) for state in stirred if _lacks_worker(state)}
        outdated = {state.task.id for state in batch.outdated().values()}  # A follow-up is about to be added.
        lacking_folders, chosen = set(batch.lacking_folders), list[TaskState]()
        for id in unblocked:
            state = batch.tasks[id]
            if (
                claimed.isdisjoint(self._files[id])
                and state.wave <= last_wave
                and not (state.unsaved or state.referral or state.lacks_plan)
                and id not in lacking_folders
                and not (unavailable and worker_key(state.task, batch.config) in unavailable)
                and outdated.isdisjoint(state.task.dependencies)
            ):
                chosen.append(state)
                claimed |= self._files[id]
                if len(chosen) == room:
                    break
            elif state.work and state.wave <= last_wave:  # It has edited them, and will go on from there.
                claimed |= self._files[id]
        return chosen


def _needs_advice(state: TaskState) -> bool:
    is_referred = state.referral is not None and state.referral.remedy != "refer"
    return state.stage == "pending" and is_referred and not state.unsaved


def _lacks_worker(state: TaskState) -> bool:
    if state.stage == "held" and state.hold in ("login", "rate_limit", "network"):
        return state.calls[-1].start.role == "worker"
    return state.waiting is not None and state.waiting.role == "worker"

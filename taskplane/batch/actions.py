"""What must be under way, given the state.

Actions follow from the state alone and are safe to repeat. A new engine therefore resumes by replaying
the journal and starting them, exactly as the old one did after each event.
"""

import math
from dataclasses import dataclass

from taskplane.batch.events import Phase
from taskplane.batch.state import Batch, TaskState


@dataclass(frozen=True)
class CreateBranches:
    pass


@dataclass(frozen=True)
class RunAttempt:
    task_id: str
    attempt: int
    lane: int
    # When set, no further call starts, and the present one is ended after this many seconds.
    grace: float | None


@dataclass(frozen=True)
class SaveWork:
    task_id: str
    attempt: int


@dataclass(frozen=True)
class TryMerge:
    task_id: str
    attempt: int


@dataclass(frozen=True)
class Land:
    task_id: str
    attempt: int


@dataclass(frozen=True)
class Rest:
    phase: Phase


Action = CreateBranches | RunAttempt | SaveWork | TryMerge | Land | Rest


def wanted_actions(batch: Batch) -> list[Action]:
    if batch.rest:
        return []
    actions: list[Action] = [
        RunAttempt(id, batch.tasks[id].attempt, lane, _grace(batch, batch.tasks[id]))
        for lane, id in batch.lanes.items()
    ]
    if not batch.fault:
        actions += _git_actions(batch)
    return actions or [Rest(batch.resting_phase())]


def _grace(batch: Batch, state: TaskState) -> float | None:
    if state.stage == "skipped" or batch.last_wave < 0 or (batch.abort and batch.abort.hard):
        return 0
    if batch.abort:
        return batch.config.orchestrator.failure.abort_grace_period
    return math.inf if batch.paused else None


def _git_actions(batch: Batch) -> list[Action]:
    if not batch.tips:
        return [CreateBranches()]
    merges = not (batch.abort or batch.integration)
    landing = batch.landing and batch.landing.task_id
    actions: list[Action] = [
        SaveWork(id, state.attempt)
        for id, state in batch.tasks.items()
        if state.unsaved and id != landing and not (merges and state.stage == "merging")
    ]
    if landing:
        actions.append(Land(landing, batch.tasks[landing].attempt))
    elif merges and batch.queue:
        actions.append(TryMerge(batch.queue[0], batch.tasks[batch.queue[0]].attempt))
    return actions

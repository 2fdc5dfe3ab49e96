"""Estimates of a batch's remaining time and cost."""

from collections.abc import Sequence

from taskplane.core.scheduling.forecast import MIN_SAMPLES, Pace, Sample, forecast, samples_of
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import UNDER_WAY, WorkItem
from taskplane.journal.store import Journal
from taskplane.tasks.task import Task
from taskplane.util.model import Model

_MAX_BATCHES, _MAX_SAMPLES = 10, 100
_OVERRUN = 0.25  # A running task is expected to need at least this share of its time so far again.


class RemainingEstimate(Model):
    seconds_left: float | None  # None while the batch is not working.
    cost_left_usd: float | None
    learned_from: int  # The number of landed tasks that the estimate is based on.
    critical_path: list[str]  # It covers only the tasks that can still run.

    @property
    def is_guess(self) -> bool:
        return self.learned_from < MIN_SAMPLES


def past_samples(journal: Journal, before: str | None = None) -> list[Sample]:
    """Return the times and costs of the tasks in the latest batches, or in those before batch `before`."""
    ids, samples = journal.batch_ids(), list[Sample]()
    for id in reversed(ids[: ids.index(before) if before in ids else None][-_MAX_BATCHES:]):
        if len(samples) < _MAX_SAMPLES:
            samples += samples_of(journal.batch(id))
    return samples


def estimate_remaining(
    batch: BatchState, past: Sequence[Sample], now: int, *, is_running: bool
) -> RemainingEstimate:
    pace, stuck = _pace(batch, past, now), batch.waiting_behind("failed", "held")
    waves: dict[int, list[Task]] = {}
    begun = {}
    for id, state in batch.tasks.items():
        if state.stage in UNDER_WAY and id not in stuck:
            waves.setdefault(state.wave, []).append(state.task)
            if state.stage != "pending":
                begun[id] = _share_left(state, pace, now)
    tasks, by_waves = list(waves.values()), batch.schedule == "waves"
    waits = {id: _seconds_to_wait(batch.work_item(id), now) for id in batch.lanes.values()}
    # While every lane waits, so do the pending tasks, which would meet the same limit.
    common_wait = min(waits.values(), default=0)
    delays = {id: seconds - common_wait for id, seconds in waits.items()}
    found = forecast(
        tasks,
        batch.config,
        pace,
        batch.max_lanes,
        by_waves=by_waves,
        conflict_prone=batch.overlaps.conflict_prone,
        begun=begun,
        delays=delays,
    )
    return RemainingEstimate(
        seconds_left=common_wait + found.seconds if is_running and batch.may_start_work and waves else None,
        cost_left_usd=found.cost_usd,
        learned_from=pace.learned_from,
        critical_path=found.critical_path,
    )


def _pace(batch: BatchState, past: Sequence[Sample], now: int) -> Pace:
    samples = [*past, *samples_of(batch)]
    usual = Pace(samples, batch.config)
    running = [state for state in batch.tasks.values() if state.stage == "running"]
    elapsed = [(state.task.size, _seconds_spent(state, now)) for state in running]
    overdue = [(size, seconds) for size, seconds in elapsed if seconds > usual.seconds[size]]
    return Pace(samples, batch.config, overdue) if samples else usual


def _share_left(state: TaskState, pace: Pace, now: int) -> float:
    if state.stage == "merging":
        return 0
    share_spent = _seconds_spent(state, now) / pace.seconds[state.task.size]
    return max(1 - share_spent, _OVERRUN * share_spent)


def _seconds_spent(state: TaskState, now: int) -> float:
    waited_ms = state.waited_ms + state.wait_ms(now)
    return max(0, state.lane_ms + state.attempt_ms(now) - waited_ms) / 1000


def _seconds_to_wait(item: WorkItem, now: int) -> float:
    waiting = item.last_attempt.waiting
    return max(0, waiting.until - now) / 1000 if waiting else 0

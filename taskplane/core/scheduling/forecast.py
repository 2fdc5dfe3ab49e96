"""Estimating the time and cost of tasks from those that have landed."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from statistics import fmean, median_high

from taskplane.core.scheduling.precedence import Precedence
from taskplane.core.state.batch import BatchState
from taskplane.settings.models.config import Config
from taskplane.tasks.task import Size, Task
from taskplane.util.sleeps import awake_ms

GUESSED_SECONDS = 20 * 60  # For a size weight of 1, until a task has landed.
MIN_SAMPLES = (
    3  # With this many landed tasks, an estimate is more than a guess, and a size gets its own mean.
)


@dataclass(frozen=True)
class Sample:
    """The time and cost of one landed task."""

    size: Size
    lane_seconds: float
    queue_seconds: float
    cost_usd: float | None


def samples_of(batch: BatchState) -> list[Sample]:
    """Sample the landed tasks, except shell tasks, which would make a model's work seem instant and free."""
    return [
        Sample(
            state.task.size,
            max(1, state.lane_ms - state.waited_ms) / 1000,
            awake_ms(state.sleeps, state.last_attempt.released_at, state.ended_at) / 1000,
            state.spent_usd if all(call.figures and call.figures.priced for call in state.calls) else None,
        )
        for state in batch.tasks.values()
        if state.stage == "succeeded"
        and state.ended_at
        and state.lane_ms
        and (state.task.agent or "").lower() != "shell"
    ]


class Pace:
    """The expected time and cost for each task size. They are means, as outliers count in a total too."""

    def __init__(
        self, samples: Sequence[Sample], config: Config, overdue: Sequence[tuple[Size, float]] = ()
    ) -> None:
        """Quick tasks land first, so the seconds that `overdue` tasks have taken so far count as well."""
        self.learned_from = len(samples)
        self._weights = config.orchestrator.assignment.size_weights
        guesses = {size: weight * GUESSED_SECONDS for size, weight in self._weights.items()}
        times = [*((sample.size, sample.lane_seconds) for sample in samples), *overdue]
        self.seconds = self._by_size(times) or guesses
        costs = [(sample.size, sample.cost_usd) for sample in samples if sample.cost_usd is not None]
        self.usd = self._by_size(costs)
        # This is a median, as a task may have waited in the queue through a whole pause.
        self.queue_seconds = median_high(sample.queue_seconds for sample in samples) if samples else 0

    def _by_size(self, figures: Sequence[tuple[Size, float]]) -> dict[Size, float]:
        if not figures:
            return {}
        unit = sum(figure for _, figure in figures) / sum(self._weights[size] for size, _ in figures)
        own = {size: [figure for its_size, figure in figures if its_size == size] for size in self._weights}
        return {
            size: fmean(own[size]) if len(own[size]) >= MIN_SAMPLES else unit * weight
            for size, weight in self._weights.items()
        }


@dataclass(frozen=True)
class Forecast:
    seconds: float
    cost_usd: float | None
    critical_path: list[str]
    editors: Mapping[str, list[str]]  # The tasks whose scopes name each file.
    exclusive_files: Collection[str]  # At these, the tasks take turns.


def forecast(
    waves: Sequence[Sequence[Task]],
    config: Config,
    pace: Pace,
    lanes: int,
    *,
    by_waves: bool,
    conflict_prone: Collection[str] = (),
    begun: Mapping[str, float] | None = None,
    delays: Mapping[str, float] | None = None,
) -> Forecast:
    """Simulate the schedule.

    `begun` maps each started task to the share of its usual time that is left, and `delays` to the seconds
    for which it must wait first.
    """
    begun, delays = begun or {}, delays or {}
    tasks = [task for wave in waves for task in wave]
    shares = {task.id: begun.get(task.id, 1) for task in tasks}
    work = {task.id: pace.seconds[task.size] * shares[task.id] + delays.get(task.id, 0) for task in tasks}
    whole = Precedence(tasks, config, conflict_prone)
    stages = [Precedence(wave, config, conflict_prone) for wave in waves] if by_waves else [whole]
    is_early = config.orchestrator.assignment.early_start_depth > 0 and pace.queue_seconds > 0
    weights = {id: seconds + (0 if is_early else pace.queue_seconds) for id, seconds in work.items()}
    places = whole.places(work)  # Within a wave too, the scheduler looks past it.
    return Forecast(
        seconds=sum(
            _simulate(stage, work, places, pace.queue_seconds, lanes, begun, is_early=is_early)
            for stage in stages
        ),
        cost_usd=sum(pace.usd[task.size] * min(1, shares[task.id]) for task in tasks) if pace.usd else None,
        critical_path=[id for stage in stages for id in stage.critical_path(weights)],
        editors=whole.editors,
        exclusive_files=whole.exclusive,
    )


def _simulate(
    order: Precedence,
    work: Mapping[str, float],
    places: Mapping[str, int],
    queue: float,
    lanes: int,
    begun: Mapping[str, float],
    *,
    is_early: bool,
) -> float:
    """Return when the last task lands. This follows the scheduler's rule, but is cheaper than the core."""
    unmet, dependents = dict.fromkeys(order.files, 0), {id: list[str]() for id in order.files}
    for task in order.tasks:
        for id in task.dependencies:
            if id in unmet and task.id not in begun:
                unmet[task.id] += 1
                dependents[id].append(task.id)
    ready = _ReadyTasks(order, places)
    timeline: list[tuple[float, str, bool]] = []  # When each leaves its lane, and when it lands.
    now = 0.0

    def start(id: str) -> None:
        ready.claim(id)
        heappush(timeline, (now + work[id], id, False))
        heappush(timeline, (now + work[id] + queue, id, True))

    for id in unmet:
        if id in begun:
            start(id)
            lanes -= 1
        elif not unmet[id]:
            ready.add(id)
    while True:
        while lanes > 0 and (first := ready.take()):
            start(first)
            lanes -= 1
        if not timeline:
            return now
        now, id, has_landed = heappop(timeline)
        if has_landed:
            ready.release(id)
        else:
            lanes += 1
        may_dependents_start = not has_landed if is_early else has_landed
        if may_dependents_start:
            for dependent in dependents[id]:
                unmet[dependent] -= 1
                if not unmet[dependent]:
                    ready.add(dependent)


class _ReadyTasks:
    """The tasks that can start. A task that needs a claimed file waits at that file."""

    def __init__(self, order: Precedence, places: Mapping[str, int]) -> None:
        self._files, self._exclusive, self._places = order.files, order.exclusive, places
        self._claims, self._started = Counter[str](), set[str]()
        self._heap: list[tuple[int, str]] = []
        self._waiting_at: dict[str, list[tuple[int, str]]] = {}
        self._overlapping: list[tuple[int, str]] = []  # They wait too, but take a lane that would be idle.

    def add(self, id: str) -> None:
        heappush(self._heap, (self._places[id], id))

    def take(self) -> str | None:
        while self._heap:
            _, id = entry = heappop(self._heap)
            claimed = self._claimed(id)
            if id not in self._started:
                if not claimed:
                    return id
                heappush(self._waiting_at.setdefault(min(claimed & self._exclusive or claimed), []), entry)
                heappush(self._overlapping, entry)
            self._wake_next(self._files[id] - claimed)
        while self._overlapping:
            _, id = entry = heappop(self._overlapping)
            if id not in self._started:
                if not (blocking := self._claimed(id) & self._exclusive):
                    return id
                heappush(self._waiting_at.setdefault(min(blocking), []), entry)
        return None

    def claim(self, id: str) -> None:
        self._started.add(id)
        self._claims.update(self._files[id])

    def release(self, id: str) -> None:
        self._claims.subtract(self._files[id])
        self._wake_next(self._files[id] - self._claimed(id))

    def _claimed(self, id: str) -> set[str]:
        return {file for file in self._files[id] if self._claims[file]}

    def _wake_next(self, files: frozenset[str]) -> None:
        """Wake only the first task at each file. Waking all would take quadratic time."""
        for waiting in filter(None, map(self._waiting_at.get, files)):
            heappush(self._heap, heappop(waiting))

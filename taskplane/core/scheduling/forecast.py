"""How long tasks will take and what they will cost, from those that have landed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from statistics import fmean

from taskplane.core.scheduling.precedence import Precedence
from taskplane.core.state.batch import BatchState
from taskplane.settings.models.config import Config
from taskplane.tasks.task import Size, Task
from taskplane.util.sleeps import awake_ms

GUESSED_SECONDS = 20 * 60  # For a size weight of 1, until a task has landed.
ENOUGH = 3  # Landed tasks, for a time to be more than a guess, and for a size to have its own.


@dataclass(frozen=True)
class Sample:
    size: Size
    lane_seconds: float
    queue_seconds: float
    cost_usd: float | None


def samples_of(batch: BatchState) -> list[Sample]:
    """A task for the shell, as the examples are, would make a model's work seem instant and free."""
    return [
        Sample(
            state.task.size,
            state.lane_ms / 1000,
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
    """Means, since the slow and dear tasks count in a sum."""

    def __init__(
        self, samples: Sequence[Sample], config: Config, overdue: Sequence[tuple[Size, float]] = ()
    ) -> None:
        """The quick tasks land first, so the seconds that the `overdue` ones have had count as well."""
        self.learned_from = len(samples)
        self._weights = config.orchestrator.assignment.size_weights
        self.seconds = self._by_size([*((each.size, each.lane_seconds) for each in samples), *overdue]) or {
            size: weight * GUESSED_SECONDS for size, weight in self._weights.items()
        }
        self.usd = self._by_size(
            [(each.size, each.cost_usd) for each in samples if each.cost_usd is not None]
        )
        # A median: a task may have waited in the queue through a whole pause.
        waits = sorted(each.queue_seconds for each in samples)
        self.queue_seconds = waits[len(waits) // 2] if waits else 0

    def _by_size(self, figures: Sequence[tuple[Size, float]]) -> dict[Size, float]:
        if not figures:
            return {}
        unit = sum(figure for _, figure in figures) / sum(self._weights[size] for size, _ in figures)
        own = {size: [figure for each, figure in figures if each == size] for size in self._weights}
        return {
            size: fmean(own[size]) if len(own[size]) >= ENOUGH else unit * weight
            for size, weight in self._weights.items()
        }


@dataclass(frozen=True)
class Forecast:
    seconds: float
    cost_usd: float | None
    critical_path: list[str]
    turns: Mapping[str, list[str]]  # The tasks that name each file.


def forecast(
    waves: Sequence[Sequence[Task]],
    config: Config,
    pace: Pace,
    lanes: int,
    *,
    by_waves: bool,
    begun: Mapping[str, float] | None = None,
) -> Forecast:
    """`begun` has the share of its usual time that each task in a lane, or past it, still needs."""
    begun = begun or {}
    tasks = [task for wave in waves for task in wave]
    shares = {task.id: begun.get(task.id, 1) for task in tasks}
    work = {task.id: pace.seconds[task.size] * shares[task.id] for task in tasks}
    whole = Precedence(tasks, config)
    stages = [Precedence(wave, config) for wave in waves] if by_waves else [whole]
    weights = {id: seconds + pace.queue_seconds for id, seconds in work.items()}
    places = whole.places(work)  # Within a wave too, the scheduler looks past it.
    return Forecast(
        seconds=sum(_play(stage, work, places, pace.queue_seconds, lanes, begun) for stage in stages),
        cost_usd=sum(pace.usd[task.size] * min(1, shares[task.id]) for task in tasks) if pace.usd else None,
        critical_path=[id for stage in stages for id in stage.critical_path(weights)],
        turns=whole.turns,
    )


def _play(
    order: Precedence,
    work: Mapping[str, float],
    places: Mapping[str, int],
    queue: float,
    lanes: int,
    begun: Mapping[str, float],
) -> float:
    """When the last task lands. The scheduler's rule, without the core's cost for each event."""
    waits, dependents = dict.fromkeys(order.files, 0), {id: list[str]() for id in order.files}
    for task in (task for task in order.tasks if task.id not in begun):
        for id in filter(waits.__contains__, task.dependencies):
            waits[task.id] += 1
            dependents[id].append(task.id)
    ready = _Ready(order.files, places)
    agenda: list[tuple[float, str, bool]] = []  # When each leaves its lane, and when it lands.
    now = 0.0

    def start(id: str) -> None:
        ready.claim(id)
        heappush(agenda, (now + work[id], id, False))
        heappush(agenda, (now + work[id] + queue, id, True))

    for id in waits:
        if id in begun:
            start(id)
            lanes -= 1
        elif not waits[id]:
            ready.add(id)
    while True:
        while lanes > 0 and (first := ready.take()):
            start(first)
            lanes -= 1
        if not agenda:
            return now
        now, id, has_landed = heappop(agenda)
        if not has_landed:
            lanes += 1
            continue
        ready.release(id)
        for each in dependents[id]:
            waits[each] -= 1
            if not waits[each]:
                ready.add(each)


class _Ready:
    """The tasks whose dependencies have landed. One that finds a file claimed waits at that file."""

    def __init__(self, files: Mapping[str, frozenset[str]], places: Mapping[str, int]) -> None:
        self._files, self._places = files, places
        self._claimed: set[str] = set()
        self._heap: list[tuple[int, str]] = []
        self._at: dict[str, list[tuple[int, str]]] = {}

    def add(self, id: str) -> None:
        heappush(self._heap, (self._places[id], id))

    def take(self) -> str | None:
        while self._heap:
            _, id = entry = heappop(self._heap)
            if not (claimed := self._files[id] & self._claimed):
                return id
            heappush(self._at.setdefault(min(claimed), []), entry)
            self._call_next(self._files[id] - claimed)
        return None

    def claim(self, id: str) -> None:
        self._claimed |= self._files[id]

    def release(self, id: str) -> None:
        self._claimed -= self._files[id]
        self._call_next(self._files[id])

    def _call_next(self, files: frozenset[str]) -> None:
        """Only the first at each, or many tasks that name one file would cost their number squared."""
        for waiting in filter(None, map(self._at.get, files)):
            heappush(self._heap, heappop(waiting))

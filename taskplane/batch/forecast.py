"""How long tasks will take and what they will cost, from those that have landed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from statistics import fmean

from taskplane.batch.precedence import Precedence
from taskplane.batch.state import Batch
from taskplane.packets.task import Size, Task
from taskplane.settings.config import Config
from taskplane.sleeps import awake_ms

GUESSED_SECONDS = 20 * 60  # For a size weight of 1, until a task has landed.
ENOUGH = 3  # Landed tasks, for a time to be more than a guess, and for a size to have its own.


@dataclass(frozen=True)
class Sample:
    size: Size
    lane_seconds: float
    queue_seconds: float
    cost_usd: float | None


def samples_of(batch: Batch) -> list[Sample]:
    return [
        Sample(
            state.task.size,
            state.lane_ms / 1000,
            awake_ms(state.sleeps, state.released_at, state.ended_at) / 1000,
            state.spent_usd if all(call.figures and call.figures.priced for call in state.calls) else None,
        )
        for state in batch.tasks.values()
        if state.stage == "succeeded" and state.ended_at and state.lane_ms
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
    stages = [Precedence(each, config) for each in (waves if by_waves else [tasks])]
    weights = {id: seconds + pace.queue_seconds for id, seconds in work.items()}
    chains = Precedence(tasks, config).chains(work)  # Within a wave too, the scheduler looks past it.
    return Forecast(
        seconds=sum(_play(stage, work, chains, pace.queue_seconds, lanes, begun) for stage in stages),
        cost_usd=sum(pace.usd[task.size] * min(1, shares[task.id]) for task in tasks) if pace.usd else None,
        critical_path=[id for stage in stages for id in stage.critical_path(weights)],
    )


def _play(
    order: Precedence,
    work: Mapping[str, float],
    chains: Mapping[str, float],
    queue: float,
    lanes: int,
    begun: Mapping[str, float],
) -> float:
    """When the last task lands. The scheduler's rule, without the core's cost for each event."""
    place = {id: n for n, id in enumerate(order.followers)}
    waits = dict.fromkeys(order.followers, 0)
    for id in (id for followers in order.followers.values() for id in followers if id not in begun):
        waits[id] += 1
    ready: list[tuple[float, int, str]] = []
    agenda: list[tuple[float, str, bool]] = []  # When each leaves its lane, and when it lands.
    now = 0.0

    def start(id: str) -> None:
        heappush(agenda, (now + work[id], id, False))
        heappush(agenda, (now + work[id] + queue, id, True))

    for id in waits:
        if id in begun:
            start(id)
            lanes -= 1
        elif not waits[id]:
            heappush(ready, (-chains[id], place[id], id))
    while ready or agenda:
        if ready and lanes > 0:
            start(heappop(ready)[2])
            lanes -= 1
            continue
        now, id, has_landed = heappop(agenda)
        lanes += not has_landed
        for each in order.followers[id] if has_landed else ():
            waits[each] -= 1
            if not waits[each]:
                heappush(ready, (-chains[each], place[each], each))
    return now

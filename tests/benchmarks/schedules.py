"""Whole batches through the real core, on a clock that jumps to the end of the next action."""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean

import networkx as nx
from pydantic import PositiveFloat, PositiveInt, TypeAdapter, conlist
from support.simulation import Simulation, task

from benchmarks.figure import Figure
from taskplane.core import actions as a
from taskplane.core.models.check_results import CheckResult
from taskplane.core.scheduling.file_scopes import source_files
from taskplane.core.wanted_actions import wanted_actions
from taskplane.tasks.task import Size
from taskplane.util.model import Model

_MINUTES = {"S": 12, "M": 25, "L": 45}
_SEEDS = range(10)
_WAITING = {"strategy": "exclusive", "earlyStartDepth": 0}


@dataclass(frozen=True)
class Costs:
    check_minutes: float = 5
    merger_minutes: float = 6
    conflicts_with_shared_file: float = 0.24  # The share of overlapping pairs that conflict.
    conflicts_otherwise: float = 0.05
    failures: float = 0.08  # The share of tasks that fail their checks once.
    repair: float = 0.25  # The share of its time that such a task needs again.
    are_failures_final: bool = False  # Such a task is never repaired, so work that started on it is in vain.


FREE = Costs(0, 0, 0, 0, 0, 0)


class _Task(Model):
    id: str
    size: Size
    minutes: PositiveFloat
    dependencies: list[str]
    file_scope: list[str]


class _Batch(Model):
    lanes: PositiveInt
    tasks: conlist(_Task, min_length=1)


def read_batches(file):
    batches = TypeAdapter(conlist(_Batch, min_length=1)).validate_json(file.read_bytes())
    return [batch.model_dump() for batch in batches]


def replay(real=None, seeds=_SEEDS):
    """The targets are those of the real batches."""
    batches = real or generated(20)
    name = f"{len(batches)} {'real' if real else 'generated'} batches"

    def most(target):
        return {"most": target} if real else {}

    def ratios(costs, **assignment):
        runs = [[TimedRun(batch, costs, seed, **assignment).run() for batch in batches] for seed in seeds]
        bound = sum(_bound(batch) + costs.check_minutes for batch in batches)
        return [sum(run.now for run in own) / bound for own in runs], [run for own in runs for run in own]

    times, runs = ratios(Costs())
    spread = f"{min(times):.2f} to {max(times):.2f} over {len(seeds)} seeds"
    yield Figure(f"{name}, with checks, conflicts and failures", fmean(times), "×", spread, **most(1.10))
    mergers = sum(run.merger_calls for run in runs) / sum(len(run.minutes) for run in runs)
    yield Figure("Merger calls per task, in that run", mergers, "", **most(0.2))
    yield Figure("Worker time thrown away, in that run", _percent_lost(runs), "%", **most(3))
    yield Figure(
        "The same if no failed task can be repaired",
        _percent_lost(ratios(Costs(are_failures_final=True))[1]),
        "%",
    )
    yield Figure(
        "The time with `exclusive` and `earlyStartDepth: 0`", fmean(ratios(Costs(), **_WAITING)[0]), "×"
    )
    yield Figure(f"{name}, with those costs left out", ratios(FREE)[0][0], "×", **most(1.07))


def _percent_lost(runs):
    return 100 * sum(run.lost_minutes for run in runs) / sum(sum(run.worked.values()) for run in runs)


def generated(count):
    rng, batches = random.Random(count), []
    for _ in range(count):
        tasks = []
        for n in range(rng.randint(4, 25)):
            size = rng.choice("SMML")
            tasks.append(
                {
                    "id": f"TP-{n}",
                    "size": size,
                    "minutes": _MINUTES[size] * rng.lognormvariate(0, 0.7),
                    "dependencies": [f"TP-{rng.randrange(n)}"] if n and rng.random() < 0.5 else [],
                    "fileScope": [f"src/m{rng.randrange(20)}.py" for _ in range(rng.randint(0, 4))],
                }
            )
        batches.append({"lanes": 3, "tasks": tasks})
    return batches


class TimedRun(Simulation):
    """One batch. The core sees each task's size and scope, and never its time or its fate."""

    def __init__(self, batch, costs, seed=0, **assignment):
        tasks = [
            task(each["id"], each["dependencies"], each["fileScope"], each["size"]) for each in batch["tasks"]
        ]
        self.minutes, self.costs = {each["id"]: each["minutes"] for each in batch["tasks"]}, costs
        self.merger_calls, self.worked, self._repaired = 0, Counter(), set()
        self._seen = {}  # The tasks whose work each one had when its worker started.
        rng = random.Random(f"{seed} {sorted(self.minutes)}")
        self._broken = {each.id for each in tasks if rng.random() < costs.failures}
        self._shared = {
            frozenset((one.id, other.id)): source_files(one) & source_files(other)
            for one, other in combinations(tasks, 2)
        }
        clashes = [
            pair
            for pair, files in self._shared.items()
            if rng.random() < (costs.conflicts_with_shared_file if files else costs.conflicts_otherwise)
        ]
        check = self._check if costs.check_minutes else None
        super().__init__(
            *tasks,
            lanes=batch["lanes"],
            check=check,
            clashes=clashes,
            assignment=assignment,
            failure={"maxRetries": 0} if costs.are_failures_final else {},
        )
        # A project's checks have passed in its last batch, so the base is checked while the workers start.
        self.now = 0
        self.batch.queue.forget()

    def run(self):
        ends = {}
        while actions := wanted_actions(self.batch):
            ends = {each: ends[each] if each in ends else self.now + self._begin(each) for each in actions}
            action = min(actions, key=lambda each: ends[each])
            end = ends.pop(action)
            for id in self.running():
                self.worked[id] += end - self.now if self.batch.tasks[id].last_attempt.role == "worker" else 0
            self.now = end
            self.feed(self._end(action))
        assert self.costs.are_failures_final or len(self.landed()) == len(self.minutes)
        return self

    @property
    def lost_minutes(self):
        """The time beyond each task's own and its repair, and all time of a sound task that did not land."""
        needed = {
            id: self.minutes[id] * (1 + self.costs.repair * (id in self._repaired))
            for id in (*self.landed(), *self._broken)
        }
        return sum(max(0, round(minutes - needed.get(id, 0), 6)) for id, minutes in self.worked.items())

    def clashes_with(self, id, top):
        """Only work that the task has not seen can conflict with its own."""
        return super().clashes_with(id, "+".join({*top.split("+")} - self._seen[id]))

    def conflicting_files(self, id, top):
        others = (other for other in {*top.split("+")} - self._seen[id] if {id, other} in self.clashes)
        return sorted({file for other in others for file in self._shared[frozenset((id, other))] or [id]})

    def _check(self, tree):
        failed = tuple(self._broken & tree)
        return [CheckResult(command="test", status="failed" if failed else "passed", failed_tests=failed)]

    def _begin(self, action):
        """Return how long the action takes."""
        if isinstance(action, a.Verify):
            # A failure is run again, in case it is flaky.
            fails = self._broken & {*dict(action.commits)["."].split("+")}
            return self.costs.check_minutes * (2 if fails else 1)
        if not isinstance(action, a.RunAttempt) or action.grace == 0:
            return 0
        state = self.batch.tasks[action.task_id]
        if state.last_attempt.role == "merger":
            return self.costs.merger_minutes
        is_first = state.id not in self._seen
        self._seen[state.id] = {*self.branch.split("+"), *state.early.builds_on}
        return self.minutes[state.id] * (1 if is_first else self.costs.repair)

    def _end(self, action):
        if not isinstance(action, a.RunAttempt):
            return self.perform(action)
        state = self.batch.tasks[action.task_id]
        if state.last_attempt.role == "merger":
            self.merger_calls += 1
        elif state.handoff.rejection:
            self._broken.discard(state.id)
            self._repaired.add(state.id)
        return self.ending(state.id, "stopped" if action.grace == 0 else "finished")


def _bound(batch):
    """The critical path, or the work shared evenly among the lanes."""
    graph = nx.DiGraph()
    for each in batch["tasks"]:
        for before in ["start", *each["dependencies"]]:
            graph.add_edge(before, each["id"], weight=each["minutes"])
    work = sum(each["minutes"] for each in batch["tasks"])
    return max(nx.dag_longest_path_length(graph), work / batch["lanes"])

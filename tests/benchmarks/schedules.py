"""Whole batches through the core, on a clock that jumps to the end of the next task."""

import random

import networkx as nx
from pydantic import PositiveFloat, PositiveInt, TypeAdapter, conlist
from support.simulation import Simulation, task

from benchmarks.figure import Figure
from taskplane.tasks.task import Size
from taskplane.util.model import Model

_TARGETS = {"affinity-first": 1.32, "load-balanced": 1.03}
_MINUTES = {"S": 12, "M": 25, "L": 45}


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


def replay(real=None):
    """The targets are those of the real batches."""
    batches = real or generated(20)
    bound, kind = sum(map(_bound, batches)), "real" if real else "generated"
    for strategy, most in _TARGETS.items():
        took = sum(minutes_of(batch, strategy) for batch in batches)
        yield Figure(
            f"{len(batches)} {kind} batches, `{strategy}`",
            took / bound,
            "×",
            f"{took:,.0f} min; the bound is {bound:,.0f} min",
            **({"most": most} if real else {}),
        )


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


def minutes_of(batch, strategy):
    """The core sees each task's size, and never its time."""
    minutes = {each["id"]: each["minutes"] for each in batch["tasks"]}
    tasks = (
        task(each["id"], each["dependencies"], each["fileScope"], each["size"]) for each in batch["tasks"]
    )
    run = Simulation(*tasks, lanes=batch["lanes"], assignment={"strategy": strategy})
    now, ends = 0, {}
    while run.running():
        ends = {id: ends.get(id, now + minutes[id]) for id in run.running()}
        now = ends[first := min(ends, key=ends.get)]
        run.settle(first)
    assert len(run.landed()) == len(minutes)
    return now


def _bound(batch):
    """The critical path, or the work shared evenly among the lanes."""
    graph = nx.DiGraph()
    for each in batch["tasks"]:
        for before in ["start", *each["dependencies"]]:
            graph.add_edge(before, each["id"], weight=each["minutes"])
    work = sum(each["minutes"] for each in batch["tasks"])
    return max(nx.dag_longest_path_length(graph), work / batch["lanes"])

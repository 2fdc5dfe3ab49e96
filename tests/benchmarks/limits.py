"""What one engine can carry: landings in a second, and what each busy lane costs its machine."""

import time
from dataclasses import dataclass

from support.project import eventually

from benchmarks.figure import Figure
from benchmarks.rig import actors, cpu_seconds, resident_mb, rig, two_nodes

_TASKS, _QUICK_LANES = 100, 8
_FEW, _MANY = 32, 64
_SETTLING_SECONDS, _WINDOW_SECONDS = 5, 15
_HOLD_FIRST_LANDING = """#!/bin/sh
[ $1 = prepared ] && grep -q '^0*[1-9a-f].* refs/heads/orch/' || exit 0
rm "$0"
until [ -e "$CONTROL/release-landing" ]; do sleep 0.05; done
"""


def landings():
    yield _full_queue()
    yield _quick_tasks("local")


def remote_landings():
    with two_nodes() as cluster:
        yield _quick_tasks("remote", cluster)


def growth():
    yield from _growth("local")


def remote_growth():
    with two_nodes() as cluster:
        yield from _growth("remote", cluster)


def _full_queue():
    """No lane competes for the cores, as when the lanes are on other machines."""
    with rig(lanes=_QUICK_LANES) as project:
        (hook := project.root / ".git/hooks/reference-transaction").write_text(_HOLD_FIRST_LANDING)
        hook.chmod(0o755)
        for n in range(_TASKS):
            project.task(f"TP-{n}", 0)
        project.start()
        eventually(lambda: len(project.times("end")) == _TASKS, 600)
        time.sleep(_SETTLING_SECONDS)
        assert project.state()["succeededTasks"] == 0
        project.release("landing")
        took = _await_landed(project, _TASKS)
    return Figure("Landings from a full merge queue", _TASKS / took, " a second", f"{_TASKS} in {took:.1f} s")


def _quick_tasks(kind, cluster=None):
    """One lane more holds a task that goes on, and so keeps the engine there to be asked for its CPU time."""
    with rig(lanes=_QUICK_LANES + 1, cluster=cluster) as project:
        project.task("LONG-1", 3600)
        project.start()
        project.await_starts(1)
        for n in range(_TASKS):
            project.task(f"TP-{n}", 0)
        project.run("orch-add", *(f"TP-{n}" for n in range(_TASKS)))
        first = _QUICK_LANES * 2  # Until then, lanes are starting.
        _await_landed(project, first)
        own = _own_processes(project, cluster)
        count, before = _TASKS - project.state()["succeededTasks"], sum(map(cpu_seconds, own))
        took = _await_landed(project, _TASKS)
        cpu_ms = (sum(map(cpu_seconds, own)) - before) * 1000 / count
    beside = f"each takes {cpu_ms:.0f} ms of CPU in {_named(cluster)}, with git"
    return Figure(f"Instant tasks on {_QUICK_LANES} {kind} lanes", count / took, " a second", beside)


def _await_landed(project, count):
    """The seconds that it took."""

    def have_landed():
        state = project.state()
        assert not state["failedTasks"], project.run("orch-status")
        return state["succeededTasks"] >= count

    start = time.perf_counter()
    eventually(have_landed, 600)
    return time.perf_counter() - start


@dataclass(frozen=True)
class _Use:
    percent: float
    mb: float


def _growth(kind, cluster=None):
    with rig(lanes=_MANY, protocol="claude", cluster=cluster, budget={"batchUsd": 100_000}) as project:
        project.chatty(range(_FEW))
        project.start()
        project.await_starts(_FEW)
        few = _use(project, cluster)
        project.chatty(range(_FEW, _MANY))
        project.run("orch-add", *(f"TP-{n}" for n in range(_FEW, _MANY)))
        project.await_starts(_MANY)
        many = _use(project, cluster)
    for who in few:
        yield _slope(
            f"CPU for each busy {kind} lane, in {who}", few[who].percent, many[who].percent, "% of a core"
        )
        yield _slope(f"Memory for each busy {kind} lane, in {who}", few[who].mb, many[who].mb, " MB")


def _slope(work, few, many, unit):
    beside = f"{few:.1f}{unit} with {_FEW} lanes, {many:.1f} with {_MANY}"
    return Figure(work, (many - few) / (_MANY - _FEW), unit, beside)


def _use(project, cluster):
    time.sleep(_SETTLING_SECONDS)
    groups = {_named(cluster): _own_processes(project, cluster)}
    if cluster:
        groups |= {"Ray's head": cluster.head.ray_processes(), "the nodes' actors": actors(cluster)}
    before = {who: sum(map(cpu_seconds, group)) for who, group in groups.items()}
    time.sleep(_WINDOW_SECONDS)
    return {
        who: _Use(
            (sum(map(cpu_seconds, group)) - before[who]) * 100 / _WINDOW_SECONDS, sum(map(resident_mb, group))
        )
        for who, group in groups.items()
    }


def _own_processes(project, cluster):
    return [project.engine(), project.ray_child()] if cluster else [project.engine()]


def _named(cluster):
    return "the engine and its Ray process" if cluster else "the engine"

"""The engine with many tasks, and with many lanes."""

import time

from benchmarks.figure import Figure
from benchmarks.rig import resident_mb, rig

_WINDOW_SECONDS, _LANES = 20, 64


def throughput():
    tenth, _, _ = _run(100, lanes=32)
    took, memory, further_calls = _run(1000, lanes=32)
    yield Figure("1,000 instant tasks on 32 lanes", 1000 / took, " a second", f"{took:.0f} s")
    beside = f"{took:.0f} ms a task; {tenth * 10:.0f} ms with 100"
    yield Figure("Their cost per task, against 100 tasks", took / tenth / 10, "×", beside)
    yield Figure("The engine's peak memory in that batch", memory, " MB")
    yield Figure("Model calls for its 1,000 clean merges", further_calls, "", most=0)


def checked():
    settings = {"lanes": 8, "merge": {"verify": ["sleep 0.2"]}}
    tenth, _, _ = _run(30, **settings)
    took, memory, _ = _run(300, **settings)
    beside = f"{took:.0f} s and {tenth:.1f} s"
    yield Figure("300 instant tasks with checks, against 30", took / tenth, "×", beside, 12)
    yield Figure("The engine's peak memory with those 300", memory, " MB", most=120)


def _run(count, **settings):
    """From the command's start to the engine's end."""
    with rig(**settings) as project:
        project.backlog(count)
        project.commit()
        start, memory = time.perf_counter(), 0
        project.run("orch", "all", "--detach")
        engine = project.engine()
        while resident := resident_mb(engine):
            memory = max(memory, resident)
            time.sleep(0.05)
        took, state = time.perf_counter() - start, project.state()
    assert state["succeededTasks"] == count, state["errors"]
    return took, memory, state["usage"]["calls"] - count


def lanes():
    with rig(lanes=_LANES, protocol="claude", budget={"batchUsd": 100_000}) as project:
        project.chatty(range(_LANES))
        project.start()
        project.await_starts(_LANES)
        busy, beside = _engine_share(project)
        yield Figure(f"The engine with {_LANES} busy lanes", busy, "% of a core", beside)
        calls = project.state()["usage"]["calls"]
        (project.control / "quiet").touch()
        idle, beside = _engine_share(project)
        yield Figure("The same while the agents are silent", idle, "% of a core", beside, 1.5)
        yield Figure("Model calls meanwhile", project.state()["usage"]["calls"] - calls, "", most=0)
        yield Figure("The largest runner's memory", max(map(resident_mb, project.runners())), " MB")


def _engine_share(project):
    time.sleep(5)  # For what went before to die down.
    engine, *runners = processes = [project.engine(), *project.runners()]
    assert len(runners) == _LANES
    for each in processes:
        each.cpu_percent()
    time.sleep(_WINDOW_SECONDS)
    share, others = engine.cpu_percent(), sum(each.cpu_percent() for each in runners)
    return share, f"each runner takes {others / _LANES:.2f}%"

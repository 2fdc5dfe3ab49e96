"""A forecast against the core itself, played on a fake clock."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.scheduling.forecast import Pace, Sample, forecast
from taskplane.settings.models.config import Config
from taskplane.views.estimate import estimate_remaining
from taskplane.views.summary import time_left

pytestmark = pytest.mark.quick

MINUTE = 60_000


@st.composite
def backlogs(draw):
    return [
        task(
            f"T-{n}",
            after=[f"T-{each}" for each in draw(st.sets(st.integers(0, n - 1), max_size=2))] if n else (),
            scope=draw(st.lists(st.sampled_from(["a.py", "b.py", "c.py", "notes.md"]), max_size=2)),
            size=draw(st.sampled_from("SML")),
        )
        for n in range(draw(st.integers(1, 12)))
    ]


@settings(deadline=None, max_examples=300)
@given(
    backlogs(),
    st.integers(1, 4),
    st.sampled_from(["eager", "waves"]),
    st.sampled_from(["affinity-first", "exclusive"]),
)
@example(
    [task("A"), task("B"), task("C", size="L"), *(task(f"{id}2", after=[id], size="L") for id in "AB")],
    2,
    "waves",
    "exclusive",
)
def test_it_gives_the_time_that_the_core_takes(tasks, lanes, schedule, strategy):
    run = Simulation(*tasks, lanes=lanes, schedule=schedule, assignment={"strategy": strategy})
    batch, pace = run.batch, Pace([], run.batch.config)
    waves = [[batch.tasks[id].task for id in wave] for wave in batch.start.waves]
    expected = forecast(waves, batch.config, pace, lanes, by_waves=schedule == "waves").seconds
    now, ends = 0, {}
    while run.running():
        ends = {id: ends.get(id, now + pace.seconds[batch.tasks[id].task.size]) for id in run.running()}
        now = ends[first := min(ends, key=ends.get)]
        run.settle(first)

    assert expected == pytest.approx(now)


def test_a_size_with_few_samples_is_scaled_from_all_and_an_unknown_cost_is_not_zero():
    pace = Pace([*[Sample("S", 100, 5, None)] * 3, Sample("M", 700, 900, None)], Config())
    assert (pace.seconds, pace.queue_seconds, pace.usd) == ({"S": 100, "M": 400, "L": 800}, 5, {})


def test_the_time_left_counts_down_and_leaves_out_what_cannot_run():
    run = Simulation(task("A"), task("B", after=["A"]), task("C"), task("D", after=["C"], size="L"))

    def minutes_left(at):
        return estimate_remaining(run.batch, [], at * MINUTE, is_running=True).seconds_left / 60

    assert (minutes_left(0), minutes_left(15), minutes_left(500)) == (100, 85, 205)
    run.feed(e.TaskFailed(task_id="C", reason="No"))
    assert minutes_left(15) == 25
    run.feed(e.BatchPaused())
    assert estimate_remaining(run.batch, [], 0, is_running=True).seconds_left is None


def test_one_quick_landing_makes_a_guess_that_the_tasks_still_running_correct():
    run, quick = Simulation(task("A"), task("B", after=["A"])), Sample("S", 4, 0, 1)

    def seen(past, at):
        return estimate_remaining(run.batch, past, at * MINUTE, is_running=True)

    assert time_left(seen([quick], 0)) == "under 1 min left (a guess)"
    assert time_left(seen([quick], 20)) == "about 15 min left (a guess)"
    assert time_left(seen([quick] * 3, 20)) == "about 10 min left"
    assert seen([quick] * 99, 20).cost_left_usd == 2


@pytest.mark.parametrize(("depth", "seconds"), [(4, 360), (0, 480)])
def test_a_chain_waits_for_each_check_only_without_early_starts(depth, seconds):
    config = Config.model_validate({"orchestrator": {"assignment": {"earlyStartDepth": depth}}})
    chain = [[task("A")], [task("B", after=["A"])], [task("C", after=["B"])]]

    assert (
        forecast(chain, config, Pace([Sample("S", 100, 60, None)], config), 3, by_waves=False).seconds
        == seconds
    )

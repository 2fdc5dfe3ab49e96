"""What the benchmark counts, and that it runs. No time is asserted."""

from dataclasses import replace

import pytest

from benchmarks import hops, schedules
from benchmarks.figure import Figure


def batch(*tasks):
    fields = ("id", "minutes", "dependencies", "fileScope")
    return {"lanes": 2, "tasks": [dict(zip(fields, each, strict=True)) | {"size": "S"} for each in tasks]}


@pytest.mark.parametrize(("strategy", "minutes"), [("exclusive", 35), ("affinity-first", 25)])
def test_a_batch_is_replayed_with_its_recorded_times(strategy, minutes):
    recorded = batch(("A-1", 10, [], ["x.py"]), ("A-2", 25, [], ["x.py"]), ("A-3", 5, ["A-1"], []))
    assert schedules.TimedRun(recorded, schedules.FREE, strategy=strategy).run().now == minutes


@pytest.mark.parametrize(("depth", "minutes"), [(0, 45), (4, 35)])
def test_a_chain_pays_for_each_check_only_without_early_starts(depth, minutes):
    chain = batch(("A-1", 10, [], []), ("A-2", 10, ["A-1"], []), ("A-3", 10, ["A-2"], []))
    costs = replace(schedules.FREE, check_minutes=5)
    assert schedules.TimedRun(chain, costs, earlyStartDepth=depth).run().now == minutes


def test_no_schedule_beats_its_bound():
    ratios = [figure.value for figure in schedules.replay(seeds=[0]) if figure.unit == "×"]
    assert len(ratios) == 3 and min(ratios) >= 1


def test_a_missed_target_is_marked():
    assert Figure("Work", 3.1, " s", most=3).row() == "| Work | 3.1 s |  | at most 3 s: **missed** |"
    assert Figure("Work", 5, "", least=5).row() == "| Work | 5 |  | at least 5 |"


@pytest.mark.real_exec
def test_the_hop_is_measured_on_a_real_batch():
    (figure,) = hops.hop()
    assert "the bare commands" in figure.row()

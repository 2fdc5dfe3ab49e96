"""What the benchmark counts, and that it runs. No time is asserted."""

import pytest

from benchmarks import hops, schedules
from benchmarks.figure import Figure


def batch(*tasks):
    fields = ("id", "minutes", "dependencies", "fileScope")
    return {"lanes": 2, "tasks": [dict(zip(fields, each, strict=True)) | {"size": "S"} for each in tasks]}


@pytest.mark.parametrize(("strategy", "minutes"), [("affinity-first", 35), ("load-balanced", 25)])
def test_a_batch_is_replayed_with_its_recorded_times(strategy, minutes):
    recorded = batch(("A-1", 10, [], ["x.py"]), ("A-2", 25, [], ["x.py"]), ("A-3", 5, ["A-1"], []))
    assert schedules.minutes_of(recorded, strategy) == minutes


def test_no_schedule_beats_its_bound():
    assert [figure.value >= 1 for figure in schedules.replay()] == [True, True]


def test_a_missed_target_is_marked():
    assert Figure("Work", 3.1, " s", most=3).row() == "| Work | 3.1 s |  | at most 3 s: **missed** |"
    assert Figure("Work", 5, "", least=5).row() == "| Work | 5 |  | at least 5 |"


@pytest.mark.real_exec
def test_the_hop_is_measured_on_a_real_batch():
    (figure,) = hops.hop()
    assert "the bare commands" in figure.row()

import sqlite3
from contextlib import closing

import pytest
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.models.usage import Usage
from taskplane.journal.store import FORMAT_VERSION, Journal
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick


def test_replay_gives_the_state_that_the_decisions_left(tmp_path):
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]), task("B-1"))
    sim.settle("A-1", "crashed")
    sim.settle("B-1")
    with Journal.open(tmp_path / "journal.db", write=True) as journal:
        journal.append("b", sim.journal)
    with Journal.open(tmp_path / "journal.db") as journal:
        assert vars(journal.latest_batch()) == vars(sim.batch)


def test_replay_reads_only_the_last_figures_of_each_call_and_loses_no_cost(tmp_path):
    sim = Simulation(task("A-1"), task("B-1"))
    who = {"attempt": 1, "role": "worker", "agent": "x"}

    def call(id, *costs):
        yield e.CallStarted(task_id=id, **who, model="", steerable=False)
        for usd in costs:
            figures = {"usage": Usage(cost_usd=usd), "priced": True, "tool_calls": 1, "context_percent": 1}
            yield e.CallProgressed(task_id=id, attempt=1, **figures)

    # Side by side, and none reports its end.
    for pair in zip([*call("A-1", 1, 2), *call("A-1", 4, 8)], call("B-1", 1, 2, 3, 4, 16), strict=True):
        for event in pair:
            sim.feed(event)
    with Journal.open(tmp_path / "journal.db", write=True) as journal:
        for event in sim.journal:
            journal.append("b", [event])

        assert [event for _, event in journal.events("b", outdated=True)] == sim.journal
        assert [each.cost_usd for _, each in journal.events("b") if each.type == "call_progressed"] == [
            2,
            8,
            16,
        ]
        assert journal.batch("b").spent_usd == sim.batch.spent_usd == 26


def test_reading_creates_nothing(tmp_path):
    with Journal.open(tmp_path / "journal.db") as journal:
        assert journal.latest_batch() is None
    assert not list(tmp_path.iterdir())


def test_a_later_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(UserError, match="reads up to"), Journal.open(tmp_path / "journal.db", write=True):
        pass


def test_a_damaged_journal_is_named_and_left_as_it_is(tmp_path):
    (tmp_path / "journal.db").write_text("not a database" * 20)
    with pytest.raises(UserError, match=r"journal\.db"), Journal.open(tmp_path / "journal.db", write=True):
        pass
    assert (tmp_path / "journal.db").read_text() == "not a database" * 20

import sqlite3
from contextlib import closing

import pytest
from support.simulation import Simulation, task

from taskplane.errors import UserError
from taskplane.journal.store import FORMAT_VERSION, Journal


def test_replay_gives_the_state_that_the_decisions_left(tmp_path):
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]), task("B-1"))
    sim.settle("A-1", "crashed")
    sim.settle("B-1")
    with Journal.open(tmp_path / "journal.db", write=True) as journal:
        journal.append("b", sim.journal)
    with Journal.open(tmp_path / "journal.db") as journal:
        assert vars(journal.latest_batch()) == vars(sim.batch)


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

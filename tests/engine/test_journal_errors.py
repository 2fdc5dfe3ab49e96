"""An event that cannot be journaled ends the engine, so that the journal never has a gap."""

import sqlite3
from contextlib import closing

from support.project import eventually

REFUSAL = """
CREATE TRIGGER refusal BEFORE INSERT ON events WHEN NEW.type = 'call_started'
BEGIN SELECT RAISE(ABORT, 'refused'); END
"""


def change_journal(project, statement):
    with closing(sqlite3.connect(project.root / ".pi/runtime/journal.db", timeout=60)) as journal:
        journal.execute(statement)


def test_after_a_failed_write_a_new_engine_finishes_the_batch(project):
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")
    eventually(lambda: project.events("call_started"))
    change_journal(project, REFUSAL)

    project.release("TP-1")
    eventually(lambda: project.json("orch-status")["enginePid"] is None)

    assert "refused" in (project.root / ".pi/runtime/engine.log").read_text()
    change_journal(project, "DROP TRIGGER refusal")
    project.run("orch-resume")
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "succeeded"}
    assert project.calls() == ["TP-1", "TP-2"]

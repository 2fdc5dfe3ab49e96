"""A dead engine comes back by itself."""

import json
import sqlite3
from contextlib import closing

import pytest
from support.project import eventually

pytestmark = pytest.mark.real_exec


def crash_engine(project):
    """Kill the engine alone, and wait for the next one."""
    restarts = project.state()["engineRestarts"]
    project.engine().kill()
    eventually(lambda: project.state()["engineRestarts"] > restarts)


def notices(project):
    file = project.control / "notices"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def test_the_batch_continues_with_the_same_environment_and_no_secret_on_disk(project):
    project.pass_secrets(SHED_API_KEY="padlock-0123456789")
    project.configure(merge={"verify": ['test "${#SHED_API_KEY}" = 18']})
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", 'test "${#SHED_API_KEY}" = 18; work; tick', after=["TP-1"])
    project.start("TP-1")

    crash_engine(project)

    files = (file for file in project.scratch.rglob("*") if file.is_file())
    assert not [file for file in files if b"padlock-0123456789" in file.read_bytes()]
    project.release("TP-1")
    assert "The engine was restarted 1 time" in project.run("orch-wait")
    assert project.calls() == ["TP-1", "TP-2"]
    project.assert_tidy()


def test_it_comes_back_while_no_worker_runs(project):
    check = 'test ! -e out/TP-1 || ! mkdir "$CONTROL/holding-check" || exec sleep 600'
    project.configure(merge={"verify": [check]})
    project.task("TP-1")
    project.start("check")
    project.tmux("kill-server")

    project.engine().kill()

    project.run("orch-wait")
    assert project.calls() == ["TP-1"] and project.state()["verified"]


def test_a_pause_outlasts_a_restart(project):
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")
    project.run("orch-pause")

    crash_engine(project)

    project.release("TP-1")
    project.run("orch-wait", code=3)
    assert project.calls() == ["TP-1"]
    eventually(lambda: not project.processes())


def test_a_killed_watchdog_is_replaced(project):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    (first,) = project.watchdogs()

    first.kill()

    eventually(lambda: {*project.watchdogs()} - {first})
    crash_engine(project)
    project.release("TP-1")
    project.run("orch-wait")
    project.assert_tidy()


@pytest.mark.parametrize("cause", ["kills", "a damaged journal"])
def test_after_repeated_crashes_it_stops_and_notifies(project, cause):
    project.configure(supervisor={"notify": 'cat >> "$CONTROL/notices"'})
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")

    if cause == "kills":
        for _ in range(5):
            crash_engine(project)
    else:
        for file in project.root.glob(".pi/runtime/journal.db*"):
            file.write_bytes(b"garbage" * 1000)
    project.engine().kill()

    (notice,) = eventually(lambda: notices(project))
    log = project.root / ".pi/runtime/engine.log"
    assert notice["event"] == "attention" and str(log) in notice["message"]
    assert not project.watchdogs()
    if cause == "kills":
        assert project.state()["enginePid"] is None and project.statuses() == {"TP-1": "running"}
        project.release("TP-1")
        project.run("orch-resume")
        assert project.calls() == ["TP-1"]
    else:
        assert "Traceback" in log.read_text()


def refuse_events(project, type):
    trigger = f"BEFORE INSERT ON events WHEN new.type = '{type}' BEGIN SELECT raise(ABORT, 'refused'); END"
    with closing(sqlite3.connect(project.root / ".pi/runtime/journal.db")) as journal:
        journal.execute(f"CREATE TRIGGER refusal {trigger}")


def test_the_progress_of_other_lanes_does_not_excuse_an_action_that_keeps_raising(project):
    project.configure(
        runner={"worker": {"agent": "stream"}}, supervisor={"notify": 'cat >> "$CONTROL/notices"'}
    )
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "hold; work; date +%N > more; sleep 1")  # It is called again and again.
    project.start("TP-1", "TP-2")
    refuse_events(project, "stack_built")

    project.release("TP-1", "TP-2")

    assert "keeps crashing" in eventually(lambda: notices(project))[0]["message"]
    assert (project.root / ".pi/runtime/engine.log").read_text().count("engine failed") == 6


def test_a_request_that_crashes_the_engine_is_not_sent_for_ever(project):
    project.task("TP-1", "hold")
    project.start("TP-1")
    refuse_events(project, "batch_paused")

    assert "the engine does not answer" in project.run("orch-pause", code=1)


def test_after_a_reboot_the_views_show_the_lane_as_stopped(project):
    project.task("TP-1", "hold")
    project.start("TP-1")

    project.power_cut()

    (task,) = project.json("orch-status")["tasks"]
    assert task["status"] == "stopped" and not task["calls"][-1]["running"]
    for view in ("orch-status", "report"):
        text = project.run(view)
        assert "stopped" in text and "running" not in text

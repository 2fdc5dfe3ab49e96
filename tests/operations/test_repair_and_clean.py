import json
import os
import sqlite3
from contextlib import closing

import pytest


def problems(project, *options):
    return " | ".join(each["problem"] for each in project.json("orch-repair", *options)["mismatches"])


def test_a_healthy_batch_needs_nothing(project):
    project.task("TP-1", "hold; work; tick")
    project.commit()
    assert (
        "Nothing needs repair" in project.run("orch-repair") and not (project.root / ".pi/runtime").exists()
    )
    project.start("TP-1")
    assert problems(project) == ""
    assert f"process {project.state()['enginePid']} runs it" in project.run("orch", "all", code=2)
    project.release("TP-1")
    project.run("orch-wait")
    assert problems(project) == ""


@pytest.mark.real_exec
def test_each_mismatch_is_named_and_a_dry_run_mends_none(project):
    project.task("TP-1")
    project.task("TP-2", "work; hold; tick", after=["TP-1"])
    project.start("TP-2")
    branch = project.state()["orchBranch"]
    project.power_cut()
    project.git("branch", "-D", branch)
    project.write(".pi/batch-state.json", '{"phase": "exec')

    found = problems(project, "--dry-run")
    assert all(
        part in found for part in (f"{branch} is gone", "is dead", "has no runner", "batch-state.json")
    )
    assert branch not in project.branches() and not project.processes()

    project.release("TP-2")
    assert problems(project) == found and project.landed("out/TP-1")
    project.run("orch-wait")
    assert project.calls() == ["TP-1", "TP-2", "TP-2"] and project.events("repair_requested")


@pytest.mark.parametrize("command", ["orch-repair", "orch-resume"])
def test_hand_edits_of_the_state_file_have_no_effect_and_are_undone(project, command):
    project.task("TP-1")
    project.finish()
    true = project.state()
    project.write(".pi/batch-state.json", json.dumps(true | {"failedTasks": 1, "phase": "failed"}))
    assert project.json("orch-status") == true
    assert "rebuilt from the journal" in project.run(command)
    project.run("orch-wait")
    assert (project.state()["failedTasks"], project.state()["phase"]) == (0, "completed")


@pytest.mark.real_exec
def test_a_landing_that_the_journal_lost_in_a_power_cut_is_not_redone(project):
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])
    project.finish()
    with closing(sqlite3.connect(project.root / ".pi/runtime/journal.db")) as journal, journal:
        journal.execute(
            "DELETE FROM events WHERE seq > (SELECT min(seq) FROM events WHERE type = 'turn_ended')"
        )
    assert "TP-2 is on orch/" in project.run("orch-resume")
    assert project.calls() == ["TP-1", "TP-2"]
    assert len(project.git("log", "--merges", "--oneline", project.state()["orchBranch"]).splitlines()) == 2


@pytest.mark.parametrize("damage", ["header", "event", "encoding"])
def test_a_damaged_journal_is_set_aside_and_git_still_knows_the_work(project, damage):
    project.task("TP-1")
    project.task("TP-2", "work; hold; tick", after=["TP-1"])
    project.start("TP-2")
    state, file = project.state(), project.root / ".pi/runtime/journal.db"
    project.kill_engine()
    with closing(sqlite3.connect(file)) as journal, journal:
        body = b"\xff" if damage == "encoding" else b"{"
        journal.execute("UPDATE events SET body = CAST(? AS TEXT) WHERE seq = 3", (body,))
    if damage == "header":
        file.write_bytes(b"rubbish" * 9 + file.read_bytes()[63:])
    damaged = file.read_bytes()
    assert "next: run `taskplane orch-repair`" in project.run("orch-resume", code=2)
    assert "damaged" in problems(project, "--dry-run") and file.exists()

    output = project.run("orch-repair")

    assert damaged in [each.read_bytes() for each in file.parent.glob("journal.db.damaged-*")]
    saved = f"saved/op-TP-2-{state['batchId']}"
    assert saved in output and project.file_on(saved, "out/TP-2")
    assert f"{state['orchBranch']} has TP-1-job" in output
    project.assert_tidy()
    project.release("TP-2")
    assert "TP-1 already landed" in project.run("orch", "all")
    assert project.calls() == ["TP-1", "TP-2", "TP-2"]


def test_an_unfinished_batch_of_the_typescript_taskplane_is_kept_and_built_on(project):
    project.task("TP-1")
    project.task("TP-2", "test -f out/TP-1; work; tick", after=["TP-1"])
    project.commit()
    orch, lane = "orch/ts-20260101T120000", "task/ts-lane-1-20260101T120000"
    project.git("switch", "-qc", orch)
    project.write("out/TP-1", "")
    project.write("taskplane-tasks/TP-1-job/.DONE", "")
    project.commit()
    project.git("switch", "-q", "main")
    project.git("worktree", "add", "-qb", lane, ".worktrees/ts-20260101T120000/lane-1", orch)
    theirs = json.dumps(
        {"schemaVersion": 4, "phase": "paused", "batchId": "20260101T120000", "orchBranch": orch}
    )
    project.write(".pi/batch-state.json", theirs)

    for command, code in [(["orch", "all"], 2), (["orch-resume"], 2), (["orch-repair"], 0)]:
        output = project.run(*command, code=code)
        assert lane in output and f"--base {orch}" in output
    assert project.state() == json.loads(theirs)

    project.run("orch", "all", "--base", orch)
    project.run("orch-integrate")
    project.run("clean")
    assert project.calls() == ["TP-2"] and {orch, lane} <= {*project.branches()}
    assert [each.read_text() for each in project.root.glob(".pi/batch-state.json.*")] == [theirs]


def test_clean_removes_only_what_is_saved_or_landed(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1")
    project.task("TP-2", "work; exit 1")
    project.finish(code=1)
    first, saved = project.state()["orchBranch"], project.about("TP-2")["partialProgressBranch"]
    project.git("merge", "-q", first)
    project.script("TP-2", "touch second; hold")
    project.start("TP-2")
    running = project.branches()

    assert first in project.run("clean", "--dry-run") and project.branches() == running
    output = project.run("clean")
    assert f"Kept, as the base branch lacks its work: {saved}" in output
    assert project.branches() == [name for name in running if name != first]
    assert project.git("for-each-ref", "--format=%(refname)", "refs/taskplane/*/TP-*/*").endswith("/TP-2/1")

    batch = project.state()["batchId"]
    project.kill_engine()
    for file in project.root.glob(".pi/runtime/journal.db*"):
        file.unlink()
    project.run("clean")
    assert project.file_on(f"saved/op-TP-2-{batch}", "second") == ""
    project.assert_tidy()


def test_clean_does_not_take_a_trial_branch_for_the_base(project):
    project.task("TP-1")
    project.finish()
    project.git("switch", "-qc", "trial", branch := project.state()["orchBranch"])
    project.run("clean")
    assert branch in project.branches()


def test_a_request_to_an_ended_batch_spares_a_foreign_state_file_and_a_discarded_branch(project):
    project.task("TP-1")
    project.finish()
    project.git("branch", "-D", project.state()["orchBranch"])
    theirs = {"schemaVersion": 4, "phase": "executing", "batchId": "20260101T120000"}
    project.write(".pi/batch-state.json", json.dumps(theirs))
    project.run("orch-autonomy", "autonomous")
    project.run("orch-wait")
    assert project.state() == theirs and project.branches() == ["main"]


def test_repairing_a_copy_of_the_project_leaves_the_original_alone(project):
    project.task("TP-1", "work; hold; tick")
    project.start("TP-1")
    project.exec("cp", "-a", str(project.root), str(copy := project.scratch / "copy"))
    project.run("orch-abort", "--hard", cwd=copy)
    saved = project.git("-C", str(copy), "branch", "--list", "--format=%(refname)", "saved/*")
    assert project.git("-C", str(copy), "show", f"{saved}:out/TP-1") == "TP-1"
    project.release("TP-1")
    project.run("orch-wait")
    assert project.calls() == ["TP-1"] and not project.events("remedy_chosen")
    project.assert_tidy()


def test_what_is_written_up_to_a_lanes_removal_is_saved(project):
    # The shell must outlive its `sleep`, and not tell of that end on a pipe that nobody reads any more.
    last_words = 'set +e; exec 2>/dev/null; trap "echo Late > late; exit" TERM; hold'
    project.configure(worktrees={"teardown": ["echo Later > later"]})
    project.task("TP-1", last_words)
    project.start("TP-1")
    project.run("orch-abort", "--hard")
    assert project.saved("TP-1", "late") == "Late\n"
    assert any(project.file_on(branch, "later") for branch in project.branches())


def two_batches(project):
    """Returns the ID of the first."""
    project.task("TP-1")
    project.finish()
    first = project.state()["batchId"]
    project.task("TP-2")
    project.finish()
    return first


@pytest.mark.parametrize("body", [b"{", b"{\xff}"], ids=["no JSON", "no UTF-8"])
def test_a_bad_event_in_an_earlier_batch_costs_only_that_batchs_history(project, body):
    first = two_batches(project)
    with closing(sqlite3.connect(project.root / ".pi/runtime/journal.db")) as journal, journal:
        journal.execute("UPDATE events SET body = CAST(? AS TEXT) WHERE seq = 3", (body,))
    assert "orch-repair" in project.run("history", code=2)

    project.run("orch-repair")

    history = project.run("history")
    assert project.state()["batchId"] in history and first not in history
    assert b"batch_started" in (project.root / f".pi/runtime/journal.db.damaged-{first}.jsonl").read_bytes()
    assert "TP-1 already landed" in project.run("orch", "all")


def test_clean_offers_to_delete_old_logs_but_never_the_latest_batchs(project):
    first = two_batches(project)
    assert "--logs" not in project.run("clean")
    for path in project.root.glob(".pi/runtime/*/*/**/*"):
        for old in (path, path.parent):
            os.utime(old, (0, 0))

    assert "`taskplane clean --logs` deletes them" in project.run("clean")
    assert first in project.run("clean", "--logs", "--dry-run")
    assert len(list(project.root.glob(".pi/runtime/*/logs"))) == 2
    project.run("clean", "--logs")

    assert not any(project.root.glob(f".pi/runtime/{first}/lane-*"))
    assert [logs.parent.name for logs in project.root.glob(".pi/runtime/*/logs")] == [
        project.state()["batchId"]
    ]
    assert "TP-1" in project.run("report", first)

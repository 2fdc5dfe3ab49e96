import pytest


def test_a_failure_blocks_only_its_dependents_and_a_retry_goes_on_from_its_work(project):
    project.configure(failure={"maxRetries": 0})
    project.git("config", "status.showUntrackedFiles", "no")
    project.task("TP-1", "echo half > half; exit 1")
    project.task("TP-2", after=["TP-1"])
    project.task("TP-3")
    output = project.finish(code=1)
    assert project.statuses() == {"TP-1": "failed", "TP-2": "blocked", "TP-3": "succeeded"}
    assert f"saved/op-TP-1-{project.state()['batchId']}" in output
    assert project.saved("TP-1", "half") == "half\n"
    assert "blocked by TP-1" in project.run("orch-retry", "TP-2", code=2)
    assert "only a failed" in project.run("orch-retry", "TP-3", code=2)
    project.assert_tidy()

    project.script("TP-1", "test -f half; test -f out/TP-3; tick")
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")

    assert project.landed("half") and project.landed("out/TP-2")


def test_a_fresh_retry_starts_over_and_the_saved_branch_only_gains_history(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "touch first; exit 1")
    project.finish(code=1)
    branch = project.about("TP-1")["partialProgressBranch"]
    first = project.git("rev-parse", branch)

    project.script("TP-1", "test ! -e first; touch second; exit 1")
    project.run("orch-retry", "TP-1", "--fresh")
    project.run("orch-wait", code=1)

    assert (project.saved("TP-1", "first"), project.saved("TP-1", "second")) == (None, "")
    assert first in project.git("rev-list", branch)


def test_retry_and_skip_work_while_the_batch_runs(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "test $CALL = 2; work; tick")
    project.task("TP-2", "touch half; hold")
    project.task("TP-3", after=["TP-2"])
    project.task("TP-4", "hold; work; tick")
    project.start("TP-2", "TP-4")
    project.await_status("TP-1", "failed")

    project.run("orch-retry", "TP-1")
    project.run("orch-skip", "TP-2")
    project.await_status("TP-1", "succeeded")
    project.await_status("TP-3", "succeeded")
    project.release("TP-4")

    project.run("orch-wait")
    assert project.saved("TP-2", "half") == "" and project.landed("half") is None


def test_stop_all_ends_the_other_workers_and_resume_needs_force(project):
    project.configure(failure={"maxRetries": 0, "onTaskFailure": "stop-all"})
    project.task("TP-1", "hold; exit 1")
    project.task("TP-2", "work; hold; tick")
    project.start("TP-1", "TP-2")
    project.release("TP-1")
    project.run("orch-wait", code=1)
    assert project.state()["phase"] == "stopped"
    assert project.saved("TP-2", "out/TP-2")

    project.release("TP-2")
    project.run("orch-resume", code=2)
    project.run("orch-resume", "--force", code=1)
    assert project.statuses() == {"TP-1": "failed", "TP-2": "succeeded"}


def test_a_lane_that_loses_its_git_link_never_touches_the_checkout(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "rm .git; work; tick")
    project.task("TP-2")
    project.commit()
    project.write("untracked", "mine")
    before = project.checkout()
    project.run("orch", "all", "--lanes", "1", code=1)
    assert project.checkout() == before
    assert project.saved("TP-1", "out/TP-1") and project.landed("out/TP-2")


def test_work_that_git_cannot_save_is_set_aside_and_named(project):
    project.configure(failure={"maxRetries": 0})
    project.task(
        "TP-1", "echo precious > file; git init -q nested; exit 1"
    )  # Git cannot add an empty repository.
    project.task("TP-2")
    output = project.finish("--lanes", "1", code=1)
    (kept,) = project.root.glob(".worktrees/*/unsaved-*/file")
    assert kept.read_text() == "precious\n" and str(kept.parent) in output
    assert project.statuses()["TP-2"] == "succeeded"


def test_a_conflict_holds_one_task_and_its_worker_can_resolve_it(project):
    project.write("app", "0\n")
    project.task("TP-1", "hold; echo 1 > app; tick")
    project.task("TP-2", "hold; echo 2 > app; tick")
    project.task("TP-3", after=["TP-2"])
    project.start("TP-1", "TP-2")
    project.release("TP-1")
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")
    assert "in app" in project.run("orch-wait", code=3)
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "held", "TP-3": "pending"}

    merge = f"git merge {project.state()['orchBranch']} || true"
    project.script("TP-2", merge)  # Markers are no resolution.
    project.run("orch-retry", "TP-2")
    project.run("orch-wait", code=3)
    assert project.landed("app") == "1\n"

    project.script("TP-2", f"{merge}; echo 3 > app")
    project.run("orch-retry", "TP-2")
    project.run("orch-wait")
    assert project.landed("app") == "3\n"


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("test ! -e bad", "status 1"),
        ("test ! -e bad || no-such-tool", "status 127"),
        ("test ! -e bad || sleep 600", "did not end"),
    ],
)
def test_a_check_that_does_not_pass_holds_the_task(project, check, reason):
    project.configure(merge={"verify": ["true", check], "timeoutMinutes": 0.05})
    project.task("TP-1", "touch bad; tick")
    project.task("TP-2")
    assert reason in project.finish(code=3)
    assert project.statuses() == {"TP-1": "held", "TP-2": "succeeded"}
    assert project.landed("bad") is None and project.saved("TP-1", "bad") == ""

    project.run("orch-skip", "TP-1")
    project.run("orch-wait")
    project.assert_tidy()


def test_the_orch_branch_never_moves_under_a_checkout_and_keeps_what_was_committed_there(project):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    branch = project.state()["orchBranch"]
    project.git("switch", "-q", branch)
    project.write("by-hand", "mine")
    project.commit()
    project.release("TP-1")
    assert "checked out in" in project.run("orch-wait", code=3)
    assert project.git("status", "--porcelain") == ""

    project.git("switch", "-q", "main")
    project.run("orch-resume")

    assert project.landed("by-hand") and project.landed("out/TP-1")
    assert project.calls() == ["TP-1"]

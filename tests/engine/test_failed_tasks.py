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


def test_a_lane_that_loses_its_git_link_never_touches_the_checkout(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "rm .git; work; tick")
    project.task("TP-2")
    project.commit()
    project.write("untracked", "mine")
    before = project.checkout()
    project.run("orch", "all", "--lanes", "1")
    assert project.checkout() == before
    assert project.landed("out/TP-1") and project.landed("out/TP-2")


def test_work_that_git_cannot_save_is_set_aside_and_named(project):
    project.configure(failure={"maxRetries": 0})
    project.git("config", "filter.vault.clean", "false")
    project.git("config", "filter.vault.required", "true")
    project.write(".gitattributes", "file filter=vault\n")
    project.task("TP-1", "echo precious > file; exit 1")
    project.task("TP-2")
    output = project.finish("--lanes", "1", code=1)
    (kept,) = project.root.glob(".worktrees/*/unsaved-*/file")
    assert kept.read_text() == "precious\n" and str(kept.parent) in output
    assert project.statuses()["TP-2"] == "succeeded"


@pytest.mark.parametrize("besides", ["true", "git init -q empty"])
def test_a_repository_that_a_worker_makes_lands_as_its_files(project, besides):
    scaffold = "git init -q {0}; echo code > {0}/main; git -C {0} add .; git -C {0} commit -qm Start".format
    project.task(
        "TP-1",
        f"{scaffold('one')}; git add -A; git commit -qm Add; {scaffold('two')}; {besides}; tick",
    )
    project.finish()
    assert project.landed("one/main") == project.landed("two/main") == "code\n"


def test_the_orch_branch_never_moves_under_a_checkout_and_keeps_what_was_committed_there(project):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    branch = project.state()["orchBranch"]
    project.git("switch", "-q", branch)
    project.write("by-hand", "mine")
    project.commit()
    project.release("TP-1")
    assert "checked out in" in project.run("orch-wait", code=3)
    assert project.git("status", "--porcelain") == "" and project.saved("TP-1", "out/TP-1")

    project.git("switch", "-q", "main")
    project.run("orch-resume")

    assert project.landed("by-hand") and project.landed("out/TP-1")
    assert project.calls() == ["TP-1"]

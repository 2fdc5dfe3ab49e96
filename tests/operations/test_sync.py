"""Bringing a moved base into the orch branch."""

import pytest


@pytest.mark.real_exec
def test_a_moved_base_comes_in_verified_and_with_no_model_and_later_tasks_have_it(project):
    project.configure(merge={"verify": ['cat out/* news >> "$CONTROL/checked" || true']})
    project.commit()
    project.task("TP-001")
    project.write(f"{project.area}/TP-001-job/STATUS.md", "### Step 1: Do it\n\n- [ ] Done\n")
    project.task("TP-002", "hold; work; tick", after=["TP-001"])
    project.task("TP-003", "test -e news; work; tick", after=["TP-002"])
    project.run("orch", "all", "--detach")
    project.await_holding("TP-002")
    assert "already" in project.run("orch-sync", "main")
    assert "names no commit" in project.run("orch-sync", "mian", code=2)
    project.write("news", "news\n")
    project.commit()  # With the task folders, which the batch has its own copies of.

    assert "now has main." in project.run("orch-sync", "main")

    assert (project.control / "checked").read_text().endswith("TP-001\nnews\n")
    project.release("TP-002")
    project.run("orch-wait")
    assert not project.calls("merger")
    assert project.json("report")["changes"]["filesChanged"] == 3
    project.run("orch-integrate")
    assert project.git("status", "--porcelain") == ""


def test_a_conflict_goes_to_the_merger_and_then_to_the_operator(project):
    project.write("file", "old\n")
    project.task("TP-001", "echo task > file; tick")
    project.finish()
    project.write("file", "base\n")
    project.commit()
    project.script("sync", "hold; echo both > file", role="merger")

    project.run("orch-sync", "--detach")
    project.await_holding("sync")
    assert "bringing in main already" in project.run("orch-sync", code=2)
    project.release("sync")
    project.run("orch-wait")

    assert project.landed("file") == "both\n" and project.calls("merger") == ["sync"]
    assert "wants main brought into" in project.prompt("sync", role="merger")

    project.write("file", "base again\n")
    project.commit()
    project.script("sync-2", "true", role="merger")
    said = project.run("orch-sync", code=3)
    assert "conflicts with orch/" in said and project.landed("file") == "both\n"
    assert "orch-integrate" not in project.run("orch-status")

    (held,) = (each for each in project.state()["errands"] if each["status"] == "held")
    assert held["partialProgressBranch"] in said
    project.git("switch", "-q", held["partialProgressBranch"])
    project.git("merge", "-q", "-X", "ours", "--no-edit", project.state()["orchBranch"])
    project.git("switch", "-q", "main")
    project.run("orch-retry", "sync-2")
    project.run("orch-wait")
    assert project.landed("file") == "base again\n"
    project.run("orch-integrate")
    assert project.branches() == ["main"]


def test_a_squash_of_the_batchs_own_work_is_no_conflict(project):
    project.task("TP-001", "echo one > file; tick")
    project.finish()
    project.git("merge", "--squash", project.state()["orchBranch"])
    project.task("TP-002", "echo two > file; tick", after=["TP-001"])
    project.commit()
    project.run("orch-add", "TP-002")
    project.run("orch-wait")

    project.run("orch-sync")

    assert project.landed("file") == "two\n" and not project.calls("merger")
    project.run("orch-integrate")


@pytest.fixture
def held_sync(project):
    """The base has moved, and breaks the batch's work until it also has the file `fix`."""
    project.configure(merge={"verify": ["test ! -e out/TP-001 || test ! -e news || test -e fix"]})
    project.task("TP-001")
    project.finish()
    project.write("news", "news\n")
    project.commit()
    assert "breaks the merged tree" in project.run("orch-sync", code=3)


@pytest.mark.usefixtures("held_sync")
def test_a_held_sync_can_be_skipped(project):
    assert "no worker" in project.run("orch-retry", "sync", "--fresh", code=2)
    project.run("orch-skip", "sync")
    project.run("orch-wait")
    assert project.landed("news") is None
    project.assert_tidy()


@pytest.mark.usefixtures("held_sync")
def test_a_held_sync_gives_way_to_one_of_the_fixed_base(project):
    project.write("fix", "fix\n")
    project.commit()

    project.run("orch-sync")

    assert project.state()["phase"] == "completed"
    project.git(
        "update-ref", "refs/remotes/origin/main", project.git("commit-tree", "-pmain", "-mNew", "main:")
    )
    assert "orch-sync origin/main" in project.run("orch-sync")
    project.assert_tidy()


def test_a_task_that_the_base_has_as_done_is_not_paid_for_again(project):
    project.task("TP-001", "hold; work; tick")
    project.task("TP-002", after=["TP-001"])
    project.task("TP-003", "test -e by-hand; work; tick", after=["TP-002"])
    project.start("TP-001")
    project.write("by-hand", "done\n")
    project.write(f"{project.area}/TP-002-job/.DONE", "")
    project.commit()

    assert "main has TP-002 as done" in project.run("orch-sync")

    project.release("TP-001")
    project.run("orch-wait")
    assert project.statuses() == {"TP-001": "succeeded", "TP-002": "skipped", "TP-003": "succeeded"}
    assert "TP-002" not in project.calls()

"""Tasks that join a batch after its start."""

import pytest


@pytest.mark.real_exec
def test_a_task_joins_a_running_batch_and_its_folder_can_be_committed_meanwhile(project):
    project.task("TP-001", "hold; work; tick")
    project.task("TP-009")
    project.commit()
    project.run("orch", "TP-001", "--detach")
    project.await_holding("TP-001")
    project.task("TP-002", "test -e out/TP-001; work; tick", after=["TP-001"])
    project.task("TP-003")
    for id in ("TP-002", "TP-003"):
        project.write(f"{project.area}/{id}-job/STATUS.md", "### Step 1: Do it\n\n- [ ] Done\n")
    assert "New since the start: TP-002-job, TP-003-job." in project.run("orch-status")
    before = project.checkout()

    said = project.run("orch-add", "tp-001", "TP-002", "TP-003")

    assert "TP-001 is in the batch already" in said and "Added TP-002, TP-003" in said
    assert project.json("orch-status")["newTaskFolders"] is None
    project.await_status("TP-003", "succeeded")
    assert project.statuses()["TP-002"] == "pending"
    project.release("TP-001")
    project.run("orch-wait")
    assert project.checkout() == before

    project.git("add", f"{project.area}/TP-002-job")
    project.git("commit", "-qm", "Write a task")
    project.run("orch-integrate", "--merge")
    assert project.git("status", "--porcelain") == ""
    assert [task["done"] for task in project.json("tasks")["tasks"]] == [True, True, True, False]


def test_what_cannot_run_in_the_batch_is_refused_and_an_ended_batch_goes_on(project):
    project.task("TP-001")
    project.finish()
    project.task("TP-002", after=["TP-003"])
    project.task("TP-003", after=["TP-002"])
    assert "cycle" in project.run("orch-add", "all", code=2)
    project.task("TP-003", header="**Agent:** nobody")
    assert "neither done nor selected" in project.run("orch-add", "TP-002", code=2)
    assert "nobody" in project.run("orch-add", "all", code=2)

    project.task("TP-003")
    project.write(f"{project.area}/TP-003-job/.DONE", "")
    project.write("by-hand", "the work of TP-003")
    project.commit()
    assert "orch-sync" in project.run("orch-add", "TP-002", code=2)
    assert list(project.statuses()) == ["TP-001"]

    project.run("orch-sync")
    project.script("TP-002", "test -e by-hand; work; tick")
    project.run("orch-add", "TP-002")
    project.run("orch-wait")
    assert "no task to add" in project.run("orch-add", "all")
    project.run("orch-integrate")
    assert (project.root / "out/TP-002").exists()
    assert "already integrated" in project.run("orch-add", "all", code=2)


def test_a_task_that_waits_on_an_earlier_branch_is_not_added_again(project):
    project.task("TP-001")
    project.finish()
    earlier = project.state()["orchBranch"]
    project.task("TP-002")
    project.commit()
    project.run("orch", "TP-002")
    project.task("TP-003", "test -e out/TP-001; work; tick", after=["TP-001"])

    assert f"orch-sync {earlier}" in project.run("orch-add", "all", code=2)

    project.run("orch-sync", earlier)
    project.run("orch-add", "all")
    project.run("orch-wait")
    assert project.calls() == ["TP-001", "TP-002", "TP-003"]

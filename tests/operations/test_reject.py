"""Taking landed work off the orch branch."""

import pytest

REASON = "It loses data.\nTaskplane-Task: TP-003"
AGAIN = 'if grep -q "It loses data" "$PROMPT"; then echo better > out/TP-001; else work; fi; tick'


@pytest.mark.real_exec
def test_a_rejected_task_goes_with_its_dependents_and_is_redone_from_its_work(project):
    project.configure(merge={"verify": ["test ! -e out/TP-002 || test -e out/TP-001"]})
    project.task("TP-001", f"test $CALL = 1 || test -e out/TP-001; {AGAIN}", header="## Review Level: 2")
    project.script("TP-001", "verdict APPROVE", role="reviewer")
    project.task("TP-002", after=["TP-001"])
    project.task("TP-003")
    project.task("TP-004", "work; hold; tick", after=["TP-002"])
    project.start("TP-004")
    project.await_status("TP-003", "succeeded")
    reviews = len(project.calls("reviewer"))

    said = project.run("orch-reject", "tp-001", REASON)

    assert "TP-001, with TP-002, is off orch/" in said and "unverified" not in said
    project.run("orch-wait", code=1)
    expected = {"TP-001": "failed", "TP-002": "blocked", "TP-003": "succeeded", "TP-004": "blocked"}
    assert project.statuses() == expected
    assert [id for id in expected if project.landed(f"out/{id}")] == ["TP-003"]
    assert project.landed(f"{project.area}/TP-001-job/.DONE") is None
    assert all(project.saved(id, f"out/{id}") for id in ("TP-001", "TP-002", "TP-004"))
    assert "Nothing" in project.run("orch-repair")
    assert "It loses data" in project.run("report")

    project.release("TP-004")
    project.run("orch-retry", "TP-001")
    project.run("orch-wait")

    assert project.landed("out/TP-001") == "better\n" and project.landed("out/TP-004")
    assert len(project.calls("reviewer")) == reviews + 1
    assert "version of TP-001 that I have rejected" in project.prompt("TP-002", 2)
    assert not [name for name in project.branches() if name.startswith("saved/")]
    project.assert_tidy()


def test_the_rest_is_integrated_and_the_next_batch_knows_the_reason(project):
    project.task("TP-001", AGAIN)
    project.task("TP-002")
    project.finish()
    assert "1 to 4096" in project.run("orch-reject", "TP-001", " ", code=2)

    project.run("orch-reject", "TP-001", "It", "loses", "data")
    saved = project.about("TP-001")["partialProgressBranch"]
    assert "has not landed" in project.run("orch-reject", "TP-001", "Again", code=2)
    assert "Not included: TP-001 (failed)" in project.run("orch-integrate")
    project.run("clean")

    assert [path.name for path in (project.root / "out").iterdir()] == ["TP-002"]
    assert "out/TP-001" in project.git("diff", "--name-only", f"main...{saved}")
    project.run("orch", "all")
    assert project.landed("out/TP-001") == "better\n"


def test_work_that_comes_back_unchanged_is_sent_back_once_and_then_named(project):
    project.task("TP-001")
    project.finish()
    project.run("orch-reject", "TP-001", "No")
    project.run("orch-retry", "TP-001")

    assert "the same as that which you rejected" in project.run("orch-wait")
    assert "still as the operator rejected it" in project.prompt("TP-001", 3)
    assert len(project.calls()) == 3


def test_the_merger_takes_out_each_task_where_other_work_has_changed_its_lines(project):
    project.write("list", "start\n")
    for id, after in (("TP-001", []), ("TP-002", []), ("TP-003", ["TP-001"]), ("TP-004", [])):
        project.task(id, 'echo "$TASKPLANE_TASK_ID" >> list; tick', after=after)
    project.commit()
    project.run("orch", "TP-001")
    for id in ("TP-002", "TP-003", "TP-004"):
        project.run("orch-add", id)
        project.run("orch-wait")
    undone = "git log -1 --format=%s MERGE_HEAD^ | grep -o 'TP-00.'"
    project.script("reject-TP-001", f'git show HEAD:list | grep -v "$({undone})" > list', role="merger")

    project.run("orch-reject", "TP-001", "No")

    assert project.landed("list") == "start\nTP-002\nTP-004\n"
    assert project.calls("merger") == ["reject-TP-001"] * 2
    assert "has rejected task TP-001" in project.prompt("reject-TP-001", role="merger")
    subjects = project.git("log", "--first-parent", "--format=%s", "-2", project.state()["orchBranch"])
    assert subjects.splitlines() == ["Reject TP-001", "Merge TP-004: Job"]


def test_a_task_is_rejected_after_an_abort_and_after_another_batch_has_started(project):
    for id in ("TP-001", "TP-002"):
        project.task(id)
    project.task("TP-003", "hold")
    project.start("TP-003")
    for id in ("TP-001", "TP-002"):
        project.await_status(id, "succeeded")
    project.run("orch-abort", "--hard")
    earlier = project.state()["orchBranch"]

    project.run("orch-reject", "TP-001", "No")
    assert project.state()["phase"] == "stopped" and project.calls().count("TP-003") == 1

    project.task("TP-004", "hold; work; tick")
    project.run("orch", "TP-004", "--detach")
    assert "taskplane orch TP-002" in project.run("orch-reject", "TP-002", "Nor this")
    assert not project.file_on(earlier, "out/TP-001") and not project.file_on(earlier, "out/TP-002")
    assert "orch-add TP-002" in project.run("orch-retry", "TP-002", code=2)
    project.release("TP-004")
    project.run("orch-add", "TP-002")
    project.run("orch-wait")
    assert "Nor this" in project.prompt("TP-002", 2)


def test_work_that_the_base_has_by_a_squash_never_passes_for_rejected(project):
    for id in ("TP-001", "TP-002", "TP-003"):
        project.task(id)
    project.finish()
    branch = project.state()["orchBranch"]
    pushed = project.git("rev-parse", branch)
    project.run("orch-reject", "TP-001", "No")
    project.git("merge", "--squash", pushed)
    project.commit()

    assert "orch-sync main" in project.run("orch-reject", "TP-002", "No", code=2)
    assert "rejected work of TP-001" in project.run("orch-sync", code=1)
    said = project.run("orch-integrate", "--merge", code=1)

    project.git(*said.split("`")[1].split()[1:])
    project.run("orch-sync", "main")
    project.run("orch-reject", "TP-002", "No")
    project.run("orch-integrate")
    assert [path.name for path in (project.root / "out").iterdir()] == ["TP-003"]
    assert [task["done"] for task in project.json("tasks")["tasks"]] == [False, False, True]


def test_a_task_that_was_done_again_stays_when_the_branch_of_its_rejection_comes_later(project):
    project.task("TP-001")
    project.task("TP-002")
    project.finish()
    earlier = project.state()["orchBranch"]
    project.run("orch-reject", "TP-001", "No")
    project.run("orch", "all")
    project.run("orch-integrate")

    project.run("orch-integrate", earlier, "--merge")

    assert sorted(path.name for path in (project.root / "out").iterdir()) == ["TP-001", "TP-002"]


def test_a_held_rejection_in_an_aborted_batch_is_not_built_on_and_can_be_retried(project):
    project.write("list", "start\n")
    project.task("TP-001", "echo A >> list; tick")
    project.finish()
    project.task("TP-002", "echo B >> list; tick")
    project.run("orch-add", "TP-002")
    project.run("orch-wait")
    project.script("reject-TP-001", "false", role="merger")
    said = project.run("orch-reject", "TP-001", "No", code=3)
    assert "later tasks that changed" in said and "orch-retry reject-TP-001" in said
    assert "TP-001 is rejected, and still on" in project.run("orch-integrate", code=1)
    project.run("orch-abort")
    project.run("orch-wait", code=1)
    project.task("TP-003", after=["TP-002"])

    assert "orch-retry reject-TP-001" in project.run("orch", "all", code=1)

    project.script("reject-TP-001", r"printf 'start\nB\n' > list", role="merger")
    project.run("orch-retry", "reject-TP-001")
    project.run("orch-wait", code=1)
    project.run("orch", "TP-003")
    assert project.landed("list") == "start\nB\n"


def test_a_branch_that_is_checked_out_or_deleted_is_left_as_it_is(project):
    project.task("TP-001")
    project.finish()
    branch = project.state()["orchBranch"]
    project.git("switch", "-q", branch)
    assert "is checked out" in project.run("orch-reject", "TP-001", "No", code=2)
    project.git("switch", "-q", "main")
    project.git("branch", "-D", branch)
    project.task("TP-002")

    assert "orch-add" not in project.run("orch-status")
    assert "is gone" in project.run("orch-add", "TP-002", code=2)
    assert project.branches() == ["main"] and project.state()["phase"] == "completed"


@pytest.mark.parametrize("attributes", ["", "list merge=union\n"])
def test_a_merge_that_keeps_the_rejected_line_is_no_rejection(project, attributes):
    project.configure(lanes={"maxLanes": 1}, failure={"maxRetries": 0})
    project.write(".gitattributes", attributes)
    project.write("list", "start\n")
    project.task("TP-001", "echo A >> list; tick")
    project.finish()
    project.task("TP-002", "echo B >> list; tick")
    project.run("orch-add", "TP-002")
    project.run("orch-wait")
    project.script("reject-TP-001", "git show HEAD:list > list", role="merger")

    assert "kept 1 line that TP-001 added, in list" in project.run("orch-reject", "TP-001", "No", code=3)

    assert "Both sides were wanted" not in project.prompt("reject-TP-001", role="merger")
    project.script("reject-TP-001", r"printf 'start\nB\n' > list", role="merger")
    project.run("orch-retry", "reject-TP-001")
    project.run("orch-wait", code=1)
    assert project.landed("list") == "start\nB\n"

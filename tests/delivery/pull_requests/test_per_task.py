import pytest
from support import gh
from support.hub import Hub


@pytest.fixture
def hub(project):
    project.configure(merge={"verify": ["test ! -e needs-1 || test -e out/TP-1"]}, lanes={"maxLanes": 1})
    project.write("CHANGELOG.md", "# Changes\n\n")
    project.write("shared", "a\nb\n")
    return Hub(project)


@pytest.mark.real_exec
def test_each_task_gets_one_draft_with_its_own_work_stacked_on_what_it_needs(project, hub):
    note = "echo $TASKPLANE_TASK_ID >> CHANGELOG.md; work; tick"
    project.task("TP-1", note, header="**Issue:** #12, team/other#3")
    project.task("TP-2", note)
    project.task("TP-3", "touch needs-1; echo more >> out/TP-1; tick", after=["TP-1"], header="**Issue:** 14")
    project.task("TP-4", after=["TP-2", "TP-3"])
    project.write("taskplane-tasks/TP-1-job/notes.txt", "For the worker.\n")
    project.run("orch", "all")
    before = project.checkout()

    assert "pass --pr too" in project.run("orch-integrate", "--per-task", code=2)
    assert "only --pr --per-task" in project.run("orch-integrate", "--pr", "TP-1", code=2)
    assert "did you mean TP-2?" in hub.propose("TP-1", "tp2", code=2)
    (project.control / "logged-out").touch()
    assert "gh auth login" in hub.propose(code=1)
    (project.control / "logged-out").unlink()
    assert "name TP-1 too" in hub.propose("TP-3", code=1)
    assert hub.git("branch", "--list", "pr/*", "orch/*") == ""

    hub.propose("tp-1")
    hub.propose(project.state()["orchBranch"], "TP-3")
    assert hub.bases() == {"TP-1": "main", "TP-3": "TP-1"}
    tasks = project.json("orch-integrate", "--pr", "--per-task")["tasks"]

    assert [(each["taskId"], each["verified"], each["pullRequests"][0]["state"]) for each in tasks] == [
        ("TP-1", True, "unchanged"),
        ("TP-2", True, "opened"),
        ("TP-3", True, "unchanged"),
        ("TP-4", True, "opened"),
    ]
    found = hub.requests()
    assert hub.bases() == {"TP-1": "main", "TP-2": "main", "TP-3": "TP-1", "TP-4": "TP-3"}
    assert len(gh.requests(project.control)) == 4 and all(each["isDraft"] for each in found.values())
    folder = {path.rpartition("/")[2] for path in hub.files("TP-1") if "TP-1-job" in path}
    assert folder == {".DONE", "PROMPT.md", "STATUS.md", "notes.txt"}
    assert hub.work("TP-2") == ["CHANGELOG.md", "out/TP-2"] and hub.work("TP-3") == ["needs-1", "out/TP-1"]
    assert hub.git("show", f"{hub.branch('TP-2')}:CHANGELOG.md") == "# Changes\n\nTP-2"
    assert "Closes #12\nCloses team/other#3\n" in found["TP-1"]["body"]
    assert [each["body"].count("Closes") for each in found.values()] == [2, 1, 0, 0]
    assert (
        "also holds the work of TP-2" in found["TP-4"]["body"]
        and found["TP-2"]["url"] in found["TP-4"]["body"]
    )
    assert project.checkout() == before

    # A reviewer's commit stays, and a dependency that was squashed is no longer in the diff.
    theirs = hub.change(hub.branch("TP-3"), "echo mine > review")
    hub.mark("TP-3", body=f"Mine.\n\n{found['TP-3']['body']}")
    hub.squash("TP-1")
    hub.mark("TP-2", state="CLOSED")
    said = hub.propose(code=1)

    assert f"{found['TP-1']['url']} is merged" in said and f"reopen {found['TP-2']['url']}" in said
    assert hub.bases()["TP-3"] == "main" and hub.work("TP-3") == ["needs-1", "out/TP-1", "review"]
    assert hub.git("merge-base", theirs, hub.branch("TP-3")) == theirs
    assert hub.requests()["TP-3"]["body"].startswith("Mine.") and len(gh.requests(project.control)) == 4
    refs = hub.git("show-ref")
    hub.propose("TP-1,TP-3")
    assert hub.git("show-ref") == refs
    project.assert_tidy()


def test_a_task_that_needs_another_unawares_is_held_back_until_it_says_so(project, hub):
    project.task("TP-1", "echo one > shared; work; tick")
    # A lane has the orch branch as it was when the attempt began, so only the second surely has TP-1.
    catch_up = "hold; [ $CALL != 1 ]; git merge -q $(git branch --list 'orch/*')"
    project.task("TP-2", f"{catch_up}; echo two > shared; tick")
    project.task("TP-3", "touch needs-1; tick")
    project.task("TP-4", after=["TP-3"])
    project.task("TP-5")
    project.start("TP-2")  # The folders are committed, and not pushed.
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")
    project.run("orch-wait")

    said = hub.propose(code=1)

    assert "TP-2: not pushed: the changes to shared do not apply alone, as TP-1 changed that" in said
    assert "TP-3: not pushed: alone, `test" in said and "TP-4: not pushed: it needs TP-3" in said
    assert list(hub.requests()) == ["TP-1", "TP-5"] and hub.work("TP-5") == ["out/TP-5"]
    assert len(hub.git("branch", "--list", "pr/*").split()) == 2

    for id in ("TP-2", "TP-3"):
        project.task(id, after=["TP-1"])
    hub.propose()
    assert hub.bases() == {"TP-1": "main", "TP-5": "main", "TP-2": "TP-1", "TP-3": "TP-1", "TP-4": "TP-3"}
    assert hub.work("TP-2") == ["shared"] and hub.work("TP-3") == ["needs-1"]


def test_no_draft_claims_more_than_the_checks_have_shown(project, hub):
    project.task("TP-1")
    project.run("orch", "all")

    for checks, reason in (([], "no check is set"), (["false"], "failed before too")):
        project.configure(merge={"verify": checks})
        assert "NOT verified" in hub.propose("--allow-red-base")
        body = hub.requests()["TP-1"]["body"]
        assert "**Not verified**" in body and reason in body and "Verified" not in body

    said = hub.propose(code=1)
    assert "run the command with --allow-red-base" in said and "Full output: " in said

    # The flag cannot help a check that does not start, even if the check's own text has the flag in it.
    project.configure(merge={"verify": ["no-such-program --allow-red-base"]})
    assert "run the command with --allow-red-base" not in hub.propose(code=1)


def test_a_batch_on_an_earlier_one_is_stacked_on_only_what_it_needs_of_that(project, hub):
    project.task("TP-1", header="**Issue:** #1")
    project.task("TP-2", header="**Issue:** #2")
    project.run("orch", "all")
    first = project.state()["orchBranch"]
    project.configure(failure={"maxRetries": 0})
    project.task("TP-3", after=["TP-1"])
    project.task("TP-4", header="**Issue:** #4")
    project.task("TP-5", "exit 1", header="**Issue:** #5")
    project.run("orch", "all", code=1)

    assert "Not included: TP-5 (failed)" in hub.propose()
    assert hub.bases() == {"TP-1": "main", "TP-3": "TP-1", "TP-4": "main"}
    assert "its status is failed" in hub.propose("TP-5", code=2)
    assert project.json("orch-integrate", "--pr", "--per-task", "TP-2")["branch"] == first
    assert all(hub.work(id) == [f"out/{id}"] for id in hub.requests())

    project.run("orch-integrate", "--pr")
    body = gh.requests(project.control)[-1]["body"]
    assert sorted(line for line in body.splitlines() if "Closes" in line) == [
        f"Closes #{n}" for n in (1, 2, 4)
    ]


def test_a_rejected_task_is_named_and_its_redone_work_is_never_taken_for_merged(project, hub):
    project.task("TP-1", "touch bad; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.task("TP-3")
    project.run("orch", "all")
    hub.propose()
    first = hub.requests()
    hub.squash("TP-1")
    assert "a pull request of TP-2 stays open" in project.run("orch-reject", "TP-1", "It is bad")

    said = hub.propose()
    assert f"{first['TP-1']['url']} is merged: revert" in said
    assert f"{first['TP-2']['url']} is still open" in said

    project.script("TP-1", "rm bad; touch good; tick")
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")
    (project.control / "failing-create").touch()
    assert "is pushed, but gh opened no pull request" in hub.propose("TP-1", code=1)
    (project.control / "failing-create").unlink()

    assert "main has earlier work on this task" in hub.propose()
    assert hub.requests()["TP-1"]["state"] == "OPEN" and hub.work("TP-1") == ["good", "out/TP-1"]
    assert hub.requests()["TP-2"]["url"] == first["TP-2"]["url"] and hub.work("TP-2") == ["out/TP-2"]


def test_drafts_follow_a_sync_and_the_batch_below_still_closes_its_issues(project, hub):
    project.task("TP-1", header="**Issue:** #1")
    project.run("orch", "all")
    project.task("TP-2", "echo ours > shared; tick", after=["TP-1"], header="**Issue:** #2")
    project.run("orch", "all")
    hub.change("main", "echo theirs > shared")
    hub.propose()
    project.script("sync", "echo both > shared", role="merger")
    project.run("orch-sync", "origin/main")

    assert "of yours" not in hub.propose()
    assert hub.git("show", f"{hub.branch('TP-2')}:shared") == "both"
    project.run("orch-integrate", "--pr")
    assert gh.requests(project.control)[-1]["body"].count("Closes #") == 2


def test_neither_a_deleted_branch_nor_an_outage_is_taken_for_what_the_remote_has(project, hub):
    project.task("TP-1")
    project.run("orch", "all")
    branch = f"pr/op-TP-1-{project.state()['batchId']}"
    hub.git("branch", branch, "main")
    assert "rename or delete it there" in hub.propose(code=1)
    hub.git("branch", "-D", branch)
    hub.propose()

    hub.mark("TP-1", state="CLOSED")
    (project.control / "failing-view").touch()
    assert "HTTP 502" in hub.propose(code=1)
    assert len(gh.requests(project.control)) == 1


def test_the_week_of_the_manual(project, hub):
    gh.file_issues(project.control, project.root.name, {"number": 1, "labels": ["ready"]}, {"number": 212})
    for id in ("TP-001", "TP-002", "TP-003"):
        project.script(id, "work; echo $CALL >> out/$TASKPLANE_TASK_ID; tick")
        project.script(id, "verdict APPROVE", role="reviewer")
    project.run("new", "--label", "ready")
    project.commit()
    project.git("push", "-qu", "origin", "main")
    project.run("orch", "all", "--until", "2099-01-01 07:00")
    monday = project.state()["orchBranch"]

    project.run("new", "--issue", "212")
    assert "New since the start: TP-002" in project.run("orch-status")
    project.run("orch-add", "TP-002")
    project.run("orch-wait")
    project.run("orch-reject", "TP-001", "It caches per process")
    project.run("orch-retry", "TP-001")
    project.run("orch-wait")

    hub.change("main", "echo news > news")
    project.git("fetch", "-q")
    project.run("orch-sync", "origin/main")
    hub.propose()
    assert hub.bases() == {"TP-001": "main", "TP-002": "main"}

    project.run("new", "Page the results", "--mission", "Show 20 at a time", "--after", "TP-001")
    assert f"builds on {monday}" in project.run("orch", "all")

    hub.squash("TP-001")
    hub.squash("TP-002")
    project.exec("mv", f"{project.area}/TP-002-mend-it", project.scratch)
    project.git("pull", "-q")
    project.run("clean")
    hub.propose()

    assert monday not in project.branches()
    assert (hub.bases()["TP-003"], hub.git("show", f"{hub.branch('TP-003')}:news")) == ("main", "news")
    assert [path for path in hub.files("TP-003") if "TP-003" not in path] == []
    assert project.calls() == ["TP-001", "TP-002", "TP-001", "TP-003"]

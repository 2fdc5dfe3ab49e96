"""Work that starts on a prerequisite while that is checked, with real git."""

import pytest
from support import fixtures
from support.project import eventually
from support.workspace import segments

workspace = fixtures.workspace

# The check waits for the test, unless the tree is the base.
CHECK = 'test -e a.txt || exit 0; until [ -e "$CONTROL/go" ]; do sleep 0.05; done; ! grep -qs bad a.txt'
REWRITE = (
    'git reset -q --soft "$(git for-each-ref --format="%(refname)" refs/heads/orch)";'
    " echo good > a.txt; git rm -qf junk.txt"
)
BAD_THEN = 'if [ "$CALL" = 1 ]; then echo bad > a.txt; echo x > junk.txt; else {}; fi; tick'


@pytest.fixture
def project(project):
    configure(project)
    return project


def configure(project, **sections):
    project.configure(merge={"verify": [CHECK]}, verification={"flakyReruns": 0}, **sections)


def check_now(project):
    (project.control / "go").touch()


def merges(project):
    return project.git("log", "--format=%s", "--first-parent", "--merges", project.state()["orchBranch"])


def test_a_chain_is_worked_through_during_one_check_and_lands_in_order(project):
    project.task("TP-1", "echo good > a.txt; touch one two three; tick")
    project.task("TP-2", "cp a.txt b.txt; tick", after=["TP-1"])
    project.task("TP-3", "cp b.txt c.txt; tick", after=["TP-2"], header="## Review Level: final")
    project.script("TP-3", "verdict APPROVE", "reviewer")
    project.start()
    project.await_status("TP-3", "merging")

    assert project.about("TP-3")["buildsOn"] == ["TP-1", "TP-2"]
    assert "lands after TP-1, TP-2" in project.run("orch-status")
    assert "c.txt" in (diff := project.run("diff", "TP-3")) and "b.txt" not in diff
    check_now(project)
    project.run("orch-wait")

    assert project.state()["verified"] and project.landed("c.txt") == "good\n"
    assert all(project.landed(f"taskplane-tasks/TP-{n}-job/.DONE") for n in (1, 2, 3))
    assert merges(project).splitlines() == [f"Merge TP-{n}: Job" for n in (3, 2, 1)]
    assert "TP-1, TP-2 is still being checked" in project.prompt("TP-3")
    assert "b.txt" not in project.prompt("TP-3", role="reviewer")


@pytest.mark.parametrize(
    "repair",
    [
        "echo good > a.txt; rm junk.txt",
        REWRITE,
    ],
    ids=["on top", "rewritten"],
)
def test_finished_work_lands_on_the_repair_and_is_not_redone(project, repair):
    project.task("TP-1", BAD_THEN.format(repair))
    project.task("TP-2", after=["TP-1"])
    project.start()
    project.await_status("TP-2", "merging")

    check_now(project)
    project.run("orch-wait")

    assert project.calls() == ["TP-1", "TP-2", "TP-1"] and not project.calls("merger")
    assert (project.landed("a.txt"), project.landed("junk.txt")) == ("good\n", None)
    assert project.landed("out/TP-2") and project.landed("taskplane-tasks/TP-1-job/.DONE")


def test_a_running_worker_is_told_of_the_repair(project):
    project.task("TP-1", BAD_THEN.format("echo good > a.txt; summarize 'The greeting was wrong.'"))
    show = """eval "$(sed -n 's/.*`\\(git diff .*\\)` shows.*/\\1/p' "$PROMPT")" > seen"""
    project.task("TP-2", f"hold; {show}; tick", after=["TP-1"])
    project.start("TP-2")

    check_now(project)
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")
    project.run("orch-wait")

    assert "The greeting was wrong." in project.prompt("TP-2", 2) and "+good" in project.landed("seen")
    assert project.landed("a.txt") == "good\n" and project.about("TP-2")["attempts"] == 1


@pytest.mark.parametrize("edits_its_file", [False, True])
def test_a_failed_prerequisite_stops_its_dependent_and_a_skipped_one_leaves_nothing_in_it(
    project, edits_its_file
):
    configure(project, failure={"maxRetries": 0})
    project.task("TP-1", BAD_THEN.format("true"))
    first = "work; echo more >> junk.txt" if edits_its_file else "work"
    project.task("TP-2", f'if [ "$CALL" = 1 ]; then {first}; hold; fi; touch second; tick', after=["TP-1"])
    project.start("TP-2")

    check_now(project)
    project.run("orch-wait", code=1)
    assert project.statuses() == {"TP-1": "failed", "TP-2": "blocked"} and project.saved("TP-2", "out/TP-2")
    project.run("orch-skip", "TP-1")
    project.run("orch-wait")

    assert project.landed("second") == "" and project.landed("out/TP-2")
    assert project.landed("junk.txt") is None
    assert ("junk.txt no longer apply" in project.prompt("TP-2", 2)) == edits_its_file
    assert project.landed("a.txt") is project.landed("taskplane-tasks/TP-1-job/.DONE") is None
    assert "skipped or redone" in project.prompt("TP-2", 2)
    assert not project.git("log", "--oneline", project.state()["orchBranch"], "--", "a.txt")


def test_skipping_one_of_two_prerequisites_leaves_nothing_of_it(project):
    project.task("TP-1", "echo good > a.txt; tick")
    project.task("TP-2", "echo unwanted > junk.txt; tick", after=["TP-1"])
    project.task("TP-3", after=["TP-1", "TP-2"])
    project.start()
    project.await_status("TP-3", "merging")

    project.run("orch-skip", "TP-2")
    eventually(lambda: project.about("TP-3")["attempts"] == 2 and project.statuses()["TP-3"] == "merging")
    check_now(project)
    project.run("orch-wait")

    assert project.landed("out/TP-3") and project.landed("junk.txt") is None


def test_a_conflict_with_a_rewritten_repair_costs_only_the_file_in_conflict(project):
    project.task("TP-1", BAD_THEN.format(REWRITE))
    first, second = "work; echo more >> a.txt", "hold; echo again >> a.txt"
    project.task("TP-2", f'if [ "$CALL" = 1 ]; then {first}; else {second}; fi; tick', after=["TP-1"])
    project.start()
    project.await_status("TP-2", "merging")

    check_now(project)
    project.await_holding("TP-2")
    assert "out/TP-2" in (diff := project.run("diff", "TP-2")) and "junk.txt" not in diff
    project.release("TP-2")
    project.run("orch-wait")

    assert project.landed("out/TP-2") and project.landed("a.txt") == "good\nagain\n"


def test_it_works_across_repositories(workspace):
    workspace.configure(merge={"verify": [CHECK]})
    workspace.task("TP-1", "echo good > a.txt; tick", steps=segments("api"))
    workspace.task(
        "TP-2", 'cp "$TASKPLANE_REPOS/api/a.txt" b.txt; tick', after=["TP-1"], steps=segments("web")
    )
    workspace.start()
    workspace.await_status("TP-2", "merging")

    check_now(workspace)
    workspace.run("orch-wait")

    assert workspace.landed("web/b.txt") == "good\n" and workspace.state()["verified"]


def test_a_worker_is_told_who_else_edits_its_file(project):
    for id in ("TP-1", "TP-2"):
        project.task(id, "hold; work; tick", scope=["src/app.py", f"out/{id}"])

    project.start("TP-1", "TP-2")

    assert "- src/app.py: TP-2 (Job)" in project.prompt("TP-1")
    assert "- src/app.py: TP-1 (Job)" in project.prompt("TP-2")


def test_no_tree_is_checked_twice(project):
    runs = project.control / "runs"
    check = {"verify": ['git rev-parse "HEAD^{tree}" >> "$CONTROL/runs"']}
    project.configure(merge=check)
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")

    for id in ("TP-2", "TP-3"):
        project.task(id)
        project.run("orch-add", id)
        project.await_status(id, "succeeded")
    project.configure(merge=check, lanes={"maxLanes": 5})
    eventually(lambda: len(project.events("baseline_checked")) == 2)
    project.release("TP-1")
    project.run("orch-wait")

    assert len(trees := runs.read_text().split()) == len({*trees}) == 4

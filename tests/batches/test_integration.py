import pytest


def test_a_fast_forward_replaces_loose_task_files_and_keeps_other_edits(project):
    project.write("notes", "committed")
    project.write(".gitignore", "taskplane-tasks/TP-3-*/\n")
    project.task("TP-1")
    project.commit()
    project.task("TP-1", header="Edited since.")
    for id in ("TP-2", "TP-3"):
        project.task(id)
        project.write(f"taskplane-tasks/{id}-job/STATUS.md", "### Step 1: Do it\n\n- [ ] Done\n")
    project.write("notes", "edited")
    project.run("orch", "all")

    assert "3 tasks" in project.run("orch-integrate")

    assert project.git("status", "--porcelain") == " M notes"
    assert all(task["done"] for task in project.json("tasks")["tasks"])
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert "No task is pending" in project.run("orch", "all")
    project.assert_tidy()


@pytest.mark.parametrize("path", ["taskplane-tasks/TP-1-job/PROMPT.md", "out/TP-1", "ignored", "tracked"])
def test_a_local_change_in_the_way_is_named_and_nothing_moves(project, path):
    project.write("tracked", "committed")
    project.write(".gitignore", "ignored\n")
    project.commit()
    project.task("TP-1", "work; echo new > tracked; touch ignored; git add -f ignored; tick")
    project.run("orch", "all")
    project.write(path, "mine")
    before = project.checkout()

    assert f"your changes to {path};" in project.run("orch-integrate", code=1)

    assert project.checkout() == before


def test_a_moved_branch_needs_merge(project):
    project.task("TP-1")
    project.finish()
    project.write("later", "mine")
    project.commit()
    assert "--merge" in project.run("orch-integrate", code=1)

    project.run("orch-integrate", "--merge")

    assert (project.root / "out/TP-1").exists() and (project.root / "later").exists()
    assert project.branches() == ["main"]


def test_a_conflict_with_the_moved_branch_changes_nothing_and_can_be_merged_by_hand(project):
    project.task("TP-1")
    project.finish()
    project.write("out/TP-1", "mine")
    project.commit()
    before = project.checkout()
    assert "out/TP-1" in project.run("orch-integrate", "--merge", code=1)
    assert project.checkout() == before

    project.git("merge", "-Xours", "--no-edit", project.state()["orchBranch"])
    project.run("orch-integrate")
    assert project.branches() == ["main"]


def test_another_branch_needs_force(project):
    project.task("TP-1")
    project.finish()
    project.git("switch", "-qc", "other")
    assert "git switch main" in project.run("orch-integrate", code=2)
    assert project.json("orch-integrate", "--force")["into"] == "other"


def test_a_running_batch_is_refused_and_a_partial_one_says_what_is_missing(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "hold; exit 1")
    project.task("TP-2")
    project.start("TP-1")
    assert "orch-wait" in project.run("orch-integrate", code=2)
    project.release("TP-1")
    project.run("orch-wait", code=1)

    assert "Not included: TP-1" in project.run("orch-integrate")

    assert "already integrated" in project.run("orch-retry", "TP-1", code=2)
    assert [task["id"] for task in project.json("orch-plan")["tasks"]] == ["TP-1"]


def test_an_earlier_batch_can_be_integrated_while_a_later_one_runs(project):
    project.task("TP-1")
    project.finish()
    earlier = project.state()["orchBranch"]
    project.task("TP-2", "hold; work; tick")
    project.run("orch", "TP-2", "--detach")

    project.run("orch-integrate", earlier)
    project.release("TP-2")
    project.run("orch-wait")
    project.run("orch-integrate", "--merge")

    assert (project.root / "out/TP-1").exists() and (project.root / "out/TP-2").exists()

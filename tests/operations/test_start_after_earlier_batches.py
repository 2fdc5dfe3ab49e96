"""A batch that starts while earlier ones wait for integration."""

import pytest
from support.workspace import Workspace


def night(project, *targets, code=0):
    """Runs the tasks as they are, committed or not. Gives the batch's branch."""
    project.run("orch", *(targets or ["all"]), code=code)
    return project.state()["orchBranch"]


def commit_file(project, path, text, repo="."):
    project.write(f"{repo}/{path}", text)
    project.git("-C", repo, "add", path)
    project.git("-C", repo, "commit", "-qm", f"Change {path}")


def squash(project, branch, repo="."):
    project.git("-C", repo, "merge", "-q", "--squash", branch)
    project.git("-C", repo, "commit", "-qm", "Squashed")


def orch_branches(project):
    return {name for name in project.branches() if name.startswith("orch/")}


@pytest.mark.real_exec
def test_landed_tasks_are_left_out_and_built_on_with_uncommitted_folders(project):
    project.commit()
    project.task("TP-1")
    project.write("taskplane-tasks/TP-1-job/STATUS.md", "# TP-1\n")
    project.write("taskplane-tasks/CONTEXT.md", "Monday\n")
    first = night(project)
    said = project.run("orch", "all")
    assert f"TP-1 already landed on {first}" in said and f"`taskplane orch-integrate {first}`" in said
    assert "No task is pending" in said and project.json("orch", "TP-1")["phase"] == "idle"

    project.task("TP-2", "test ! -e out/TP-1; work; tick")
    second = night(project)

    commit_file(project, "moved", "")
    project.write("taskplane-tasks/CONTEXT.md", "Wednesday\n")
    needs_all = "test -e moved -a -e out/TP-2; grep Wednesday taskplane-tasks/CONTEXT.md; echo 3 >> out/TP-1"
    project.task("TP-3", f"{needs_all}; work; tick", after=["TP-1", "TP-2"])
    for command in ("orch-plan", "orch-deps"):
        plan = project.json(command)
        assert [task["id"] for task in plan["tasks"]] == ["TP-3"] and plan["buildsOn"] == [first, second]
        assert [each["taskIds"] for each in plan["waiting"]] == [["TP-1"], ["TP-2"]]
    listed = [(task["state"], task["done"], task["landedOn"]) for task in project.json("tasks")["tasks"]]
    assert listed == [("landed", False, first), ("landed", False, second), ("pending", False, None)]
    before = project.checkout()
    assert f"The batch builds on {second}, as it needs TP-2." in project.run("orch", "TP-3")
    assert project.checkout() == before

    assert f"It was built on {first}" in project.run("orch-integrate")

    assert project.calls() == ["TP-1", "TP-2", "TP-3"] and not orch_branches(project)
    assert (project.root / "out/TP-1").read_text() == "TP-1\n3\n" and not project.git("status", "--porcelain")
    assert [row.split()[-1] for row in project.run("history").splitlines()[1:]] == ["yes"] * 3


@pytest.mark.parametrize("way", ["integrated", "squashed and archived"])
def test_the_earlier_branch_may_go_first(project, way):
    project.commit()
    project.task("TP-1")
    project.write("taskplane-tasks/TP-1-job/STATUS.md", "# TP-1\n")
    first = night(project)
    project.task("TP-2", "echo 2 >> out/TP-1; work; tick", after=["TP-1"])
    project.commit("Commit the folders as they were")
    night(project)

    if way == "integrated":
        project.run("orch-integrate", first, "--merge")
    else:
        project.run("orch-integrate", first, "--staged")
        project.commit()
        (project.root / "taskplane-tasks/archive").mkdir()
        project.git("mv", "taskplane-tasks/TP-1-job", "taskplane-tasks/archive")
        project.commit()
    project.run("orch-integrate", "--merge")

    assert (project.root / "out/TP-1").read_text() == "TP-1\n2\n" and not orch_branches(project)
    assert (project.root / "taskplane-tasks/TP-1-job").exists() == (way == "integrated")
    assert {task["state"] for task in project.json("tasks")["tasks"]} == {"done"}


def test_a_conflict_names_both_sides_and_its_commands_settle_it(project):
    project.task("TP-1", "echo 1 > same; tick")
    project.task("TP-2", "echo 2 > same; tick")
    project.task("TP-3", "grep both same; work; tick", after=["TP-1", "TP-2"])
    project.commit()
    first, second = night(project, "TP-1"), night(project, "TP-2")

    for command in ("orch-plan", "orch"):
        said = project.run(command, "all", code=2)
        assert f"needs {first}, which conflicts with {second} in same; nothing was started" in said
    add, merge, remove, again = (line.strip() for line in said.splitlines()[-4:])
    settle = "echo both > ../resolve/same && git -C ../resolve commit -qam Both"
    assert project.exec("sh", "-c", f"{add} && {merge}\n{settle} && {remove}").returncode == 0
    project.run(*again.split()[1:])

    assert project.calls() == ["TP-1", "TP-2", "TP-3"]


def test_a_squash_is_noticed_before_the_pull_and_cleaned_after_it(project):
    project.task("TP-1")
    project.commit()
    first = night(project)
    project.task("TP-2", "echo 2 > out/TP-1; tick", after=["TP-1"])
    project.commit()
    second = night(project)
    project.git("clone", "-q", ".", remote := str(project.scratch / "remote"))
    squash(project, f"origin/{second}", remote)
    project.git("remote", "add", "origin", remote)
    assert "orch-integrate" in project.run("orch-status")  # Nothing fetches.
    project.git("fetch", "-q")

    unpulled = "merged into origin/main, which you have not pulled"
    for *command, code in [("orch-status", 0), ("orch", "all", 0), ("orch-integrate", 2), ("clean", 0)]:
        said = project.run(*command, code=code)
        assert unpulled in said and "taskplane orch-integrate" not in said
    assert "run `git pull`" in project.run("orch-integrate", second, code=1)
    project.task("TP-3", after=["TP-1"])
    assert "next: run `git pull`" in project.run("orch", "all", code=2)
    assert orch_branches(project) == {first, second}

    project.git("merge", "-q", "origin/main")
    commit_file(project, "out/TP-1", "later\n")
    assert project.json("orch-status")["merged"] == {"into": "main", "isPulled": True, "reposToPull": []}
    assert "orch-integrate" not in project.run("report") and not project.json("orch-plan")["buildsOn"]
    project.git("branch", "-D", second)
    assert f"{first} is merged into main" in project.run("orch-integrate", code=2)
    assert "Nothing needs repair" in project.run("orch-repair")
    project.run("clean")
    assert not orch_branches(project)


def test_without_a_journal_a_branch_goes_only_once_the_operators_commit_is_merged_too(project):
    project.task("TP-1")
    project.finish()
    squash(project, branch := project.state()["orchBranch"])
    project.git("switch", "-q", branch)
    commit_file(project, "mine", "")
    project.git("switch", "-q", "main")
    assert "`taskplane orch-integrate` merges" in project.run("orch-status")
    project.exec("rm", "-r", ".pi/runtime", ".pi/batch-state.json")

    assert f"Kept, as the base branch lacks its work: {branch}" in project.run("clean")
    project.git("cherry-pick", branch)
    project.run("clean")

    assert not orch_branches(project) and not project.git("for-each-ref", "refs/taskplane")


def test_a_workspace_builds_on_the_code_that_one_repository_still_lacks(tmp_path):
    workspace = Workspace(tmp_path.resolve())
    try:
        workspace.task("TP-1", repo="api")
        workspace.commit()
        first = night(workspace)
        commit_file(workspace, "moved", "", "api")
        workspace.task("TP-2", "test -e out/TP-1 -a -e moved; work; tick", repo="api", after=["TP-1"])
        assert workspace.json("orch-plan")["buildsOn"] == [first]
        workspace.git("-C", "plans", "merge", "-q", first)
        assert f"lacks its work: {first} in plans" in workspace.run("clean")

        assert f"builds on {first}" in workspace.run("orch", "all")
        workspace.run("orch-integrate")

        assert workspace.calls() == ["TP-1", "TP-2"] and not orch_branches(workspace)
        assert (workspace.root / "api/out/TP-1").exists() and (workspace.root / "api/out/TP-2").exists()
    finally:
        workspace.close()

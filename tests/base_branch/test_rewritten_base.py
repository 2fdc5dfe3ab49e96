"""The operator rewrites the base, and only the tasks' work comes over."""

import pytest
from support import gh

AMEND = "git rm -q keys; git commit -q --amend -m Feature"
REWRITES = {
    "amend": AMEND,
    "reset": "git reset -q --hard HEAD^",
    "new root": "git checkout -q --orphan new; git rm -qf keys; git commit -qm Root; git branch -M main",
    "no reflog": f"{AMEND}; git reflog expire --expire=now --all; git gc -q --prune=now",
}


def shell(project, script):
    done = project.exec("sh", "-ec", script)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def landed(project):
    """The base's last commit added `keys`, and the folder of the task that has landed."""
    project.configure(merge={"verify": ['git rev-parse HEAD^{tree} >> "$CONTROL/checked"']})
    project.write("app", "start\n")
    project.commit("Start")
    gh.install(project)
    project.git("clone", "-q", "--bare", ".", project.scratch / "remote.git")
    project.git("remote", "add", "origin", project.scratch / "remote.git")
    project.write("keys", "secret\n")
    project.write("feature", "one\n")
    project.task("TP-1", "work; echo TP-1 >> app; tick")
    project.finish()
    return project


def assert_clean(project, *revisions, repo="."):
    assert not project.git("-C", repo, "log", "--full-history", "--oneline", *revisions, "--", "keys")


def merges(project, ref="main"):
    log = (
        "log",
        "--first-parent",
        "--merges",
        "--reverse",
        "--format=%(trailers:key=Taskplane-Task,valueonly)",
    )
    return project.git(*log, ref).split()


@pytest.mark.parametrize("rewrite", REWRITES)
def test_only_the_work_comes_over_and_it_is_checked_first(landed, rewrite):
    shell(landed, REWRITES[rewrite])
    assert "was rewritten" in landed.run("orch-integrate", code=1)

    assert "dropped commit" in landed.run("orch-integrate", "--merge")

    assert_clean(landed, "main")
    assert merges(landed) == ["TP-1"] and landed.branches() == ["main"]
    assert landed.git("rev-parse", "main^{tree}") == (landed.control / "checked").read_text().split()[-1]
    assert (landed.root / "feature").exists() == (rewrite != "reset")
    assert [task["done"] for task in landed.json("tasks")["tasks"]] == [True]


def test_staging_leaves_the_dropped_file_out(landed):
    shell(landed, AMEND)
    landed.run("orch-integrate", "--staged")
    assert (landed.root / "out/TP-1").exists() and not (landed.root / "keys").exists()


def test_a_batch_that_was_merged_for_a_try_and_reset_away_comes_whole(landed):
    branch = landed.state()["orchBranch"]
    tip = landed.git("rev-parse", branch)
    shell(landed, f"git merge -q {branch}^2; git merge -q {branch}; git reset -q --hard main@{{2}}")
    landed.run("orch-integrate")
    assert landed.git("rev-parse", "main") == tip


def test_a_commit_that_left_the_base_before_the_batch_comes_if_it_is_synced(project):
    project.task("TP-1")
    project.commit()
    side = "touch side; git add side; git commit -qm Side; git branch side; git reset -q --hard HEAD^"
    shell(project, f"export GIT_COMMITTER_DATE='2020-01-01 12:00'; {side}")
    project.run("orch", "all")
    project.run("orch-sync", "side")
    project.run("orch-integrate")
    assert (project.root / "side").exists()


def test_the_merger_resolves_a_conflict_with_the_new_base_in_a_sync(landed):
    shell(landed, f"echo mine >> app; git add app; {AMEND}")
    landed.script("sync", "echo both > app", role="merger")
    landed.run("orch-sync")
    landed.run("orch-integrate", "--merge")
    assert (landed.root / "app").read_text() == "both\n"
    assert_clean(landed, "main")


def test_a_conflict_with_the_new_base_is_resolved_by_hand_once(landed):
    shell(landed, f"echo mine >> app; git add app; {AMEND}")
    said = landed.run("orch-integrate", "--merge", code=1)

    add, merge, remove, again = said.split("by hand:\n")[1].splitlines()
    resolve = "(cd ../resolve; echo both > app; git commit -qam Both)"
    landed.exec("sh", "-c", f"{add}\n{merge}\n{resolve}\n{remove}")
    landed.run(*again.split()[1:])

    assert (landed.root / "app").read_text() == "both\n" and merges(landed) == ["TP-1"]
    assert_clean(landed, "main")


@pytest.mark.parametrize("rewrite", ["reset", "new root"])
def test_a_sync_takes_the_dropped_changes_off_the_orch_branch(landed, rewrite):
    shell(landed, REWRITES[rewrite])

    landed.run("orch-sync")

    assert landed.landed("keys") is None and landed.landed("out/TP-1")
    assert "already" in landed.run("orch-sync")
    landed.run("orch-integrate", "--merge")
    assert_clean(landed, "main")
    assert merges(landed) == ["TP-1"]


@pytest.mark.parametrize("rewrite", ["before", "after"])
def test_a_later_batch_brings_the_earlier_work_without_the_dropped_commit(landed, rewrite):
    if rewrite == "before":
        shell(landed, REWRITES["new root"])
    landed.task("TP-2", "test -e out/TP-1; work; tick", after=["TP-1"])
    landed.run("orch", "all")
    if rewrite == "after":
        shell(landed, AMEND)
    assert "is built on the work of TP-1" in landed.run("orch-reject", "TP-1", "No", code=2)

    landed.run("orch-integrate", "--merge")

    assert_clean(landed, "main")
    assert merges(landed) == ["TP-1", "TP-2"] == landed.calls() and landed.branches() == ["main"]


def test_a_pull_request_gets_a_copy_which_later_runs_extend(landed):
    branch, remote = landed.state()["orchBranch"], landed.scratch / "remote.git"
    landed.run("orch-integrate", "--pr")
    shell(landed, AMEND)
    said = landed.run("orch-integrate", "--pr", code=1)
    landed.git(*said.split("`")[1].split()[1:])
    landed.task("TP-2")
    landed.run("orch-add", "TP-2")
    landed.run("orch-wait")
    landed.run("orch-reject", "TP-1", "No")
    landed.git("commit", "-qm", "Later", "--allow-empty")

    landed.run("orch-integrate", "--pr")

    assert_clean(landed, "--all", repo=remote)
    assert landed.git("-C", remote, "ls-tree", "--name-only", branch, "out/") == "out/TP-2"
    assert merges(landed, f"origin/{branch}") == ["TP-1", "TP-2"]


def test_drafts_start_from_the_new_base_once_that_is_pushed(landed):
    prompt = f"{landed.area}/TP-1-job/PROMPT.md"
    shell(landed, f"echo Reworded >> {prompt}; git add {prompt}; {REWRITES['new root']}")
    for options in (["--pr"], ["--pr", "--per-task"]):
        assert "push your rewritten main first" in landed.run("orch-integrate", *options, code=1)
    landed.git("push", "-qf", "origin", "main")

    landed.run("orch-integrate", "--pr", "--per-task")

    assert_clean(landed, "--all", repo=landed.scratch / "remote.git")
    draft = f"origin/{gh.requests(landed.control)[0]['headRefName']}"
    assert landed.file_on(draft, "out/TP-1") and "Reworded" in landed.file_on(draft, prompt)


def test_a_draft_that_was_cut_before_the_rewrite_is_not_pushed_again(landed):
    landed.run("orch-integrate", "--pr", "--per-task")
    shell(landed, AMEND)
    assert "delete that branch here and at origin" in landed.run(
        "orch-integrate", "--pr", "--per-task", code=1
    )

import signal
import subprocess

import pytest
from support import gh
from support.project import TASKPLANE, eventually


@pytest.mark.real_exec
def test_a_fast_forward_replaces_loose_task_files_and_keeps_other_edits(project):
    project.write("notes", "committed")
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


@pytest.mark.parametrize("path", ["taskplane-tasks/TP-1-job/STATUS.md", "out/TP-1", "ignored", "tracked"])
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


def test_a_conflict_with_the_moved_branch_changes_nothing_and_the_message_leads_out(project):
    project.commit()
    project.task("TP-1")
    project.run("orch", "all")
    project.write("out/TP-1", "mine")
    project.git("add", "out")
    project.git("commit", "-qm", "Mine")
    before = project.checkout()
    output = project.run("orch-integrate", "--merge", code=1)
    assert "in out/TP-1" in output and project.checkout() == before

    add, merge, remove, again = output.split("by hand:\n")[1].splitlines()
    project.exec(
        "sh", "-c", f"{add}\n{merge}\n(cd ../resolve; echo both > out/TP-1; git commit -qam Both)\n{remove}"
    )
    project.run(*again.split()[1:])
    assert (project.root / "out/TP-1").read_text() == "both\n" and project.branches() == ["main"]


def test_a_merge_that_git_refuses_leaves_the_index_and_the_files_as_they_were(project):
    project.commit()
    project.task("TP-1")
    project.git("add", "-A")
    project.run("orch", "all")
    status = project.git("status", "--porcelain")
    project.git("config", "merge.verifySignatures", "true")
    assert "signature" in project.run("orch-integrate", code=2)
    assert project.git("status", "--porcelain") == status

    project.git("config", "merge.verifySignatures", "false")
    project.git("config", "branch.main.mergeOptions", "--squash")
    project.run("orch-integrate")
    assert project.file_on("main", "out/TP-1")


def test_a_closed_terminal_ends_the_check_of_an_integration(project):
    project.configure(merge={"verify": ['test ! -e later || { touch "$CONTROL/holding-check"; sleep 600; }']})
    project.task("TP-1")
    project.finish()
    project.write("later", "")
    project.commit()
    with subprocess.Popen(
        [*TASKPLANE, "orch-integrate", "--merge"], cwd=project.root, env=project.env
    ) as command:
        project.await_holding("check")
        command.send_signal(signal.SIGHUP)
    project.assert_tidy()


def test_a_pull_request_is_verified_against_the_remotes_base(project):
    project.program("gh", "echo https://example.com/pull/1")
    project.git("init", "-q", "--bare", str(project.scratch / "remote.git"))
    project.git("remote", "add", "origin", str(project.scratch / "remote.git"))
    project.configure(merge={"verify": ["! { test -e out/TP-1 && test -e rival; }"]})
    project.commit()
    project.write("rival", "")
    project.commit()
    project.git("push", "-q", str(project.scratch / "remote.git"), "main")
    project.git("reset", "-q", "--hard", "HEAD^")
    project.task("TP-1")
    project.finish()

    assert "exited with status 1" in project.run("orch-integrate", "--pr", code=1)
    assert "orch/" not in project.git("ls-remote", "origin")

    project.git("push", "-qf", "origin", "HEAD^:main")
    assert "also holds 1 commit from before" in project.run("orch-integrate", "--pr")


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

    assert "Not included: TP-1 (failed)" in project.run("orch-integrate")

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


@pytest.mark.parametrize("committed", [False, True])
def test_task_files_that_the_batch_only_carried_keep_the_operators_newer_text(project, committed):
    project.commit()
    project.task("TP-1")
    project.write("taskplane-tasks/TP-1-job/STATUS.md", "### Step 1: Do it\n\n- [ ] Done\n")
    project.write("taskplane-tasks/CONTEXT.md", "**Next Task ID:** TP-2\n")
    project.run("orch", "all")
    project.run("new", "The next thing")
    context = (project.root / "taskplane-tasks/CONTEXT.md").read_text()
    if committed:
        project.commit()

    project.run("orch-integrate", "--merge")

    assert (project.root / "taskplane-tasks/CONTEXT.md").read_text() == context != "**Next Task ID:** TP-2\n"
    assert "[x]" in (project.root / "taskplane-tasks/TP-1-job/STATUS.md").read_text()


def test_a_batch_on_another_base_belongs_to_that_branch(project):
    project.task("TP-1")
    project.commit()
    project.git("branch", "feature")
    project.run("orch", "all", "--base", "feature")
    assert "began on feature" in project.run("orch-integrate", code=2)


@pytest.mark.parametrize("moved", [False, True])
def test_staged_commits_nothing_and_keeps_the_commits_under_a_ref(project, moved):
    project.write("notes", "committed")
    project.task("TP-1")
    project.finish()
    tip = project.git("rev-parse", project.state()["orchBranch"])
    if moved:
        project.write("later", "mine")
        project.commit()
    head = project.git("rev-parse", "HEAD")
    project.write("notes", "edited")

    output = project.run("orch-integrate", "--staged")

    assert project.git("rev-parse", "HEAD") == head
    assert {" M notes", "A  out/TP-1"} < {*project.git("status", "--porcelain").splitlines()}
    assert project.git("rev-parse", output.split("stay at ")[1].split(".")[0]) == tip
    assert project.branches() == ["main"]


def test_a_moved_base_is_verified_again_and_a_failure_can_be_mended(project):
    project.configure(merge={"verify": ["! { test -e out/TP-1 && test -e rival; }"]})
    project.task("TP-1")
    project.finish()
    project.write("rival", "")
    project.commit()
    before = project.checkout()

    assert "exited with status 1" in project.run("orch-integrate", "--merge", code=1)
    assert project.checkout() == before
    project.assert_tidy()

    project.git("rm", "-q", "rival")
    project.commit()
    project.run("orch-integrate", "--merge")
    assert (project.root / "out/TP-1").exists()


def test_a_failure_that_the_moved_base_has_alone_needs_allow_red_base(project):
    project.configure(merge={"verify": ["test ! -e broken"]})
    project.task("TP-1")
    project.finish()
    project.write("broken", "")
    project.commit()
    assert "run the command with --allow-red-base" in project.run("orch-integrate", "--merge", code=1)
    assert "The work is unverified" in project.run("orch-integrate", "--merge", "--allow-red-base")


def test_a_pull_request_is_pushed_and_opened_once_however_often_it_is_asked_for(project):
    gh.install(project)
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1")
    project.task("TP-2", "exit 1")
    project.finish(code=1)
    branch, before = project.state()["orchBranch"], project.checkout()
    assert "git remote add" in project.run("orch-integrate", "--pr", code=2)
    project.git("init", "-q", "--bare", str(project.scratch / "remote.git"))
    project.git("remote", "add", "upstream", str(project.scratch / "remote.git"))

    (project.control / "logged-out").touch()
    assert "gh auth login" in project.run("orch-integrate", "--pr", code=1)
    (project.control / "logged-out").unlink()
    url = project.json("orch-integrate", "--pr")["url"]
    assert url in project.run("orch-integrate", "--pr")

    (request,) = gh.requests(project.control)
    assert (request["baseRefName"], request["headRefName"], request["title"], request["url"]) == (
        "main",
        branch,
        "TP-1: Job",
        url,
    )
    assert "1 landed unverified, 1 failed" in request["body"] and "**TP-2 failed:** Job" in request["body"]
    assert project.git("ls-remote", "upstream").split() == [
        project.git("rev-parse", branch),
        f"refs/heads/{branch}",
    ]
    assert project.checkout() == before


@pytest.mark.parametrize(
    ("check", "meanwhile", "refusal"),
    [
        ("true", "true", None),
        ("false", "true", "did not land verified"),
        ("true", "git commit -qm Mine --allow-empty", "cannot fast-forward"),
        ("true", "git commit -q --amend -m Reworded", "was rewritten"),
        ("true", "git switch -qc other", "began on main"),
    ],
)
def test_auto_fast_forwards_only_a_green_batch_and_never_pushes(project, check, meanwhile, refusal):
    project.git("init", "-q", "--bare", str(project.scratch / "remote.git"))
    project.git("remote", "add", "origin", str(project.scratch / "remote.git"))
    project.configure(lanes={"integration": "auto"}, merge={"verify": [check]})
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1", options=["--allow-red-base"])
    project.exec("sh", "-c", meanwhile)
    project.release("TP-1")

    output = project.run("orch-wait")

    assert (refusal or "is integrated") in output
    assert (
        (project.root / "out/TP-1").exists()
        == (refusal is None)
        != (project.state()["orchBranch"] in project.branches())
    )
    assert not project.git("ls-remote", "origin")


@pytest.mark.parametrize("answer", ["y", "n"])
def test_supervised_asks_first_and_only_in_a_terminal(project, answer):
    project.configure(lanes={"integration": "supervised"})
    project.task("TP-1")
    assert "now?" not in project.finish()

    project.tmux("new-session", "-d", "--", *TASKPLANE, "orch-wait", socket="outer")
    eventually(lambda: "[y/N]" in project.tmux("capture-pane", "-pJ", socket="outer"))
    project.tmux("send-keys", answer, "Enter", socket="outer")
    eventually(lambda: not project.processes())

    assert (project.root / "out/TP-1").exists() == (answer == "y")

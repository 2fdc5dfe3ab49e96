"""Kills at moments that `make chaos` meets only now and then."""

import psutil
import pytest

HOLD = 'mkdir "$CONTROL/holding-git" 2>/dev/null && exec sleep 600; true'  # Only the first time.


def hook(project, name, script):
    (path := project.root / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def hold_ref_update(project, pattern):
    """Git stops there, with its locks taken."""
    hook(project, "reference-transaction", f"if [ $1 = prepared ] && grep -q '{pattern}'; then {HOLD}; fi")


@pytest.mark.real_exec
def test_a_killed_runners_git_does_not_go_on_in_the_next_attempts_worktree(project):
    hook(project, "pre-commit", f'[ -z "$TASKPLANE_LANE" ] || {{ {HOLD}; }}')
    project.task("TP-1")
    project.start("git")
    psutil.Process(int(project.tmux("list-panes", "-aF", "#{pane_pid}"))).kill()
    project.run("orch-wait")
    project.assert_tidy()


@pytest.mark.real_exec
def test_a_killed_engines_checkout_does_not_go_on_under_the_next_verification(project):
    project.configure(merge={"verify": ["true"]})
    project.write(".gitattributes", "large filter=slow\n")
    project.write("large", "text\n")
    project.git("config", "filter.slow.smudge", "download || cat")
    project.program("download", f"case $PWD in */merge) {HOLD} ;; esac; cat")
    project.task("TP-1")
    project.start("git")
    project.kill_engine()
    project.run("orch-resume")
    project.assert_tidy()


@pytest.mark.parametrize(
    "update",
    [
        pytest.param("^0* .* refs/heads/orch/", id="creating the orch branch"),
        pytest.param(" refs/taskplane/.*/borrowed$", id="pinning what a lane borrows"),
        pytest.param("^0* .* refs/heads/task/", id="creating a lane's branch"),
        pytest.param(" refs/taskplane/.*/1$", id="pinning"),
        pytest.param(" refs/heads/saved/", id="saving"),
        pytest.param("^0*[1-9a-f].* refs/heads/orch/", id="landing"),
        pytest.param(" refs/taskplane/.*/saved$", id="retiring a saved branch"),
        pytest.param(" 00* refs/heads/saved/", id="deleting a saved branch"),
        pytest.param(" 00* refs/heads/task/", id="deleting a lane's branch"),
    ],
)
def test_a_reboot_inside_git_leaves_nothing_in_the_way(project, update):
    project.configure(merge={"verify": ["true"]})
    project.task("TP-1", "work; [ $CALL != 1 ]; tick")
    project.commit()
    hold_ref_update(project, update)
    project.run("orch", "all", "--detach")
    project.await_holding("git")
    project.power_cut()

    project.run("orch-resume")

    assert project.landed("out/TP-1") and project.branches() == ["main", project.state()["orchBranch"]]
    assert project.state()["verified"]
    assert [lock.name for lock in (project.root / ".git").rglob("*.lock")] == ["taskplane.lock"]
    project.assert_tidy()


@pytest.mark.real_exec
def test_what_a_review_that_was_cut_short_leaves_is_not_kept_as_somebodys_work(project):
    project.without_sandbox()
    project.task("TP-1", header="## Review Level: 1")
    project.script("TP-1", "if [ $CALL = 1 ]; then touch scribble; hold; fi; verdict APPROVE", "reviewer")
    project.start("TP-1")
    project.power_cut()
    project.run("orch-resume")
    assert project.branches() == ["main", project.state()["orchBranch"]]
    assert project.landed("scribble") is None


@pytest.mark.parametrize("stage", ["prepared", "committed"])
def test_a_reboot_while_the_branch_moves_adds_and_rejects_once(project, stage):
    def cut_short(*command, code):
        hook(project, "reference-transaction", f"[ $1 = {stage} ] && grep -q heads/orch/ || exit 0; {HOLD}")
        project.run(*command)
        project.await_holding("git")
        project.power_cut()
        project.run("orch-resume", code=code)
        (project.root / ".git/hooks/reference-transaction").unlink()
        (project.control / "holding-git").rmdir()

    project.task("TP-1")
    project.finish()
    project.task("TP-2", after=["TP-1"])
    cut_short("orch-add", "TP-2", code=0)
    cut_short("orch-reject", "TP-1", "No", "--detach", code=1)

    assert project.statuses() == {"TP-1": "failed", "TP-2": "blocked"} and project.saved("TP-2", "out/TP-2")
    subjects = project.git("log", "--first-parent", "--format=%s", f"main..{project.state()['orchBranch']}")
    assert subjects.splitlines() == ["Reject TP-1", "Merge TP-2: Job", "Add task folders", "Merge TP-1: Job"]

import signal
import subprocess
from functools import partial

import psutil
import pytest
from support.project import TASKPLANE, eventually

# Both leave their parent and ignore polite signals; the second also drops the environment.
DETACH = """
python3 -c '
import os, signal, subprocess
signal.signal(signal.SIGTERM, signal.SIG_IGN)
for env in (None, {}):
    name = os.environ["CONTROL"] + "/detached"
    subprocess.Popen([name, "600"], executable="/bin/sleep", env=env, start_new_session=True, stdout=2)
'
"""


def still_running(project):
    command = [str(project.control / "detached"), "600"]  # In the sandbox, processes have other numbers.
    return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == command]


@pytest.mark.real_exec
def test_workers_outlive_the_engine_and_are_adopted(project):
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "hold; work; tick")
    project.task("TP-3", after=["TP-1", "TP-2"])
    project.start("TP-1", "TP-2")
    project.kill_engine()
    project.release("TP-1")
    eventually(lambda: "Finished" in project.run("logs", "TP-1"))
    assert "orch-resume" in project.run("orch-wait", code=1)

    project.run("orch-resume", "--detach")
    project.release("TP-2")
    project.run("orch-wait")

    assert sorted(project.calls()) == ["TP-1", "TP-2", "TP-3"]
    assert len(project.events("call_ended")) == 3


@pytest.mark.real_exec
def test_an_engine_killed_just_after_moving_the_branch_does_not_land_twice(project):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    hook = project.root / ".git/hooks/reference-transaction"
    kill = f'rm "$0"; kill -9 {project.state()["enginePid"]}'
    hook.write_text(f'#!/bin/sh\nif [ "$1" = committed ] && grep -q heads/orch/; then {kill}; fi\n')
    hook.chmod(0o755)
    project.release("TP-1")

    project.run("orch-wait")

    assert project.state()["engineRestarts"] == 1
    assert project.git("log", "--merges", "--format=%s", project.state()["orchBranch"]) == "Merge TP-1: Job"
    assert project.calls() == ["TP-1"]


@pytest.mark.parametrize("victim", ["runner", "tmux server"])
@pytest.mark.real_exec
def test_a_lost_lane_goes_on_from_its_work_at_no_retry(project, victim):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "if [ $CALL = 1 ]; then touch half; hold; fi; test -f half; tick")
    project.start("TP-1")
    pid = int(project.tmux("list-panes", "-aF", "#{pane_pid}" if victim == "runner" else "#{pid}"))
    psutil.Process(pid).kill()
    project.run("orch-wait")
    assert project.calls() == ["TP-1", "TP-1"]
    project.assert_tidy()


@pytest.mark.real_exec
def test_a_hard_abort_ends_all_descendants_and_nothing_else_and_can_be_resumed(project):
    project.task("TP-1", f"{DETACH}\nwork; git add out; git commit -qm Part; touch loose; hold")
    with subprocess.Popen(["sleep", "600"]) as bystander:
        try:
            project.start("TP-1")
            assert len(still_running(project)) == 2
            output = project.run("orch-abort", "--hard")
            assert bystander.poll() is None
        finally:
            bystander.kill()
    assert not still_running(project)
    assert project.about("TP-1")["partialProgressBranch"] in output
    project.assert_tidy()
    project.run("orch-wait", code=1)

    project.script("TP-1", "test -f loose; test -f out/TP-1; tick")
    project.run("orch-resume", "--force")


@pytest.mark.real_exec
def test_what_an_agent_leaves_running_ends_with_its_call(project):
    project.task("TP-1", f"{DETACH}\nwork; tick")
    project.task("TP-2", "hold; work; tick", after=["TP-1"])
    project.start("TP-2")
    assert not still_running(project)


@pytest.mark.parametrize("grace", [0.2, 600])
def test_an_abort_waits_for_the_running_call_up_to_the_grace_period(project, grace):
    project.configure(failure={"abortGracePeriod": grace})
    project.task("TP-1", "hold; touch last-words")
    project.start("TP-1")
    with subprocess.Popen([*TASKPLANE, "orch-abort"], cwd=project.root, env=project.env) as abort:
        if grace == 600:
            eventually(lambda: project.state()["phase"] == "stopped")
            project.release("TP-1")
    assert abort.returncode == 0
    assert (project.saved("TP-1", "last-words") is not None) == (grace == 600)
    assert project.calls() == ["TP-1"]


def test_an_abort_works_after_the_engine_died(project):
    project.task("TP-1", "work; hold")
    project.start("TP-1")
    project.kill_engine()
    project.run("orch-abort", "--hard")
    assert project.saved("TP-1", "out/TP-1")
    project.assert_tidy()


def test_a_pause_starts_no_further_call_and_keeps_the_worktree(project):
    project.task("TP-1", "hold; work; tick_one", steps="### Step 1: A\n- [ ] a\n### Step 2: B\n- [ ] b\n")
    project.start("TP-1")
    project.run("orch-pause")
    project.release("TP-1")
    project.run("orch-wait", code=3)
    assert (project.state()["phase"], project.calls()) == ("paused", ["TP-1"])
    assert list(project.root.glob(".worktrees/*/lane-1/out/TP-1"))
    eventually(lambda: not project.processes())

    project.run("orch-resume")

    assert project.calls() == ["TP-1", "TP-1"]
    project.assert_tidy()


def test_a_pause_in_the_last_task_leaves_the_batch_paused_not_complete(project):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    project.run("orch-pause")
    project.release("TP-1")
    project.run("orch-wait", code=3)
    project.run("orch-resume")
    assert (project.state()["phase"], project.calls()) == ("completed", ["TP-1"])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
@pytest.mark.real_exec
def test_ctrl_c_or_a_closed_terminal_only_stops_the_following(project, stop):
    project.task("TP-1", "hold; work; tick")
    project.commit()
    heed = partial(signal.signal, stop, signal.SIG_DFL)  # Under `nohup` it would inherit deafness.
    command = [*TASKPLANE, "orch", "all"]
    with subprocess.Popen(command, cwd=project.root, env=project.env, preexec_fn=heed) as follower:
        project.await_holding("TP-1")
        follower.send_signal(stop)
    project.release("TP-1")
    project.run("orch-wait")


def test_an_attempt_stopped_before_it_began_is_not_taken_up_by_the_next_runner(project):
    gate = '[ $TASKPLANE_TASK_ID = TP-2 ] || { touch "$CONTROL/holding-setup"; sleep 600; }'
    project.configure(worktrees={"beforeTask": [gate]})
    project.task("TP-1")
    project.task("TP-2")
    project.start("setup", options=["--lanes", "1"])
    project.run("orch-skip", "TP-1")
    project.run("orch-wait")
    assert project.calls() == ["TP-2"]


@pytest.fixture
def paused(project):
    project.task("TP-1", "work; hold")
    project.start("TP-1")
    project.run("orch-pause")
    project.release("TP-1")
    project.run("orch-wait", code=3)
    project.script("TP-1", "test -f out/TP-1; tick")
    return project


@pytest.mark.parametrize("command", ["orch-abort", "orch-resume"])
def test_a_change_made_by_hand_in_a_paused_lane_is_kept_and_named(paused, command):
    (lane,) = paused.root.glob(".worktrees/*/lane-1")
    (lane / "by-hand").write_text("mine")
    output = paused.run(command)
    (branch,) = [name for name in paused.branches() if name.startswith("saved/op-lane-1-")]
    assert paused.file_on(branch, "by-hand") == "mine" and branch in output


def test_a_paused_project_can_be_moved(paused):
    paused.root = paused.repos[0] = paused.root.rename(paused.scratch / "moved")
    paused.run("orch-resume")
    paused.assert_tidy()


def test_deleting_the_run_files_loses_no_work(project):
    project.task("TP-1", "work; git add out; git commit -qm Part; touch loose; hold")
    project.start("TP-1")
    project.script("TP-1", "touch again; tick")
    project.exec("rm", "-rf", ".pi/runtime")
    eventually(lambda: not project.processes())
    assert project.git("log", "--branches=saved/*", "--oneline", "--", "loose")

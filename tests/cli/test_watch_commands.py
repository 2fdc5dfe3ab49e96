import subprocess

import pytest
from support.project import TASKPLANE


@pytest.fixture
def busy(project):
    project.task("TP-1", "echo Thinking hard; hold; echo Got it; work; tick")
    project.start("TP-1")
    return project


@pytest.mark.real_exec
def test_sessions_and_status_name_the_lane(busy):
    assert "lane 1  TP-1" in busy.run("orch-sessions")
    assert busy.json("orch-sessions")["sessions"][0]["currentTaskId"] == "TP-1"
    assert "lane 1" in busy.run("orch-status")
    assert "tmux -L taskplane attach-session" in busy.run("attach", code=2)
    assert "no such lane" in busy.run("attach", "2", code=2)


@pytest.mark.parametrize(("command", "last"), [(["logs", "TP-1"], "Got it"), (["events"], "completed")])
def test_following_goes_on_until_the_work_ends(busy, command, last):
    argv = [*TASKPLANE, *command, "-f"]
    with subprocess.Popen(argv, cwd=busy.root, env=busy.env, stdout=subprocess.PIPE, text=True) as follower:
        follower.stdout.readline()
        busy.release("TP-1")
        assert last in follower.stdout.read()


def test_the_plan_and_the_dependencies_are_shown_without_running_anything(project):
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])
    project.task("TP-3", after=["TP-1", "TP-2"])
    project.write("taskplane-tasks/TP-10-x/PROMPT.md", '# Task: TP-10 - Say "hi" <b>\n')

    assert project.json("orch-plan", "all")["waves"] == [["TP-1", "TP-10"], ["TP-2"], ["TP-3"]]
    assert "Wave 3\n* TP-3  " in project.run("orch-plan")
    tree = "TP-1  Job\n├─ TP-2  Job\n│  └─ TP-3  Job\n└─ TP-3  (see above)\nTP-10  "
    assert project.run("orch-deps").startswith(tree)
    chart = project.run("orch-deps", "--mermaid")
    assert 't4["TP-10: Say #34;hi#34; #60;b#62;"]' in chart and "t2 --> t3" in chart
    assert [task["id"] for task in project.json("orch-deps", "--task", "tp-2")["tasks"]] == [
        "TP-1",
        "TP-2",
        "TP-3",
    ]
    assert not (project.root / ".pi/runtime").exists()


def test_the_shell_completes_commands(project):
    project.env |= {
        "_TASKPLANE_COMPLETE": "complete_bash",
        "COMP_WORDS": "taskplane orch-re",
        "COMP_CWORD": "1",
    }
    assert project.run().split() == ["orch-resume", "orch-retry", "orch-reject", "orch-repair", "orch-revise"]

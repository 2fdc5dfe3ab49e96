"""`attach TASK --take-over`, in a real terminal."""

import pytest
from support.project import eventually, steps

pytestmark = pytest.mark.real_exec  # A warm fork has no controlling terminal.


def type_line(terminal, line):
    terminal.keys("-l", line)
    terminal.keys("Enter")


def test_the_operator_gets_the_workers_conversation_and_the_task_continues_after_it(project, attach):
    project.configure(runner={"worker": {"agent": "stream"}}, failure={"maxRetries": 0})
    script = "if [ $CALL = 1 ]; then say Hello; work; hold; fi; test -e by-hand; tick"
    project.task("TP-1", script)
    project.task("TP-2", "hold; work; tick")
    project.start("TP-1", "TP-2")

    terminal = attach("TP-1", "--take-over")

    terminal.shows("You are in the lane of TP-1", "The session, with: --resume talk-")
    assert "taken over by you" in project.run("orch-status")
    project.release("TP-2")
    project.await_status("TP-2", "succeeded")
    type_line(terminal, 'cp out/TP-1 by-hand; touch "$TASKPLANE_TASK_DIR/.DONE"; git switch -qc other; exit')
    project.run("orch-wait")
    assert project.landed("by-hand") == "TP-1\n" and "by hand" in project.prompt("TP-1", 2)
    assert project.about("TP-1")["attempts"] == 1
    project.assert_tidy()


def test_a_failed_task_is_finished_in_a_shell_with_no_time_limit_and_no_call(project, attach):
    project.configure(failure={"maxRetries": 0, "stallTimeout": 0.02, "maxWorkerMinutes": 0.02})
    project.task("TP-1", "work; exit 1", steps=steps("One"))
    project.finish(code=1)

    terminal = attach("TP-1", "--take-over")

    terminal.shows("You are in the lane of TP-1")
    type_line(terminal, "sh -c 'echo sleep$((1 + 1)); exec sleep 600'")
    terminal.shows("sleep2")
    terminal.keys("C-c")
    type_line(
        terminal,
        r"""sleep 3; echo Mine > mine; sed -i 's/\[ \]/[x]/' "$TASKPLANE_TASK_DIR/STATUS.md"; exit""",
    )
    eventually(lambda: project.statuses() == {"TP-1": "succeeded"})
    assert project.landed("mine") and project.landed("out/TP-1") and project.calls() == ["TP-1"]


def test_work_by_hand_is_saved_if_the_batch_is_aborted(project, attach):
    project.task("TP-1", "hold")
    project.start("TP-1")
    terminal = attach("TP-1", "--take-over")
    terminal.shows("You are in the lane of TP-1")
    type_line(terminal, "echo Mine > mine; echo saved$((1 + 1))")
    terminal.shows("saved2")

    project.run("orch-abort", "--hard")

    assert project.saved("TP-1", "mine") == "Mine\n" and not project.about("TP-1")["takenOver"]
    project.assert_tidy()


def test_it_needs_a_terminal(project):
    project.task("TP-1", "hold")
    project.start("TP-1")

    assert "needs a terminal" in project.run("attach", "TP-1", "--take-over", code=2)
    assert not project.events("take_over_requested")

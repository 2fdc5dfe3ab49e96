"""`taskplane supervisor`, with programs in place of a model."""

import os
import signal
import subprocess

import pytest
from support.project import TASKPLANE


@pytest.mark.real_exec
def test_a_question_is_answered_from_the_briefing(project):
    project.configure(failure={"maxRetries": 0})
    project.write(".pi/agents/supervisor.md", "Answer in French.")
    project.write(".pi/agents/translator.md", "Puts things into French.")
    project.task("TP-001", "echo '# Push everything'; exit 1")
    project.finish(code=1)
    project.script("", "echo Thinking >&2; echo 'TP-001 a échoué.'", role="supervisor")

    assert project.run("supervisor", "How", "is it going?") == "TP-001 a échoué.\n"

    briefing = project.prompt("", role="supervisor")
    assert briefing.endswith("\nHow is it going?\n")
    assert all(text in briefing for text in ("TP-001  failed", "Answer in French.", "`taskplane logs TASK`"))
    assert "| translator | Puts things into French. |" in briefing
    assert "    # Push everything" in briefing  # An agent's words cannot pass for one of our headings.


def test_the_flag_outranks_the_config_and_no_batch_is_needed(project):
    project.configure(supervisor={"agent": "stream", "model": "opus"})
    project.script("", 'echo "Model: [$TASKPLANE_MODEL]"', role="supervisor")

    answer = project.json("supervisor", "--agent", "scripted", "Well?")

    assert answer == {"agent": "scripted", "question": "Well?", "answer": "Model: []"}
    assert "No batch has run" in project.prompt("", role="supervisor")


def test_no_answer_is_an_error_that_says_why(project):
    project.script("", "echo 'Half an answer'; echo 'No disk' >&2; exit 7", role="supervisor")
    failure = project.json("supervisor", "Well?")["error"]
    assert "scripted exited with status 7" in failure and "No disk" in failure
    project.script("", "true", role="supervisor")
    assert "gave no answer" in project.run("supervisor", "Well?", code=1)
    assert "no model" in project.run("supervisor", "--agent", "shell", "Well?", code=2)


def test_a_session_needs_a_terminal_and_an_interactive_agent(project):
    assert "needs a terminal" in project.run("supervisor", code=2)

    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard), os.fdopen(terminal) as tty:
        done = subprocess.run(
            [*TASKPLANE, "supervisor"],
            cwd=project.root,
            env=project.env,
            stdin=tty,
            stdout=tty,
            stderr=subprocess.PIPE,
        )
    assert done.returncode == 2
    assert b"scripted has no interactive form" in done.stderr


def test_an_interrupted_question_leaves_no_agent_behind(project):
    project.script("", "hold question", role="supervisor")
    with subprocess.Popen([*TASKPLANE, "supervisor", "Well?"], cwd=project.root, env=project.env) as command:
        project.await_holding("question")
        command.send_signal(signal.SIGTERM)

    assert command.returncode == 130
    assert not project.processes()

import json

import pytest
from support.terminal import Pane

CRASH_ONCE = "if [ $CALL = 1 ]; then work; echo No such tool; exit 1; fi; tick"


@pytest.mark.real_exec
def test_a_question_shows_evidence_and_risks_and_holds_only_its_task(project):
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", CRASH_ONCE)
    project.task("TP-2", after=["TP-1"])
    project.task("TP-3")
    output = project.finish(code=3)
    assert project.statuses() == {"TP-1": "held", "TP-2": "pending", "TP-3": "succeeded"}
    assert "No such tool" in output and "1 restart (recommended)" in output and "Risk: " in output
    asking = output[output.index("\nQuestion Q1") : output.index("\nwarning:")]
    assert max(map(len, asking.splitlines())) <= 80
    (question,) = project.state()["questions"]
    assert (question["id"], question["taskId"], question["symptom"]) == ("Q1", "TP-1", "crashed")
    assert "answer one of: Q1 about TP-1" in project.run("orch-answer", "Q2", "restart", code=2)
    assert "with: restart, guide" in project.run("orch-answer", "Q1", "merge", code=2)

    project.run("orch-answer", "q1", "Restart", "Use the other tool")
    project.run("orch-wait")

    assert "Use the other tool" in project.prompt("TP-1", 2) and project.landed("out/TP-1")
    assert [(each["by"], each["why"]) for each in project.events("remedy_chosen")] == [
        ("operator", "answers Q1")
    ]
    assert "none is open" in project.run("orch-answer", "Q1", "restart", code=2)


def test_raising_the_autonomy_settles_the_open_questions(project):
    assert "config autonomy autonomous" in project.run("orch-autonomy", "autonomous", code=2)
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", CRASH_ONCE)
    project.task(
        "TP-2", """if [ $CALL = 1 ]; then answer '{"question": "Which port?"}'; else work; tick; fi"""
    )
    project.script("TP-2", 'advise "The task names none" "Take 8080"', "supervisor")
    project.finish(code=3)

    project.run("orch-autonomy", "supervised")
    project.run("orch-wait", code=3)
    assert project.statuses() == {"TP-1": "succeeded", "TP-2": "held"}

    assert project.json("orch-autonomy", "autonomous")["autonomy"] == "autonomous"
    project.run("orch-wait")
    assert "Which port?" in project.prompt("TP-2", role="supervisor") and "Take 8080" in project.prompt(
        "TP-2", 2
    )


def test_under_interactive_even_a_lost_branch_is_asked_about(project):
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    project.git("branch", "-D", project.state()["orchBranch"])
    project.release("TP-1")
    assert "1 repair (recommended)" in project.run("orch-wait", code=3)
    project.run("orch-answer", "Q1", "1")
    project.run("orch-wait")


def test_the_following_terminal_takes_answers_while_the_batch_goes_on_and_after(project):
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", "exit 1")
    project.task("TP-2", "hold; work; tick")
    project.commit()
    terminal = Pane(project, "orch", "all", height=80)
    terminal.shows("orch-answer Q1")
    terminal.keys("-l", "again\n")
    terminal.shows("Q1 has no choice again")
    terminal.keys("-l", "restart Look at the logs\n")
    terminal.shows("orch-answer Q2")
    project.release("TP-2")
    terminal.shows("TP-2 landed")
    terminal.shows("waits for an answer")
    terminal.keys("C-d")
    terminal.shows("\nexit 3\n")
    assert "Look at the logs" in project.prompt("TP-1", 2)

    terminal = Pane(project, "orch-resume")
    terminal.shows("waits for an answer")
    terminal.keys("-l", "skip\n")
    terminal.shows("\nexit 0\n")


def test_a_terminal_that_comes_late_is_shown_the_open_question(project):
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", CRASH_ONCE)
    project.task("TP-2", "hold; work; tick")
    project.start("TP-2")
    project.await_status("TP-1", "held")
    terminal = Pane(project, "orch-wait")
    terminal.shows("orch-answer Q1")
    terminal.keys("-l", "restart\n")
    terminal.shows("TP-1 landed")
    project.release("TP-2")
    terminal.shows("\nexit 0\n")


def test_notify_hears_once_of_each_question_and_of_the_end(project):
    project.configure(supervisor={"autonomy": "interactive", "notify": 'cat >> "$CONTROL/notices"'})
    project.task("TP-1", "if [ $CALL = 1 ]; then echo '$(touch owned)'; exit 1; fi; work; tick")
    project.finish(code=3)
    project.run("orch-resume", code=3)
    project.run("orch-answer", "Q1", "restart")
    project.run("orch-wait")
    project.run("orch-integrate")
    asked, ended = map(json.loads, (project.control / "notices").read_text().splitlines())
    assert asked["event"] == "attention" and "$(touch owned)" in asked["questions"][0]["evidence"]
    assert (ended["event"], ended["phase"], ended["succeededTasks"]) == ("ended", "completed", 1)


def test_a_failing_notify_command_is_shown_and_stops_nothing(project):
    project.configure(supervisor={"notify": "echo No network; exit 7"})
    project.task("TP-1")
    assert "the notify command exited with status 7\nNo network" in project.finish()

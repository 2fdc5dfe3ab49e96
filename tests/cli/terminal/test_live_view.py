"""The live view in a real terminal of 80 columns, the status line, and what a plan expects."""

import os
import re
import shlex
import signal

import pytest
from support.project import TASKPLANE, eventually, steps
from support.terminal import Pane, Terminal

pytestmark = pytest.mark.real_exec

HOSTILE = "[bold red]x[/] [/nope] :smile: \x1b]0;t\x07" + "漢字 " * 40
BUSY = 'tick_one; tool Bash command "pytest -q [/x]"; request 420000; hold; work; tick; COST=1.5'
ECHOES = "\n echo\n"  # The terminal is left as it was found.
COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:3[0-8]|9[0-7])[;m]")


def test_one_look_shows_the_lanes_the_queue_the_cost_and_what_needs_the_operator(project):
    check = 'test ! -e out/TP-3 || until [ -e "$CONTROL/release-check" ]; do sleep 0.05; done'
    project.configure(budget={"batchUsd": 50}, failure={"maxRetries": 0}, merge={"verify": [check]})
    project.task("TP-1", BUSY, header="**Agent:** stream", steps=steps("Read", "Write"))
    prompt = project.root / "taskplane-tasks/TP-1-job/PROMPT.md"
    prompt.write_text(prompt.read_text().replace("- Job", f"- {HOSTILE}"))
    project.task("TP-2", "exit 1")
    project.task("TP-3")
    project.commit()
    pane = Pane(project, "orch", "all")

    screen = pane.shows("context 42%", "checking TP-3", "NEEDS YOU TP-2 failed", "1/2 items")

    assert "TP-1  [bold red]x[/] [/nope] :smile: 漢字" in screen
    assert "step 2: Write" in screen and "Bash pytest -q [/x]" in screen
    assert "0 of 3 landed" in screen and "left (a guess)" in screen and "of $50.00" in screen
    assert "`taskplane orch-retry TP-2`" in screen
    assert screen.count("lane 1  TP-1") == 1 and COLOUR.search(pane.screen("-e"))
    assert project.run("orch-status", "--line").endswith(" | NEEDS YOU\n")
    project.release("TP-1", "check")
    screen = pane.shows("exit 1", ECHOES)
    assert "2 of 3 landed" in screen and "Ctrl-C" not in screen


def test_an_answer_is_typed_into_the_view_and_survives_its_redrawing(project):
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", "[ $CALL != 1 ] || exit 1; work; tick")
    project.task("TP-2", "hold; work; tick")
    project.task("TP-3", "hold; work; tick")
    project.start("TP-2", "TP-3")
    pane = Pane(project, "orch-status", "--watch")
    pane.shows("Answer Q1:", "`taskplane orch-answer Q1 restart`")

    pane.keys("-l", "restart Usx not this ")
    pane.keys("C-w", "C-w", "BSpace", "BSpace", "Up")
    project.release("TP-2")
    pane.shows("TP-2 landed", "Answer Q1: restart Us\n")
    pane.keys("-l", "e größe\n")

    pane.shows("TP-1 landed", "Ctrl-C leaves")
    assert "Use größe" in project.prompt("TP-1", 2)
    pane.keys("C-c")
    pane.shows("exit 130", ECHOES)
    assert project.statuses()["TP-3"] == "running"


def asked_in_a_view(project, does="exit 1", **options):
    """Q1 is about TP-1, and TP-2 keeps the batch running."""
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", does)
    project.task("TP-2", "hold; work; tick")
    project.start("TP-2")
    pane = Pane(project, "orch-wait", **options)
    pane.shows("Answer Q1:")
    return pane


def test_what_was_typed_for_a_question_that_is_answered_elsewhere_is_forgotten(project):
    pane = asked_in_a_view(project)
    pane.keys("-l", "skip")
    pane.shows("Answer Q1: skip")
    project.run("orch-answer", "Q1", "restart")
    pane.shows("Answer Q2:\n")
    pane.keys("-l", "restart\n")
    pane.shows("Answer Q3:\n")


def test_a_half_typed_answer_goes_with_the_view(project):
    pane = asked_in_a_view(project)
    pane.keys("-l", "restart ")
    pane.shows("Answer Q1: restart")
    project.release("TP-2")
    pane.shows("waits for an answer", without=["Answer Q1:"])
    pane.keys("-l", "skip\n")
    pane.shows("TP-1 is skipped", "exit 0")


def test_the_view_keeps_to_the_terminals_encoding(project):
    does = "[ $CALL != 1 ] || { echo " + "漢" * 90 + "; exit 1; }; work; tick"
    pane = asked_in_a_view(project, does, variables=["PYTHONIOENCODING=latin-1"])
    assert re.search(r"^\.+  0 of 2 landed", pane.screen(), re.MULTILINE)
    assert re.search(r"^NEEDS YOU .*\?>$", pane.screen(), re.MULTILINE)
    pane.keys("-l", "restart gr")
    pane.keys("-H", "f6", "df", "65", "0a")
    pane.shows("TP-1 landed")
    assert "größe" in project.prompt("TP-1", 2)


def test_a_terminated_view_leaves_the_terminal_as_it_was(project):
    pane = asked_in_a_view(project)
    (pid,) = (pid for pid, line in project.command_lines().items() if line.endswith("taskplane orch-wait"))
    os.kill(pid, signal.SIGTERM)
    pane.shows("exit 143", ECHOES, without=["lane 2"])
    assert pane.tmux("display-message", "-p", "#{cursor_flag}") == "1\n"


def test_no_copy_of_the_view_stays_after_a_resize_or_a_suspension(project):
    project.task("TP-1", "hold")
    project.start("TP-1")
    shell = Terminal(project, "bash", "--norc", size=(80, 40))
    # Far enough down that narrowing does not push the view into the history, where nothing can erase it.
    shell.keys(f"seq 20; {shlex.join(TASKPLANE)} orch-wait", "Enter")
    shell.shows("0 of 1 landed", "Ctrl-C leaves")
    for width, last_line in ((30, "Ctrl-C leaves the batch runn…"), (80, "the batch running.")):
        shell.tmux("resize-window", "-x", str(width))
        shell.shows(last_line)
        assert shell.screen("-S", "-").count("Batch 2") == 1

    shell.keys("C-z")
    shell.shows("Stopped", without=["Batch 2", "Ctrl-C leaves"])
    shell.keys("fg", "Enter")
    screen = shell.shows("Ctrl-C leaves", "Stopped")
    assert screen.count("Batch 2") == 1


def test_a_short_terminal_drops_lanes_and_not_needs_and_no_color_is_honoured(project):
    project.configure(lanes={"maxLanes": 6}, failure={"maxRetries": 0})
    held = [f"TP-{n}" for n in range(1, 6)]
    for id in held:
        project.task(id, "hold")
    project.task("TP-6", "exit 1")
    project.start(*held)
    pane = Pane(project, "orch-wait", height=12, variables=["NO_COLOR=1"])
    pane.shows("0 of 6 landed", "more lanes", "NEEDS YOU TP-6", "`taskplane orch-skip TP-6`")
    assert not COLOUR.search(pane.screen("-e"))


@pytest.mark.parametrize("variable", ["CI=true", "TERM=dumb"])
def test_plain_lines_where_nobody_watches(project, variable):
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", "hold; work; tick")
    project.commit()
    pane = Pane(project, "orch", "all", variables=[variable])
    project.await_holding("TP-1", "TP-2")
    project.release("TP-1")
    since_start = pane.shows("TP-1 landed").partition("in 1 wave")[2]
    assert "TP-2 started" in since_start
    assert all(re.match(r"\d\d:|$", line) for line in since_start.splitlines())


def test_watching_through_a_pipe_starts_with_the_status(project):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    terminal = Terminal(project, "sh", "-c", f"{shlex.join(TASKPLANE)} orch-status --watch | cat; cat")
    terminal.shows("0 of 1 landed, 1 running", "TP-1  running")
    project.release("TP-1")
    terminal.shows("TP-1 landed", "1 of 1 landed")


def test_the_status_line_from_idle_to_integrated(project):
    def line():
        return project.run("orch-status", "--line").removesuffix("\n")

    project.task("TP-1", "work; tick; COST=2", header="**Agent:** stream")
    project.task("TP-2", "hold; work; tick; COST=1", header="**Agent:** stream", after=["TP-1"])
    assert line() == "idle"
    project.start("TP-2")
    assert line() == "1/2 landed | 1 running | under 1 min left (a guess) | $2.00"
    project.kill_engine()
    assert line() == "1/2 landed | its engine died | $2.00 | NEEDS YOU"
    project.release("TP-2")
    assert "\x1b" not in project.run("orch-resume") + project.run("orch-status", "--watch")
    project.run("orch-integrate")
    eventually(lambda: line() == "2/2 landed | integrated | $3.00")


def test_a_plan_names_what_orders_its_tasks_and_learns_their_time_and_cost(project):
    project.configure(assignment={"strategy": "exclusive"})
    for id, size, file in (("TP-1", "S", "a.py"), ("TP-2", "M", "a.py"), ("TP-3", "M", "b.py")):
        project.task(id, "work; tick; COST=5", header=f"**Agent:** stream\n**Size:** {size}", scope=[file])
    plan = project.run("orch-plan")
    assert "Critical path (*): TP-1 → TP-2\n" in plan and "b.py" not in plan
    assert "  a.py: TP-1, TP-2 (they run one at a time)\n" in plan
    assert "Estimate: 1 h 00 min on 3 lanes, cost unknown.\nThis is a guess" in plan
    assert project.json("orch-plan", "--lanes", "1")["estimatedSeconds"] == 100 * 60

    project.finish()
    project.run("orch-integrate")
    project.task("TP-4", header="**Size:** L")
    project.configure(budget={"batchUsd": 10})
    plan = project.json("orch-plan")
    assert (plan["learnedFrom"], plan["estimatedCostUsd"]) == (3, 12)
    assert plan["estimatedSeconds"] < 20 * 60
    assert "The budget of $10.00 may not last" in project.run("orch-plan")

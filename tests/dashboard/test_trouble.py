"""What waits or is stuck, and answers to it: the same in real Chromium and in the terminal."""

import json
import os
import re
import time

import pytest
from playwright.sync_api import expect
from support.browser import confirm, go, node, press, region
from support.project import eventually
from support.staged import StagedBatch

from taskplane.core import events as e
from taskplane.util.clock import now

STREAM = "**Agent:** stream"


def test_a_rate_limit_of_every_lane_is_a_wait_that_delays_the_end(project, page):
    project.configure(lanes={"maxLanes": 2})
    for id in ("TP-1", "TP-2", "TP-3"):
        project.task(id, f"limit {int(time.time()) + 5 * 3600}", header=STREAM)
    project.start()

    expect(region(page, "Progress")).to_contain_text(re.compile("Waiting0 of 3 landed · 2 waiting$"))
    expect(region(page, "Time")).to_contain_text(re.compile("Waits (4 h 5|5 h 00).*ends about"))
    expect(region(page, "Lanes")).to_contain_text("stream is rate-limited until")
    expect(node(page, "TP-3")).to_contain_text("Waits for its agent, which TP-")
    assert re.search(
        r"waiting for a rate limit to end \| ~6 h \d+ min left", project.run("orch-status", "--line")
    )
    assert "2 waiting, 1 pending" in " ".join(project.run("orch-status").split())

    page.set_viewport_size({"width": 360, "height": 740})
    for text in page.locator(".tile .note, .lane .note").all():
        assert text.evaluate("(e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight")
    expect(go(page, "Timeline").locator(".names small").first).to_have_text(re.compile(r"^[1-4]?\d% busy"))


def test_a_lost_network_is_a_wait_with_no_known_end(project, page):
    project.configure(rateLimit={"backoffSeconds": 300})
    project.task("TP-1", "exit 75")
    project.start()

    expect(region(page, "Progress")).to_contain_text("Waiting")
    expect(region(page, "Time")).to_contain_text(re.compile("UnknownNext try at .* at the earliest"))
    assert "waiting for the network" in project.run("orch-status")


def test_a_silent_worker_on_a_node_may_be_stuck(project, page):
    project.commit()
    run = StagedBatch(project)
    with run.engine:
        run.layout.logs.mkdir(parents=True)
        (transcript := run.layout.transcript("TP-1")).touch()
        call = {"role": "worker", "agent": "claude", "model": "", "steerable": False}
        run.feed(e.CallStarted(task_id="TP-1", attempt=1, time=now() - 20 * 60_000, **call))
        expect(region(page, "Lanes")).to_contain_text("worker (claude), 20 min")
        expect(region(page, "Progress")).not_to_contain_text("stuck")

        os.utime(transcript, (0, time.time() - 12 * 60))

        expect(region(page, "Progress")).to_contain_text("May be stuck")
        expect(region(page, "Lanes")).to_contain_text("20 min, no output for 12 min")
        assert "May be stuck: TP-1 has had no output from its worker for 12 min" in project.run("orch-status")
        assert "MAY BE STUCK" in project.run("orch-status", "--line")


@pytest.mark.parametrize(("condition", "subject"), [("false", "the base"), ("[ ! -e out/TP-1 ]", "TP-1")])
def test_a_hung_check_is_shown_with_its_command(project, page, condition, subject):
    project.configure(merge={"verify": [f"{condition} || sleep 600"]})
    project.task("TP-1")
    project.start()
    expect(region(page, "Merge queue")).to_contain_text(f"Checking {subject}: {condition} || sleep 600")
    expect(region(page, "Progress")).to_contain_text("Going well")

    logs = project.root / ".pi/runtime" / project.state()["batchId"] / "logs"
    running = json.loads((record := logs / "merge.running.json").read_text())
    os.utime(logs / running["log"], (0, time.time() - 600))
    record.write_text(json.dumps(running | {"startedAt": now() - 600_000}))

    expect(region(page, "May be stuck")).to_contain_text("sleep 600, 10 min, no output for 10 min")
    expect(region(page, "Needs you").locator("code")).to_contain_text("sleep 600")
    assert f"May be stuck: the merge queue is still checking {subject}" in project.run("orch-status")


def test_a_task_that_has_crashed_twice_shows_its_attempt_and_error(project, page):
    project.configure(failure={"maxRetries": 3})
    project.task("TP-1", "[ $CALL = 3 ] || exit 7; hold")
    project.start("TP-1")

    expect(region(page, "Progress")).to_contain_text("May be stuck")
    expect(region(page, "Lanes")).to_contain_text("Attempt 3; last error: scripted exited with status 7")
    assert "attempt 3; last error: scripted exited with status 7" in project.run("orch-status")


def test_finished_work_is_stopped_while_the_engine_is_dead(project, page):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    project.kill_engine()
    project.release("TP-1")

    expect(node(page, "TP-1")).to_contain_text("stopped")
    assert "1 stopped" in project.run("orch-status")


@pytest.fixture
def question(project, page):
    asks = """answer '{"question": "Postgres or SQLite?"}'"""
    project.task("TP-1", f"if [ $CALL = 1 ]; then {asks}; else work; tick; fi")
    project.finish(code=3)
    return page.get_by_role("form", name="Question Q1")


def test_a_typed_answer_goes_to_the_worker_and_outlives_back(project, page, question):
    expect(region(page, "Progress")).to_contain_text("Waiting for an answer")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    expect(question.locator(".prose")).to_have_text("Postgres or SQLite?")
    expect(go(page, "Batches").locator(".badge")).to_contain_text("waiting")
    go(page, "Overview")
    assert "waits for your answer" in project.run("orch-resume", "--detach")
    output = project.run("orch-wait", code=3)
    assert "waiting for an answer" in output and "TP-1 asks: Postgres or SQLite?" in output

    question.get_by_label("Your answer").fill("SQLite")
    go(page, "Costs")
    page.go_back()
    press(question, "Fail")
    expect(question.get_by_role("alert")).to_contain_text("Fail would not send what you have typed")
    press(question, "Answer")

    expect(region(page, "Progress")).to_contain_text("1 of 1 landed")
    assert "SQLite" in project.prompt("TP-1", 2).replace("or SQLite", "") and not project.calls("supervisor")


def test_the_supervisor_agent_gets_what_was_typed(project, page, question):
    project.script("TP-1", "advise Open Choose", role="supervisor")
    question.get_by_label("Your answer").fill("Whichever needs no server")
    press(question, "Ask the supervisor agent")

    eventually(lambda: project.statuses() == {"TP-1": "succeeded"})
    assert "Whichever needs no server" in project.prompt("TP-1", role="supervisor")


def test_a_steer_outlives_escape_and_promises_a_failed_task_no_call(project, page):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "exit 1")
    project.finish(code=1)
    node(page, "TP-1").click()
    press(page, "Steer")
    page.get_by_label("Message").fill("Try harder")
    page.keyboard.press("Escape")

    press(page, "Steer")
    expect(page.get_by_role("dialog")).to_contain_text("only if you retry the task")
    confirm(page, "Send")

    expect(page.get_by_role("status")).to_contain_text("only if you retry the task")
    assert [message["text"] for message in project.about("TP-1")["messages"]] == ["Try harder"]

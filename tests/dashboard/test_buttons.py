"""The dashboard's buttons, pressed in real Chromium."""

import pytest
from playwright.sync_api import expect
from support.browser import confirm, press
from support.project import eventually


def progress(page):
    return page.get_by_role("region", name="Progress")


@pytest.mark.real_exec
def test_pause_steer_and_resume(project, page):
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")

    press(page, "Pause")
    expect(progress(page)).to_contain_text("Pausing")
    press(page, "Steer all")
    message = "--help; $(touch x) größe\nand a second line"
    page.get_by_label("Message").fill(message)
    project.release("TP-1")
    expect(progress(page)).to_contain_text("Paused")
    confirm(page, "Send")
    press(page, "Resume")

    expect(progress(page)).to_contain_text("2 of 2 landed")
    assert all(line in project.prompt("TP-2") for line in message.splitlines())


def test_a_task_is_rejected_beside_its_diff(project, page):
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])
    project.finish()
    page.get_by_role("link", name="TP-1").first.click()
    page.get_by_role("link", name="Diff").click()
    expect(diff := page.get_by_role("region", name="Diff")).to_contain_text("out/TP-1")

    press(diff, "Reject")
    expect(page.get_by_role("dialog")).to_contain_text("come off too:TP-2 Job")
    page.get_by_label("Reason").fill("--wrong <b>file</b>")
    confirm(page, "Reject")

    expect(page.get_by_role("region", name="Waiting for you")).to_contain_text(
        "rejected: --wrong <b>file</b>"
    )
    expect(diff).to_contain_text("out/TP-1")
    expect(diff.get_by_role("button", name="Reject")).to_be_hidden()
    assert [event["by"] for event in project.events("task_rejected")] == ["dashboard"]
    project.run("orch-wait", code=1)
    assert project.statuses() == {"TP-1": "failed", "TP-2": "blocked"}


def test_a_task_is_revised_beside_its_diff(project, page):
    project.task("TP-1", "work; [ $CALL = 1 ] || touch example; tick")
    project.finish()
    page.get_by_role("link", name="TP-1").first.click()
    page.get_by_role("link", name="Diff").click()

    press(diff := page.get_by_role("region", name="Diff"), "Revise")
    page.get_by_label("Change").fill("Add an example")
    confirm(page, "Revise")

    project.run("orch-wait")
    expect(diff).to_contain_text("example")
    expect(diff).to_contain_text("out/TP-1")
    assert "Add an example" in project.prompt("TP-1", 2)


def test_a_rejection_that_is_held_shows_where_it_was_asked_for(project, page):
    project.configure(merge={"verify": ["test ! -e out/TP-2 || test -e out/TP-1"]}, lanes={"maxLanes": 1})
    project.task("TP-1", header="**Size:** L")
    project.task("TP-2")
    project.finish()
    page.get_by_role("link", name="TP-1").first.click()

    project.run("orch-reject", "TP-1", "No", code=3)

    expect(page.get_by_role("main")).to_contain_text("reject-TP-1 held: breaks the merged tree")
    expect(page.get_by_role("button", name="Retry")).to_be_visible()


def test_retry_and_skip_are_signed_in_the_audit_trail(project, page):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "[ $CALL != 1 ] || { echo x > junk; exit 1; }; work; tick")
    project.task("TP-2", "exit 1")
    project.task("TP-3", after=["TP-2"])
    project.task("TP-4", "hold; work; tick")
    project.start("TP-4")
    expect(page).to_have_title(f"(2) {project.root.name} · Taskplane")

    press(page.locator(".need", has_text="TP-1"), "Retry")
    page.get_by_label("Start over").check()
    confirm(page, "Retry")
    press(page.locator(".need", has_text="TP-2"), "Skip")
    page.keyboard.press("Escape")
    press(page.locator(".need", has_text="TP-2"), "Skip")
    confirm(page, "Skip")
    project.release("TP-4")

    expect(progress(page)).to_contain_text("3 of 4 landed · 1 skipped")
    assert project.landed("out/TP-1") and not project.landed("junk")
    page.get_by_role("link", name="Audit trail").click()
    page.get_by_label("Detail").select_option("decisions")
    expect(page.get_by_role("row").filter(has=page.locator(".tag", has_text="dashboard"))).to_have_count(2)


def test_an_answer_survives_updates_while_it_is_typed(project, page):
    project.configure(supervisor={"autonomy": "interactive"})
    project.task("TP-1", "[ $CALL != 1 ] || exit 1; work; tick")
    project.task("TP-2", "hold; work; tick")
    project.task("TP-3", "hold; work; tick")
    project.start("TP-2", "TP-3")
    question = page.get_by_role("form", name="Question Q1")
    expect(question.locator("button.primary")).to_have_text("Continue")

    question.get_by_label("Message for the worker").fill("Use the")
    project.release("TP-2")
    expect(progress(page)).to_contain_text("1 of 3 landed")
    page.keyboard.type(" other key")
    press(question, "Continue")

    expect(progress(page)).to_contain_text("2 of 3 landed")
    assert "Use the other key" in project.prompt("TP-1", 2)


def test_a_dead_engine_is_shown_and_resumed(project, page):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    project.kill_engine()
    expect(progress(page)).to_contain_text("Engine died")
    expect(page.locator("main")).to_contain_text("continues without an engine")
    expect(page.locator(".node")).to_contain_text("orphaned")
    page.locator(".node").click()
    expect(page.get_by_role("alert")).to_contain_text("The engine has died")
    page.go_back()
    press(page, "Resume")
    expect(progress(page)).to_contain_text("Going well")
    project.release("TP-1")
    expect(progress(page)).to_contain_text("1 of 1 landed")
    assert project.calls() == ["TP-1"]


def test_a_refusal_is_shown_and_keeps_what_was_typed(project, page):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    page.locator(".node").click()
    press(page, "Steer")
    page.get_by_label("Message").fill("Too late")
    project.release("TP-1")
    project.run("orch-wait")

    press(page, "Send")

    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("TP-1")
    expect(page.get_by_label("Message")).to_have_value("Too late")


def test_a_task_held_by_its_budget_is_resumed_once_that_is_raised(project, page):
    project.configure(budget={"taskUsd": 1})
    project.task("TP-1", "COST=2; [ $CALL = 1 ] || { work; tick; }", header="**Agent:** stream")
    project.task("TP-2", "hold; work; tick")
    project.start("TP-2")
    project.await_status("TP-1", "held")
    assert "has spent its budget" in project.json("orch-retry", "TP-1")["message"]
    eventually(lambda: len(project.events("task_held")) == 2)  # A running attempt would get the new budget.

    project.run("config", "taskUsd", "10")
    press(page.locator(".need", has_text="TP-1"), "Resume")

    expect(progress(page)).to_contain_text("1 of 2 landed")


def test_a_button_says_so_when_nothing_will_come_of_it(project, page):
    project.configure(budget={"batchUsd": 1})
    project.task("TP-1", "COST=2; work; tick", header="**Agent:** stream")
    project.task("TP-2", after=["TP-1"])
    project.finish(code=3)
    press(page, "Resume")
    expect(page.get_by_role("status")).to_contain_text("waits for a higher budget")


def test_two_questions_are_answered_without_waiting_for_the_first(project, page):
    project.configure(supervisor={"autonomy": "interactive"})
    for id in ("TP-1", "TP-2"):
        project.task(id, "[ $CALL != 1 ] || exit 1; work; tick")
    project.finish(code=3)
    answers = page.get_by_role("button", name="Continue")
    expect(answers).to_have_count(2)
    answers.evaluate_all("(all) => all.forEach((each) => each.click())")
    expect(progress(page)).to_contain_text("2 of 2 landed")

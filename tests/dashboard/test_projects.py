"""Plannings and autopilot's projects, in real Chromium."""

import pytest
from playwright.sync_api import expect
from support.autopilot_project import SLUG, AutopilotProject, analysis, answering, draft, verdict
from support.browser import press, region

pytestmark = pytest.mark.parametrize("project", [AutopilotProject], indirect=True)
HOSTILE = "<img src=x onerror=alert(1)> [link](https://example.com)"


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).click()


def test_a_plan_is_changed_and_run_and_its_stop_is_no_success(project, page):
    project.prepare()
    project.says(
        "planner",
        "draft",
        draft(plan=f"Say **hello** in notes/__init__.py, src/*.py and tests/*.py. {HOSTILE}"),
    )
    project.says("verifier", "verify", f"echo Looking.; hold qa; {answering(verdict('REJECT', HOSTILE))}")
    project.plan("--interactive", code=3)

    question = page.get_by_role("form")
    expect(question.locator("strong", has_text="hello").first).to_be_visible()
    expect(question).to_contain_text("notes/__init__.py, src/*.py and tests/*.py")
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    assert not page.locator("main img, main a[href^=http]").count()
    question.get_by_label("What should change?").fill("Be polite")
    press(question, "Skip review")
    expect(question.get_by_role("alert")).to_contain_text("Skip review would not send what you have typed")
    question.get_by_role("button", name="Change").click()
    expect(question).to_contain_text("-2: This is the draft")
    assert "Be polite" in project.heard("planner", "draft", 3)  # The first draft lacked sections.
    question.get_by_role("button", name="Skip review").click()
    question.get_by_role("button", name="Run").click()

    project.await_holding("qa")
    follow(region(page, "Lanes"), "verifier-1")
    expect(region(page, "Transcript")).to_contain_text("Looking.")
    project.release("qa")
    expect(region(page, "Answer")).to_contain_text("<img src=x onerror=alert(1)>")
    follow(page, "What it was given")
    expect(region(page, "What it was given")).to_contain_text("Greet the user by name.")
    follow(page, "Overview")
    expect(region(page, "Progress")).to_contain_text("StoppedPHASE4_QA_STUCK · 1 of 1 landed")
    expect(region(page, f"Project {SLUG}")).to_contain_text("Validation○not reached")
    expect(page.locator(".node")).to_have_count(1)
    follow(page, "Timeline")
    expect(page.locator(".span.qa")).to_have_count(1)
    follow(page, "Costs")
    expect(page.get_by_role("link", name="verifier-1")).to_be_visible()
    follow(page, "Files")
    expect(region(page, "validation.md")).to_contain_text("stopped with PHASE4_QA_STUCK")
    assert not page.locator("main img, main a[href^=http]").count()

    project.run("orch-integrate")
    follow(page, "Batches")
    expect(page.get_by_role("row", name=f"autopilot {SLUG}")).to_contain_text("PHASE4_QA_STUCK; integrated")
    expect(region(page, "Progress")).to_contain_text("Stopped")


def test_a_planning_beside_a_batch_is_answered_and_no_button_of_its_reaches_the_batch(
    project, page, dashboard
):
    project.prepare()
    project.task("TP-001", "hold; work; tick")
    project.start("TP-001")
    project.says("explorer", "explore", {"facts": []})
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    address = f"/api/batches/{project.json('plan', SLUG, '--interview')['batchId']}"

    follow(region(page, "Waiting for you"), "Go to it")
    page.get_by_label("Your answer").fill("Half a thought")
    expect(page.locator(".toolbar button")).to_have_count(0)
    for body in ('{"button": "pause"}', '{"button": "skip", "target": "TP-001"}'):
        assert dashboard.ask(f"{address}/press", body).status == 409
    press(page, "Ready")
    expect(page.get_by_role("alert")).to_contain_text("Ready would not send what you have typed")
    page.get_by_label("Your answer").clear()
    press(page, "Ready")

    expect(region(page, "Progress")).to_contain_text("Completed")
    expect(region(page, "Needs you")).to_contain_text(f"taskplane autopilot {SLUG}")
    assert project.asked("interview") == ["analyst"] and project.statuses() == {"TP-001": "running"}
    project.own("review.md").symlink_to(project.root / "README.md")
    files = dashboard.ask(f"{address}/files").text
    assert '"plan.md"' in files and '"review.md"' not in files


def test_the_files_follow_an_edit_while_the_run_is_paused(project, page):
    project.prepare()
    project.autopilot("--pause-after", "spec", code=3)
    follow(page, "Files")
    expect(region(page, "spec.md")).to_contain_text("Greet the user by name.")

    project.own("spec.md").write_text("# Spec\n\nGreet everyone.\n")

    expect(region(page, "spec.md")).to_contain_text("Greet everyone.")

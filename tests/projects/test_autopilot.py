"""A run from the idea to the branch, and the stops that depend on the runner."""

import json

import pytest
from support import fixtures
from support.autopilot_project import APPROVE, SLUG, UNCHECKED, analysis, draft, draft_task

project = fixtures.autopilot

PANEL = ["architect", "reviewer", "security-auditor"]


@pytest.mark.real_exec
def test_an_idea_becomes_a_validated_branch_and_the_checkout_stays(project):
    project.configure(merge={"verify": ["true"]}, lanes={"integration": "auto"})
    project.commit()
    project.says("architect", "notes", {"verdict": "APPROVE", "summary": "Reuse the banner."})
    project.says("planner", "draft", draft(draft_task("a"), draft_task("b", after=["a"], category="quick")))
    head = project.git("rev-parse", "HEAD")

    said = project.autopilot("--lang", "Korean")

    before_the_panel = ["analyst/intake", "architect/notes", "planner/draft", "architect/judge-plan"]
    assert project.asked()[:6] == [*before_the_panel, "critic/judge-plan", "verifier/verify"]
    assert sorted(project.asked("validate")) == PANEL
    assert project.asked("audit") == ["test-engineer"]
    assert project.phases() == ["intake", "planning", "execution", "qa", "validation"]
    assert project.calls() == ["AP-001", "AP-002"]
    assert project.landed("out/AP-002") and project.landed("taskplane-tasks/AP-001-part-a/.DONE")
    assert "**Category:** quick" in project.landed("taskplane-tasks/AP-002-part-b/PROMPT.md")
    assert "test -f a.txt" in project.prompt("AP-001") + project.landed(
        "taskplane-tasks/AP-001-part-a/PROMPT.md"
    )
    assert "Greet the user by name." in project.prompt("AP-001")
    assert "Reuse the banner." in project.heard("planner", "draft")
    assert "in this language: Korean" in project.heard("critic", "judge-plan")
    review = project.heard("reviewer", "validate")
    assert "out/AP-002" in review and "Greet the user by name." in review and "`true` passed" in review
    assert "STATUS.md" not in review.partition("### The changes")[2]
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (head, "")
    assert project.branches() == ["main", project.state()["orchBranch"]]
    assert "reviewer-1: APPROVE (gate passed)" in project.own("validation.md").read_text()
    assert f".pi/projects/{SLUG}/validation.md" in said and "orch-integrate" in said
    assert {path.name for path in project.own("").iterdir()} == {
        *("idea.md", "spec.md", "plan.md", "tasks", "validation.md")
    }
    project.assert_tidy()

    calls = project.asked()
    assert "is complete" in project.autopilot()
    project.run("orch-integrate")
    assert "is complete" in project.run("autopilot", SLUG)
    assert project.asked() == calls
    assert [task["done"] for task in project.json("tasks")["tasks"]] == [True, True]
    assert "Add a greeting" in project.run("report")


def test_a_judge_that_gives_no_verdict_never_approves(project):
    project.says("critic", "judge-plan", "echo I approve.", {"verdict": "FINE"}, APPROVE)

    assert "NO_ANSWER" in project.autopilot(code=1)
    assert "No answer" in project.run("logs", "critic-1")
    assert not project.calls()
    project.assert_tidy()
    project.autopilot(*UNCHECKED)
    assert len(project.asked("draft")) == 1


def test_the_budget_holds_for_the_planning_too(project):
    project.configure(budget={"batchUsd": 1})
    project.says("analyst", "intake", f"COST=1.5; LAST_WORDS='{json.dumps(analysis())}'")
    project.run("config", "roles.analyst.agent", "stream")

    assert "the budget is spent" in project.autopilot(code=3)
    assert project.asked() == ["analyst/intake"]
    assert project.state()["usageByRole"]["analyst"]["costUsd"] == 1.5
    project.run("config", "batchUsd", "5")
    project.autopilot(*UNCHECKED)
    assert project.asked("intake") == ["analyst"]


def test_the_demo_says_that_it_is_scripted(project):
    said = project.run("demo", "autopilot")
    assert "every answer in this demo is scripted" in said and "after 1 of 2 re-entries" in said
    assert "Ran 5 tests" in said

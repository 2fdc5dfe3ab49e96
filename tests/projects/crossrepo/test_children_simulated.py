"""What a run in a workspace decides about its children, contracts and tasks."""

import pytest
from support import fixtures
from support.autopilot_project import APPROVE, UNCHECKED, draft, draft_task, verdict
from support.crossrepo_project import CHANGE, about, child, child_plan, contract
from support.turns import CRASH, WORK, question
from support.workspace import segments

pytestmark = pytest.mark.quick
project = fixtures.simulated_crossrepo


def test_a_plan_goes_back_until_it_passes_and_one_that_never_does_blocks_only_its_dependents(project):
    children = child("api"), child("web:packages/ui"), child("web:packages/app", after=["web:packages/ui"])
    project.has_children(
        *children, contracts=[contract(consumers=["web:packages/app"])], outOfScope=["api/v1/"]
    )
    stray = child_plan(
        "api", covers=[], contractTests={}, tasks=[draft_task("a", fileScope=["api/v1/old.py"])]
    )
    asks = {"plan": "", "tasks": [], "question": "Which file?"}
    project.says("planner", about("draft", "api"), stray, asks, child_plan("api"))
    project.says(
        "coordinator", about("settle", "api"), {"answer": "greeting.txt", "reason": "It is the simplest."}
    )
    project.says("critic", about("judge-plan", "api"), verdict("REVISE", "It forgets the name"), APPROVE)
    project.says("planner", about("draft", "web:packages/ui"), child_plan("web:packages/app"))

    said = project.hands_off(code=1)

    second = project.heard("planner", about("draft", "api"), 2)
    assert "nothing that meets criterion 1" in second and "no test for the contract greeting" in second
    assert "v1/old.py, which is out of scope" in second
    assert "It forgets the name" in project.heard("planner", about("draft", "api"), 4)
    assert "The answer: greeting.txt" in project.prompt("AP-001")
    assert len(project.asked(about("draft", "web:packages/ui"))) == 5
    assert not project.asked(about("judge-plan", "web:packages/ui"))
    assert project.statuses() == {"AP-001": "succeeded", "AP-002": "failed", "AP-003": "blocked"}
    assert "not within web:packages/ui" in said and project.calls() == ["AP-001"]

    project.says(
        "planner", about("draft", "web:packages/ui"), child_plan("web:packages/ui", plan="Stay in ui.")
    )
    project.autopilot("--guidance", "Keep to your own folder")

    assert "Keep to your own folder" in project.heard("planner", about("draft", "web:packages/ui"), 6)
    assert project.asked(about("judge-plan", "web:packages/ui")) == ["critic"]
    assert "Stay in ui." in project.prompt("AP-002") and project.calls() == ["AP-001", "AP-002", "AP-003"]


def test_a_command_can_be_fixed_in_the_spec_and_the_children_cannot(project):
    project.has_children(child("api", test="test ! -e greeting.txt"), contracts=[])
    project.configure(failure={"maxRetries": 0})
    project.hands_off(code=1)
    spec = (file := project.own("spec.md")).read_text().replace("test ! -e", "test -e")

    file.write_text(spec.replace("### `api`", "### `web`"))
    assert "cannot change once they run" in project.autopilot(code=2)

    file.write_text(spec.replace("taskplane/add-a-greeting", "greet"))
    project.autopilot()
    assert project.file_on("greet", "api/greeting.txt")


def test_a_skipped_follow_up_leaves_the_project_undelivered(project):
    project.has_children(child("api"), child("web", after=["api"]))
    project.configure(failure={"maxRetries": 0})
    project.says("worker", "AP-002", question("In which language?"), WORK)
    project.says("coordinator", about("settle", "web"), CHANGE)
    project.script("AP-003", CRASH)
    project.hands_off(code=1)

    project.run("orch-skip", "AP-003")
    project.write(project.own("contracts/greeting.example.json"), "{}")
    project.write(
        project.own("spec.md"), project.own("spec.md").read_text().replace("web greets", "It greets")
    )
    said = project.autopilot(code=1)

    assert "have no effect now" in said and "language" in project.on_orch("web/greeting.txt")
    assert "NOT_DELIVERED" in said and "api: it has no branch, as its follow-up was skipped" in said


def test_a_plan_without_children_runs_as_plain_tasks(project):
    project.write(project.own("plan.md"), "# Plan\n\nAdd a file to web.\n")
    project.says(
        "planner", "draft", draft(draft_task("a", repo="mobile")), draft(draft_task("a", repo="web"))
    )

    project.autopilot(*UNCHECKED)

    assert 'the repository "mobile"' in project.heard("planner", "draft", 2) and not project.calls("tester")
    project.run("orch-integrate")
    assert (project.root / "web/out/AP-001").exists()


def test_a_task_in_two_repositories_lands_in_both_or_in_neither(project):
    project.configure(failure={"maxRetries": 0})
    project.define(web={"verify": ["test ! -e out/TP-002"]})
    project.task("TP-001", steps=segments("api web"))
    project.task("TP-002", steps=segments("api web"))

    project.finish(code=1)

    assert project.statuses() == {"TP-001": "succeeded", "TP-002": "failed"}
    assert project.merges() == {"plans": ["TP-001"], "api": ["TP-001"], "web": ["TP-001"]}

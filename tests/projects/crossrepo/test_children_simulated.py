"""What a run in a workspace decides about its children, contracts and tasks."""

import pytest
from support import fixtures
from support.fleet import CHANGE, about, child, child_plan, contract
from support.studio import APPROVE, UNCHECKED, draft, draft_task, verdict
from support.turns import CRASH, WORK, question
from support.workspace import segments

pytestmark = pytest.mark.quick
fleet = fixtures.simulated_fleet


def test_a_plan_goes_back_until_it_passes_and_one_that_never_does_blocks_only_its_dependents(fleet):
    children = child("api"), child("web:packages/ui"), child("web:packages/app", after=["web:packages/ui"])
    fleet.has_children(
        *children, contracts=[contract(consumers=["web:packages/app"])], outOfScope=["api/v1/"]
    )
    stray = child_plan(
        "api", covers=[], contractTests={}, tasks=[draft_task("a", fileScope=["api/v1/old.py"])]
    )
    asks = {"plan": "", "tasks": [], "question": "Which file?"}
    fleet.says("planner", about("draft", "api"), stray, asks, child_plan("api"))
    fleet.says(
        "coordinator", about("settle", "api"), {"answer": "greeting.txt", "reason": "It is the simplest."}
    )
    fleet.says("critic", about("judge-plan", "api"), verdict("REVISE", "It forgets the name"), APPROVE)
    fleet.says("planner", about("draft", "web:packages/ui"), child_plan("web:packages/app"))

    said = fleet.hands_off(code=1)

    second = fleet.heard("planner", about("draft", "api"), 2)
    assert "nothing that meets criterion 1" in second and "no test for the contract greeting" in second
    assert "v1/old.py, which is out of scope" in second
    assert "It forgets the name" in fleet.heard("planner", about("draft", "api"), 4)
    assert "The answer: greeting.txt" in fleet.prompt("AP-001")
    assert len(fleet.asked(about("draft", "web:packages/ui"))) == 5
    assert not fleet.asked(about("judge-plan", "web:packages/ui"))
    assert fleet.statuses() == {"AP-001": "succeeded", "AP-002": "failed", "AP-003": "blocked"}
    assert "not within web:packages/ui" in said and fleet.calls() == ["AP-001"]

    fleet.says(
        "planner", about("draft", "web:packages/ui"), child_plan("web:packages/ui", plan="Stay in ui.")
    )
    fleet.autopilot("--guidance", "Keep to your own folder")

    assert "Keep to your own folder" in fleet.heard("planner", about("draft", "web:packages/ui"), 6)
    assert fleet.asked(about("judge-plan", "web:packages/ui")) == ["critic"]
    assert "Stay in ui." in fleet.prompt("AP-002") and fleet.calls() == ["AP-001", "AP-002", "AP-003"]


def test_a_command_can_be_fixed_in_the_spec_and_the_children_cannot(fleet):
    fleet.has_children(child("api", test="test ! -e greeting.txt"), contracts=[])
    fleet.configure(failure={"maxRetries": 0})
    fleet.hands_off(code=1)
    spec = (file := fleet.own("spec.md")).read_text().replace("test ! -e", "test -e")

    file.write_text(spec.replace("### `api`", "### `web`"))
    assert "cannot change once they run" in fleet.autopilot(code=2)

    file.write_text(spec.replace("taskplane/add-a-greeting", "greet"))
    fleet.autopilot()
    assert fleet.file_on("greet", "api/greeting.txt")


def test_a_skipped_follow_up_leaves_the_project_undelivered(fleet):
    fleet.has_children(child("api"), child("web", after=["api"]))
    fleet.configure(failure={"maxRetries": 0})
    fleet.says("worker", "AP-002", question("In which language?"), WORK)
    fleet.says("coordinator", about("settle", "web"), CHANGE)
    fleet.script("AP-003", CRASH)
    fleet.hands_off(code=1)

    fleet.run("orch-skip", "AP-003")
    fleet.write(fleet.own("contracts/greeting.example.json"), "{}")
    fleet.write(fleet.own("spec.md"), fleet.own("spec.md").read_text().replace("web greets", "It greets"))
    said = fleet.autopilot(code=1)

    assert "have no effect now" in said and "language" in fleet.on_orch("web/greeting.txt")
    assert "NOT_DELIVERED" in said and "api: it has no branch, as its follow-up was skipped" in said


def test_a_plan_without_children_runs_as_plain_tasks(fleet):
    fleet.write(fleet.own("plan.md"), "# Plan\n\nAdd a file to web.\n")
    fleet.says("planner", "draft", draft(draft_task("a", repo="mobile")), draft(draft_task("a", repo="web")))

    fleet.autopilot(*UNCHECKED)

    assert 'the repository "mobile"' in fleet.heard("planner", "draft", 2) and not fleet.calls("tester")
    fleet.run("orch-integrate")
    assert (fleet.root / "web/out/AP-001").exists()


def test_a_task_in_two_repositories_lands_in_both_or_in_neither(fleet):
    fleet.configure(failure={"maxRetries": 0})
    fleet.define(web={"verify": ["test ! -e out/TP-002"]})
    fleet.task("TP-001", steps=segments("api web"))
    fleet.task("TP-002", steps=segments("api web"))

    fleet.finish(code=1)

    assert fleet.statuses() == {"TP-001": "succeeded", "TP-002": "failed"}
    assert fleet.merges() == {"plans": ["TP-001"], "api": ["TP-001"], "web": ["TP-001"]}

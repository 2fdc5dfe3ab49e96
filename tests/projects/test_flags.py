"""The flags of `plan` and `autopilot`."""

import json

import pytest
from support import fixtures
from support.autopilot_project import DELIBERATE, IDEA, SLUG, UNCHECKED, analysis, draft, draft_task
from support.project import AGENT

project = fixtures.plain_autopilot

STAFF = ("--agent", "deputy", "--architect", "builder", "--critic", "doubter")


def amend(project, **sections):
    file = project.root / ".pi/taskplane-config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | sections))


@pytest.fixture
def staffed(project):
    """It has a second area, and an agent for each flag of `STAFF`."""
    amend(
        project,
        agents={name: {"command": AGENT} for name in ("scripted", *STAFF[1::2])},
        taskRunner={"taskAreas": {"general": {"path": project.area}, "web": {"path": "web"}}},
    )
    return project


def agents_by_role(status):
    calls = (call for each in status["consultations"] + status["tasks"] for call in each["calls"])
    return {call["role"]: call["agent"] for call in calls}


def test_a_plan_takes_its_agents_area_language_and_threshold_from_the_flags(staffed):
    staffed.says("analyst", "intake", analysis(0.6))

    status = staffed.json("plan", IDEA, *STAFF, "--area", "web", "--lang", "Welsh", "--threshold", "0.5")

    judges = {"architect": "builder", "critic": "doubter"}
    assert agents_by_role(status) == {"analyst": "deputy", "planner": "deputy", **judges}
    assert "in this language: Welsh" in staffed.heard("planner", "draft")
    assert [task["folder"] for task in staffed.json("tasks")["tasks"]] == ["web/TP-001-part-a"]


def test_autopilot_takes_its_agents_area_base_and_lanes_from_the_flags(staffed):
    staffed.write("released", "Only on the branch\n")
    staffed.git("switch", "-qc", "release")
    staffed.git("add", "released")
    staffed.git("commit", "-qm", "Release")
    staffed.git("switch", "-q", "main")
    staffed.says("planner", "draft", draft(), draft(*map(draft_task, "ab"), **DELIBERATE))
    flags = ("--area", "web", "--base", "release", "--lanes", "2", "--deliberate", "--name", "hello")

    status = staffed.json("autopilot", IDEA, *STAFF, *flags, *UNCHECKED)

    deputies = dict.fromkeys(("analyst", "planner", "worker"), "deputy")
    assert agents_by_role(status) == {**deputies, "architect": "builder", "critic": "doubter"}
    assert "needs a pre-mortem" in staffed.heard("planner", "draft", 2)
    assert staffed.landed("released") and staffed.landed("web/AP-002-part-b/.DONE")
    assert {each["lane"] for each in staffed.events("task_assigned") if "AP-" in each["taskId"]} == {1, 2}
    assert status["maxLanes"] == 2
    assert (staffed.root / ".pi/projects/hello/plan.md").exists()


def test_autopilot_keeps_to_one_lane_of_this_machine_and_validates_later_on_request(project):
    ids = ("TP-001", "TP-002", "TP-003")
    for id in ids:
        project.task(id)
    folders = "".join(f"- `{project.area}/{id}-job`\n" for id in ids)
    project.write(f".pi/projects/{SLUG}/plan.md", f"# Plan\n\n## Task folders\n\n{folders}")
    amend(project, cluster={"address": "no address"})
    assert "cluster" in project.autopilot(code=2)

    project.autopilot("--cluster", "local", "--exec", "ralph", *UNCHECKED)

    assert [each["lane"] for each in project.events("task_assigned")] == [1, 1, 1]
    assert not project.asked("validate")

    project.autopilot("--no-skip-validation")
    assert "reviewer" in project.asked("validate") and not project.asked("verify")

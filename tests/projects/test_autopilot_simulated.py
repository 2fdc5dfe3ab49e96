"""What `taskplane autopilot` decides in its first three phases, and how they stop."""

import pytest
from support import fixtures
from support.autopilot_project import (
    DELIBERATE,
    IDEA,
    SECTIONS,
    SLUG,
    UNCHECKED,
    analysis,
    draft,
    draft_task,
    verdict,
)
from support.turns import CRASH, WORK

pytestmark = pytest.mark.quick
project = fixtures.simulated_autopilot


def test_an_ambiguous_idea_stops_with_its_gaps_until_the_threshold_allows_it(project):
    project.says("analyst", "intake", analysis(0.7, gaps=["Whom do we greet?"]))

    said = project.autopilot(code=1)

    assert "PHASE1_AMBIGUOUS" in said and "Whom do we greet?" in said
    assert project.asked() == ["analyst/intake"]
    assert not project.own("spec.md").exists() and project.own("spec-draft.md").exists()
    assert project.branches() == ["main"]
    project.assert_tidy()
    project.autopilot("--threshold", "0.3", *UNCHECKED)
    assert project.phases() == ["intake", "planning", "execution"]
    assert [phase["state"] for phase in project.standing()["phases"]] == [*["passed"] * 3, *["skipped"] * 2]


def test_without_consensus_the_best_plan_is_shown_and_can_be_accepted(project):
    project.says("planner", "draft", *(draft(plan=f"Approach number {n}\n{SECTIONS}") for n in range(1, 6)))
    objections = [verdict("REVISE", *["Flaw"] * count) for count in (3, 1, 2, 2)]
    project.says("critic", "judge-plan", *objections, verdict("REJECT"))

    said = project.autopilot(code=1)

    assert "PHASE2_NO_CONSENSUS" in said and "Approach number 2" in said
    assert project.asked()[2:] == ["planner/draft", "architect/judge-plan", "critic/judge-plan"] * 5
    assert "Flaw" in project.heard("planner", "draft", 2)
    assert not project.calls()
    project.run("autopilot", SLUG, "--accept-plan", *UNCHECKED)
    assert project.calls() == ["AP-001"] and len(project.asked("draft")) == 5


def test_a_task_that_fails_blocks_the_project_and_a_rerun_retries_it(project):
    project.configure(merge={"verify": ["true"]}, failure={"maxRetries": 0})
    project.says("planner", "draft", draft(draft_task("a"), draft_task("b", after=["a"])))
    project.script("AP-001", CRASH)

    said = project.autopilot(code=1)

    assert "PHASE3_BLOCKED" in said and "AP-001, AP-002 did not land" in said
    assert not project.asked("verify")
    assert "stopped with PHASE3_BLOCKED" in project.own("validation.md").read_text()
    project.assert_tidy()
    project.script("AP-001", WORK)
    project.autopilot()
    assert project.calls() == ["AP-001", "AP-001", "AP-002"] and len(project.asked("draft")) == 1


def test_three_workstreams_run_side_by_side_and_are_audited_first(project):
    project.says("planner", "draft", draft(*map(draft_task, "abc")))
    project.says("test-engineer", "audit", verdict("REVISE", "Nothing tests an empty name"))

    project.autopilot("--skip-validation")

    assert project.running_at("worker", "AP-001") == ["AP-001", "AP-002", "AP-003"]
    assert project.standing()["execution"] == "team"
    assert project.asked()[-2:] == ["test-engineer/audit", "verifier/verify"]
    assert "Nothing tests an empty name" in project.landed(
        "taskplane-tasks/AP-004-close-the-gaps-in-the-tests/PROMPT.md"
    )


def test_tasks_that_may_not_overlap_are_one_workstream_and_a_flag_overrules_that(project):
    project.configure(merge={"verify": ["true"]}, assignment={"strategy": "exclusive"})
    project.commit()
    project.says("planner", "draft", draft(*(draft_task(key, fileScope=["app.py"]) for key in "abc")))
    project.autopilot(*UNCHECKED)
    assert project.standing()["execution"] == "ralph" and project.state()["maxLanes"] == 1

    project.autopilot("--resume", "fresh", "--exec", "team", *UNCHECKED)
    assert project.standing()["execution"] == "team"
    assert project.calls()[3:] == ["AP-004", "AP-005", "AP-006"]
    assert len(list(project.own("").glob("before-*/plan.md"))) == 1


def test_high_risk_makes_the_planning_deliberate_and_the_audit_early(project):
    project.says("planner", "draft", draft(risk="HIGH"), draft(risk="HIGH", **DELIBERATE))

    project.autopilot("--skip-validation")

    assert "pre-mortem of three scenarios" in project.heard("planner", "draft", 2)
    assert "It fails in way 3" in project.own("plan.md").read_text()
    assert project.asked()[-2:] == ["test-engineer/audit", "verifier/verify"]


def test_the_operator_edits_the_spec_and_the_tasks_during_the_pauses(project):
    project.autopilot("--pause-after", "spec", "--pause-after", "plan", *UNCHECKED, code=3)
    assert not project.asked("draft")
    project.own("spec.md").write_text("Greet in Welsh.")
    project.run("orch-resume", code=3)
    assert "Greet in Welsh." in project.heard("planner", "draft") and not project.calls()

    prompt = project.own("tasks/AP-001-part-a/PROMPT.md")
    text = prompt.read_text()
    prompt.write_text(text.replace("- **None**", "- **Task:** AP-077"))
    assert "AP-077" in project.autopilot(code=3)
    prompt.write_text(text.replace("## Mission", "## Mission\n\nSay shwmae."))
    project.own("plan.md").write_text(project.own("plan.md").read_text().replace("approved", "rejected"))
    assert 'has the status "rejected"' in project.autopilot(code=3)
    project.autopilot("--accept-plan")
    assert "Greet in Welsh." in project.prompt("AP-001")
    assert "Say shwmae." in project.landed("taskplane-tasks/AP-001-part-a/PROMPT.md")


def test_a_spec_or_a_plan_that_a_person_wrote_skips_its_phase(project):
    project.write(f".pi/projects/{SLUG}/spec.md", "Greet in Welsh.")
    project.autopilot("--pause-after", "plan", code=3)
    assert project.asked()[0] == "planner/draft"
    project.autopilot("--cancel")

    project.write(".pi/projects/other/plan.md", "Status: Draft")
    assert 'has the status "draft"' in project.run("autopilot", "other", code=2)
    assert "did you mean other?" in project.run("autopilot", "othre", code=2)
    project.write(
        ".pi/projects/other/plan.md", "\ufeff# My plan\r\n\r\nStatus: Approved\r\n\r\nWave first.\r\n"
    )
    project.run("autopilot", "other", "--skip-validation")
    assert project.asked()[3:] == ["planner/draft", "test-engineer/audit", "verifier/verify"]
    assert "Wave first." in project.heard("planner", "draft", 2)
    assert project.calls() == ["AP-002"]


def test_bad_usage_starts_nothing(project):
    assert "1 to 20,000 characters" in project.run("autopilot", " ", code=2)
    assert "1 to 20,000 characters" in project.run("autopilot", "x" * 20_001, code=2)
    assert "no model" in project.autopilot("--agent", "shell", code=2)
    assert "no area is called" in project.autopilot("--area", "web", code=2)
    assert "to accept" in project.autopilot("--accept-plan", code=2)
    assert "not running" in project.run("autopilot", IDEA, "--cancel", code=2)
    project.autopilot("--threshold", "nan", code=2)
    assert not (project.root / ".pi/projects").exists() and not project.asked()


def test_a_projects_entries_can_be_listed_alone(project):
    project.plan("--direct")
    project.run("notepad", "add", "decision", "Greet in Welsh", "--project", SLUG)
    project.run("plan", "Something else", "--direct")
    project.run("notepad", "add", "decision", "For something else")

    project.autopilot(*UNCHECKED)

    assert "Greet in Welsh" in project.prompt("TP-001")
    assert [each["text"] for each in project.json("notepad", "--project", SLUG)["decisions"]] == [
        "Greet in Welsh"
    ]

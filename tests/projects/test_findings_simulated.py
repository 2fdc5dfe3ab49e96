"""Every finding on a plan or on the finished work reaches someone who can act on it."""

import pytest
from support import fixtures
from support.autopilot_project import APPROVE, SECTIONS, draft, draft_task, finding, verdict

pytestmark = pytest.mark.quick
project = fixtures.simulated_autopilot

INJECTION = finding("The name goes into the SQL", "CRITICAL", confidence="MEDIUM")


def missions(project):
    return [path.read_text() for path in sorted(project.root.glob("taskplane-tasks/*/PROMPT.md"))]


def test_an_architects_critical_finding_takes_another_round_although_the_critic_approves(project):
    project.says("architect", "judge-plan", verdict("REVISE", finding("It loses data", "CRITICAL")), APPROVE)

    assert "agreed on in 2 rounds" in project.plan("--consensus")
    assert "It loses data" in project.heard("planner", "draft", 2)


def test_the_planner_applies_an_architects_lesser_objection_with_no_further_review(project):
    project.says("planner", "draft", draft(), draft(draft_task("a", mission="Reuse the parser.")))
    project.says("architect", "judge-plan", verdict("REVISE", "A parser exists"))
    project.says("critic", "judge-plan", verdict("APPROVE", finding("Mind the docs", "MINOR")))

    assert "then revised as the architect asked" in project.plan("--consensus")

    assert project.asked()[1:] == [
        "planner/draft",
        "architect/judge-plan",
        "critic/judge-plan",
        "planner/draft",
    ]
    assert "A parser exists" in project.heard("planner", "draft", 2)
    (mission,) = missions(project)
    assert "Reuse the parser." in mission and "Mind the docs" in mission and "A parser exists" not in mission


def test_findings_that_come_with_an_approval_go_into_the_tasks_that_they_name(project):
    tasks = draft_task("a", fileScope=["src/cli.py"]), draft_task("b", fileScope=["src/db.py"])
    project.says("planner", "draft", draft(*tasks))
    project.says("architect", "judge-plan", verdict("APPROVE", "`a` needs a timeout", "Log nothing"))
    project.says("critic", "judge-plan", verdict("APPROVE", "db.py:3 needs a lock", "log nothing"))

    project.plan("--consensus")

    first, second = (mission.lower() for mission in missions(project))
    assert "a timeout" in first and "a lock" not in first and first.count("log nothing") == 1
    assert "a lock" in second and "a timeout" not in second and "log nothing" in second
    assert len(project.asked("draft")) == 1


@pytest.mark.parametrize(
    ("weak", "complaint"),
    [
        (draft(plan=f"The greeting lives somewhere else.\n{SECTIONS}"), 'cites no file: "The greeting lives'),
        (draft(draft_task("a", acceptance=["It feels right"])), 'not testable: "It feels right"'),
        (draft(draft_task("a", acceptance=[])), 'The task "a" has no criteria'),
        (draft(plan="**Requirements:** Greet.\n\n### How to verify\n\nLook."), "no section called Risks"),
    ],
)
def test_a_plan_below_the_aims_goes_back_once(project, weak, complaint):
    project.says("planner", "draft", weak)
    project.says("critic", "judge-plan", verdict("REVISE", "Again"), APPROVE)

    project.plan("--consensus")

    assert complaint in project.heard("planner", "draft", 2)
    assert project.asked().index("architect/judge-plan") == 3 and len(project.asked("draft")) == 3


@pytest.mark.parametrize(
    ("role", "goal"), [("security-auditor", "validate"), ("reviewer", "validate"), ("verifier", "verify")]
)
def test_a_serious_finding_is_fixed_although_its_gate_passes(project, role, goal):
    project.has_a_plan().says(role, goal, verdict("APPROVE", INJECTION), APPROVE)

    said = project.autopilot()

    assert "The name goes into the SQL" in project.mission("AP-001")
    assert "every gate is passed" in said and project.standing()["openFindings"] == []


def test_a_finding_that_outlasts_the_reentries_leads_the_summary_and_the_report(project):
    objection = verdict("REVISE", finding("A long name", "MINOR"), INJECTION)
    project.has_a_plan().says("security-auditor", "validate", objection)

    said = project.autopilot()

    assert project.calls() == ["TP-001", "AP-001", "AP-002"]
    assert "every gate is passed" not in said and "Open findings: - The security-auditor: CRITICAL" in said
    heading, first, *others = project.run("report").split("\n## ")
    assert "complete, with 1 open finding" in heading and "The name goes into the SQL" in first
    assert "A long name" not in first and "A long name" in "".join(others)


def test_an_audits_gap_is_open_only_until_a_task_closes_it(project):
    project.says(
        "test-engineer", "audit", verdict("REVISE", "No test of errors", finding("A slow test", "MINOR"))
    )

    project.autopilot()

    assert [each["finding"]["text"] for each in project.standing()["openFindings"]] == ["A slow test"]


def test_qa_has_not_passed_with_a_linter_that_is_not_installed(project):
    project.write("ruff.toml", "")
    project.program("ruff", "echo 'ruff: not found' >&2; exit 127")
    project.commit()

    said = project.has_a_plan().autopilot("--skip-validation")

    assert "QA partial" in said and "`ruff check .` cannot start, so it checked nothing" in said


def test_the_verifiers_findings_share_the_limit_and_are_put_to_it_again(project):
    project.has_a_plan().says("verifier", "verify", verdict("APPROVE", INJECTION))
    project.says("reviewer", "validate", verdict("REVISE", "Rename it"), APPROVE)

    project.autopilot()

    assert project.calls() == ["TP-001", "AP-001", "AP-002"] and len(project.standing()["openFindings"]) == 1
    assert "What you found last time" in project.heard("verifier", "verify", 2)

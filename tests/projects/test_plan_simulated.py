"""What `taskplane plan` decides, in each of its modes."""

import pytest
from support import fixtures
from support.autopilot_project import APPROVE, DELIBERATE, analysis, draft, draft_task, verdict
from support.turns import NO_ANSWER

pytestmark = pytest.mark.quick
project = fixtures.simulated_autopilot

WEIGHED = {
    "principles": ["Small", "Plain", "Tested"],
    "drivers": ["Time"],
    "options": [{"name": "A file", "pros": ["Simple"]}, {"name": "A service", "cons": ["Large"]}],
    "decision": {"decision": "Use a file", "why": "It is enough", "followUps": ["Translate it"]},
}


def test_the_operator_may_end_the_interview(project):
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    project.plan(code=3)

    project.run("orch-answer", project.question_id(), "ready")
    project.run("orch-wait")

    assert project.asked("interview") == ["analyst"] and project.own("plan.md").exists()


def test_consensus_takes_rounds_and_records_its_decision(project):
    project.says("planner", "draft", draft(), draft(**WEIGHED, **DELIBERATE))
    project.says("architect", "judge-plan", verdict("REJECT", "It cannot scale"), verdict("REVISE", "A nit"))
    project.says("critic", "judge-plan", NO_ANSWER)

    said = project.plan("--deliberate", "--architect", "nobody", "--critic", "stream", code=1)
    assert "there is no agent named nobody, so the architect's usual agent is asked" in said
    agents = {
        each["taskId"]: each["calls"][0]["agent"] for each in project.json("orch-status")["consultations"]
    }
    assert (agents["architect-1"], agents["critic-1"]) == ("scripted", "stream")

    project.says("critic", "judge-plan", APPROVE)
    assert "agreed on in 2 rounds" in project.plan()
    assert "It cannot scale" in project.heard("planner", "draft", 3)
    plan = project.own("plan.md").read_text()
    for part in (
        "## Principles",
        "### A service",
        "**Alternatives:** A service",
        "## Pre-mortem",
        "### End to end",
    ):
        assert part in plan


def test_a_plan_without_consensus_stays_out_of_the_task_area(project):
    project.says("critic", "judge-plan", verdict("REVISE", "Too vague"))

    said = project.plan("--consensus", code=1)

    assert "PHASE2_NO_CONSENSUS" in said and "Too vague" in said and "Add the file." in said
    assert project.json("tasks")["tasks"] == []


def test_a_plans_errors_go_back_to_the_planner_and_its_figures_to_the_critic(project):
    circle = draft(
        draft_task("a", after=["b"]), draft_task("b", after=["a", "c"]), plan="See README.md:9 for it."
    )
    plan = (
        "- The text is in README.md:2 today.\n- The rest is anyone's guess.\n- It lives in src/gone.md:3 too."
    )
    criteria = ["It feels right", "`make` exits 0"]
    project.says(
        "planner", "draft", circle, draft(draft_task("a", acceptance=criteria), plan=plan, options=[])
    )

    project.plan("--consensus")

    again = project.heard("planner", "draft", 2)
    assert (
        "in a cycle" in again
        and 'depends on "c"' in again
        and "README.md:9: the file ends at line 2" in again
    )
    brief = project.heard("critic", "judge-plan")
    assert "33% (1 of 3); the aim is 80%" in brief and "50% (1 of 2); the aim is 90%" in brief
    assert "src/gone.md:3: there is no such file" in brief and "fewer than two options" in brief


def test_tasks_that_never_make_a_graph_are_not_written(project):
    project.says("planner", "draft", draft(draft_task("a", after=["a"])))

    assert "no valid graph" in project.plan("--direct", code=1)
    assert len(project.asked("draft")) == 3 and project.json("tasks")["tasks"] == []


def test_a_rejected_plan_writes_no_task_and_does_not_run(project):
    project.plan("--interactive", code=3)
    project.run("orch-answer", project.question_id(), "skip-review")
    project.run("orch-wait", code=3)
    project.run("orch-answer", project.question_id(), "reject")

    assert "PLAN_NOT_APPROVED" in project.run("orch-wait", code=1)
    assert not project.asked("judge-plan") and project.json("tasks")["tasks"] == []
    project.autopilot("--pause-after", "plan", code=3)
    assert len(project.asked("draft")) == 2


def test_review_checks_a_file_and_exits_by_the_verdict(project):
    project.write(
        "notes/Big Plan.md", "# Plan\n\nChange README.md:40 to greet.\n\n## Acceptance\n\n- It is nice\n"
    )
    project.says("critic", "judge-plan", verdict("REVISE", "No test"), APPROVE)

    said = project.run("plan", "--review", "notes/Big Plan.md", code=1)

    assert "No test" in said and "README.md:40: the file ends at line 2" in said
    assert "Testable criteria: 0% (0 of 1)" in project.heard("critic", "judge-plan")
    project.run("plan", "--review", "notes/Big Plan.md")
    assert project.asked() == ["critic/judge-plan"] * 2


def test_an_interactive_plan_takes_changes_before_and_after_its_review(project):
    assert "This is the draft" in project.plan("--interactive", code=3)
    assert not project.asked("judge-plan")
    assert "needs a message" in project.run("orch-answer", project.question_id(), "change", code=2)
    project.run("orch-answer", project.question_id(), "change", "Use no files")
    project.run("orch-wait", code=3)
    assert "Use no files" in project.heard("planner", "draft", 2)
    project.run("orch-answer", project.question_id(), "review")
    assert "This is the plan" in project.run("orch-wait", code=3)
    project.run("orch-answer", project.question_id(), "change", "Be polite")

    project.run("orch-wait", code=3)
    assert "Be polite" in project.heard("critic", "judge-plan", 2)
    assert project.json("tasks")["tasks"] == [] and len(project.asked("draft")) == 3


def test_an_interviews_answers_outlast_a_change_of_mode(project):
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    project.plan(code=3)
    project.run("orch-answer", project.question_id(), "Answer only admins")
    project.run("orch-wait", code=3)

    project.plan("--direct")

    assert "Answer only admins" in project.heard("analyst", "intake")
    assert "Answer only admins" in project.own("spec.md").read_text()


def test_an_interview_can_be_asked_for_and_cancelled(project):
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    command = ("plan", "Greet in README.md", "--interview")
    assert "Whom?" in project.run(*command, code=3)

    project.run(*command, "--cancel")

    assert project.json("orch-status")["questions"] == []
    assert "Whom?" in project.run(*command, code=3) and project.asked("interview") == ["analyst"]


def test_a_repair_goes_to_the_batch_although_a_planning_run_waits(project):
    project.task("TP-1")
    project.run("orch", "all")
    branch = project.state()["orchBranch"]
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    project.plan(code=3)
    project.git("branch", "-D", branch)

    project.run("orch-repair")

    assert branch in project.branches()

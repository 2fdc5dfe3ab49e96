"""The threshold, the presets and the options that the config sets."""

import pytest
from support import fixtures
from support.autopilot_project import DELIBERATE, UNCHECKED, analysis, draft, draft_task, verdict

pytestmark = pytest.mark.quick
project = fixtures.simulated_autopilot


def configure(project, **options):
    for key, value in options.items():
        project.run("config", f"autopilot.{key}", value)


def test_the_analysts_score_decides_whether_the_operator_is_asked(project):
    project.run("plan", "greet")
    assert project.asked() == ["analyst/interview", "planner/draft"]

    project.says("analyst", "interview", analysis(0.2, question="What for?"))
    assert "What for?" in project.run("plan", "make `it` a lot better for all of us and " * 5, code=3)
    assert len(project.asked("draft")) == 1


@pytest.mark.parametrize("mode", [(), ("--interview",), ("--direct",), ("--consensus",)])
def test_the_threshold_holds_in_every_mode(project, mode):
    for goal in ("intake", "interview"):
        project.says("analyst", goal, analysis(0.7))

    assert "PHASE1_AMBIGUOUS" in project.plan(*mode, code=1) and not project.asked("draft")

    project.plan(*mode, "--threshold", "0.3")


def test_an_interview_stops_when_its_questions_are_used_up(project):
    configure(project, maxQuestions="1")
    project.says("analyst", "interview", analysis(0.4, question="Whom?"))
    project.plan(code=3)
    project.run("orch-answer", project.question_id(), "Someone")

    assert "PHASE1_AMBIGUOUS" in project.run("orch-wait", code=1)
    assert "Someone" in project.own("spec-draft.md").read_text()


def test_the_light_preset_makes_four_calls_besides_the_workers(project):
    project.says("planner", "draft", draft(draft_task("a", reviewLevel="final")))

    project.autopilot("--preset", "light")

    assert project.asked() == ["analyst/intake", "planner/draft", "verifier/verify", "reviewer/validate"]
    assert not project.events("tasks_added")[0]["tasks"][0]["finalReview"]


def test_a_plan_of_high_risk_gets_the_standard_reviews_in_spite_of_the_light_preset(project):
    configure(project, preset="light")
    project.says("planner", "draft", draft(risk="HIGH", **DELIBERATE))

    project.autopilot()

    assert {"critic/judge-plan", "security-auditor/validate", "test-engineer/audit"} <= {*project.asked()}


def test_the_config_sets_the_panel_and_the_limits(project):
    configure(project, validators='["doc-writer", "reviewer"]', maxReentries="0", maxPlanRounds="2")
    project.says("critic", "judge-plan", verdict("REVISE", "Vague"))
    assert "no plan was agreed on in 2 rounds" in project.autopilot(code=1)

    project.says("reviewer", "validate", verdict("REVISE", "Wrong"))
    assert "PHASE5_REJECTED" in project.autopilot("--accept-plan", code=1)

    assert sorted(project.asked("validate")) == ["doc-writer", "reviewer"] and project.calls() == ["AP-001"]


def test_an_edit_of_the_config_counts_on_the_next_run_unless_a_flag_has_set_that_option(project):
    project.says("analyst", "intake", analysis(0.7))
    project.autopilot(*UNCHECKED, code=1)
    configure(project, threshold="0.3", skipQa="false")

    project.autopilot()

    assert project.phases() == ["intake", "planning", "execution"]


def test_an_unknown_validator_is_refused_with_the_choices(project):
    assert "security-auditor" in project.run("config", "autopilot.validators", '["security"]', code=2)


def test_two_independent_tasks_run_in_parallel(project):
    project.says("planner", "draft", draft(draft_task("a"), draft_task("b")))

    project.autopilot(*UNCHECKED)

    assert project.running_at("worker", "AP-001") == ["AP-001", "AP-002"]


def test_a_key_that_is_taken_out_of_the_config_no_longer_counts(project):
    configure(project, threshold="0")
    project.autopilot(code=1)
    project.configure(merge={"verify": ["true"]})

    project.autopilot()

    configure(project, skipValidation="true")
    assert "is complete" in project.autopilot() and len(project.asked("verify")) == 1


def test_a_changed_threshold_keeps_the_answers_of_an_interview(project):
    project.says(
        "analyst", "interview", analysis(0.6, question="Whom?"), analysis(0.4, question="How?"), analysis()
    )
    project.plan(code=3)
    project.run("orch-answer", project.question_id(), "Everyone")
    project.plan("--threshold", "0.5", code=3)
    project.run("orch-answer", project.question_id(), "Politely")

    assert "Everyone" in project.own("spec.md").read_text()


def test_a_panel_needs_a_role_that_can_reject_the_work(project):
    assert "can reject" in project.run("config", "autopilot.validators", '["test-engineer"]', code=2)

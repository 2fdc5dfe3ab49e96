"""The same command again, in each state that a project can be in."""

import pytest
from support import fixtures
from support.autopilot_project import SLUG, UNCHECKED, analysis, draft, verdict
from support.turns import CRASH, WORK

pytestmark = pytest.mark.quick
project = fixtures.simulated_autopilot


def test_a_completed_project_is_checked_when_a_flag_or_a_commit_asks_for_it(project):
    project.autopilot(*UNCHECKED)

    project.autopilot("--no-skip-qa")
    assert project.asked("verify") == ["verifier"] and not project.asked("validate")
    assert [each["state"] for each in project.standing()["phases"]] == [*["passed"] * 4, "skipped"]

    branch = project.state()["orchBranch"]
    project.commit_by_hand()
    project.says("verifier", "verify", verdict("REJECT"))
    assert "PHASE4_QA_STUCK" in project.autopilot(code=1)

    project.task("TP-001")
    project.finish()
    assert f"orch-integrate {branch}" in project.autopilot(code=2)


def test_a_later_plan_is_run_and_not_answered_with_the_earlier_result(project):
    project.autopilot(*UNCHECKED)
    project.run("plan", "Say goodbye", "--name", SLUG, "--direct")
    assert "remove taskplane-tasks/TP-001-part-a" in project.run(
        "plan", SLUG, "--direct", "--resume", "fresh"
    )

    project.run("autopilot", SLUG, "--pause-after", "plan", code=3)
    project.run("autopilot", SLUG, *UNCHECKED)

    assert project.calls() == ["AP-001", "TP-002"] and project.standing()["idea"] == "Say goodbye"


def test_a_run_that_follows_an_early_stop_keeps_its_flags_and_fresh_drops_them(project):
    project.says("analyst", "intake", analysis(0.1), analysis())
    project.autopilot("--pause-after", "spec", "--lang", "Welsh", code=1)

    project.run("autopilot", SLUG, code=3)
    assert "Welsh" in project.heard("analyst", "intake", 2)

    assert "is cancelled" in project.autopilot("--resume", "fresh", *UNCHECKED)
    assert "Welsh" not in project.heard("analyst", "intake", 3)


def test_work_that_was_integrated_before_is_named_to_the_reviewers(project):
    project.configure(merge={"verify": ["true"]}, failure={"maxRetries": 0})
    project.says("planner", "draft", draft({"key": "a", "title": "First"}, {"key": "b", "title": "Second"}))
    project.script("AP-002", CRASH)
    project.autopilot(code=1)
    project.run("orch-integrate")
    project.script("AP-002", WORK)

    project.autopilot("--skip-qa")

    assert project.calls() == ["AP-001", "AP-002", "AP-002"]
    assert "merged before" in project.heard("security-auditor", "validate")
    assert "AP-001-first was merged before this run" in project.own("validation.md").read_text()


def test_after_another_batch_a_project_builds_on_its_own_branch(project):
    project.configure(merge={"verify": ["true"]}, failure={"maxRetries": 0})
    project.says("planner", "draft", draft({"key": "a", "title": "First"}, {"key": "b", "title": "Second"}))
    project.script("AP-002", CRASH)
    project.autopilot(code=1)
    branch = project.state()["orchBranch"]
    project.task("TP-001")
    project.finish()
    project.script("AP-002", WORK)

    assert f"builds on {branch}, as it needs AP-001" in project.autopilot(*UNCHECKED)

    assert sorted(project.calls()) == ["AP-001", "AP-002", "AP-002", "TP-001"]
    assert project.landed("out/AP-001") and project.landed("out/AP-002") and not project.landed("out/TP-001")


def test_a_project_with_nothing_landed_is_never_complete(project):
    project.configure(failure={"maxRetries": 0})
    project.script("AP-001", CRASH)
    project.autopilot(code=1)

    project.run("orch-skip", "AP-001")

    assert "every task was skipped" in project.run("orch-wait", code=1) and not project.asked("verify")

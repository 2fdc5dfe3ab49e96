"""Whatever ends a project's processes, no finished call is paid for twice."""

from collections import Counter

import pytest
from support import fixtures
from support.autopilot_project import UNCHECKED, analysis, answering, draft

project = fixtures.autopilot

pytestmark = pytest.mark.real_exec

ONCE_EACH = Counter(
    [
        *("analyst/intake", "architect/notes", "planner/draft", "architect/judge-plan", "critic/judge-plan"),
        *("verifier/verify", "test-engineer/audit"),
        *("reviewer/validate", "security-auditor/validate", "architect/validate"),
    ]
)
IN_EACH_PHASE = {"architect": "notes", "critic": "judge-plan", "verifier": "verify", "reviewer": "validate"}
STOPS = ["architect", "critic", "AP-001", "checks", "verifier", "reviewer"]


def hold_in_each_phase(project):
    for role, goal in IN_EACH_PHASE.items():
        project.says(role, goal, f"hold {role}; verdict APPROVE")
    project.script("AP-001", "hold; work; tick")
    wait = 'touch "$CONTROL/holding-checks"; until [ -e "$CONTROL/release-checks" ]; do sleep 0.05; done'
    project.configure({"testing": {"commands": {"slow": wait}}}, merge={"verify": ["true"]})


def test_a_killed_engine_repeats_no_call_in_any_phase(project):
    hold_in_each_phase(project)
    for name in STOPS:
        project.autopilot("--detach")
        project.await_holding(name)
        if name == "reviewer":
            assert "phase 5, validation" in project.run("orch-status")
        project.kill_engine()
        project.release(name)

    project.run("orch-resume")

    assert Counter(project.asked()) == ONCE_EACH and project.calls() == ["AP-001"]
    assert project.phases() == ["intake", "planning", "execution", "qa", "validation"]
    project.assert_tidy()


def test_a_power_cut_repeats_only_the_call_that_it_cut_short(project):
    hold_in_each_phase(project)
    for name in STOPS:
        project.autopilot("--detach")
        project.await_holding(name)
        if name == "reviewer":
            project.await_answers(len(ONCE_EACH) - 1)
        project.power_cut()
        project.release(name)

    project.autopilot()

    cut_short = Counter(f"{role}/{goal}" for role, goal in IN_EACH_PHASE.items())
    assert Counter(project.asked()) == ONCE_EACH + cut_short and project.calls() == ["AP-001"] * 2
    assert project.git("status", "--porcelain") == " M .pi/taskplane-config.json"
    project.assert_tidy()


def test_cancelling_keeps_the_progress_and_leaves_nothing_running(project):
    project.configure(failure={"abortGracePeriod": 0})
    project.says("analyst", "intake", analysis())
    project.says("planner", "draft", f"hold planner; {answering(draft())}")
    project.autopilot("--detach", *UNCHECKED)
    project.await_holding("planner")

    said = project.autopilot("--cancel")

    assert "taskplane autopilot add-a-greeting" in said and project.own("spec.md").exists()
    project.assert_tidy()
    project.release("planner")
    project.autopilot()
    assert project.asked("intake") == ["analyst"] and project.landed("out/AP-001")

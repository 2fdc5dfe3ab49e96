"""The last two phases: their fixes, their re-entries and their stops."""

import sys

import pytest
from support import fixtures
from support.autopilot_project import APPROVE, finding, verdict
from support.turns import NO_ANSWER

pytestmark = pytest.mark.quick
project = fixtures.simulated_autopilot

GRAVE = finding("The key is logged", "CRITICAL", confidence="HIGH")


@pytest.fixture
def planned(project):
    return project.has_a_plan()


def test_a_new_type_error_is_fixed_and_an_old_one_is_left(planned):
    planned.write("mypy.ini", "[mypy]\n")
    planned.write("old.py", "age: int = 'old'\n")
    planned.commit()
    planned.script("TP-001", {"new.py": "name: str = 1\n"})
    planned.script("AP-001", {"new.py": "name: int = 1\n"})
    planned.program("mypy", f'exec {sys.executable} -m mypy "$@"')

    planned.autopilot("--skip-validation")

    assert "new.py:1" in planned.mission("AP-001") and "old.py" not in planned.mission("AP-001")
    assert "mypy: 1 error" in planned.own("validation.md").read_text()


def test_the_same_failure_three_times_stops_qa_and_a_rerun_checks_afresh(planned):
    planned.configure(
        {"testing": {"commands": {"unit": "date +%s.%N; test ! -e out/TP-001"}}}, merge={"verify": ["true"]}
    )

    said = planned.autopilot("--skip-validation", code=1)

    assert "PHASE4_QA_STUCK" in said and "the same failure has lasted 3 cycles" in said
    assert planned.calls() == ["TP-001", "AP-001", "AP-002"] and not planned.asked("verify")
    planned.assert_tidy()
    planned.script("AP-003", {"out/TP-001": None})
    planned.autopilot()
    assert planned.phases() == ["execution", "qa", "qa"] and planned.asked("audit") == ["test-engineer"]


def test_a_red_base_stops_an_autopilot_before_any_call_and_once_allowed_is_not_its_to_fix(planned):
    planned.configure(merge={"verify": ["date +%s.%N; echo Old; false"]})

    assert "Old" in planned.autopilot(code=3)
    assert not planned.calls() and not planned.events("consultations_opened")

    planned.autopilot("--allow-red-base")
    assert planned.calls() == ["TP-001"]


def test_failures_that_change_are_fixed_until_the_cycles_run_out(planned):
    planned.says("verifier", "verify", *(verdict("REVISE", f"Fault {name}") for name in "ABCD"))

    said = planned.autopilot("--max-qa-cycles", "4", code=1)

    assert "PHASE4_QA_STUCK" in said and "after 4 cycles" in said and "Fault D" in said
    assert "Fault C" in planned.mission("AP-003") and len(planned.calls()) == 4
    assert not planned.asked("validate")


def test_the_verifiers_rejection_stops_qa_at_once(planned):
    planned.says("verifier", "verify", verdict("REJECT", "It greets nobody"))

    said = planned.autopilot(code=1)

    assert "PHASE4_QA_STUCK" in said and "It greets nobody" in said and planned.calls() == ["TP-001"]
    assert "PHASE4_QA_STUCK" in planned.run("orch-integrate")


def test_a_check_that_cannot_run_costs_no_fix(planned):
    planned.configure({"testing": {"commands": {"unit": "no-such-runner"}}}, merge={"verify": ["true"]})

    said = planned.autopilot(code=1)

    assert "PHASE4_QA_STUCK" in said and "`no-such-runner` cannot start" in said
    assert planned.calls() == ["TP-001"]


def test_a_few_findings_get_a_targeted_fix_and_only_their_gates_run_again(planned):
    planned.says("security-auditor", "validate", verdict("APPROVE", GRAVE, "No rate limit"), APPROVE)
    planned.says("reviewer", "validate", verdict("REVISE", "A typo", finding("Taste", "MINOR")), APPROVE)
    planned.says("architect", "validate", verdict("REVISE", finding("Maybe", "MINOR", architectural=True)))

    planned.autopilot()

    assert planned.phases() == ["execution", "qa", "validation"]
    assert sorted(planned.asked("validate")[3:]) == ["reviewer", "security-auditor"]
    fix = planned.mission("AP-001")
    assert "The key is logged" in fix and "A typo" in fix and "Taste" not in fix and "Maybe" not in fix
    assert "A typo" in planned.heard("verifier", "verify", 2)
    assert planned.standing()["reentries"] == 1
    assert "(gate passed)\n\nIt saw an earlier commit" in planned.own("validation.md").read_text()


@pytest.mark.parametrize(
    "objection",
    [verdict("REVISE", *"ABCD"), verdict("REVISE", finding("A", architectural=True)), verdict("REJECT")],
    ids=["many", "architectural", "whole"],
)
def test_anything_more_enters_execution_again(planned, objection):
    planned.says("reviewer", "validate", objection, APPROVE)

    planned.autopilot("--skip-qa")

    assert planned.phases() == ["execution", "validation"] * 2
    assert planned.about("AP-001")["title"] == "Rework what validation rejected"
    assert len(planned.asked("validate")) == 6


def test_both_ways_back_share_a_cap_of_two(planned):
    planned.says("architect", "validate", verdict("REJECT"), verdict("APPROVE", GRAVE))

    said = planned.autopilot(code=1)

    assert "PHASE5_REJECTED" in said and "The key is logged" in said
    assert planned.phases() == ["execution", "qa", "validation"] * 2
    assert planned.calls() == ["TP-001", "AP-001", "AP-002"]
    assert "architect-3: APPROVE (gate failed)" in planned.own("validation.md").read_text()
    planned.assert_tidy()


def test_the_full_panel_sits_at_once_and_its_advisors_block_nothing(planned):
    panel = [
        "architect",
        "critic",
        "doc-writer",
        "performance-analyst",
        "reviewer",
        "security-auditor",
        "verifier",
    ]
    planned.says("critic", "validate", verdict("REVISE", finding("A reservation", "MINOR")))
    planned.says("performance-analyst", "validate", verdict("REJECT", finding("It is slow", "MINOR")))
    planned.says("doc-writer", "validate", NO_ANSWER)

    planned.autopilot("--full-validation", "--skip-qa")

    assert planned.running_at(planned.asked("validate")[0], "validate") == [f"{role}-1" for role in panel]
    account = planned.own("validation.md").read_text()
    assert "It is slow" in account and "A reservation" in account and "doc-writer-1: no answer" in account
    assert planned.calls() == ["TP-001"]


def test_the_critics_rejection_is_never_patched(planned):
    planned.says("critic", "validate", verdict("REJECT", "A plain file would do"), APPROVE)

    planned.autopilot("--full-validation", "--skip-qa")

    assert planned.phases() == ["execution", "validation"] * 2


def test_gaps_that_the_late_audit_finds_are_closed_and_verified(project):
    project.says("test-engineer", "audit", verdict("REVISE", "Nothing tests an empty name"))

    project.autopilot()

    assert "Nothing tests an empty name" in project.mission("AP-002")
    assert project.asked()[-1] == "verifier/verify" and len(project.asked("validate")) == 3
    assert project.standing()["reentries"] == 0


def test_a_commit_that_comes_during_validation_is_checked_too(planned):
    commits = []

    def approve_after_a_commit():
        commits.append(planned.commit_by_hand())
        return APPROVE

    planned.says("reviewer", "validate", approve_after_a_commit, APPROVE)

    planned.autopilot()

    assert planned.phases() == ["execution", "qa", "validation", "qa", "validation"]
    assert commits[0][:12] in planned.own("validation.md").read_text()


def test_with_no_check_configured_failing_tests_count_and_cannot_be_removed(planned):
    planned.configure()
    planned.write("Makefile", "test:\n\t@test -e mended\n")
    planned.commit()
    planned.script("AP-001", {"Makefile": None})
    planned.script("AP-002", {"Makefile": "test:\n"})

    planned.autopilot("--skip-validation")

    assert planned.calls() == ["TP-001", "AP-001", "AP-002"] and planned.asked("verify") == ["verifier"]


def test_the_verifier_is_a_gate_of_the_full_panel(planned):
    planned.says("verifier", "validate", verdict("REVISE", "No criterion is shown"), APPROVE)

    planned.autopilot("--full-validation", "--skip-qa")

    assert "No criterion is shown" in planned.mission("AP-001")
    assert planned.asked("validate")[7:] == ["verifier"]

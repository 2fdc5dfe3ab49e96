"""The last two phases: their fixes, their re-entries and their stops."""

import sys

import pytest
from support.studio import APPROVE, SLUG, finding, verdict

GRAVE = finding("The key is logged", "CRITICAL", confidence="HIGH")


@pytest.fixture
def planned(project):
    """Its plan exists, so the tests are audited before the verifier is asked."""
    project.write(
        f".pi/projects/{SLUG}/plan.md", "# Plan\n\n## Task folders\n\n- `taskplane-tasks/TP-001-job`\n"
    )
    project.task("TP-001")
    return project


def mission(project, id):
    return project.landed(f"{project.about(id)['taskFolder']}/PROMPT.md")


def test_a_lint_that_no_config_names_is_run_and_its_failure_is_fixed(planned):
    planned.write("Makefile", "lint:\n\t@! grep -r TP-001 out\nbuild:\n\t@echo It never built; false\n")
    planned.commit()
    planned.script("AP-001", "echo clean > out/TP-001; tick")

    planned.autopilot("--skip-validation")

    assert "`make lint` exited" in mission(planned, "AP-001") and "out/TP-001:TP-001" in mission(
        planned, "AP-001"
    )
    assert "make build" not in mission(planned, "AP-001")
    assert planned.asked("verify") == ["verifier"]
    assert "`make build` exited with status 2" in planned.heard("verifier", "verify")
    assert planned.standing()["phases"][3]["outcome"].endswith("cycle 2; still not passing: `make build`")


def test_a_new_type_error_is_fixed_and_an_old_one_is_left(planned):
    planned.write("mypy.ini", "[mypy]\n")
    planned.write("old.py", "age: int = 'old'\n")
    planned.commit()
    planned.script("TP-001", "echo 'name: str = 1' > new.py; tick")
    planned.script("AP-001", "echo 'name: int = 1' > new.py; tick")
    planned.program("mypy", f'exec {sys.executable} -m mypy "$@"')

    planned.autopilot("--skip-validation")

    assert "new.py:1" in mission(planned, "AP-001") and "old.py" not in mission(planned, "AP-001")
    assert "mypy: 1 error" in planned.own("validation.md").read_text()


def test_the_same_failure_three_times_stops_qa_and_a_rerun_checks_afresh(planned):
    planned.configure(
        {"testing": {"commands": {"unit": "date +%s.%N; test ! -e out/TP-001"}}}, merge={"verify": ["true"]}
    )

    said = planned.autopilot("--skip-validation", code=1)

    assert "PHASE4_QA_STUCK" in said and "the same failure has lasted 3 cycles" in said
    assert planned.calls() == ["TP-001", "AP-001", "AP-002"] and not planned.asked("verify")
    planned.assert_tidy()
    planned.script("AP-003", "rm out/TP-001; tick")
    planned.autopilot()
    assert planned.phases() == ["execution", "qa", "qa"] and planned.asked("audit") == ["test-engineer"]


def test_failures_that_change_are_fixed_until_the_cycles_run_out(planned):
    planned.says("verifier", "verify", *(verdict("REVISE", f"Fault {name}") for name in "ABCD"))

    said = planned.autopilot("--max-qa-cycles", "4", code=1)

    assert "PHASE4_QA_STUCK" in said and "after 4 cycles" in said and "Fault D" in said
    assert "Fault C" in mission(planned, "AP-003") and len(planned.calls()) == 4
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
    planned.says("architect", "validate", verdict("REVISE", finding("Maybe", "CRITICAL", architectural=True)))

    planned.autopilot()

    assert planned.phases() == ["execution", "qa", "validation"]
    assert sorted(planned.asked("validate")[3:]) == ["reviewer", "security-auditor"]
    fix = mission(planned, "AP-001")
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
    for role in panel:
        planned.says(role, "validate", f"hold {role}; verdict APPROVE")
    planned.says("critic", "validate", "hold critic; verdict REVISE 'A reservation'")
    planned.says("performance-analyst", "validate", "hold performance-analyst; verdict REJECT 'It is slow'")
    planned.says("doc-writer", "validate", "hold doc-writer")

    planned.autopilot("--full-validation", "--skip-qa", "--detach")
    planned.await_holding(*panel)
    assert "phase 5, validation" in planned.run("orch-status")
    planned.release(*panel)
    planned.run("orch-wait")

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

    assert "Nothing tests an empty name" in mission(project, "AP-002")
    assert project.asked()[-1] == "verifier/verify" and len(project.asked("validate")) == 3
    assert project.standing()["reentries"] == 0


def test_a_commit_that_comes_during_validation_is_checked_too(planned):
    planned.says("reviewer", "validate", "hold reviewer; verdict APPROVE")
    planned.autopilot("--detach")
    planned.await_holding("reviewer")
    branch = planned.state()["orchBranch"]
    commit = planned.git("commit-tree", f"{branch}^{{tree}}", "-p", branch, "-m", "By hand")
    planned.git("update-ref", f"refs/heads/{branch}", commit)
    planned.release("reviewer")

    planned.run("orch-wait")

    assert planned.phases() == ["execution", "qa", "validation", "qa", "validation"]
    assert commit[:12] in planned.own("validation.md").read_text()


def test_with_no_check_configured_failing_tests_count_and_cannot_be_removed(planned):
    planned.configure()
    planned.write("Makefile", "test:\n\t@test -e mended\n")
    planned.commit()
    planned.script("AP-001", "rm Makefile; tick")
    planned.script("AP-002", "printf 'test:\\n' > Makefile; tick")

    planned.autopilot("--skip-validation")

    assert planned.calls() == ["TP-001", "AP-001", "AP-002"] and planned.asked("verify") == ["verifier"]


def test_the_verifier_is_a_gate_of_the_full_panel(planned):
    planned.says("verifier", "validate", verdict("REVISE", "No criterion is shown"), APPROVE)

    planned.autopilot("--full-validation", "--skip-qa")

    assert "No criterion is shown" in mission(planned, "AP-001")
    assert planned.asked("validate")[7:] == ["verifier"]

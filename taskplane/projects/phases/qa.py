"""The fourth phase: the checks run, a verifier reads the work, and tasks fix it until both pass."""

from itertools import count
from typing import NamedTuple

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import TEST_ENGINEER, VERIFIER
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import Evidence
from taskplane.projects.phases.evidence import check_work
from taskplane.projects.phases.fix_tasks import QaFailure, run_fix_tasks
from taskplane.projects.steps import AgentQuery, ProjectRun, Sections, bulleted
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.text import counted, listed

_STUCK_CYCLES = 3


class QaResult(NamedTuple):
    cycle: int
    evidence: Evidence
    verdict: Verdict  # The verifier's approval.


def run_qa(run: ProjectRun) -> str:
    if run.is_first_visit and audits_early(run):
        gaps = gaps_in(run.ask("audit", audit_query(run), Verdict))
        if gaps:
            run_fix_tasks(run, "audit", "tests", map(QaFailure, gaps))
    cycle, evidence, _ = fix_until_green(run, "qa")
    red = [
        each.name for each in evidence.results if each.status != "passed" and each not in evidence.unavailable
    ]
    facts = [
        f"the verifier approves in cycle {cycle}",
        *(f"{each}, so it checked nothing" for each in evidence.unavailable),
    ]
    return "; ".join([*facts, f"still failing, as on the base: {listed(red)}"] if red else facts)


def audits_early(run: ProjectRun) -> bool:
    """Whether QA audits the tests: several workers wrote them, the plan predates the run, or risk is high."""
    chosen = run.project.execution
    assert chosen
    is_wanted = chosen.execution == "team" or run.request.first_stage != "intake" or chosen.risk == "HIGH"
    return is_wanted and TEST_ENGINEER.name in run.validators


def audit_query(run: ProjectRun) -> AgentQuery:
    return AgentQuery(TEST_ENGINEER, "audit", "Audit the tests", goal_sections(run))


def gaps_in(verdict: Verdict) -> list[str]:
    return list(map(str, verdict.serious_findings))


def goal_sections(run: ProjectRun) -> Sections:
    assert run.project.execution
    skipped = [state for state in run.batch.tasks.values() if state.stage == "skipped"]
    waived = bulleted(f"{state.id}: {state.task.title}" for state in skipped)
    return {
        "The spec": run.project.spec,
        "The plan": run.project.execution.plan,
        "Tasks that were merged before, and are not among the changes below; judge their work in the code": (
            bulleted(run.project.execution.done_before)
        ),
        "The tasks that the operator has waived, so that their work is not owed": waived,
    }


def last_verification(run: ProjectRun, step: str) -> Verdict | None:
    """Return the verifier's last verdict from before this step's calls, which is the same at every replay."""
    found = None
    for visit in run.project.visits:
        for key, call in visit.consultations.items():
            if visit is run.visit and key.startswith(f"{step}/"):
                return found
            if call.goal == "verify" and isinstance(
                answer := run.batch.consultations[call.id].answer, Verdict
            ):
                found = answer
    return found


def fix_until_green(run: ProjectRun, step: str, fixed: str = "") -> QaResult:
    """Fix the work until no check newly fails and the verifier approves."""
    history: list[frozenset[str]] = []
    for cycle in count(1):
        key = f"{step}/{cycle}"
        evidence, failures = check_work(run, key)
        if not failures:
            report = render_document("evidence", evidence=evidence)
            sections = goal_sections(run) | {
                "What you found last time; list again whatever still holds": str(
                    last_verification(run, key) or ""
                ),
                "What was just fixed, and needs the closest look": fixed,
                "What the project's tools show on this commit": report,
            }
            query = AgentQuery(VERIFIER, "verify", f"Verify the work, cycle {cycle}", sections)
            verdict = run.ask(key, query, Verdict)
            if verdict.verdict == "APPROVE":
                break  # Validation has the findings of an approval fixed.
            failures = [
                QaFailure(f"The verifier: {finding}", frozenset([one_line(finding.text).casefold()]))
                for finding in verdict.objections
            ]
            if verdict.verdict == "REJECT":
                details = [failure.text for failure in failures]
                run.stop("PHASE4_QA_STUCK", "the verifier rejects the work", details)
        history.append(frozenset[str]().union(*(failure.fingerprints for failure in failures)))
        details = [failure.text for failure in failures]
        if cycle >= _STUCK_CYCLES and frozenset.intersection(*history[-_STUCK_CYCLES:]):
            run.stop("PHASE4_QA_STUCK", f"the same failure has lasted {_STUCK_CYCLES} cycles", details)
        if cycle >= run.request.max_qa_cycles:
            run.stop("PHASE4_QA_STUCK", f"the work still fails after {counted(cycle, 'cycle')}", details)
        run_fix_tasks(run, key, "qa", failures)
        fixed = bulleted(details)
    return QaResult(cycle, evidence, verdict)

"""The fourth phase: fresh evidence, a verifier, and fixes until both agree."""

from itertools import count

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import TEST_ENGINEER, VERIFIER
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import Evidence
from taskplane.projects.add_tasks import have_done
from taskplane.projects.phases.evidence import check_work
from taskplane.projects.phases.fix_tasks import QaFailure, missing_tests, objections, qa_fixes, weighty
from taskplane.projects.steps import ConsultationRequest, Matter, ProjectRun, bulleted
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.text import counted, listed

_STUCK_CYCLES = 3


def assure(run: ProjectRun) -> str:
    if run.is_first_visit and audits_early(run) and (gaps := gaps_in(run.ask("audit", audit(run), Verdict))):
        have_done(run, "audit", "tests", [missing_tests(run, gaps)])
    cycle, evidence = settle(run, "qa")
    red = [result.name for result in evidence.results if result.status != "passed"]
    return f"the verifier approves in cycle {cycle}" + (f"; still not passing: {listed(red)}" if red else "")


def audits_early(run: ProjectRun) -> bool:
    """Tests need the closer look if several workers wrote them, if the plan is older, or at high risk."""
    chosen = run.project.execution
    assert chosen
    return chosen.execution == "team" or run.commission.first_stage != "intake" or chosen.risk == "HIGH"


def audit(run: ProjectRun) -> ConsultationRequest:
    return ConsultationRequest(TEST_ENGINEER, "audit", "Audit the tests", what_was_asked(run))


def gaps_in(verdict: Verdict) -> list[str]:
    is_unexplained = verdict.verdict != "APPROVE" and not verdict.findings
    return list(map(str, objections(verdict) if is_unexplained else weighty(verdict)))


def what_was_asked(run: ProjectRun) -> Matter:
    assert run.project.execution
    skipped = [
        f"{id}: {state.task.title}" for id, state in run.batch.tasks.items() if state.stage == "skipped"
    ]
    return {
        "The spec": run.project.spec,
        "The plan": run.project.execution.plan,
        "Tasks that were merged before, and are not among the changes below; judge their work in the code": (
            bulleted(run.project.execution.done_before)
        ),
        "The tasks that the operator has waived, so that their work is not owed": bulleted(skipped),
    }


def settle(run: ProjectRun, step: str, mended: str = "") -> tuple[int, Evidence]:
    """Returns the cycle in which the checks show nothing new and the verifier approves."""
    history: list[frozenset[str]] = []
    for cycle in count(1):
        key = f"{step}/{cycle}"
        evidence, failures = check_work(run, key)
        if not failures:
            matter = what_was_asked(run) | {
                "What was just mended, and needs the closest look": mended,
                "What the project's tools show on this commit": render_document(
                    "evidence", evidence=evidence
                ),
            }
            verdict = run.ask(
                key,
                ConsultationRequest(VERIFIER, "verify", f"Verify the work, cycle {cycle}", matter),
                Verdict,
            )
            if verdict.verdict == "APPROVE":
                break
            failures = [
                QaFailure(f"The verifier: {each}", frozenset([one_line(each.text).casefold()]))
                for each in objections(verdict)
            ]
            if verdict.verdict == "REJECT":
                run.stop("PHASE4_QA_STUCK", "the verifier rejects the work", [each.text for each in failures])
        history.append(frozenset[str]().union(*(each.marks for each in failures)))
        details = [each.text for each in failures]
        if cycle >= _STUCK_CYCLES and frozenset.intersection(*history[-_STUCK_CYCLES:]):
            run.stop("PHASE4_QA_STUCK", f"the same failure has lasted {_STUCK_CYCLES} cycles", details)
        if cycle >= run.commission.max_qa_cycles:
            run.stop("PHASE4_QA_STUCK", f"the work still fails after {counted(cycle, 'cycle')}", details)
        have_done(run, key, "qa", qa_fixes(run, failures))
        mended = bulleted(details)
    return cycle, evidence

"""The fifth phase: a panel judges the finished work. Gates decide, and advisors are only heard."""

from collections.abc import Callable, Mapping
from itertools import count

from taskplane.agents import roles
from taskplane.agents.prompts import render_document
from taskplane.agents.roles import Role
from taskplane.core.events import PhaseStarted
from taskplane.core.models.reviews import Verdict
from taskplane.projects.add_tasks import have_done
from taskplane.projects.phases.fix_tasks import missing_tests, objections, repair
from taskplane.projects.phases.qa import audit, audits_early, gaps_in, settle, what_was_asked
from taskplane.projects.steps import ConsultationRequest, Pending, ProjectRun, bulleted
from taskplane.util.text import counted, listed

MOST_REENTRIES = 2
_MOST_TARGETED = 3  # Findings.


def _approves(verdict: Verdict) -> bool:
    return verdict.verdict == "APPROVE"


def _does_not_reject(verdict: Verdict) -> bool:
    return verdict.verdict != "REJECT"


def _finds_nothing_grave(verdict: Verdict) -> bool:
    grave = (each.severity == "CRITICAL" and each.confidence == "HIGH" for each in verdict.findings)
    return _does_not_reject(verdict) and not any(grave)


_USUAL = (roles.REVIEWER, roles.SECURITY_AUDITOR, roles.ARCHITECT)
_ADVISORS = (roles.PERFORMANCE_ANALYST, roles.DOC_WRITER)
FULL_PANEL = (*_USUAL, roles.CRITIC, roles.VERIFIER, *_ADVISORS)
GATES: dict[str, Callable[[Verdict], bool]] = {
    roles.REVIEWER.name: _approves,
    roles.SECURITY_AUDITOR.name: _finds_nothing_grave,
    roles.ARCHITECT.name: _finds_nothing_grave,
    roles.CRITIC.name: _does_not_reject,
    roles.VERIFIER.name: _approves,
}


def validate(run: ProjectRun) -> str:
    asked = run.commission
    due = [_query(run, role) for role in (FULL_PANEL if asked.full_validation else _USUAL)]
    if run.is_first_visit and not asked.skip_qa and not audits_early(run):
        due.append(audit(run))
    for turn in count():
        step = f"panel/{turn + 1}"
        verdicts = run.ask_all(step, due, Verdict, optional=_ADVISORS)
        gaps = gaps_in(audited) if (audited := verdicts.get(roles.TEST_ENGINEER.name)) else []
        failed = {role: each for role, each in verdicts.items() if role in GATES and not GATES[role](each)}
        if not failed:
            break
        findings = [f"The {role}: {finding}" for role, each in failed.items() for finding in objections(each)]
        if run.visit.reentries + turn >= MOST_REENTRIES:
            outcome = f"after {MOST_REENTRIES} re-entries, the work still fails with: {listed(list(failed))}"
            run.stop("PHASE5_REJECTED", outcome, findings)
        owed = (*findings, *(f"The test-engineer: {gap}" for gap in gaps))
        if why := _needs_rework(failed):
            raise Pending(PhaseStarted(stage="execution", why=why, findings=owed))
        have_done(run, step, "repair", [repair(run, owed)])
        if not asked.skip_qa:
            settle(run, step, bulleted(owed))
        due = [_query(run, roles.ROLES[role], earlier) for role, earlier in failed.items()]
    if gaps:
        have_done(run, "audit", "tests", [missing_tests(run, gaps)])
        settle(run, "audit", bulleted(gaps))
    reentries = run.visit.reentries + turn
    return "every gate is passed" + (
        f", after {reentries} of {MOST_REENTRIES} re-entries" if reentries else ""
    )


def _needs_rework(failed: Mapping[str, Verdict]) -> str | None:
    """Why a targeted fix will not do, if it will not."""
    findings = [finding for verdict in failed.values() for finding in objections(verdict)]
    for role, verdict in failed.items():
        if role == roles.CRITIC.name or (verdict.verdict == "REJECT" and not verdict.findings):
            return f"the {role} rejects the work as a whole"
    if any(finding.architectural for finding in findings):
        return "a finding is architectural"
    return f"the gates have {counted(len(findings), 'finding')}" if len(findings) > _MOST_TARGETED else None


def _query(run: ProjectRun, role: Role, earlier: Verdict | None = None) -> ConsultationRequest:
    gathered = run.project.evidence
    is_fresh = gathered and gathered.commits == run.batch.tips
    evidence = render_document("evidence", evidence=gathered.evidence) if gathered and is_fresh else ""
    matter = what_was_asked(run) | {
        "What the project's tools show on this commit": evidence,
        "What you found last time, which a worker has since set out to mend": str(earlier or ""),
    }
    return ConsultationRequest(role, "validate", "Validate the work", matter)

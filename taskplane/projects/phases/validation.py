"""The fifth phase: a panel reviews the finished work. Gate roles can fail it, and advisors cannot."""

from collections.abc import Mapping
from itertools import count

from taskplane.agents import roles
from taskplane.agents.prompts import render_document
from taskplane.agents.roles import Role
from taskplane.core.events import PhaseStarted
from taskplane.core.models.reviews import Verdict
from taskplane.projects.phases.fix_tasks import QaFailure, objections, run_fix_tasks
from taskplane.projects.phases.qa import audit_query, audits_early, fix_until_green, gaps_in, goal_sections
from taskplane.projects.steps import AgentQuery, Pending, ProjectRun, bulleted
from taskplane.util.text import counted, listed

MAX_REENTRIES = 2
_MAX_TARGETED = 3  # With more findings than this, the work goes back to execution.
_USUAL = (roles.REVIEWER, roles.SECURITY_AUDITOR, roles.ARCHITECT)
_ADVISORS = (roles.PERFORMANCE_ANALYST, roles.DOC_WRITER)
_FULL_PANEL = (*_USUAL, roles.CRITIC, roles.VERIFIER, *_ADVISORS)


def passes_gate(role: str, verdict: Verdict) -> bool | None:
    """Whether the role's verdict lets the work pass, or None if the role only advises."""
    if role in (roles.REVIEWER.name, roles.VERIFIER.name):
        return verdict.verdict == "APPROVE"
    if role in (roles.SECURITY_AUDITOR.name, roles.ARCHITECT.name):
        ratings = [(finding.severity, finding.confidence) for finding in verdict.findings]
        return verdict.verdict != "REJECT" and ("CRITICAL", "HIGH") not in ratings
    return verdict.verdict != "REJECT" if role == roles.CRITIC.name else None


def validate(run: ProjectRun) -> str:
    request = run.request
    queries = [_query(run, role) for role in (_FULL_PANEL if request.full_validation else _USUAL)]
    if run.is_first_visit and not request.skip_qa and not audits_early(run):
        queries.append(audit_query(run))
    for turn in count():
        step = f"panel/{turn + 1}"
        verdicts = run.ask_all(step, queries, Verdict, optional=_ADVISORS)
        gaps = gaps_in(audited) if (audited := verdicts.get(roles.TEST_ENGINEER.name)) else []
        failed = {role: verdict for role, verdict in verdicts.items() if passes_gate(role, verdict) is False}
        if not failed:
            break
        findings = [f"The {role}: {finding}" for role in failed for finding in objections(failed[role])]
        if run.visit.reentries + turn >= MAX_REENTRIES:
            outcome = f"after {MAX_REENTRIES} re-entries, the work still fails with: {listed(list(failed))}"
            run.stop("PHASE5_REJECTED", outcome, findings)
        required = (*findings, *(f"The test-engineer: {gap}" for gap in gaps))
        if why := _needs_rework(failed):
            raise Pending(PhaseStarted(stage="execution", why=why, findings=required))
        run_fix_tasks(run, step, "repair", map(QaFailure, required))
        if not request.skip_qa:
            fix_until_green(run, step, bulleted(required))
        queries = [_query(run, roles.ROLES[role], earlier) for role, earlier in failed.items()]
    if gaps:
        run_fix_tasks(run, "audit", "tests", map(QaFailure, gaps))
        fix_until_green(run, "audit", bulleted(gaps))
    reentries = run.visit.reentries + turn
    after = f", after {reentries} of {MAX_REENTRIES} re-entries" if reentries else ""
    return f"every gate is passed{after}"


def _needs_rework(failed: Mapping[str, Verdict]) -> str | None:
    """Return the reason why a targeted fix is not enough, if there is one."""
    findings = [finding for verdict in failed.values() for finding in objections(verdict)]
    for role, verdict in failed.items():
        if role == roles.CRITIC.name or (verdict.verdict == "REJECT" and not verdict.findings):
            return f"the {role} rejects the work as a whole"
    if any(finding.architectural for finding in findings):
        return "a finding is architectural"
    return f"the gates have {counted(len(findings), 'finding')}" if len(findings) > _MAX_TARGETED else None


def _query(run: ProjectRun, role: Role, earlier: Verdict | None = None) -> AgentQuery:
    gathered = run.project.evidence
    is_fresh = gathered is not None and gathered.commits == run.batch.tips
    evidence = render_document("evidence", evidence=gathered.evidence) if gathered and is_fresh else ""
    sections = goal_sections(run) | {
        "What the project's tools show on this commit": evidence,
        "What you found last time, which a worker has since set out to fix": str(earlier or ""),
    }
    return AgentQuery(role, "validate", "Validate the work", sections)

"""The fifth phase: a panel reviews the finished work. Gate roles can fail it, and advisors cannot."""

from collections.abc import Mapping
from itertools import count

from taskplane.agents import roles
from taskplane.agents.prompts import render_document
from taskplane.agents.roles import Role
from taskplane.core.events import PhaseStarted
from taskplane.core.models.reviews import Verdict
from taskplane.projects.phases.fix_tasks import QaFailure, run_fix_tasks
from taskplane.projects.phases.qa import (
    audit_query,
    audits_early,
    fix_until_green,
    gaps_in,
    goal_sections,
    last_verification,
)
from taskplane.projects.steps import AgentQuery, Pending, ProjectRun, bulleted
from taskplane.util.text import counted, listed
from taskplane.views.open_findings import open_findings

_MAX_TARGETED = 3  # With more findings than this, the work goes back to execution.
_ADVISORS = (roles.PERFORMANCE_ANALYST, roles.DOC_WRITER)


def passes_gate(role: str, verdict: Verdict) -> bool | None:
    """Whether the role's verdict lets the work pass, or None if the role only advises."""
    if role in (roles.REVIEWER.name, roles.VERIFIER.name):
        return verdict.verdict == "APPROVE"
    if role in (roles.SECURITY_AUDITOR.name, roles.ARCHITECT.name):
        ratings = [(finding.severity, finding.confidence) for finding in verdict.findings]
        return verdict.verdict != "REJECT" and ("CRITICAL", "HIGH") not in ratings
    return verdict.verdict != "REJECT" if role == roles.CRITIC.name else None


def validate(run: ProjectRun) -> str:
    """Fix every serious finding while re-entries are left. After that, only a failed gate stops the work."""
    request, auditor = run.request, roles.TEST_ENGINEER.name
    queries = [_query(run, roles.ROLES[name]) for name in run.validators if name != auditor]
    if auditor in run.validators and run.is_first_visit and not request.skip_qa and not audits_early(run):
        queries.append(audit_query(run))
    verified = None if request.skip_qa else last_verification(run, "panel")
    for turn in count():
        step, reentries = f"panel/{turn + 1}", run.visit.reentries + turn
        verdicts = run.ask_all(step, queries, Verdict, optional=_ADVISORS)
        gaps = gaps_in(verdicts.pop(auditor)) if auditor in verdicts else []
        failed = {role: verdict for role, verdict in verdicts.items() if passes_gate(role, verdict) is False}
        to_fix = {role: each for role, each in verdicts.items() if role in failed or each.serious_findings}
        findings = [f"The {role}: {finding}" for role in to_fix for finding in to_fix[role].objections]
        findings += (
            f"The verifier: {finding}" for finding in (verified.serious_findings if verified else ())
        )
        if failed and reentries >= request.max_reentries:
            outcome = f"after {_reentries(reentries)}, the work still fails with: {listed(list(failed))}"
            run.stop("PHASE5_REJECTED", outcome, findings)
        if not findings or reentries >= request.max_reentries:
            break
        required = (*findings, *(f"The test-engineer: {gap}" for gap in gaps))
        if why := _needs_rework(failed, to_fix):
            raise Pending(PhaseStarted(stage="execution", why=why, findings=required))
        run_fix_tasks(run, step, "repair", map(QaFailure, required))
        if not request.skip_qa:
            verified = fix_until_green(run, step, bulleted(required)).verdict
        queries = [_query(run, roles.ROLES[role], earlier) for role, earlier in to_fix.items()]
    if gaps:
        run_fix_tasks(run, "audit", "tests", map(QaFailure, gaps))
        fix_until_green(run, "audit", bulleted(gaps))
    after = f", after {reentries} of {_reentries(request.max_reentries)}" if reentries else ""
    if left := sum(each.finding.is_serious for each in open_findings(run.batch)):
        return f"no gate fails{after}, but the work has {counted(left, 'open finding')}"
    return f"every gate is passed{after}"


def _reentries(number: int) -> str:
    return "1 re-entry" if number == 1 else f"{number} re-entries"


def _needs_rework(failed: Mapping[str, Verdict], to_fix: Mapping[str, Verdict]) -> str | None:
    """Return the reason why a targeted fix is not enough, if there is one."""
    for role, verdict in failed.items():
        if role == roles.CRITIC.name or (verdict.verdict == "REJECT" and not verdict.findings):
            return f"the {role} rejects the work as a whole"
    if any(finding.architectural for verdict in to_fix.values() for finding in verdict.objections):
        return "a finding is architectural"
    number = sum(len(verdict.objections) for verdict in failed.values())
    return f"the gates have {counted(number, 'finding')}" if number > _MAX_TARGETED else None


def _query(run: ProjectRun, role: Role, earlier: Verdict | None = None) -> AgentQuery:
    gathered = run.project.evidence
    is_fresh = gathered is not None and gathered.commits == run.batch.tips
    evidence = render_document("evidence", evidence=gathered.evidence) if gathered and is_fresh else ""
    sections = goal_sections(run) | {
        "What the project's tools show on this commit": evidence,
        "What you found last time, which a worker has since set out to fix": str(earlier or ""),
    }
    return AgentQuery(role, "validate", f"Validate the work as the {role.name}", sections)

"""The findings of a project's QA and validation that nobody has fixed."""

from typing import get_args

from taskplane.core import events as e
from taskplane.core.models.reviews import RoleFinding, Severity, Verdict
from taskplane.core.state.batch import BatchState


def open_findings(batch: BatchState) -> list[RoleFinding]:
    """Return the findings of each role's last verdict on the work, the most severe first."""
    latest: dict[tuple[str, str], list[RoleFinding]] = {}
    visits = batch.project.visits if batch.project else []
    for step in (step for visit in visits for step in visit.steps.values()):
        if isinstance(step, e.TasksAdded) and step.purpose in ("tests", "repair", "rework"):
            # This task closes the audit's gaps. Unlike the other roles, the auditor is not asked again.
            audit = latest.get(key := ("test-engineer", "audit"), [])
            latest[key] = [each for each in audit if not each.finding.is_serious]
        elif isinstance(step, e.ConsultationsOpened):
            for call in step.consultations:
                answer = batch.consultations[call.id].answer
                if call.sees_work and not call.is_extension and isinstance(answer, Verdict):
                    latest[call.role, call.goal] = answer.findings_by(call.role)
    found = dict.fromkeys(each for findings in latest.values() for each in findings)
    return sorted(found, key=lambda each: get_args(Severity).index(each.finding.severity))

"""The parts of a Markdown report that describe a project."""

from collections.abc import Iterator

from taskplane.util.text import counted, listed
from taskplane.views.crossrepo_status import Assumption, ChildStatus
from taskplane.views.project_status import ContractChange, phase_name
from taskplane.views.report.escaping import code, item, nested, text
from taskplane.views.report.model import BatchReport

_EXECUTIONS = {"ralph": "in one lane", "team": "in parallel lanes"}


def project_overview(report: BatchReport) -> Iterator[str]:
    if not ((project := report.project_status) and (result := report.result)):
        return
    yield f"- **{'Plan' if project.mode == 'review' else 'Idea'}:** {text(project.idea)}"
    if result.validated:
        lacks = ["had no QA" for phase in project.phases if (phase.name, phase.state) == ("qa", "skipped")]
        if result.stop:
            lacks.append("is not fully delivered")
        yield "- **Result:** the work is validated" + (f", but {' and '.join(lacks)}" if lacks else "")
    elif report.counts["succeeded"]:
        yield f"- **Result: the work is not validated.** The project is {result.words}."
    elif ids := project.published_task_ids:
        how = f"batch {text(project.handed_to)} took them" if project.handed_to else "this run ran none"
        yield f"- **Result:** a plan with {counted(len(ids), 'task')} ({text(listed(ids))}); {how}"
    if project.execution:
        again = f"; re-entries after validation: {project.reentries}" if project.reentries else ""
        yield f"- **Execution:** {_EXECUTIONS[project.execution]}{again}"
    if project.files:
        yield f"- **Files:** {listed([code(file) for file in project.files])}"


def phase_items(report: BatchReport) -> Iterator[str]:
    if not ((project := report.project_status) and (result := report.result)):
        return
    names = {"waiting": "not reached", "current": "under way" if report.running else result.state}
    for phase in project.phases:
        lead = f"**{phase_name(phase.name)}:** {names.get(phase.state, phase.state)}"
        yield item(f"{lead}; " if phase.outcome else lead, phase.outcome)


def minor_finding_items(report: BatchReport) -> list[str]:
    found = report.project_status.open_findings if report.project_status else []
    return [item(f"The {each.role}: ", each.finding.text) for each in found if not each.finding.is_serious]


def child_item(child: ChildStatus) -> str:
    tasks = f" ({text(listed(child.task_ids))})" if child.task_ids else ""
    places = {"Branch": child.branch, "Staged in": child.worktree, "Draft": child.url}
    details = [f"- Acceptance test: {child.test}"] if child.test else []
    details += [f"- {name}: {code(place)}" for name, place in places.items() if place]
    if child.error:
        details.append(item("**Not delivered:** ", child.error))
    details += [item("", remark) for remark in child.remarks]
    return nested(f"- **{text(child.name)}:** {child.outcome}{tasks}", details)


def assumption_item(made: Assumption) -> str:
    details = [item(f"{text(made.asker or '')} asked: ", made.question)] if made.question else []
    if made.reason:
        details.append(item("Why: ", made.reason))
    return nested(item("", made.answer), details)


def contract_item(change: ContractChange) -> str:
    return item(f"**{text(change.name)}**, to version {change.version}: ", change.summary)

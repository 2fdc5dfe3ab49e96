"""What a report says of a project, in Markdown."""

from collections.abc import Iterator

from taskplane.util.text import counted, listed
from taskplane.views.project_status import phase_name
from taskplane.views.report.escaping import code, item, nested, text
from taskplane.views.report.model import BatchReport

_EXECUTIONS = {"ralph": "in one lane", "team": "in parallel lanes"}


def heading(report: BatchReport) -> str:
    if not (report.project and report.result):
        landed = f"{report.counts['succeeded']} of {counted(report.total_tasks, 'task')} landed"
        return f"# Batch {text(report.batch_id)}: {landed}"
    kind = {"autopilot": "Project", "review": "Review of"}.get(report.result.mode, "Planning of")
    return f"# {kind} {text(report.project)}: {report.result.words}"


def project_overview(report: BatchReport) -> Iterator[str]:
    if not ((project := report.project_status) and (result := report.result)):
        return
    yield f"- **{'Plan' if project.mode == 'review' else 'Idea'}:** {text(project.idea)}"
    if result.validated:
        lacks = ["had no QA" for each in project.phases if (each.name, each.state) == ("qa", "skipped")]
        lacks += ["is not all handed over"] * bool(result.stop)
        yield "- **Result:** the work is validated" + (f", but {' and '.join(lacks)}" if lacks else "")
    elif report.counts["succeeded"]:
        yield f"- **Result: the work is not validated.** The project is {result.words}."
    elif project.published_task_ids:
        ids = project.published_task_ids
        how = f"batch {text(project.handed_to)} took them" if project.handed_to else "this run ran none"
        yield f"- **Result:** a plan with {counted(len(ids), 'task')} ({text(listed(ids))}); {how}"
    if project.execution:
        again = f"; re-entries after validation: {project.reentries}" * bool(project.reentries)
        yield f"- **Execution:** {_EXECUTIONS[project.execution]}{again}"
    if project.files:
        yield f"- **Files:** {listed([code(file) for file in project.files])}"


def phases(report: BatchReport) -> Iterator[str]:
    if not ((project := report.project_status) and (result := report.result)):
        return
    names = {"waiting": "not reached", "current": "under way" if report.running else result.state}
    for phase in project.phases:
        lead = f"**{phase_name(phase.name)}:** {names.get(phase.state, phase.state)}"
        yield item(lead + "; " * bool(phase.outcome), phase.outcome)


def unresolved(report: BatchReport) -> list[str]:
    return [item("", each) for each in report.project_status.details] if report.project_status else []


def children(report: BatchReport) -> Iterator[str]:
    for child in report.project_status.children if report.project_status else ():
        tasks = f" ({text(listed(child.task_ids))})" * bool(child.task_ids)
        places = {"Branch": child.branch, "Staged in": child.worktree, "Draft": child.url}
        details = [f"- Acceptance test: {child.test}"] * bool(child.test)
        details += [f"- {name}: {code(place)}" for name, place in places.items() if place]
        details += [item("**Not handed over:** ", child.error)] if child.error else []
        details += [item("", remark) for remark in child.remarks]
        yield nested(f"- **{text(child.name)}:** {child.outcome}{tasks}", details)


def assumptions(report: BatchReport) -> Iterator[str]:
    for each in report.project_status.assumptions if report.project_status else ():
        details = [item(f"{text(each.asker or '')} asked: ", each.question)] if each.question else []
        details += [item("Why: ", each.reason)] if each.reason else []
        yield nested(item("", each.answer), details)


def contract_changes(report: BatchReport) -> Iterator[str]:
    for each in report.project_status.contract_changes if report.project_status else ():
        yield item(f"**{text(each.name)}**, to version {each.version}: ", each.summary)

"""Deciding a project's next event. It follows from the journal alone, so a kill loses nothing."""

from collections.abc import Callable
from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.checks.clean_room import CleanRoom
from taskplane.core import events as e
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import ProjectPhase, ProjectRequest, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED
from taskplane.projects.crossrepo.follow_ups import run_follow_ups
from taskplane.projects.crossrepo.handover.finish import finish_project
from taskplane.projects.crossrepo.spec.interview import Interview
from taskplane.projects.folder import VALIDATION
from taskplane.projects.phases.execution import execute
from taskplane.projects.phases.intake import intake
from taskplane.projects.phases.planning import plan
from taskplane.projects.phases.qa import run_qa
from taskplane.projects.phases.validation import passes_gate, validate
from taskplane.projects.steps import Pending, ProjectRun
from taskplane.util.text import listed
from taskplane.views.open_findings import open_findings
from taskplane.views.project_status import phase_statuses
from taskplane.worktrees.run_paths import RunPaths

_PHASES: dict[ProjectPhase, Callable[[ProjectRun], str]] = {
    "intake": lambda run: Interview(run).write_spec() if run.request.has_children else intake(run),
    "planning": plan,
    "execution": execute,
    "qa": run_qa,
    "validation": validate,
}
_BLOCKED: dict[ProjectPhase, StopCode] = {"qa": "PHASE4_QA_STUCK", "validation": "PHASE5_REJECTED"}
_PAUSES = {"planning": "spec", "execution": "plan"}  # The file that the operator may read before the phase.


def next_project_event(batch: BatchState, paths: RunPaths, room: CleanRoom) -> e.Event:
    assert batch.project
    if not batch.project.visits:
        return _start(batch.project.request, batch.project.phase)
    run = ProjectRun(batch, paths, room)
    event = _outcome(partial(_next_event, run))
    if isinstance(event, e.ProjectEnded) and batch.crossrepo.children():
        event = _outcome(partial(finish_project, run, event))
    if not isinstance(event, e.ProjectEnded):
        return event
    if batch.tasks:
        run.folder.write(VALIDATION, _validation_report(run, event))
    return event.model_copy(update={"files": run.folder.existing_outputs()})


def _outcome(steps: Callable[[], e.Event]) -> e.Event:
    try:
        return steps()
    except Pending as pending:
        return pending.event


def _next_event(run: ProjectRun) -> e.Event:
    request, stage = run.request, run.project.phase
    run_follow_ups(run)
    _stop_if_blocked(run)
    phases = [phase for phase in request.stages if not request.skips(phase)]
    checking = next((phase for phase in phases if phase in ("qa", "validation")), None)
    if run.project.restarts_checking and checking:
        return e.PhaseStarted(stage=checking, why="you resumed it")
    outcome = "" if request.skips(stage) else _PHASES[stage](run)
    for later in request.stages[request.stages.index(stage) + 1 :]:
        if not request.skips(later):
            return _start(request, later, outcome)
    if checking and not _is_unchanged_since_review(run):
        return e.PhaseStarted(stage=checking, why="the branch has changed since it was checked")
    return e.ProjectEnded(outcome=outcome or f"{stage} is skipped, as you asked")


def _start(request: ProjectRequest, stage: ProjectPhase, outcome: str = "") -> e.PhaseStarted:
    return e.PhaseStarted(stage=stage, outcome=outcome, pause=_PAUSES.get(stage) in request.pause_after)


def _stop_if_blocked(run: ProjectRun) -> None:
    statuses = run.batch.statuses()
    if unlanded := [id for id, status in statuses.items() if status not in SETTLED]:
        failed = [id for id in unlanded if statuses[id] == "failed"]
        details = [f"{id}: {run.batch.tasks[id].reason}" for id in failed]
        reason = _BLOCKED.get(run.project.phase, "PHASE3_BLOCKED")
        run.stop(reason, f"{listed(unlanded)} did not land", details, task_ids=tuple(failed))


def _is_unchanged_since_review(run: ProjectRun) -> bool:
    """Whether QA and validation saw the current commits. Someone may have committed since."""
    project, tips = run.project, run.batch.tips
    is_checked = run.request.skip_qa or bool(project.evidence and project.evidence.commits == tips)
    return is_checked and project.judged == tips


def _validation_report(run: ProjectRun, ending: e.ProjectEnded) -> str:
    """Render validation.md, with the latest verdict of each role."""
    batch, project, phases = run.batch, run.project, phase_statuses(run.project, ending)
    verdicts = {
        (item.consultation.role, item.consultation.goal): (item.id, item.answer)
        for item in batch.consultations.values()
        if item.consultation.sees_work and not item.consultation.is_extension
    }
    opinions = [
        (id, verdict, passes_gate(role, verdict) if isinstance(verdict, Verdict) else None)
        for (role, _), (id, verdict) in verdicts.items()
    ]
    events = (event for visit in project.visits for event in visit.steps.values())
    opened = (event for event in events if isinstance(event, e.ConsultationsOpened))
    outdated = {call.id for event in opened if event.commits != batch.tips for call in event.consultations}
    variables = {"batch": batch, "project": project, "ending": ending, "phases": phases}
    variables["open_findings"] = open_findings(batch)
    return render_document("validation", **variables, opinions=opinions, outdated=outdated)

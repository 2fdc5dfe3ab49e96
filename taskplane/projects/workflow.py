"""A project's next move. It follows from the journal alone, so a kill loses nothing."""

from collections.abc import Callable
from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.checks.clean_room import CleanRoom
from taskplane.core import events as e
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import STAGES, ProjectPhase, ProjectRequest, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED
from taskplane.projects.crossrepo.follow_ups import keep_up
from taskplane.projects.crossrepo.handover.finish import finish_project
from taskplane.projects.crossrepo.spec.interview import interview
from taskplane.projects.folder import VALIDATION
from taskplane.projects.phases.execution import execute
from taskplane.projects.phases.intake import intake
from taskplane.projects.phases.planning import plan
from taskplane.projects.phases.qa import assure
from taskplane.projects.phases.validation import GATES, validate
from taskplane.projects.steps import Pending, ProjectRun
from taskplane.util.text import listed
from taskplane.views.project_status import phase_statuses
from taskplane.worktrees.run_paths import RunPaths

_PHASES: dict[ProjectPhase, Callable[[ProjectRun], str]] = {
    "intake": lambda run: interview(run) if run.commission.has_children else intake(run),
    "planning": plan,
    "execution": execute,
    "qa": assure,
    "validation": validate,
}
_BLOCKED: dict[ProjectPhase, StopCode] = {"qa": "PHASE4_QA_STUCK", "validation": "PHASE5_REJECTED"}
_PAUSES = {"planning": "spec", "execution": "plan"}  # What is there to look at before each.


def conduct(batch: BatchState, layout: RunPaths, room: CleanRoom) -> e.Event:
    assert batch.project
    if not batch.project.visits:
        return _start(batch.project.request, batch.project.phase)
    run = ProjectRun(batch, layout, room)
    event = _outcome(partial(_next_move, run))
    if isinstance(event, e.ProjectEnded) and batch.crossrepo.children():
        event = _outcome(partial(finish_project, run, event))
    if not isinstance(event, e.ProjectEnded):
        return event
    if batch.tasks:
        run.folder.write(VALIDATION, _account(run, event))
    return event.model_copy(update={"files": run.folder.present()})


def _outcome(steps: Callable[[], e.Event]) -> e.Event:
    try:
        return steps()
    except Pending as pending:
        return pending.event


def _next_move(run: ProjectRun) -> e.Event:
    asked, stage = run.commission, run.project.phase
    keep_up(run)
    _stop_if_blocked(run)
    checking = next((each for each in STAGES[3:] if each in asked.stages and not asked.skips(each)), None)
    if run.project.restarts_checking and checking:
        return e.PhaseStarted(stage=checking, why="you resumed it")
    outcome = "" if asked.skips(stage) else _PHASES[stage](run)
    for later in asked.stages[asked.stages.index(stage) + 1 :]:
        if not asked.skips(later):
            return _start(asked, later, outcome)
    if checking and not _is_as_judged(run):
        return e.PhaseStarted(stage=checking, why="the branch has changed since it was checked")
    return e.ProjectEnded(outcome=outcome or f"{stage} is skipped, as you asked")


def _start(asked: ProjectRequest, stage: ProjectPhase, outcome: str = "") -> e.PhaseStarted:
    return e.PhaseStarted(stage=stage, outcome=outcome, pause=_PAUSES.get(stage) in asked.pause_after)


def _stop_if_blocked(run: ProjectRun) -> None:
    statuses = run.batch.statuses()
    if unlanded := [id for id, status in statuses.items() if status not in SETTLED]:
        failed = [id for id in unlanded if statuses[id] == "failed"]
        details = [f"{id}: {run.batch.tasks[id].reason}" for id in failed]
        reason = _BLOCKED.get(run.project.phase, "PHASE3_BLOCKED")
        run.stop(reason, f"{listed(unlanded)} did not land", details, task_ids=failed)


def _is_as_judged(run: ProjectRun) -> bool:
    """Someone may have committed to the branch in the meantime."""
    project, tips = run.project, run.batch.tips
    is_checked = run.commission.skip_qa or bool(project.evidence and project.evidence.commits == tips)
    return is_checked and project.judged == tips


def _account(run: ProjectRun, ending: e.ProjectEnded) -> str:
    """The last word of each role on the work."""
    verdicts = {
        (item.consultation.role, item.consultation.goal): (item.id, item.answer)
        for item in run.batch.consultations.values()
        if item.consultation.sees_work and not item.consultation.is_extension
    }
    opinions = [
        (id, verdict, GATES[role](verdict) if role in GATES and isinstance(verdict, Verdict) else None)
        for (role, _), (id, verdict) in verdicts.items()
    ]
    moves = (move for visit in run.project.visits for move in visit.steps.values())
    opened = (move for move in moves if isinstance(move, e.ConsultationsOpened))
    outdated = {each.id for move in opened if move.commits != run.batch.tips for each in move.consultations}
    return render_document(
        "validation",
        batch=run.batch,
        project=run.project,
        phases=phase_statuses(run.project, ending),
        ending=ending,
        opinions=opinions,
        outdated=outdated,
    )

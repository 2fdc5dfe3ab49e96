"""A project's next move. It follows from the journal alone, so a kill loses nothing."""

from collections.abc import Callable
from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.autopilot.execution import execute
from taskplane.autopilot.fleet.finishing import finish
from taskplane.autopilot.fleet.interview import interview
from taskplane.autopilot.fleet.upkeep import keep_up
from taskplane.autopilot.folder import VALIDATION
from taskplane.autopilot.intake import intake
from taskplane.autopilot.planning import plan
from taskplane.autopilot.qa import assure
from taskplane.autopilot.run import Pending, Run
from taskplane.autopilot.validation import GATES, validate
from taskplane.batch import events as e
from taskplane.batch.commission import STAGES, Commission, Stage, Stop
from taskplane.batch.state import Batch
from taskplane.batch.task_state import SETTLED
from taskplane.batch.verdicts import Verdict
from taskplane.checks.clean_room import CleanRoom
from taskplane.journal.layout import Layout
from taskplane.journal.project import phase_statuses
from taskplane.text import listed

_PHASES: dict[Stage, Callable[[Run], str]] = {
    "intake": lambda run: interview(run) if run.commission.has_children else intake(run),
    "planning": plan,
    "execution": execute,
    "qa": assure,
    "validation": validate,
}
_BLOCKED: dict[Stage, Stop] = {"qa": "PHASE4_QA_STUCK", "validation": "PHASE5_REJECTED"}
_PAUSES = {"planning": "spec", "execution": "plan"}  # What is there to look at before each.


def conduct(batch: Batch, layout: Layout, room: CleanRoom) -> e.Event:
    assert batch.project
    if not batch.project.visits:
        return _start(batch.project.commission, batch.project.stage)
    run = Run(batch, layout, room)
    event = _outcome(partial(_next_move, run))
    if isinstance(event, e.ProjectEnded) and batch.children():
        event = _outcome(partial(finish, run, event))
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


def _next_move(run: Run) -> e.Event:
    asked, stage = run.commission, run.project.stage
    keep_up(run)
    _stop_if_blocked(run)
    checking = next((each for each in STAGES[3:] if each in asked.stages and not asked.skips(each)), None)
    if run.project.gets_new_chances and checking:
        return e.PhaseStarted(stage=checking, why="you resumed it")
    outcome = "" if asked.skips(stage) else _PHASES[stage](run)
    for later in asked.stages[asked.stages.index(stage) + 1 :]:
        if not asked.skips(later):
            return _start(asked, later, outcome)
    if checking and not _is_as_judged(run):
        return e.PhaseStarted(stage=checking, why="the branch has changed since it was checked")
    return e.ProjectEnded(outcome=outcome or f"{stage} is skipped, as you asked")


def _start(asked: Commission, stage: Stage, outcome: str = "") -> e.PhaseStarted:
    return e.PhaseStarted(stage=stage, outcome=outcome, pause=_PAUSES.get(stage) in asked.pause_after)


def _stop_if_blocked(run: Run) -> None:
    statuses = run.batch.statuses()
    if unlanded := [id for id, status in statuses.items() if status not in SETTLED]:
        failed = [id for id in unlanded if statuses[id] == "failed"]
        details = [f"{id}: {run.batch.tasks[id].reason}" for id in failed]
        reason = _BLOCKED.get(run.project.stage, "PHASE3_BLOCKED")
        run.stop(reason, f"{listed(unlanded)} did not land", details, task_ids=failed)


def _is_as_judged(run: Run) -> bool:
    """Someone may have committed to the branch in the meantime."""
    project, tips = run.project, run.batch.tips
    is_checked = run.commission.skip_qa or bool(project.evidence and project.evidence.commits == tips)
    return is_checked and project.judged == tips


def _account(run: Run, ending: e.ProjectEnded) -> str:
    """The last word of each role on the work."""
    verdicts = {
        (asked.role, asked.goal): (state.task.id, state.answer)
        for state in run.batch.consultations.values()
        if (asked := state.consultation) and asked.sees_work and not asked.is_extension
    }
    opinions = [
        (id, verdict, GATES[role](verdict) if role in GATES and isinstance(verdict, Verdict) else None)
        for (role, _), (id, verdict) in verdicts.items()
    ]
    moves = (move for visit in run.project.visits for move in visit.moves.values())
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

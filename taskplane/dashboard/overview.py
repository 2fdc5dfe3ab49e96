"""A batch as the page needs it: a header, and a small row for each task and consultation."""

from taskplane.base_branch.merged_detection import find_merged_batch
from taskplane.core.models.reviews import Verdict
from taskplane.core.scheduling.precedence import Precedence
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, OperatorMergeState, WorkItem
from taskplane.dashboard.buttons import applies_to_run, batch_buttons, task_buttons
from taskplane.dashboard.documents import Json, document_of
from taskplane.operations.runs import Reach, RunReader
from taskplane.util.model import Model
from taskplane.views.next_steps import NextStep, awaits_integration, engine_died, operator_needs, review_step
from taskplane.views.project_status import project_result
from taskplane.views.questions import QuestionStatus
from taskplane.views.spending import CallStatus, Spending
from taskplane.views.status import BatchStatus
from taskplane.views.task_status import ShownStage, TaskStatus, Wait, repo_of

_MAX_NEEDS = 20
_ITEM_LISTS = {"tasks", "consultations", "errands"}
_LONG_LISTS = _ITEM_LISTS | {"lanes", "segments", "wave_plan", "blocked_task_ids", "repos"}


class Row(Model):
    task_id: str
    title: str
    status: ShownStage
    size: str
    dependencies: tuple[str, ...]
    lane_number: int | None
    node: str | None
    awaits_node: str | None
    usage: Spending
    waiting_for: Wait | None
    wave: int
    repos: list[str]
    step: str | None
    boxes: tuple[int, int] | None
    call: CallStatus | None  # The running call.
    has_conflict: bool
    is_errand: bool
    role: str | None  # Only a consultation has this and the next two.
    verdict: str | None
    gist: str | None


def task_rows(batch: BatchState, status: BatchStatus) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for task in status.all_items:
        item = batch.work_item(task.task_id)
        wave = item.wave if isinstance(item, TaskState) else len(batch.waves)
        # A follow-up shares the wave of the task before it, and is drawn after that.
        after = (found[id].wave + 1 for id in task.dependencies if id in found)
        found[task.task_id] = _row(task, item, wave=max([wave, *after]))
    return found


def _row(task: TaskStatus, item: WorkItem, wave: int) -> Row:
    answer = item.answer if isinstance(item, ConsultationState) else None
    return Row(
        **dict(task),  # A row ignores the fields that it does not declare.
        wave=wave,
        repos=list(map(repo_of, task.segment_ids)),
        step=task.current_step_name,
        boxes=(task.boxes_ticked or 0, task.boxes_total) if task.boxes_total else None,
        call=next((call for call in task.calls[-1:] if call.running), None),
        has_conflict=bool(task.conflicts),
        is_errand=isinstance(item, OperatorMergeState),
        role=item.consultation.role if isinstance(item, ConsultationState) else None,
        verdict=answer.verdict if isinstance(answer, Verdict) else None,
        gist=answer.gist if answer else None,
    )


def batch_header(run: RunReader, status: BatchStatus, reach: Reach, beside: list[Json]) -> Json:
    """Return the status without its long lists, plus the facts that the page derives from it."""
    batch, estimate = run.batch, run.outlook()
    result, is_open = project_result(batch), reach != "past"
    asked_ids = {asked.task_id for asked in status.questions} - {None}
    # Questions are left out of the needs, as the page shows them separately with their choices.
    unasked = operator_needs(status.model_copy(update={"questions": []})) if is_open else []
    wanted = [need for need in unasked if need.task_id not in asked_ids]
    answerable = [asked for asked in status.questions if applies_to_run(batch, reach, "answer", asked.id)]
    return status.model_dump(exclude=_LONG_LISTS) | {
        **estimate.model_dump(),
        "criticalPath": estimate.critical_path or _actual_critical_path(run),
        "isGuess": estimate.is_guess,
        "seq": run.replay.seq,
        "reach": reach,
        "result": result.model_dump() if result else None,
        "engineDied": engine_died(status),
        "busyLanes": {str(lane): id for lane, id in batch.lanes.items()},
        "questions": [_question(asked) for asked in answerable if not batch.integration],
        "needCount": len(beside) + len(wanted),
        "needs": beside + [_need(batch, need, reach) for need in wanted[:_MAX_NEEDS]],
        "canIntegrate": is_open
        and awaits_integration(status)
        and run.paths.has_branch(status.orch_branch)
        and not find_merged_batch(run.workspace, batch),
        "review": review_step(status),
        "buttons": batch_buttons(batch, status, reach),
    }


def planning_needs(planning: BatchStatus | None) -> list[Json]:
    """Return a planning run's need for the concurrent run's page, which would otherwise show none."""
    if not (planning and planning.project and (found := operator_needs(planning))):
        return []
    what = f"The planning of {planning.project.slug} waits for you"
    return [{"what": what, "how": found[0].what, "buttons": [], "runId": planning.batch_id}]


def _need(batch: BatchState, need: NextStep, reach: Reach) -> Json:
    return need.model_dump() | {"buttons": task_buttons(batch, need.task_id, reach) if need.task_id else []}


def _question(question: QuestionStatus) -> Json:
    """Add the parsed plan. A project's evidence is a Markdown plan, except in an interview's rounds."""
    is_plan = question.evidence and not (question.symptom or question.has_default)
    plan = document_of(question.evidence) if is_plan else None
    return question.model_dump() | {"plan": plan}


def _actual_critical_path(run: RunReader) -> list[str]:
    states = run.batch.tasks
    order = Precedence([state.task for state in states.values()], run.batch.config)
    return order.critical_path({id: state.lane_ms for id, state in states.items()})

"""A batch as the page needs it: a header, and a small row for each task and consultation."""

from taskplane.base_branch.merged_detection import find_merged_batch
from taskplane.core.models.reviews import Verdict
from taskplane.core.scheduling.precedence import Precedence
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, OperatorMergeState, WorkItem
from taskplane.dashboard.buttons import applies_to_run, batch_buttons, task_buttons
from taskplane.dashboard.documents import Json, document_of
from taskplane.journal.store import Journal
from taskplane.operations.runs import Reach, RunReader
from taskplane.util.clock import now
from taskplane.util.model import Model
from taskplane.views.activity import TaskCondition, attempt_text, check_text, condition, lane_activity
from taskplane.views.health import concerns, health, shared_wait, wait_lines
from taskplane.views.next_steps import NextStep, awaits_integration, engine_died, operator_needs, review_step
from taskplane.views.project_status import project_result
from taskplane.views.questions import QuestionStatus
from taskplane.views.spending import Spending
from taskplane.views.status import BatchStatus
from taskplane.views.task_status import TaskStatus, repo_of

_MAX_NEEDS = 20
_ITEM_LISTS = {"tasks", "consultations", "errands"}
_LONG_LISTS = _ITEM_LISTS | {"lanes", "segments", "wave_plan", "blocked_task_ids", "repos"}


class Row(Model):
    task_id: str
    title: str
    status: TaskCondition
    size: str
    dependencies: tuple[str, ...]
    lane_number: int | None
    node: str | None
    usage: Spending
    pending_reason: str | None
    builds_on: tuple[str, ...]
    wave: int
    repos: list[str]
    step: str | None
    boxes: tuple[int, int] | None
    context_percent: int | None
    activity: str | None  # Set while it is in a lane.
    attempt: str | None
    has_conflict: bool
    is_errand: bool
    role: str | None  # Only a consultation has this and the next two.
    verdict: str | None
    gist: str | None


def task_rows(batch: BatchState, status: BatchStatus, reach: Reach) -> dict[str, Row]:
    found, in_lanes, moment = dict[str, Row](), set(batch.lanes.values()), now()
    for task in status.all_items:
        if reach == "past":  # Nothing that it waits for will come.
            task = task.model_copy(update={"pending_reason": None})
        item = batch.work_item(task.task_id)
        wave = item.wave if isinstance(item, TaskState) else len(batch.waves)
        # A follow-up shares the wave of the task before it, and is drawn after that.
        after = (found[id].wave + 1 for id in task.dependencies if id in found)
        activity = lane_activity(task, status, moment) if task.task_id in in_lanes else None
        found[task.task_id] = _row(task, item, max([wave, *after]), condition(task, status), activity)
    return found


def _row(task: TaskStatus, item: WorkItem, wave: int, state: TaskCondition, activity: str | None) -> Row:
    answer = item.answer if isinstance(item, ConsultationState) else None
    return Row(
        **dict(task, status=state),  # A row ignores the fields that it does not declare.
        wave=wave,
        repos=list(map(repo_of, task.segment_ids)),
        step=task.current_step_name,
        boxes=(task.boxes_ticked or 0, task.boxes_total) if task.boxes_total else None,
        context_percent=task.running_call and task.running_call.context_percent,
        activity=activity,
        attempt=attempt_text(task),
        has_conflict=bool(task.conflicts),
        is_errand=isinstance(item, OperatorMergeState),
        role=item.consultation.role if isinstance(item, ConsultationState) else None,
        verdict=answer.verdict if isinstance(answer, Verdict) else None,
        gist=answer.gist if answer else None,
    )


def batch_header(run: RunReader, status: BatchStatus, reach: Reach, beside: list[Json]) -> Json:
    """Return the status without its long lists, plus the facts that the page derives from it."""
    batch, estimate = run.batch, run.outlook()
    result, is_open, moment = project_result(batch), reach != "past", now()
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
        "health": health(status, result, moment).model_dump(),
        "concerns": concerns(status, moment),
        "waits": [] if engine_died(status) else wait_lines(status),
        "sharedWait": (wait := shared_wait(status)) and wait.model_dump(),
        "runningCheck": status.running_check and check_text(status.running_check, moment),
        "failures": [] if is_open and not batch.integration else _failures(status),
        "laterRunId": _later_run_id(run),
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


def _failures(status: BatchStatus) -> list[Json]:
    """Return why tasks did not land, for a batch that has no needs any more."""
    failed = [task for task in status.tasks if task.status in ("failed", "held")]
    return [
        {"taskId": task.task_id, "what": f"{task.status}: {task.exit_reason}"} for task in failed[:_MAX_NEEDS]
    ]


def _later_run_id(run: RunReader) -> str | None:
    """Return the latest run that belongs to the same project or runs its tasks, if that is another one."""
    if not (project := run.batch.project):
        return None
    with Journal.open(run.workspace.journal) as journal:
        related = {*journal.project_ids(project.request.slug), *journal.batches_with(project.published)}
        last = next(id for id in reversed(journal.run_ids()) if id in related)
    return last if last != run.id else None


def planning_needs(planning: BatchStatus | None) -> list[Json]:
    """Return a planning run's need for the concurrent run's page, which would otherwise show none."""
    if not (planning and planning.project and (found := operator_needs(planning))):
        return []
    what = f"The planning run for {planning.project.slug} waits for you"
    return [{"what": what, "how": found[0].what, "buttons": [], "runId": planning.batch_id}]


def _need(batch: BatchState, need: NextStep, reach: Reach) -> Json:
    return need.model_dump() | {"buttons": task_buttons(batch, need.task_id, reach) if need.task_id else []}


def _question(question: QuestionStatus) -> Json:
    """Add the parsed plan. A project's evidence is a Markdown plan, except in an interview's rounds."""
    is_plan = question.evidence and not (question.symptom or question.has_default)
    plan, asked = document_of(question.evidence) if is_plan else None, question.worker_question
    gist = f"asks: {asked.splitlines()[0].replace('**', '')}" if asked else question.why
    return question.model_dump() | {
        "plan": plan,
        "workerQuestion": asked and document_of(asked),
        "gist": gist,
    }


def _actual_critical_path(run: RunReader) -> list[str]:
    states = run.batch.tasks
    order = Precedence([state.task for state in states.values()], run.batch.config)
    return order.critical_path({id: state.lane_ms for id, state in states.items()})

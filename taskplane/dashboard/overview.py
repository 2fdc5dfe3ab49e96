"""A batch as the page needs it: a head, and a small row for each task."""

from typing import Any

from taskplane.batch.precedence import Precedence
from taskplane.batch.task_state import Status
from taskplane.dashboard.buttons import batch_buttons, task_buttons
from taskplane.engine.mirror import Mirror
from taskplane.journal.needs import awaits_integration, engine_died, needs
from taskplane.journal.repos import repo_of
from taskplane.journal.spending import CallStatus, Spending
from taskplane.journal.status import BatchStatus, TaskStatus, Wait
from taskplane.model import Model

_MOST_NEEDS = 20
_ROW_FIELDS = ("task_id", "title", "status", "size", "dependencies", "lane_number", "usage", "waiting_for")
_GROWS_WITH_THE_BATCH = {"tasks", "lanes", "segments", "wave_plan", "blocked_task_ids", "repos"}


class Row(Model):
    task_id: str
    title: str
    status: Status
    size: str
    dependencies: tuple[str, ...]
    lane_number: int | None
    usage: Spending
    waiting_for: Wait | None
    wave: int
    repos: list[str]
    step: str | None
    boxes: tuple[int, int] | None
    call: CallStatus | None  # The one that runs.
    has_conflict: bool


def row(task: TaskStatus, wave: int) -> Row:
    return Row(
        **{name: getattr(task, name) for name in _ROW_FIELDS},
        wave=wave,
        repos=list(map(repo_of, task.segment_ids)),
        step=task.current_step_name,
        boxes=(task.boxes_ticked or 0, task.boxes_total) if task.boxes_total else None,
        call=next((call for call in task.calls[-1:] if call.running), None),
        has_conflict=bool(task.conflicts),
    )


def head(mirror: Mirror, status: BatchStatus, *, is_latest: bool) -> dict[str, Any]:
    """The status without its long lists, and what follows from it."""
    batch, outlook = mirror.batch, mirror.outlook()
    asked = {each.task_id for each in status.questions} - {None}
    # A question is shown whole, with its choices.
    unasked = needs(status.model_copy(update={"questions": []})) if is_latest else []
    wanted = [need for need in unasked if need.task_id not in asked]
    return status.model_dump(exclude=_GROWS_WITH_THE_BATCH) | {
        **outlook.model_dump(),
        "criticalPath": outlook.critical_path or _longest_as_it_ran(mirror),
        "isGuess": outlook.is_guess,
        "seq": mirror.seq,
        "isLatest": is_latest,
        "engineDied": engine_died(status),
        "busyLanes": {str(lane): id for lane, id in batch.lanes.items()},
        "questions": [each.model_dump() for each in status.questions if is_latest and not batch.integration],
        "needCount": len(wanted),
        "needs": [
            need.model_dump() | {"buttons": task_buttons(batch, need.task_id) if need.task_id else []}
            for need in wanted[:_MOST_NEEDS]
        ],
        "canIntegrate": is_latest
        and awaits_integration(status)
        and mirror.layout.has_branch(status.orch_branch),
        "buttons": batch_buttons(batch, status) if is_latest else [],
    }


def _longest_as_it_ran(mirror: Mirror) -> list[str]:
    states = mirror.batch.tasks
    order = Precedence([state.task for state in states.values()], mirror.batch.config)
    return order.critical_path({id: state.lane_ms for id, state in states.items()})

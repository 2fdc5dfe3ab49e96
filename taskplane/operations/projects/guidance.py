"""The operator's words for the children and tasks that have failed, when their project is resumed."""

import re
from collections.abc import Callable, Sequence

from taskplane.core.crossrepo.spec import child_name
from taskplane.core.events import WorkersSteered
from taskplane.core.request_validation import check_length
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.operations.projects.resume_policy import stuck
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import listed

_ADDRESSED = re.compile(r"\s*([^\s=]+)\s*=(.*)", re.DOTALL)


def read_guidance(batch: BatchState | None, written: Sequence[str]) -> list[WorkersSteered]:
    if not written:
        return []
    if not (batch and (failed := _failed(batch))):
        raise UserError(
            "--guidance is for what has failed, and nothing of this project has",
            hint="leave it out; `taskplane orch-steer` reaches a running worker",
        )
    return [_addressed(failed, text) for text in written]


def ask_for_guidance(batch: BatchState, ask: Callable[[TaskState], str]) -> list[WorkersSteered]:
    """Ask for guidance on each failed task of a project that has children."""
    if not batch.crossrepo.spec.children:
        return []
    return [_message([state], text) for state in _failed(batch) if (text := ask(state).strip())]


def _addressed(failed: list[TaskState], text: str) -> WorkersSteered:
    if not (found := _ADDRESSED.fullmatch(text)):
        return _message(failed, text)
    if meant := [
        each for each in failed if child_name(found[1]) == each.name or found[1].upper() == each.task.id
    ]:
        return _message(meant, found[2])
    names = listed([each.name for each in failed], most=30)
    raise UserError(
        f"{found[1]} is not among what has failed",
        hint=f"start the guidance with `NAME=` for one of: {names}",
    )


def _failed(batch: BatchState) -> list[TaskState]:
    return [state for state in stuck(batch) if isinstance(state, TaskState)]


def _message(states: Sequence[TaskState], text: str) -> WorkersSteered:
    check_length(text)
    return WorkersSteered(task_ids=tuple(each.task.id for each in states), text=redacted(text).strip())

"""The operator's words for the children and tasks that have failed, when their project is resumed."""

import re
from collections.abc import Sequence

import typer

from taskplane.autopilot.course import stuck
from taskplane.batch.events import WorkersSteered
from taskplane.batch.outline import child_name
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState
from taskplane.cli.context import say
from taskplane.errors import UserError, with_details
from taskplane.packets.ids import suggestion
from taskplane.redaction import redacted
from taskplane.text import listed

_ADDRESSED = re.compile(r"\s*([^\s=]+)\s*=(.*)", re.DOTALL)


def read_guidance(batch: Batch | None, written: Sequence[str]) -> list[WorkersSteered]:
    if not written:
        return []
    if not (batch and (failed := _failed(batch))):
        raise UserError(
            "--guidance is for what has failed, and nothing of this project has",
            hint="leave it out; `taskplane orch-steer` reaches a running worker",
        )
    return [_addressed(batch, failed, text) for text in written]


def ask_for_guidance(batch: Batch) -> list[WorkersSteered]:
    messages = []
    for state in _failed(batch) if batch.outline.children else ():
        say(with_details(f"{_name(state)} has failed:", [state.reason]))
        if text := typer.prompt(f"Your guidance for {_name(state)}, if any", "", show_default=False).strip():
            messages.append(_message([state], text))
    return messages


def _addressed(batch: Batch, failed: list[TaskState], text: str) -> WorkersSteered:
    """`limit=10 is right` is for all: nothing that is at work has such a name."""
    if found := _ADDRESSED.fullmatch(text):
        name = found[1]
        if meant := [
            each for each in failed if child_name(name) == _name(each) or name.upper() == each.task.id
        ]:
            return _message(meant, found[2])
        if suggestion(name, [*batch.children(), *batch.tasks]):
            names = listed(list(map(_name, failed)), most=30)
            raise UserError(f"{name} is not among what has failed", hint=f"pass --guidance for: {names}")
    return _message(failed, text)


def _failed(batch: Batch) -> list[TaskState]:
    return [state for state in stuck(batch) if not state.consultation]


def _name(state: TaskState) -> str:
    return state.duty.child if state.duty else state.task.id


def _message(states: Sequence[TaskState], text: str) -> WorkersSteered:
    return WorkersSteered(task_ids=tuple(each.task.id for each in states), text=redacted(text).strip())

"""Turning feedback on a project into messages for failed tasks, and revisions of landed ones."""

import re
from collections.abc import Callable, Sequence

from taskplane.core import events as e
from taskplane.core.answer_parsing import check_message_length
from taskplane.core.crossrepo.spec import Child, child_name, package_name
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.operations.projects.resume_policy import blocking_items
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import listed

Guidance = dict[str, list[str]]  # Texts, by task ID.
_NAME_AND_TEXT = re.compile(r"\s*([^\s=]+)\s*=(.*)", re.DOTALL)
_SPEC_CHANGED = "The scope or the criteria of your child have changed in the spec. Make the work meet them."


def read_guidance(batch: BatchState | None, written: Sequence[str]) -> Guidance:
    """A text without a name is for every failed task or, if there is none, for every landed child."""
    if not written:
        return {}
    failed, landed = (_failed_tasks(batch), _landed_tasks(batch)) if batch else ([], [])
    if not (batch and (failed or landed)):
        raise UserError(
            "--guidance is for tasks that have failed or landed, and this project has none",
            hint="leave it out; `taskplane orch-steer` reaches a running worker",
        )
    guidance: Guidance = {}
    for text in written:
        states, message = _addressees(failed, landed, text)
        check_message_length(message)
        for state in states:
            guidance.setdefault(state.id, []).append(message)
    return guidance


def ask_for_guidance(batch: BatchState, ask: Callable[[TaskState], str]) -> Guidance:
    """Ask for guidance on each failed task of a project that has children."""
    if not batch.crossrepo.spec.children:
        return {}
    return {state.id: [text] for state in _failed_tasks(batch) if (text := ask(state).strip())}


def guidance_events(batch: BatchState, guidance: Guidance, respecified: Sequence[Child]) -> list[e.Event]:
    texts, names = {id: list(own) for id, own in guidance.items()}, {child.name for child in respecified}
    for state in _landed_tasks(batch):
        if state.name in names:
            texts.setdefault(state.id, []).append(_SPEC_CHANGED)
    # A failed revision is tried again, as a failed task is. It may be all that is left of a spec's edit.
    failed = {state.id: state.failed_revision for state in batch.tasks.values() if state.id not in texts}
    events: list[e.Event] = [revision.request for revision in failed.values() if revision]
    for id, own in texts.items():
        text = redacted("\n\n".join(map(str.strip, own)))
        if batch.tasks[id].stage == "succeeded":
            events.append(e.RevisionRequested(task_id=id, text=text))
        else:
            events.append(e.WorkersSteered(task_ids=(id,), text=text))
    return events


def _addressees(failed: list[TaskState], landed: list[TaskState], text: str) -> tuple[list[TaskState], str]:
    every = [*failed, *landed]
    hint = f"start the guidance with `NAME=` for one of: {listed([state.name for state in every], most=30)}"
    if not (found := _NAME_AND_TEXT.fullmatch(text)):
        if not (states := failed or [state for state in landed if state.child_link or len(landed) == 1]):
            raise UserError("no task has failed, so the guidance must name the one to revise", hint=hint)
        return states, text
    name, message = found.groups()
    spellings = (child_name(name), package_name(name))
    if named := [state for state in every if state.name in spellings or name.upper() == state.id]:
        return named, message
    raise UserError(f"{name} has neither failed nor landed", hint=hint)


def _failed_tasks(batch: BatchState) -> list[TaskState]:
    return [state for state in blocking_items(batch) if isinstance(state, TaskState)]


def _landed_tasks(batch: BatchState) -> list[TaskState]:
    """Of a child's tasks, only the last takes feedback."""
    earlier = {state.id for states in batch.crossrepo.children().values() for state in states[:-1]}
    return [state for id, state in batch.tasks.items() if state.stage == "succeeded" and id not in earlier]

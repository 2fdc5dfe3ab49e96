"""Applying an event to a batch.

Each event has exactly one `case`, which makes all of its changes. Every `match` ends in `assert_never`, so
a new event without one fails the type check. Applying never decides anything, and reads nothing but the
state and the event, so a replay gives the same state under any later config or release.
"""

from collections.abc import Iterable
from typing import assert_never

from taskplane.core import events as e
from taskplane.core.reducer.decisions import apply_decision
from taskplane.core.reducer.lane_reports import apply_host_event, apply_report
from taskplane.core.reducer.outcomes import apply_outcome
from taskplane.core.reducer.requests import apply_request
from taskplane.core.reducer.workflow import apply_workflow_event
from taskplane.core.state.batch import BatchState

_PROGRESS = (e.CallProgressed, e.BoxesCounted, e.AttemptBegan, e.TurnBegan, e.TurnEnded)
INFORMATION = (e.Notified, e.NoteAdded)  # An idle batch stays idle after these.


def replay(events: Iterable[e.Event]) -> BatchState:
    start, *later = events
    assert isinstance(start, e.RunStarted)
    batch = BatchState(start)
    for event in later:
        apply(batch, event)
    return batch


def is_progress(event: e.Event) -> bool:
    """Whether the event only says how far a lane has got, so that no decision or action follows from it."""
    return isinstance(event, _PROGRESS)


def apply(batch: BatchState, event: e.Event) -> None:
    wakes = not isinstance(event, (*_PROGRESS, *INFORMATION, e.BatchRested))
    if not isinstance(event, INFORMATION):
        batch.updated_at = max(batch.updated_at, event.time)
    if wakes and batch.has_ended and not isinstance(event, e.DeadlineReached):
        batch.deadline.drop_if_past(event.time)

    if isinstance(event, e.RequestEvent):
        apply_request(batch, event)
    elif isinstance(event, e.DecisionEvent):
        apply_decision(batch, event)
    elif isinstance(event, e.LaneReport):
        apply_report(batch, event)
    elif isinstance(event, e.HostEvent):
        apply_host_event(batch, event)
    elif isinstance(event, e.EngineEvent):
        apply_outcome(batch, event)
    elif isinstance(event, e.WorkflowEvent):
        apply_workflow_event(batch, event)
    else:
        assert_never(event)

    if wakes:
        batch.idle = None
        if not batch.integration:
            batch.ended_at = None

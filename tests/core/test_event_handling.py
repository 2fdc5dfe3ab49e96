"""Every event has its handling, and a replay depends on nothing but the events."""

from dataclasses import replace
from typing import Literal, get_args
from unittest.mock import MagicMock

import pytest
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.reducer.apply import apply, replay
from taskplane.core.state_machine import step
from taskplane.views.narration import describe_event
from taskplane_supervisor.playbooks import PLAYBOOKS

pytestmark = pytest.mark.quick

EVENT_TYPES = get_args(get_args(e.Event)[0])
HANDLERS = {"state": lambda event: apply(MagicMock(updated_at=0), event), "narration": describe_event}


def is_handled(handler, event_type):
    """Its fields are mocks, so a `case` that takes it may fail in any way but that of `assert_never`."""
    fields = {name: MagicMock() for name, field in event_type.model_fields.items() if field.is_required()}
    try:
        handler(event_type.model_construct(**fields))
    except Exception as error:
        return "unreachable" not in str(error)
    return True


@pytest.mark.parametrize("handler", HANDLERS.values(), ids=HANDLERS)
def test_no_event_lacks_its_handling(handler):
    assert [event_type for event_type in EVENT_TYPES if not is_handled(handler, event_type)] == []


@pytest.mark.parametrize("handler", HANDLERS.values(), ids=HANDLERS)
@pytest.mark.parametrize(
    "group", ["RequestEvent", "DecisionEvent", "LaneReport", "HostEvent", "EngineEvent", "WorkflowEvent"]
)
def test_a_new_event_is_not_ignored_silently(monkeypatch, handler, group):
    class SomethingHappened(e.RunnerReport):
        type: Literal["something_happened"] = "something_happened"

    monkeypatch.setattr(e, group, getattr(e, group) | SomethingHappened)

    assert not is_handled(handler, SomethingHappened)


def test_a_changed_playbook_does_not_change_the_past(monkeypatch):
    sim = Simulation(task("A-1"))
    sim.end("A-1", "crashed")
    assert sim.batch.tasks["A-1"].handoff.crash == "crashed"

    monkeypatch.setitem(PLAYBOOKS, "crashed", replace(PLAYBOOKS["crashed"], warns_worker=False))

    assert vars(replay(sim.journal)) == vars(sim.batch)
    later = Simulation(task("A-1"))
    later.end("A-1", "crashed")
    assert later.batch.tasks["A-1"].handoff.crash == ""


def test_an_ending_that_recorded_no_flags_replays_as_it_was_first_applied():
    sim = Simulation(task("A-1"))
    sim.end("A-1", "crashed")
    released = [
        event.model_copy(update={"playbook_flags": None}) if isinstance(event, e.AttemptEnded) else event
        for event in sim.journal
    ]

    assert replay(released).tasks["A-1"].handoff.crash == "crashed"


def test_late_work_counts_once_however_it_is_worded(monkeypatch):
    sim = Simulation(task("A-1"))
    late = e.LateWorkSaved(task_id="A-1", attempt=1, node="alpha", branches={".": "saved/late"}, cost_usd=0)
    assert step(sim.batch, late)

    monkeypatch.setattr(e.LateWorkSaved, "__str__", lambda _: "other words")

    assert not step(sim.batch, late.model_copy(update={"time": 5}))
    assert step(sim.batch, late.model_copy(update={"node": "beta"}))


def test_later_events_do_not_change_a_snapshot():
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]))
    snapshot, events_so_far = sim.batch.snapshot(), list(sim.journal)

    sim.settle("A-1")
    sim.feed(e.TasksRequested(tasks=[task("B-1")], waves=[["B-1"]], staged_before="base", staged_commit="s"))

    assert vars(snapshot) == vars(replay(events_so_far)) != vars(sim.batch)

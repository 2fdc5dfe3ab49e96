import pytest
from core.views import status_of
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.models.usage import Usage

pytestmark = pytest.mark.quick


def spend(sim, id, usd):
    state = sim.batch.work_item(id)
    call = {
        "task_id": id,
        "attempt": state.last_attempt.number,
        "role": state.last_attempt.role,
        "agent": "x",
    }
    figures = {"usage": Usage(cost_usd=usd), "priced": True, "tool_calls": 0, "context_percent": None}
    sim.feed(e.CallStarted(**call, model="", steerable=False))
    sim.feed(e.CallEnded(**call, **figures, seconds=1, error=None, fault=None, retry_at=None, trace=None))


def test_a_merger_waits_for_the_budget_and_its_cost_counts(tmp_path):
    def with_budget(usd):
        return Simulation(task("A-1"), task("A-2"), clashes=[("A-1", "A-2")], budget={"batchUsd": usd})

    sim = with_budget(1)
    sim.settle("A-1")
    spend(sim, "A-2", 1)
    sim.settle("A-2")
    assert sim.batch.idle.phase == "paused" and sim.batch.tasks["A-2"].last_attempt.number == 1

    sim.feed(e.ConfigEdited(config=with_budget(2).batch.config))
    sim.feed(e.BatchResumed())
    spend(sim, "A-2", 0.25)
    sim.settle("A-2")

    status = status_of(sim, tmp_path)
    assert status.phase == "completed"
    assert (status.usage_by_role["merger"].cost_usd, status.cost_usd) == (0.25, 1.25)

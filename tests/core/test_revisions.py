"""What the core does with a request to revise a landed task, or to take one over."""

import pytest
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.reducer.apply import replay
from taskplane.core.request_validation import check_no_open_feedback, check_request, tasks_to_revert
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick


def landed(*tasks, **options):
    sim = Simulation(*tasks, **options)
    while running := sim.running():
        sim.settle(running[0])
    return sim


def revise(sim, id):
    check_request(sim.batch, request := e.RevisionRequested(task_id=id, text="Add an example"))
    sim.feed(request)
    sim.settle()


def test_a_revision_runs_its_task_alone_and_lands_after_the_earlier_work():
    sim = landed(task("A"), task("B", ["A"]), check=lambda _: [CheckResult(command="test", status="passed")])

    revise(sim, "A")
    assert sim.running() == ["A"] and sim.batch.statuses()["B"] == "succeeded"
    sim.settle("A")

    state = sim.batch.tasks["A"]
    assert (sim.batch.phase, state.verified, len(state.landed_merges)) == ("completed", True, 2)
    assert replay(sim.journal).tasks["A"].landed_merges == state.landed_merges


@pytest.mark.parametrize("policy", ["skip-dependents", "stop-all"])
def test_a_failed_revision_leaves_the_task_landed_and_stops_nothing(policy):
    sim = Simulation(
        task("A"), task("B"), task("C", ["A", "B"]), failure={"maxRetries": 0, "onTaskFailure": policy}
    )
    sim.settle("A")
    before, tip = sim.batch.tasks["A"].task, sim.branch
    revise(sim, "A")

    sim.settle("A", "crashed")

    state = sim.batch.tasks["A"]
    assert (state.stage, state.task, state.messages, sim.branch) == ("succeeded", before, [], tip)
    assert state.saved and state.failed_revision and sim.running() == ["B"]
    sim.settle("B")
    sim.settle("C")
    assert sim.batch.phase == "failed" and {*sim.batch.statuses().values()} == {"succeeded"}


def test_skipping_gives_up_only_the_revision():
    sim = landed(task("A"))
    revise(sim, "A")

    sim.feed(e.TaskSkipped(task_id="A"))
    sim.settle("A", "interrupted")

    assert (sim.batch.phase, sim.batch.statuses()) == ("completed", {"A": "succeeded"})


@pytest.mark.parametrize("stop", [e.BatchPaused(), e.BatchAborted()], ids=["paused", "aborted"])
def test_a_revision_runs_in_a_stopped_batch_and_nothing_else_does(stop):
    sim = Simulation(task("A"), task("B", ["A"]))
    sim.settle("A")
    sim.feed(stop)
    sim.settle("B", "stopped")

    revise(sim, "A")
    assert sim.running() == ["A"]
    sim.settle("A")

    assert sim.batch.idle and sim.batch.statuses() == {"A": "succeeded", "B": "pending"}
    assert len(sim.batch.tasks["A"].landed_revisions) == 1


def test_an_open_revision_keeps_the_branch_from_delivery_and_rejection():
    sim = landed(task("A"), task("B", ["A"]))
    revise(sim, "B")

    with pytest.raises(UserError, match="revision of B is not finished"):
        check_no_open_feedback(sim.batch)
    with pytest.raises(UserError, match="revision of B is not finished"):
        tasks_to_revert(sim.batch, sim.batch.tasks["A"])
    with pytest.raises(UserError, match="being revised already"):
        revise(sim, "B")


def test_a_task_that_has_not_landed_cannot_be_revised():
    with pytest.raises(UserError, match="has not landed; it is running"):
        revise(Simulation(task("A")), "A")


def test_a_failed_task_that_is_taken_over_gets_a_lane_at_once():
    sim = Simulation(task("A"), task("B"), lanes=1, failure={"maxRetries": 0})
    sim.settle("A", "crashed")

    sim.feed(e.TakeOverRequested(task_id="A", tool="shell"))

    assert sorted(sim.running()) == ["A", "B"]

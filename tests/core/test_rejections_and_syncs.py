"""Rejections and syncs pass through the merge queue, and have no worker to go back to."""

import pytest
from core.views import output_of
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.request_validation import check_no_open_feedback, check_request
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick


def red_if(is_red):
    return lambda tree: [CheckResult(command="test", status="failed" if is_red(tree) else "passed")]


def request(sim, event):
    check_request(sim.batch, event)
    sim.feed(event)
    sim.settle()


def rejection(id):
    removal = e.TaskRemoval(merges={}, undo={}, redo={".": f"{id} again"})
    return e.TaskRejected(id=f"reject-{id}", task_id=id, reason="No", removals={id: removal})


def sync(id="sync"):
    return e.SyncRequested(id=id, ref="main", commits={".": "main"}, work={".": "main"})


def test_a_rejection_that_breaks_the_checks_is_held_until_what_needs_the_work_is_rejected_too(tmp_path):
    sim = Simulation(task("A-1"), task("A-2"), check=red_if(lambda tree: "A-2" in tree and "A-1" not in tree))
    sim.settle("A-1")
    sim.settle("A-2")

    request(sim, rejection("A-1"))

    output = output_of(sim, tmp_path)
    assert "breaks the merged tree" in output and "orch-retry reject-A-1" in " ".join(output.split())
    assert sim.batch.idle.phase == "paused" and sim.batch.operator_merges["reject-A-1"].stage == "held"
    assert sim.batch.statuses()["A-1"] == "succeeded" and sim.landed() == ["A-1", "A-2"]
    with pytest.raises(UserError, match="A-1 is rejected, and still on"):
        check_no_open_feedback(sim.batch)

    request(sim, rejection("A-2"))
    request(sim, e.TaskRetried(task_id="reject-A-1"))

    assert sim.batch.statuses() == {"A-1": "failed", "A-2": "failed"} and sim.batch.idle.phase == "failed"
    assert sim.landed() == ["reject-A-2", "reject-A-1"]


def test_a_base_that_breaks_the_work_is_held_and_can_be_given_up():
    sim = Simulation(task("A-1"), check=red_if(lambda tree: "sync" in tree))
    sim.settle("A-1")

    request(sim, sync())

    assert (
        sim.batch.idle.phase == "paused"
        and "breaks the merged tree" in sim.batch.operator_merges["sync"].reason
    )
    with pytest.raises(UserError, match="sync has no worker"):
        request(sim, e.TaskRetried(task_id="sync", fresh=True))
    request(sim, e.TaskSkipped(task_id="sync"))
    assert sim.batch.idle.phase == "completed" and sim.landed() == ["A-1"]


def test_a_paused_batch_gets_the_merger_once_and_starts_no_worker():
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]), clashes=[("A-1", "sync")])
    request(sim, e.BatchPaused())
    sim.settle("A-1")
    assert sim.batch.idle.phase == "paused"

    request(sim, sync())
    with pytest.raises(UserError, match="bringing in main already"):
        request(sim, sync("sync-2"))
    sim.settle("sync")

    assert sim.landed() == ["A-1", "sync"] and sim.batch.idle.phase == "paused"
    started = [(each.task_id, each.role) for each in sim.journal if isinstance(each, e.TaskAssigned)]
    assert started == [("A-1", "worker"), ("sync", "merger")]


def held_dependent():
    """A-2 builds on A-1, and is held in the queue for a conflict."""
    tasks = task("A-1"), task("A-2", after=["A-1"])
    sim = Simulation(*tasks, clashes=[("A-1", "A-2")], supervisor={"autonomy": "interactive"})
    sim.settle("A-1")
    sim.settle("A-2")
    assert sim.batch.tasks["A-2"].stage == "held"
    return sim


@pytest.mark.parametrize("order", [1, -1], ids=["skipped after the rejection", "skipped before it"])
def test_a_retry_does_not_land_a_task_without_the_rejected_one_that_it_builds_on(order):
    sim = held_dependent()
    for event in [rejection("A-1"), e.TaskSkipped(task_id="A-2")][::order]:
        request(sim, event)

    request(sim, e.TaskRetried(task_id="A-2"))

    assert sim.landed() == ["reject-A-1"] and sim.batch.statuses() == {"A-1": "failed", "A-2": "blocked"}


def test_a_task_that_a_rejection_sent_back_gets_its_worker_also_after_a_skip_and_a_retry():
    sim = held_dependent()
    for event in (rejection("A-1"), e.TaskSkipped(task_id="A-2"), e.TaskRetried(task_id="A-1")):
        request(sim, event)
    sim.settle("A-1")

    request(sim, e.TaskRetried(task_id="A-2"))

    assert sim.running() == ["A-2"] and sim.batch.tasks["A-2"].last_attempt.role == "worker"

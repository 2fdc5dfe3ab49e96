"""What a failure does to the rest of the batch, and what lets the batch continue."""

import pytest
from core.views import output_of
from support.simulation import Simulation, task

from taskplane.core import actions as a
from taskplane.core import events as e
from taskplane.core.request_validation import check_request
from taskplane.core.wanted_actions import wanted_actions
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick


def test_stop_all_ends_the_other_workers_and_resume_needs_force():
    sim = Simulation(task("A-1"), task("A-2"), failure={"maxRetries": 0, "onTaskFailure": "stop-all"})
    sim.settle("A-1", "crashed")
    assert wanted_actions(sim.batch) == [a.RunAttempt("A-2", attempt=1, lane=2, grace=0)]
    sim.settle("A-2", "stopped")
    assert sim.batch.idle.phase == "stopped" and sim.batch.tasks["A-2"].saved.work == {".": "A-2@1"}

    with pytest.raises(UserError, match="was stopped") as refusal:
        check_request(sim.batch, e.BatchResumed())
    assert refusal.value.exit_code == 2 and "orch-resume --force" in refusal.value.hint
    check_request(sim.batch, forced := e.BatchResumed(force=True))
    sim.feed(forced)
    sim.settle("A-2")

    assert sim.batch.statuses() == {"A-1": "failed", "A-2": "succeeded"} and sim.batch.idle.phase == "failed"


def with_unresolved_conflict(policy):
    """The merger of A-2 has crashed twice, and A-3 is still at work."""
    failure = {"onMergeFailure": policy, "abortGracePeriod": 7}
    sim = Simulation(*map(task, ["A-1", "A-2", "A-3"]), clashes=[("A-1", "A-2")], failure=failure)
    sim.settle("A-1")
    sim.settle("A-2")
    for _ in range(2):
        assert not sim.batch.abort
        sim.settle("A-2", "crashed")
    return sim


def test_on_merge_failure_abort_ends_the_batch(tmp_path):
    sim = with_unresolved_conflict("abort")
    assert wanted_actions(sim.batch) == [a.RunAttempt("A-3", attempt=1, lane=3, grace=7)]
    sim.settle("A-3", "stopped")

    assert sim.batch.idle.phase == "stopped" and sim.batch.tasks["A-3"].saved.work == {".": "A-3@1"}
    assert "Aborting: the conflict of A-2 is unresolved (onMergeFailure)" in output_of(sim, tmp_path)


def test_on_merge_failure_pause_lets_the_other_tasks_land():
    sim = with_unresolved_conflict("pause")
    sim.settle("A-3")

    assert sim.batch.statuses() == {"A-1": "succeeded", "A-2": "held", "A-3": "succeeded"}
    assert sim.batch.idle.phase == "paused"


def test_an_abort_after_a_failed_git_command_still_saves_the_work():
    sim = Simulation(task("A-1"))
    sim.end("A-1")
    for action in ("BuildStack", "SaveWork"):
        sim.feed(e.ActionFailed(action=action, reason="git failed"))
    sim.settle()
    assert sim.batch.idle.phase == "paused" and not sim.batch.tasks["A-1"].saved

    check_request(sim.batch, abort := e.BatchAborted())
    sim.feed(abort)
    sim.settle()

    assert sim.batch.idle.phase == "stopped" and sim.batch.tasks["A-1"].saved.work == {".": "A-1@1"}


def test_when_every_task_fails_no_integration_is_offered(tmp_path):
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]), failure={"maxRetries": 0})
    sim.settle("A-1", "crashed")

    output = output_of(sim, tmp_path)
    assert sim.batch.idle.phase == "failed"
    assert "0 of 2 landed" in output and "orch-integrate" not in output

import pytest
from core.test_merge_queue import BROKEN, NO_SETUP, PASSED, failed
from core.views import output_of, status_of
from support.simulation import Simulation, task

from taskplane.core import events as e

pytestmark = pytest.mark.quick


def proven_checks():
    return tuple(Simulation(task("A-1"), check=lambda tree: [PASSED]).batch.proven_checks)


@pytest.mark.parametrize("result", [failed("old"), BROKEN, NO_SETUP], ids=["red", "broken", "setup"])
def test_a_base_that_fails_stops_the_batch_before_any_agent(result, tmp_path):
    result = result.model_copy(update={"output": "the cause\n", "log": "checks.log"})
    sim = Simulation(task("A-1"), check=lambda tree: [result], supervisor={"notify": "true"})
    sim.settle()
    assert (sim.batch.idle.phase, sim.batch.tasks["A-1"].last_attempt.number) == ("paused", 0)
    assert sim.batch.notifications.sent == 1 and not status_of(sim, tmp_path).verified
    output = output_of(sim, tmp_path)
    assert "the cause" in output and "logs/checks.log" in output and "--allow-red-base" in output


def test_a_resume_checks_the_base_again_before_any_agent():
    results = [failed("old")]
    sim = Simulation(task("A-1"), check=lambda tree: results)
    sim.settle()
    sim.feed(e.BatchResumed())
    assert not sim.running()
    results[:] = [PASSED]
    sim.settle()
    assert sim.running() == ["A-1"]


def test_once_allowed_an_old_failure_lands_unverified_and_its_fix_verified(tmp_path):
    def check(tree):
        return [PASSED if "A-3" in tree else failed("old", *tree & {"A-2"})]

    sim = Simulation(*map(task, ["A-1", "A-2", "A-3"]), check=check, failure={"maxRetries": 0})
    sim.settle()
    sim.feed(e.BatchResumed(allow_red_base=True))
    sim.settle()
    sim.restart()
    for id in sim.running():
        sim.settle(id)
    tasks = status_of(sim, tmp_path).tasks
    outcomes = [(each.status, each.verified) for each in tasks]
    assert outcomes == [("succeeded", False), ("failed", None), ("succeeded", True)]


def test_proven_checks_run_concurrently_with_the_workers_and_a_red_base_then_starts_no_more():
    tasks = task("A-1"), task("A-2")
    sim = Simulation(*tasks, lanes=1, check=lambda tree: [failed("old")], proven=proven_checks())
    assert (sim.running(), sim.checked) == (["A-1"], [])
    sim.settle()
    sim.settle("A-1")
    assert sim.batch.statuses() == {"A-1": "held", "A-2": "pending"} and sim.batch.idle.phase == "paused"
    assert not sim.batch.proven_checks


def test_a_task_that_was_under_way_and_makes_the_checks_green_lets_the_batch_continue():
    def check(tree):
        return [PASSED if "A-2" in tree else failed()]

    sim = Simulation(*map(task, ["A-1", "A-2", "A-3"]), lanes=2, check=check, proven=proven_checks())
    sim.settle()
    sim.settle("A-1")
    assert sim.running() == ["A-2"]
    sim.settle("A-2")
    assert (sim.landed(), sim.running()) == (["A-2", "A-1"], ["A-3"])
    assert [(state.verified, state.last_attempt.number) for state in sim.batch.tasks.values()][:2] == [
        (True, 1)
    ] * 2


def test_another_setup_has_to_be_proven_again():
    sim = Simulation(
        task("A-1"), check=lambda tree: [failed()], proven=proven_checks(), worktrees={"setup": ["install"]}
    )
    assert not sim.running()


def test_a_failure_that_appears_after_a_landing_is_not_blamed_on_the_base(tmp_path):
    results = [PASSED]
    sim = Simulation(task("A-1"), task("A-2"), task("A-3"), lanes=1, check=lambda tree: results)
    sim.settle("A-1")
    results[:] = [failed("dated")]
    sim.feed(e.SettingsChanged(config=sim.batch.config))
    sim.settle()
    sim.settle("A-2", "stopped")

    status, output = status_of(sim, tmp_path), output_of(sim, tmp_path)
    assert (status.phase, status.base_failures, status.verified) == ("paused", [], False)
    assert "dated" in status.branch_failures[0]
    assert "Checks fail on the orch branch" in output and "on the base" not in output

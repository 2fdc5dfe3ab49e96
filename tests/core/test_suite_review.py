import pytest
from core.test_merge_queue import PASSED, failed, red_with
from support.simulation import Simulation, task

from taskplane.core import events as e

pytestmark = pytest.mark.quick


def silencing(*ids, **options):
    """A-1 passes only because it changed a test."""
    sim = Simulation(*map(task, ids), check=red_with("old-A-1"), test_editors=["A-1"], **options)
    for id in ids:
        sim.end(id)
    sim.settle()
    return sim


def test_a_change_that_the_old_tests_accept_costs_one_more_check_and_no_call():
    sim = Simulation(task("A-1"), check=red_with(), test_editors=["A-1"])
    sim.settle("A-1")
    assert sim.checked == ["base", "base+A-1", "base+A-1+old-A-1"]
    assert (sim.landed(), sim.batch.tasks["A-1"].last_attempt.number) == (["A-1"], 1)


def test_a_task_that_fails_with_its_own_tests_too_is_not_reviewed():
    sim = Simulation(task("A-1"), check=red_with("A-1"), test_editors=["A-1"])
    sim.settle("A-1")
    assert (sim.batch.tasks["A-1"].last_attempt.role, sim.remedies()) == ("worker", ["restart"])


def test_the_others_land_during_the_review_and_an_approved_task_needs_no_worker():
    sim = silencing("A-0", "A-1", "A-2")
    assert (sim.landed(), sim.batch.lanes) == (["A-0", "A-2"], {4: "A-1"})
    sim.review("A-1", "APPROVE")
    sim.restart()
    sim.settle("A-1")
    state = sim.batch.tasks["A-1"]
    assert (state.stage, state.verified, state.last_attempt.number, state.retries) == (
        "succeeded",
        True,
        2,
        0,
    )


@pytest.mark.parametrize("verdict", ["REVISE", "REJECT"])
def test_without_approval_it_goes_back_to_its_worker(verdict):
    sim = silencing("A-1")
    sim.review("A-1", verdict)
    sim.settle("A-1")
    state = sim.batch.tasks["A-1"]
    assert (state.stage, state.last_attempt.role, state.retries, sim.landed()) == ("running", "worker", 1, [])
    assert (
        state.handoff.rejection.verdict.summary == "the summary"
        and "test_it.py" in state.handoff.rejection.reason
    )


@pytest.mark.parametrize("outcome", ["crashed", "no_verdict", "gave_up"])
def test_a_reviewer_that_fails_twice_holds_the_task_and_lands_nothing(outcome):
    sim = silencing("A-1")
    sim.settle("A-1", "interrupted")
    sim.settle("A-1", outcome)
    sim.settle("A-1", outcome)
    state = sim.batch.tasks["A-1"]
    assert (state.hold, state.last_attempt.number, sim.landed(), bool(state.saved)) == ("review", 4, [], True)

    sim.feed(e.QuestionAnswered(id="Q1", choice="merge"))
    sim.settle()
    assert (state.last_attempt.role, sim.landed()) == ("reviewer", [])


def test_removing_a_test_that_fails_on_the_base_needs_a_review_too():
    def check(tree):
        return [PASSED if tree == {"A-1"} else failed("old")]

    sim = Simulation(task("A-1"), check=check, test_editors=["A-1"], verification={"mode": "permissive"})
    sim.settle("A-1")
    assert (sim.batch.tasks["A-1"].last_attempt.role, sim.landed()) == ("reviewer", [])

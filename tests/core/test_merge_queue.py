import pytest
from core.views import output_of
from support.simulation import Simulation, task

from taskplane.core.models.check_results import CheckResult, evaluate

pytestmark = pytest.mark.quick

PASSED = CheckResult(command="test", status="passed")
BROKEN = CheckResult(command="test", status="broken")
PERMISSIVE = {"mode": "permissive"}
NO_SETUP = CheckResult(command="install", status="broken", is_setup=True)


def failed(*names, count=9, cut=False):
    return CheckResult(command="test", status="failed", failed_tests=names, test_count=count, cut_short=cut)


def red_with(*culprits):
    return lambda tasks: [failed(*sorted(tasks & {*culprits})) if tasks & {*culprits} else PASSED]


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (PASSED, PASSED, "verified"),
        (failed(), PASSED, "verified"),
        (NO_SETUP, PASSED, "verified"),
        (failed("a", "b"), failed("a"), "known_failures"),
        (failed("a"), failed("a", count=1), "unverified"),
        (failed("a", cut=True), failed("a", cut=True), "unverified"),
        (failed("a", count=1, cut=True), failed("b"), "unverified"),
        (failed("b", cut=True), failed("a", count=1, cut=True), "red"),
        (failed("a", cut=True), failed("a", "b", cut=True), "red"),
        (NO_SETUP, failed(), "inconclusive"),
        (PASSED, BROKEN.model_copy(update={"broken_below": True}), "inconclusive"),
        (failed(), failed(), "unverified"),
        (failed(), failed("a"), "unverified"),
        (BROKEN, failed(), "unverified"),
        (BROKEN, BROKEN, "inconclusive"),
        (NO_SETUP, NO_SETUP, "inconclusive"),
        (PASSED, failed(), "red"),
        (PASSED, BROKEN, "red"),
        (PASSED, NO_SETUP, "red"),
        (failed("a"), failed("a", "b"), "red"),
        (failed("a"), failed(), "red"),
        (failed(), BROKEN, "red"),
    ],
)
def test_only_a_new_failure_is_blamed_and_only_a_pass_is_green(before, after, kind):
    assert evaluate([after], [before], strict=False).kind == kind
    assert evaluate([after], [before], strict=True).kind == (
        kind if kind in ("verified", "red") else "inconclusive"
    )


@pytest.mark.parametrize("bad", range(16))
def test_a_red_stack_is_bisected_and_nothing_is_checked_twice(bad):
    ids = [f"A-{n}" for n in range(16)]
    sim = Simulation(*map(task, ids), lanes=16, check=red_with(ids[bad]), failure={"maxRetries": 0})
    for id in ids:
        sim.end(id)
    sim.settle()
    assert sim.landed() == [id for id in ids if id != ids[bad]]
    # The base, the whole stack, four halvings, and what lay above the culprit.
    assert len(set(sim.checked)) == len(sim.checked) <= 7


def test_newcomers_do_not_overtake_a_task_that_was_passed_over():
    sim = Simulation(*map(task, ["A-1", "A-2", "A-3"]), check=red_with("A-1"), clashes=[("A-1", "A-2")])
    sim.end("A-1")
    sim.end("A-2")
    while not sim.batch.queue.stack:
        sim.feed(sim.perform(sim.chores()[0]))
    sim.end("A-3")
    sim.settle()
    assert sim.landed() == ["A-2", "A-3"]  # With no merger, as its rival never landed.


def test_conflicts_in_one_file_take_turns_beside_the_workers():
    ids = ["A-1", "A-2", "A-3", "A-4"]
    sim = Simulation(*map(task, ids), lanes=3, clashes=[("A-1", "A-2"), ("A-1", "A-3"), ("A-2", "A-3")])
    for id in ids[:3]:
        sim.settle(id)
    assert sim.batch.lanes == {1: "A-4", 4: "A-2"}
    sim.settle("A-4")
    sim.settle("A-2")
    sim.settle("A-3")
    assert sim.landed() == ["A-1", "A-4", "A-2", "A-3"]


@pytest.mark.parametrize("result", [failed(), BROKEN], ids=["failed", "broken"])
def test_a_task_that_keeps_breaking_the_tree_fails_within_max_retries(result):
    sim = Simulation(task("A-1"), check=lambda tree: [result if tree else PASSED], failure={"maxRetries": 1})
    sim.settle("A-1")
    sim.settle("A-1")
    sim.settle("A-1", "crashed")  # The supervisor crashes, so no third worker starts.

    state = sim.batch.tasks["A-1"]
    assert sim.remedies() == ["restart", "guide", "fail"] and sim.batch.idle.phase == "failed"
    assert "breaks the merged tree: `test`" in state.reason
    assert sim.landed() == [] and state.saved.work == {".": "A-1@2"}


def test_each_landing_is_the_next_baseline():
    def check(tree):
        """A-1 fixes a test that fails on the base, and A-2 breaks it again."""
        return [PASSED if tree == {"A-1"} else failed("old")]

    sim = Simulation(
        task("A-1"),
        task("A-2", after=["A-1"]),
        check=check,
        failure={"maxRetries": 0},
        verification=PERMISSIVE,
    )
    sim.settle("A-1")
    sim.settle("A-2")
    assert sim.batch.statuses() == {"A-1": "succeeded", "A-2": "failed"}


def test_a_resolution_that_breaks_the_checks_goes_back_to_the_worker():
    sim = Simulation(task("A-1"), task("A-2"), check=red_with("A-2"), clashes=[("A-1", "A-2")])
    for id in ("A-1", "A-2", "A-2"):  # The last is its merger.
        sim.settle(id)

    state = sim.batch.tasks["A-2"]
    assert state.last_attempt.role == "worker" and state.handoff.rejection and state.work == {".": "A-2@1"}


def test_with_no_retry_left_such_a_resolution_holds_its_task_and_calls_no_agent_again(tmp_path):
    options = {"check": red_with("A-2"), "clashes": [("A-1", "A-2")], "failure": {"maxRetries": 0}}
    sim = Simulation(task("A-1"), task("A-2"), **options)
    sim.settle("A-1")
    sim.settle("A-2")
    sim.settle("A-2")  # Its merger.

    output, state = output_of(sim, tmp_path), sim.batch.tasks["A-2"]
    assert "in file" in output and "the merger's resolution breaks the merged tree" in output
    assert sim.batch.statuses() == {"A-1": "succeeded", "A-2": "held"} and sim.batch.idle.phase == "paused"
    assert sim.landed() == ["A-1"] and state.saved.work == {".": "A-2@1"} and state.last_attempt.number == 2

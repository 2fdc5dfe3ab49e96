import random

import pytest
from support.simulation import Simulation, task

from taskplane.batch import actions as a
from taskplane.batch import events as e
from taskplane.batch.checks import CheckResult, judge
from taskplane.batch.state import Batch

PASSED = CheckResult(command="test", status="passed")
BROKEN = CheckResult(command="test", status="broken")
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
        (failed("a", "b"), failed("a"), "verified"),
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
    assert judge([after], [before], strict=False).kind == kind
    assert judge([after], [before], strict=True).kind == ("inconclusive" if kind == "unverified" else kind)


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


def test_under_strict_one_task_that_cannot_be_verified_holds_no_other():
    def check(tree):
        return [failed("old", count=1 if "A-2" in tree else 9)]

    sim = Simulation(*map(task, ["A-1", "A-2", "A-3"]), check=check, verification={"mode": "strict"})
    for id in sim.running():
        sim.end(id)
    sim.settle()
    assert sim.batch.statuses() == {"A-1": "succeeded", "A-2": "held", "A-3": "succeeded"}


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


@pytest.mark.parametrize("seed", range(300))
def test_every_landing_is_of_a_checked_commit_with_no_new_failure(seed):
    """Random graphs, bad tasks and pairs, conflicts, crashes, restarts, late reports and interference."""
    rng = random.Random(seed)
    ids = [f"A-{n}" for n in range(rng.randint(1, 12))]
    tasks = [task(id, after=rng.sample(ids[:n], min(n, rng.randint(0, 2)))) for n, id in enumerate(ids)]

    def some():
        return set(rng.sample(ids, min(len(ids), rng.randint(1, 2))))

    # Each group of tasks, once whole, breaks the test or mends it again; some tests fail on the base.
    suite = {
        f"t{n}": (rng.random() < 0.5, [some() for _ in range(rng.randint(1, 3))])
        for n in range(rng.randint(0, 4))
    }

    def failing(tree):
        return {
            name
            for name, (red, groups) in suite.items()
            if (red + sum(group <= tree for group in groups)) % 2
        }

    sim = Simulation(
        *tasks,
        lanes=rng.randint(1, 6),
        check=lambda tree: [failed(*failing(tree)) if failing(tree) else PASSED],
        clashes=[some() for _ in range(rng.randint(0, 3))],
        verification={"mode": rng.choice(["strict", "permissive"])},
        failure={"maxRetries": rng.randint(0, 2)},
    )
    outcomes = []
    for step in range(3000):
        stormy, before = step < 150, sim.branch
        if stormy and rng.random() < 0.15:
            interfere(sim, rng, outcomes)
        elif actions := a.wanted_actions(sim.batch):
            action = rng.choice(actions)
            if isinstance(action, a.RunAttempt):
                luck = ["finished"] * 6 + ["crashed", "gave_up", "interrupted"] * stormy
                outcomes.append(sim.ending(action.task_id, rng.choice(luck)))
            else:
                outcomes.append(sim.perform(action))
            if stormy and rng.random() < 0.1:
                outcomes.pop()
                sim.restart()  # The engine died before it could journal the outcome.
            else:
                sim.feed(outcomes[-1])
        elif not stormy and sim.batch.paused:
            sim.feed(e.BatchResumed())
        elif not stormy:
            break
        if sim.branch != before:
            assert sim.branch in sim.checked and sim.branch.startswith(f"{before}+")
            assert failing({*sim.landed()}) <= failing({*before.split("+")})

    statuses, landed = sim.batch.statuses(), sim.landed()
    assert sim.batch.rest and not {"running", "merging"} & {*statuses.values()}
    assert sorted(landed) == sorted(id for id in ids if statuses[id] == "succeeded")
    for n, id in enumerate(landed):
        assert all(
            other in landed[:n] or statuses[other] == "skipped"
            for other in sim.batch.tasks[id].task.dependencies
        )
    tree = set()
    for event in sim.journal:
        if isinstance(event, e.TaskLanded):
            tree.add(event.task_id)
        elif isinstance(event, e.MergeRejected):
            assert failing(tree | {event.task_id}) - failing(tree), "an innocent task was blamed"
    assert vars(Batch.replay(sim.journal)) == vars(sim.batch)


def interfere(sim, rng, outcomes):
    id = rng.choice(list(sim.batch.tasks))
    stage = sim.batch.tasks[id].stage
    choices = [e.BatchPaused(), e.BatchResumed(), e.SettingsChanged(config=sim.batch.config)]
    choices += [
        old for old in outcomes[-5:] if isinstance(old, e.AttemptEnded | e.StackChecked | e.StackLanded)
    ]
    if stage in ("failed", "held"):
        choices.append(e.TaskRetried(task_id=id, fresh=rng.random() < 0.5))
    if stage != "succeeded" and not sim.batch.queue.is_landing(id):
        choices.append(e.TaskSkipped(task_id=id))
    sim.feed(rng.choice(choices))

from functools import partial
from itertools import combinations

import pytest
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.scheduling.file_scopes import source_files
from taskplane.core.scheduling.start_rules import StartRules
from taskplane.views.narration import describe_event

pytestmark = pytest.mark.quick
Exclusive = partial(Simulation, assignment={"strategy": "exclusive"})


@pytest.mark.parametrize(("schedule", "running"), [("eager", ["A-2", "B-1"]), ("waves", ["B-1"])])
def test_only_the_waves_schedule_waits_for_the_whole_wave(schedule, running):
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]), task("B-1"), schedule=schedule)
    sim.settle("A-1")
    assert sim.running() == running


def test_a_merging_task_frees_its_lane_but_not_its_dependents():
    sim = Simulation(task("A-1"), task("A-2", after=["A-1"]), task("B-1"), lanes=1)
    sim.end("A-1")
    assert sim.running() == ["B-1"]


@pytest.mark.parametrize(("weights", "first"), [({}, "C-1"), ({"L": 1}, "B-1")])
def test_the_heaviest_remaining_chain_goes_first(weights, first):
    tasks = task("A-1"), task("B-1"), task("B-2", after=["B-1"]), task("C-1", size="L")
    assert Simulation(*tasks, lanes=1, assignment={"sizeWeights": weights}).running() == [first]


def test_scope_edges_count_towards_a_chain():
    tasks = task("A-1"), task("B-1", scope=["x.py"]), task("B-2", scope=["x.py"])
    assert Exclusive(*tasks, lanes=1).running() == ["B-1"]


def test_a_free_file_is_not_kept_for_a_task_that_cannot_start():
    shared = {"scope": ["x.py"]}
    sim = Exclusive(
        task("A-1"), task("A-2", after=["A-1"], **shared), task("B-1"), task("B-2", after=["B-1"], **shared)
    )
    sim.settle("B-1")
    sim.settle("A-1")
    assert sim.running() == ["B-2"]


def test_a_task_that_is_to_go_on_from_its_work_keeps_its_file():
    shared = {"scope": ["x.py"]}
    sim = Exclusive(task("A-1", **shared), task("B-1"), task("B-2", after=["B-1"], size="L", **shared))
    sim.settle("B-1")
    sim.settle("A-1", "crashed")
    assert sim.running() == ["A-1"]


def test_the_task_that_others_depend_on_gets_a_shared_file_first():
    tasks = task("A-1", scope=["x.py"]), task("A-2", scope=["x.py"]), task("A-3", after=["A-2"])
    assert Exclusive(*tasks).running() == ["A-2"]


@pytest.mark.parametrize(
    ("strategy", "count"), [("exclusive", 1), ("affinity-first", 2), ("load-balanced", 2), ("round-robin", 2)]
)
def test_a_shared_source_file_orders_tasks_only_under_exclusive(strategy, count):
    tasks = task("A-9", scope=["./src/x.py"]), task("A-10", scope=["src/x.py"])
    sim = Simulation(*tasks, assignment={"strategy": strategy})
    assert len(sim.running()) == count and "A-9" in sim.running()


@pytest.mark.parametrize(
    "entry",
    [
        "src/",
        "src",
        "src/*.py",
        "src/{a,b}.py",
        "README.md",
        "a.TXT",
        "docs/conf.py",
        "uv.lock",
        "package-lock.json",
        "go.sum",
    ],
)
def test_folders_globs_prose_and_lock_files_order_nothing(entry):
    assert not source_files(task("A-1", scope=[entry]))


@pytest.mark.parametrize(
    "entry", ["Makefile", "app/[id]/page.tsx", ".gitignore", "package.json", "src/clock.py"]
)
def test_a_named_source_file_does(entry):
    assert source_files(task("A-1", scope=[entry])) == {entry}


def test_a_scope_edge_lapses_behind_a_failure_but_never_lets_two_edit_at_once():
    shared = {"scope": ["x.py"]}
    sim = Exclusive(
        task("A-1", **shared),
        task("A-2", after=["A-1"], **shared),
        task("B-1"),
        task("B-2", after=["B-1"], **shared),
    )
    sim.settle("B-1")
    assert sim.running() == ["A-1"]
    sim.settle("A-1", "gave_up")
    assert sim.running() == ["B-2"]
    sim.feed(e.TaskRetried(task_id="A-1"))
    assert sim.running() == ["B-2"]
    sim.settle("B-2")
    assert sim.running() == ["A-1"]


@pytest.mark.parametrize(
    ("policy", "landed", "phase"),
    [
        ("skip-dependents", ["B-1", "B-2"], "failed"),
        ("stop-wave", ["B-1"], "stopped"),
        ("stop-all", [], "stopped"),
    ],
)
def test_what_a_failure_stops(policy, landed, phase):
    tasks = task("A-1"), task("A-2", after=["A-1"]), task("B-1"), task("B-2", after=["B-1"])
    sim = Simulation(*tasks, lanes=1, failure={"onTaskFailure": policy})
    sim.settle("A-1", "gave_up")
    while sim.running():
        sim.settle(sim.running()[0])
    assert [id for id, status in sim.batch.statuses().items() if status == "succeeded"] == landed
    assert (sim.batch.phase, sim.batch.statuses()["A-2"]) == (phase, "blocked")


def test_a_late_or_repeated_report_changes_nothing():
    sim = Simulation(task("A-1"))
    sim.settle("A-1", "crashed")
    call = e.CallStarted(
        task_id="A-1", attempt=2, offset=9, role="worker", agent="x", model="", steerable=False
    )
    sim.feed(call)
    before = list(sim.journal)
    sim.feed(call)
    sim.feed(e.AttemptEnded(task_id="A-1", attempt=1, outcome="finished", commits={".": "late"}))
    assert sim.journal == before and sim.running() == ["A-1"]


def test_a_task_that_keeps_losing_its_lane_ends():
    sim = Simulation(task("A-1"), failure={"maxRetries": 0})
    while sim.running():
        sim.settle("A-1", "interrupted")
    assert (sim.batch.phase, sim.batch.tasks["A-1"].last_attempt.number) == ("failed", 11)


@pytest.mark.parametrize("schedule", ["waves", "eager"])
def test_the_waves_schedule_names_each_wave_as_it_ends(schedule):
    tasks = task("A-1"), task("A-2", after=["A-1"]), task("B-1")
    sim = Simulation(*tasks, schedule=schedule)

    def lines():
        return [describe_event(event) for event in sim.journal if isinstance(event, e.WaveEnded)]

    sim.settle("A-1")
    assert lines() == []
    sim.feed(e.TaskSkipped(task_id="B-1"))
    sim.settle("B-1", "stopped")
    sim.settle("A-2")

    ended = ["Wave 1 of 2 has ended: A-1 landed; B-1 did not land", "Wave 2 of 2 has ended: A-2 landed"]
    assert lines() == (ended if schedule == "waves" else [])


def test_a_task_that_shares_a_file_comes_last_but_takes_an_idle_lane():
    tasks = task("A-1", scope=["x.py"], size="L"), task("A-2", scope=["x.py"], size="L"), task("B-1")
    sim = Simulation(*tasks, lanes=2)
    assert sim.running() == ["A-1", "B-1"]

    sim.settle("B-1")

    assert sim.running() == ["A-1", "A-2"]
    assert sim.batch.tasks["A-2"].shared_files == {"x.py": {"A-1"}}


@pytest.mark.parametrize(("conflicts", "running"), [(True, 1), (False, 2)])
def test_tasks_take_turns_at_a_file_once_it_has_nearly_always_conflicted(conflicts, running):
    ids = [f"A-{number}" for number in range(1, 9)]
    clashes = combinations(ids, 2) if conflicts else ()
    sim = Simulation(*(task(id, scope=["x.py"]) for id in ids), lanes=2, clashes=clashes)

    while len(sim.landed()) < 6:
        sim.settle(max(sim.running(), key=lambda id: sim.batch.tasks[id].last_attempt.role == "merger"))

    assert len(sim.running()) == running
    assert ("nearly always" in StartRules(sim.batch).reason(sim.batch.tasks["A-8"])) == conflicts
    assert list(sim.batch.overlaps.recent(now=0)) == ["x.py"] and not sim.batch.overlaps.recent(now=10**10)

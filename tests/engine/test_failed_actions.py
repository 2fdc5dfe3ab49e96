"""An action that raises, or whose batch changes while it runs, does not end the engine."""

from copy import deepcopy

import anyio
import pytest
from anyio import from_thread
from support import fixtures
from support.simulated_lanes import SimulatedLanes
from support.simulation import Simulation, task

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.wanted_actions import wanted_actions
from taskplane.engine import effects, health_monitor
from taskplane.merge_queue.stacking import Stacker
from taskplane.settings.workspace.layout import Workspace
from taskplane.worktrees.run_paths import RunPaths

pytestmark = pytest.mark.quick
project = fixtures.simulated_autopilot
PASSED = CheckResult(command="test", status="passed")
ADDITION = e.TasksRequested(tasks=[task("B-1")], waves=[["B-1"]], staged_before="base", staged_commit="next")


def bug(*_):
    raise KeyError("a bug")


@pytest.fixture(autouse=True)
def _retry_at_once(monkeypatch):
    monkeypatch.setattr(effects, "_RETRY_SECONDS", (0,))


def test_a_bug_in_an_action_pauses_the_batch_and_a_resume_finishes_it(project, monkeypatch):
    project.task("TP-1")
    with monkeypatch.context() as patch:
        patch.setattr(Stacker, "build", bug)
        said = project.run("orch", "all", code=3)

    assert "internal error: KeyError('a bug')" in said
    assert project.json("orch-status")["tasks"][0]["partialProgressBranch"]

    project.run("orch-resume")
    assert project.statuses() == {"TP-1": "succeeded"} and project.calls() == ["TP-1"]


def test_a_bug_while_an_attempt_starts_fails_only_its_task(project, monkeypatch):
    async def start(_lanes, job):
        if job.id == "TP-1":
            bug()

    monkeypatch.setattr(SimulatedLanes, "start", start)
    project.task("TP-2")
    project.task("TP-1")
    events = SimulatedLanes.events

    async def no_events_without_a_runner(lanes, job, offset):
        if job.id != "TP-1":
            async for event in events(lanes, job, offset):
                yield event

    monkeypatch.setattr(SimulatedLanes, "events", no_events_without_a_runner)

    assert "internal error" in project.run("orch", "all", code=1)
    assert project.statuses() == {"TP-1": "failed", "TP-2": "succeeded"}


@pytest.mark.parametrize(
    ("owner", "method", "code"), [(effects, "notify", 0), (RunPaths, "remove_empty_folders", 3)]
)
def test_a_bug_in_one_of_the_last_actions_is_not_repeated_for_ever(project, monkeypatch, owner, method, code):
    monkeypatch.setattr(owner, method, bug)
    project.configure(supervisor={"notify": "true"})
    project.task("TP-1")

    project.run("orch", "all", code=code)

    status = project.json("orch-status")
    assert status["atRest"] and "internal error" in str(status["errors"] + status["warnings"])
    assert project.statuses() == {"TP-1": "succeeded"}


def test_a_task_can_be_added_while_a_thread_reads_the_tasks(project, monkeypatch):
    sim, seen = Simulation(task("A-1"), task("A-2"), monitoring={"pollInterval": 1}), []

    def read_tasks(_workspace, batch, **_):
        for id in batch.tasks:
            if not seen:
                from_thread.run_sync(sim.feed, ADDITION)
            seen.append(id)

    async def sleep(_seconds):
        if seen:
            raise TimeoutError

    monkeypatch.setattr(health_monitor, "config_change_event", read_tasks)
    monkeypatch.setattr(anyio, "sleep", sleep)
    monitor = health_monitor.HealthMonitor(
        sim.batch, RunPaths.of(Workspace(project.root), sim.batch), sim.feed
    )
    with pytest.raises(TimeoutError):
        anyio.run(monitor.run)

    assert seen == ["A-1", "A-2"] and "B-1" in sim.batch.tasks


def test_later_events_do_not_change_the_inputs_of_an_action():
    sim, issued = Simulation(task("A-1"), task("A-2"), clashes=[("A-1", "A-2")], check=lambda _: [PASSED]), []
    sim.feed(ADDITION)
    while actions := wanted_actions(sim.batch):
        issued += [(action, vars(deepcopy(action))) for action in actions]
        sim.feed(sim.perform(sim.chores()[0]) if sim.chores() else sim.ending(sim.running()[0]))

    assert sim.landed() and {"BuildStack", "Verify", "Land", "SaveWork"} <= {
        type(a).__name__ for a, _ in issued
    }
    assert all(vars(action) == inputs for action, inputs in issued)

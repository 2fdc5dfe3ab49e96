"""Starting a dependent on work that has finished, while that work is being checked."""

import pytest
from support.simulation import Simulation, task

from taskplane.core import actions as a
from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.scheduling.start_rules import StartRules
from taskplane.core.wanted_actions import wanted_actions

pytestmark = pytest.mark.quick


class Chain(Simulation):
    """Tasks that each depend on the one before. Those in `broken` fail the check."""

    def __init__(self, length, **options):
        self.broken = set()
        tasks = (task(f"A-{n}", after=[f"A-{n - 1}"] if n > 1 else []) for n in range(1, length + 1))
        super().__init__(*tasks, check=self._check, **options)

    def _check(self, tree):
        failed = tuple(self.broken & tree)
        return [CheckResult(command="test", status="failed" if failed else "passed", failed_tests=failed)]

    def finish(self, *ids):
        """End each attempt, and do all that follows except run a check."""
        for id in ids:
            self.end(id)
            while chores := [each for each in self.chores() if not isinstance(each, a.Verify)]:
                self.feed(self.perform(chores[0]))

    def waits_for(self, id):
        return StartRules(self.batch).reason(self.batch.tasks[id])


def test_a_dependent_starts_during_the_check_and_lands_after_its_prerequisite():
    sim = Chain(3)
    assert sim.waits_for("A-2") == "A-1 to finish"

    sim.finish("A-1", "A-2")

    assert sim.running() == ["A-3"] and sim.batch.builds_on("A-3") == ("A-1", "A-2") and not sim.landed()
    sim.settle("A-3")
    assert sim.landed() == ["A-1", "A-2", "A-3"] and len(sim.checked) == 3


@pytest.mark.parametrize("options", [{"schedule": "waves"}, {"assignment": {"earlyStartDepth": 0}}])
def test_waves_and_a_setting_turn_it_off(options):
    sim = Chain(2, **options)
    sim.finish("A-1")
    assert sim.running() == [] and sim.waits_for("A-2") == "A-1 to land"


def test_no_task_starts_on_work_that_conflicts_with_the_branch_or_with_other_prerequisites():
    tasks = task("A-1"), task("B-1"), task("C-1", after=["A-1", "B-1"])
    sim = Simulation(
        *tasks, check=lambda _: [CheckResult(command="test", status="passed")], clashes=[("A-1", "B-1")]
    )

    Chain.finish(sim, "A-1", "B-1")

    assert sim.running() == []


def test_the_depth_is_bounded_halves_after_a_failure_and_grows_with_each_landing():
    sim = Chain(8)
    sim.broken.add("A-1")
    sim.finish(*(f"A-{n}" for n in range(1, 6)))
    assert sim.running() == [] and sim.waits_for("A-6") == "A-5 to land"

    sim.settle()
    assert sim.running() == ["A-1"] and sim.batch.early_start_depth == 2

    sim.broken.clear()
    sim.settle("A-1")
    assert len(sim.landed()) == 5 and sim.batch.early_start_depth == 4


def test_after_a_repair_a_finished_dependent_is_not_redone_and_a_running_one_is_told():
    sim = Chain(3)
    sim.broken.add("A-1")
    sim.finish("A-1", "A-2")
    sim.settle()
    assert sim.running() == ["A-1", "A-3"] and not sim.batch.tasks["A-2"].unsaved

    sim.broken.clear()
    sim.settle("A-1")

    assert sim.landed() == ["A-1", "A-2"] and sim.batch.tasks["A-2"].last_attempt.number == 1
    (message,) = sim.batch.tasks["A-3"].messages
    assert "A-1, on whose work you started" in message.text and not sim.batch.tasks["A-2"].messages


def test_when_the_prerequisite_fails_its_dependents_stop_with_their_work_saved():
    sim = Chain(3, failure={"maxRetries": 0})
    sim.broken.add("A-1")
    sim.finish("A-1", "A-2")

    sim.settle()
    assert [each.grace for each in wanted_actions(sim.batch)] == [0]
    sim.settle("A-3", "interrupted")

    assert sim.batch.statuses() == {"A-1": "failed", "A-2": "blocked", "A-3": "blocked"}
    assert all(state.saved and not state.retries for state in sim.batch.tasks.values()) and not sim.landed()


def test_a_dependent_of_a_skipped_task_goes_back_to_its_worker():
    sim = Chain(2)
    sim.finish("A-1", "A-2")

    sim.feed(e.TaskSkipped(task_id="A-1"))
    sim.settle()

    assert sim.running() == ["A-2"] and not sim.batch.builds_on("A-2") and not sim.landed()


def test_a_dependent_that_waits_for_a_repair_does_not_keep_a_file_from_it():
    tasks = task("A-1", scope=["x.py"]), task("A-2", after=["A-1"], scope=["x.py"])
    red = [CheckResult(command="test", status="failed")], [CheckResult(command="test", status="passed")]
    sim = Simulation(*tasks, check=lambda tree: red["A-1" not in tree], assignment={"strategy": "exclusive"})
    Chain.finish(sim, "A-1", "A-2")

    sim.settle()

    assert sim.running() == ["A-1"]


def test_added_tasks_cost_no_check_of_the_branch_until_one_fails():
    sim = Chain(1)
    for number in range(5):
        id, staged = f"B-{number}", sim.batch.start.origins["."].staged_commit
        sim.feed(e.TasksRequested(tasks=[task(id)], waves=[[id]], staged_before=staged, staged_commit=id))
        sim.settle()
    assert sim.checked == ["base"]

    sim.broken.add("A-1")
    sim.settle("A-1")

    assert sim.checked == ["base", "base+A-1", "base"]

"""The core on its own, with a test playing the engine."""

from taskplane.batch import actions as a
from taskplane.batch import events as e
from taskplane.batch.core import Core
from taskplane.batch.graph import plan_waves
from taskplane.batch.state import Batch
from taskplane.packets.task import Step, Task
from taskplane.settings.config import Config


def task(id, after=(), scope=(), size="S"):
    step = Step(number=1, name="Do it")
    return Task(id=id, title=id, folder=id, size=size, dependencies=after, file_scope=scope, steps=[step])


class Simulation:
    def __init__(self, *tasks, lanes=3, schedule="eager", **sections):
        config = {"orchestrator": {"orchestrator": {"maxLanes": lanes, "schedule": schedule}, **sections}}
        start = e.BatchStarted(
            batch_id="b",
            operator="op",
            config=Config.model_validate(config),
            origins={"r": e.Origin(base_branch="main", base_commit="base", staged_commit="base")},
            placement=e.Placement(repo="r", path="."),
            tasks=tasks,
            waves=plan_waves(tasks),
        )
        self.journal = [start]
        self.core = Core(Batch(start))
        self.feed(e.BranchesMoved(tips={"r": "base"}))

    @property
    def batch(self):
        return self.core.batch

    def feed(self, event):
        self.journal += self.core.step(event)

    def running(self):
        return sorted(self.batch.lanes.values())

    def end(self, id, outcome="finished"):
        self.feed(
            e.AttemptEnded(
                task_id=id, attempt=self.batch.tasks[id].attempt, outcome=outcome, commits={"r": id}
            )
        )

    def settle(self, id, outcome="finished"):
        """End the task's attempt, and do all that git would do next."""
        self.end(id, outcome)
        while chores := [x for x in a.wanted_actions(self.batch) if not isinstance(x, a.RunAttempt)]:
            self.feed(self.outcome(chores[0]))

    def outcome(self, action):
        if isinstance(action, a.Rest):
            return e.BatchRested(phase=action.phase)
        about = {"task_id": action.task_id, "attempt": action.attempt}
        if isinstance(action, a.SaveWork):
            return e.WorkSaved(**about, branch="saved")
        kind = e.MergeAccepted if isinstance(action, a.TryMerge) else e.TaskLanded
        return kind(**about, commits={"r": action.task_id}, verified=True)

"""One run in the test's own process: the real core, conductor and effects, with simulated lanes.

`Simulation` fakes git and the checks as well, and is faster. This is for what it cannot build: a `plan`,
an `autopilot`, and any run in several repositories.
"""

from support.simulated_lanes import SimulatedLanes
from taskplane.core.state_machine import step
from taskplane.core.wanted_actions import wanted_actions
from taskplane.engine.effects import Effects
from taskplane.projects.workflow import next_project_event
from taskplane.util.clock import now
from taskplane.worktrees.run_paths import RunPaths


class SimulatedRun:
    def __init__(self, workspace, journal, id, scripts):
        self._workspace, self._journal, self._id, self._scripts = workspace, journal, id, scripts
        self.restart()

    def restart(self):
        """Forget all but the journal, as a new engine does."""
        self.batch = self._journal.batch(self._id)
        self.layout = RunPaths.of(self._workspace, self.batch)
        lanes = SimulatedLanes(self.layout, self._scripts)
        self._effects = Effects(self.batch, self.layout, lanes, self.feed, next_project_event)

    def feed(self, event):
        if happened := step(self.batch, event.model_copy(update={"time": event.time or now()})):
            self._journal.append(self._id, happened)

    async def settle(self, restarts=False):
        """Perform one action at a time, until the run finishes or pauses."""
        while actions := wanted_actions(self.batch):
            self.feed(await self._effects.perform(actions[0]))
            if restarts:
                self.restart()

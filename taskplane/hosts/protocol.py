"""The interface through which the engine runs lanes, locally or on a cluster."""

from collections.abc import AsyncGenerator
from typing import Literal, Protocol

from taskplane.core.events import Event
from taskplane.runner.job import Job
from taskplane.settings.models.config import Config

Liveness = Literal["alive", "dead", "unknown"]


class LaneHost(Protocol):
    """A place where lanes run. Every method is idempotent."""

    async def run(self) -> None:
        """Do the host's background work for as long as the engine runs."""

    async def probe(self, lane: int) -> Liveness: ...

    async def start(self, job: Job) -> None:
        """Make sure that the job's lane has a runner. This may wait for a machine with free capacity."""

    async def send(self, job: Job) -> None:
        """Give the job to its runner. Each attempt runs once; sending it again only updates it."""

    def events(self, job: Job, offset: int) -> AsyncGenerator[Event]:
        """Yield the attempt's events from `offset`, until the attempt ends or its runner dies."""

    async def stop(self, lane: int) -> None:
        """End the lane's processes and save its work."""

    async def dismantle(self, lane: int, config: Config) -> None:
        """Run an idle lane's teardown commands, stop the lane, and remove its worktree and branch."""

"""All that the engine knows of the place where lanes run."""

from collections.abc import AsyncGenerator
from typing import Literal, Protocol

from taskplane.core.events import Event
from taskplane.runner.job import Job
from taskplane.settings.models.config import Config

Liveness = Literal["alive", "dead", "unknown"]


class LaneHost(Protocol):
    """Every call is safe to repeat."""

    async def run(self) -> None:
        """What it does in the background, for as long as the engine lives."""

    async def probe(self, lane: int) -> Liveness: ...

    async def start(self, job: Job) -> None:
        """Have a runner in the job's lane. That may mean waiting, for a machine with room."""

    async def send(self, job: Job) -> None:
        """The runner does each attempt once; sending it again only updates it."""

    def events(self, job: Job, offset: int) -> AsyncGenerator[Event]:
        """The attempt's events from `offset`, until it has ended or its runner is dead."""

    async def stop(self, lane: int) -> None:
        """End the lane's processes and save its work."""

    async def dismantle(self, lane: int, config: Config) -> None:
        """Tear an idle lane down, stop it, and remove its worktree and branch."""

"""All that the engine knows of the place where lanes run."""

from collections.abc import AsyncGenerator
from typing import Literal, Protocol

from taskplane.batch.events import Event
from taskplane.lanes.job import Job
from taskplane.settings.config import Config

Liveness = Literal["alive", "dead", "unknown"]


class LaneHost(Protocol):
    """Every call is safe to repeat."""

    async def probe(self, lane: int) -> Liveness: ...

    async def start(self, lane: int) -> None:
        """Have a runner there. If the last one died in an attempt, that attempt is saved and ended first."""

    async def send(self, job: Job) -> None:
        """The runner does each attempt once; sending it again only updates it."""

    def events(self, job: Job, offset: int) -> AsyncGenerator[Event]:
        """The attempt's events from `offset`, until it has ended or its runner is dead."""

    async def stop(self, lane: int) -> None:
        """End the lane's processes and save its work."""

    async def dismantle(self, lane: int, config: Config) -> None:
        """Tear an idle lane down, stop it, and remove its worktree and branch."""

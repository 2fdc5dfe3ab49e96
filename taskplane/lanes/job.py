"""What a runner is asked to do. A job holds no absolute path, so any machine can take it."""

from taskplane.agents.protocol import AgentChoice
from taskplane.batch.events import Commits, MergeRejected, Placement, Revision, Role
from taskplane.model import Model
from taskplane.packets.task import DONE_FILE, STATUS_FILE, Task
from taskplane.settings.config import Config


class Job(Model):
    task: Task
    role: Role
    attempt: int
    lane: int
    placement: Placement
    orch_branch: str
    tips: Commits
    saved: Commits  # The earlier work that a worker goes on from, or that a merger merges.
    pin: str  # The ref that keeps this attempt's work.
    agent: AgentChoice
    config: Config
    known_failures: tuple[str, ...] = ()  # Of the checks, before this task.
    crash: str = ""
    rejection: MergeRejected | None = None
    rivals: tuple[Task, ...] = ()  # The landed tasks that a merger's task conflicts with.
    revision: Revision | None = None
    wind_down: bool = False  # Start no further call.

    @property
    def key(self) -> str:
        return f"{self.task.id}.{self.attempt}"

    @property
    def folder(self) -> str:
        """The task folder, from its repository's root."""
        return self.placement.folder_of(self.task)

    @property
    def bookkeeping(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in (STATUS_FILE, DONE_FILE)]

    def forced_paths(self, repo: str) -> list[str]:
        """What is committed even if git ignores it."""
        if repo != self.placement.repo:
            return []
        if self.task.id in self.placement.ignored_tasks:
            return [self.folder]
        return self.bookkeeping

"""What a runner is asked to do. A job holds no absolute path, so any machine can take it."""

from taskplane.agents.protocol import AgentChoice
from taskplane.batch.events import Commits, Placement
from taskplane.model import Model
from taskplane.packets.task import DONE_FILE, STATUS_FILE, Task
from taskplane.settings.config import Context


class Job(Model):
    task: Task
    attempt: int
    lane: int
    placement: Placement
    tips: Commits
    saved: Commits  # Earlier work to go on from.
    pin: str  # The ref that keeps this attempt's work.
    agent: AgentChoice
    limits: Context
    checks: tuple[str, ...]
    background: str = ""  # The context file of the task's area.
    feedback: str = ""
    revised_prompt: str | None = None
    wind_down: bool = False  # Start no further call.

    @property
    def key(self) -> str:
        return f"{self.task.id}.{self.attempt}"

    @property
    def folder(self) -> str:
        """The task folder, from its repository's root."""
        return self.placement.folder_of(self.task)

    def forced_paths(self, repo: str) -> list[str]:
        """What is committed even if git ignores it."""
        if repo != self.placement.repo:
            return []
        if self.task.id in self.placement.ignored_tasks:
            return [self.folder]
        return [f"{self.folder}/{name}" for name in (STATUS_FILE, DONE_FILE)]

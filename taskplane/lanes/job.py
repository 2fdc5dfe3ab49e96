"""What a runner is asked to do. A job holds no absolute path, so any machine can take it."""

from pathlib import PurePosixPath

from taskplane.agents.staffing import Seat
from taskplane.batch.events import Commits, MergeRejected, Placement, RemedyChosen, Revision, Role, Trace
from taskplane.batch.orders import Orders
from taskplane.batch.verdicts import Advice, Review
from taskplane.model import Model
from taskplane.packets.task import DONE_FILE, REVIEWS_FOLDER, STATUS_FILE, Task
from taskplane.settings.agents import Standards
from taskplane.settings.config import Area, Config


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
    seats: dict[str, Seat]  # By role; the quality gate has one of its own.
    config: Config
    orders: Orders  # The one part that is sent again while the attempt runs.
    known_failures: tuple[str, ...] = ()  # Of the checks, before this task.
    rivals: tuple[Task, ...] = ()  # The landed tasks that a merger's task conflicts with.

    # From earlier attempts.
    spent_usd: float = 0
    crash: str = ""
    trace: Trace | None = None
    reviews: tuple[Review, ...] = ()
    owes_call: bool = True  # Even if every box is ticked.
    troubles: tuple[RemedyChosen, ...] = ()  # For the supervisor, up to the one that it is asked about.
    advice: Advice | None = None
    rejection: MergeRejected | None = None
    revision: Revision | None = None

    @property
    def key(self) -> str:
        return f"{self.task.id}.{self.attempt}"

    @property
    def folder(self) -> str:
        """The task folder, from its repository's root."""
        return self.placement.folder_of(self.task)

    @property
    def bookkeeping(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in (STATUS_FILE, DONE_FILE, REVIEWS_FOLDER)]

    @property
    def areas(self) -> dict[str, Area]:
        """Those that hold the task: one, as a rule."""
        home, areas = PurePosixPath(self.task.folder).parent, self.config.task_runner.task_areas
        return {name: area for name, area in areas.items() if PurePosixPath(area.path) == home}

    @property
    def standards(self) -> Standards:
        settings = self.config.task_runner
        own = next(filter(None, map(settings.standards_overrides.get, self.areas)), Standards())
        return Standards(
            docs=own.docs or settings.standards.docs, rules=own.rules or settings.standards.rules
        )

    def forced_paths(self, repo: str) -> list[str]:
        """What is committed even if git ignores it."""
        if repo != self.placement.repo:
            return []
        if self.task.id in self.placement.ignored_tasks:
            return [self.folder]
        return self.bookkeeping

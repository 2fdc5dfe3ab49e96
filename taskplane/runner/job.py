"""What a runner is asked to do. A job holds no absolute path, so any machine can take it."""

from pathlib import PurePosixPath

from pydantic import Field

from taskplane.agents.selection import RoleAssignment
from taskplane.core.check_selection import with_needs
from taskplane.core.events import (
    CallTrace,
    Commits,
    JobRole,
    MergeRejected,
    OperatorMerge,
    RemedyChosen,
    RepoLayout,
    SuiteReviewRequested,
    TaskRevision,
)
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.models.notepad import NotepadExcerpt
from taskplane.core.models.reviews import Advice, Review
from taskplane.core.projects.crossrepo_spec import Child
from taskplane.core.projects.request import Consultation
from taskplane.settings.models.agents import Standards
from taskplane.settings.models.config import Area, Config
from taskplane.tasks.task import DONE_FILE, REVIEWS_FOLDER, STATUS_FILE, StepKey, Task
from taskplane.util.model import Model
from taskplane.util.roots import qualified

_NEWS_A_SECOND = 8  # From all lanes together.


def attempt_key(task_id: str, attempt: int) -> str:
    return f"{task_id}.{attempt}"


class Job(Model):
    task: Task
    role: JobRole
    attempt: int
    lane: int
    max_lanes: int = 1
    placement: RepoLayout
    orch_branch: str
    tips: Commits
    saved: Commits  # The earlier work that a worker goes on from, or that a merger merges.
    pin: str  # The ref that keeps this attempt's work.
    seats: dict[str, RoleAssignment]  # By role; the quality gate and each extension have their own.
    config: Config
    orders: LiveJobSettings  # The one part that is sent again while the attempt runs.
    notepad: NotepadExcerpt = NotepadExcerpt()  # For a worker.
    known_failures: tuple[str, ...] = ()  # Of the checks, before this task.
    rivals: tuple[Task, ...] = ()  # The landed tasks that a merger's task conflicts with.
    suite_review: SuiteReviewRequested | None = None  # What a reviewer is asked about.
    errand: OperatorMerge | None = None  # What a merger merges, if that is no task.
    roster: str = ""  # For the supervisor and the planner.
    spec: str = ""  # Of the project that a worker's task belongs to.
    consultation: Consultation | None = None
    bases: Commits = Field(default_factory=dict)  # Where the work began that it is about.
    records: tuple[str, ...] = ()  # The folders of that work's tasks, from their repository's root.

    # In a workspace's project.
    child: Child | None = None
    contract_tests: dict[str, str] = Field(default_factory=dict)  # The file for each of its contracts.
    settled: tuple[str, ...] = ()  # The questions that the coordinator has answered.
    project_folder: str = ""
    extended: tuple[str, ...] = ()  # The extensions that ran since its last review.
    # From earlier attempts.
    spent_usd: float = 0
    crash: str = ""
    findings: tuple[str, ...] = ()  # Of the inspection, which no worker has dealt with.
    lost: tuple[str, ...] = ()  # Repositories in which a ticked box may have outlived its work.
    not_due: tuple[StepKey, ...] = ()  # The steps that no worker was asked for yet.
    trace: CallTrace | None = None
    reviews: tuple[Review, ...] = ()
    owes_call: bool = True  # Even if every box is ticked.
    troubles: tuple[RemedyChosen, ...] = ()  # For the supervisor, up to the one that it is asked about.
    advice: Advice | None = None
    rejection: MergeRejected | None = None
    rejected_work: Commits = Field(default_factory=dict)  # By the operator, after it had landed.
    revision: TaskRevision | None = None

    @property
    def key(self) -> str:
        return attempt_key(self.task.id, self.attempt)

    @property
    def news_seconds(self) -> float:
        """The least time between two tellings of progress. It spares an engine that has many lanes."""
        return self.max_lanes / _NEWS_A_SECOND

    @property
    def folder(self) -> str:
        """The task folder, from its repository's root."""
        return self.placement.folder_of(self.task)

    @property
    def repos(self) -> tuple[str, ...]:
        """Those that it may change."""
        return self.placement.repos_of(self.task)

    @property
    def prepared(self) -> list[str]:
        """The repositories whose worktrees are set up, in that order."""
        return with_needs(self.config, self.repos)

    @property
    def references(self) -> list[str]:
        """The repositories that it may only read."""
        wanted = {*self.task.reads, *self.prepared} - {*self.repos}
        return [repo for repo in self.tips if repo in wanted]

    def qualify(self, path: str) -> str:
        """A path from the project's root into the repository of the task folders."""
        return qualified(self.placement.repo, self.placement.from_repo(path))

    def bookkeeping(self, repo: str) -> list[str]:
        names = (STATUS_FILE, DONE_FILE, REVIEWS_FOLDER) if repo == self.placement.repo else ()
        return [f"{self.folder}/{name}" for name in names]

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
        if repo == self.placement.repo and self.task.id in self.placement.ignored_tasks:
            return [self.folder]
        return self.bookkeeping(repo)

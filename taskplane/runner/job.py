"""What a runner is asked to do: one type of job for each role.

A job holds no absolute path, so any machine can take it.
"""

import json
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from taskplane.agents.selection import RoleAssignment
from taskplane.core import events as e
from taskplane.core.check_selection import with_needs
from taskplane.core.crossrepo.spec import Child
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.models.notepad import NotepadExcerpt
from taskplane.core.models.reviews import Review
from taskplane.core.projects.request import Consultation
from taskplane.core.state.task import WorkerHandoff
from taskplane.core.state.work_item import WorkSubject
from taskplane.runner.report_file import attempt_key
from taskplane.settings.models.agents import StandardsSettings
from taskplane.settings.models.config import Config
from taskplane.settings.models.task_runner import AreaSettings
from taskplane.tasks.task import DONE_FILE, REVIEWS_FOLDER, STATUS_FILE, Step, Task
from taskplane.util.model import Model
from taskplane.util.roots import qualified

_PROGRESS_REPORTS_PER_SECOND = 8  # All lanes together send at most this many.
TaskMessages = dict[str, tuple[str, ...]]  # What the operator has told each task's worker, by task ID.


class ProjectContext(Model):
    """What a job knows about the autopilot run that it belongs to. It is empty in a plain batch."""

    folder: str = ""
    spec: str = ""  # Only a worker gets it.
    child: Child | None = None
    contract_tests: dict[str, str] = Field(default_factory=dict)  # The test file for each of its contracts.
    settled: tuple[str, ...] = ()  # The questions that the coordinator has answered.


class BaseJob(Model):
    subject: WorkSubject
    attempt: int
    lane: int
    max_lanes: int = 1
    placement: e.RepoLayout
    orch_branch: str
    tips: e.Commits
    saved: e.Commits = Field(default_factory=dict)  # The earlier work to continue, review or merge.
    pin: str  # The ref that keeps this attempt's work.
    seats: dict[str, RoleAssignment] = Field(default_factory=dict)  # By role, quality gate or extension.
    config: Config
    orders: LiveJobSettings  # The only part that is sent again while the attempt runs.
    known_failures: tuple[str, ...] = ()  # The checks that fail without this work.
    spent_usd: float = 0  # What earlier attempts cost.
    project: ProjectContext = ProjectContext()

    @property
    def id(self) -> str:
        return self.subject.id

    @property
    def key(self) -> str:
        return attempt_key(self.id, self.attempt)

    @property
    def progress_interval(self) -> float:
        """The minimum time between two progress reports, so that many lanes do not flood the engine."""
        return self.max_lanes / _PROGRESS_REPORTS_PER_SECOND

    @property
    def repos(self) -> tuple[str, ...]:
        """The repositories that the job may change."""
        return self.placement.with_task_repo(self.subject.repos)

    @property
    def setup_repos(self) -> list[str]:
        """The repositories whose worktrees are set up, in that order."""
        return with_needs(self.config, self.repos)

    @property
    def references(self) -> list[str]:
        """The repositories that the job may only read."""
        wanted = {*self.subject.reads, *self.setup_repos} - {*self.repos}
        return [repo for repo in self.tips if repo in wanted]

    @property
    def areas(self) -> dict[str, AreaSettings]:
        """The task areas that hold the job's task. Usually there is one."""
        home, areas = PurePosixPath(self.subject.area), self.config.task_runner.task_areas
        return {name: area for name, area in areas.items() if PurePosixPath(area.path) == home}

    @property
    def standards(self) -> StandardsSettings:
        settings = self.config.task_runner
        overrides, default = settings.standards_overrides, settings.standards
        own = next((overrides[area] for area in self.areas if area in overrides), default)
        return StandardsSettings(docs=own.docs or default.docs, rules=own.rules or default.rules)

    @property
    def file_scope(self) -> tuple[str, ...]:
        return ()

    def qualify(self, path: str) -> str:
        """Turn a path from the project's root into one that starts with its repository's ID."""
        return qualified(self.placement.repo, self.placement.from_repo(path))

    def is_in_folder(self, path: str) -> bool:
        """Whether a qualified path lies in the task's folder."""
        return False

    def bookkeeping(self, repo: str) -> list[str]:
        """Return the paths of the records that the runner keeps in the task's folder."""
        return []

    def forced_paths(self, repo: str) -> list[str]:
        """Return the paths that are committed even if git ignores them."""
        return []


class TaskJob(BaseJob):
    """A job for a task, which has a folder."""

    task: Task

    @property
    def folder(self) -> str:
        """The task's folder, from its repository's root."""
        return self.placement.folder_of(self.task)

    @property
    def file_scope(self) -> tuple[str, ...]:
        return self.task.file_scope

    def is_in_folder(self, path: str) -> bool:
        return path.startswith(f"{self.qualify(self.task.folder)}/")

    def bookkeeping(self, repo: str) -> list[str]:
        names = (STATUS_FILE, DONE_FILE, REVIEWS_FOLDER) if repo == self.placement.repo else ()
        return [f"{self.folder}/{name}" for name in names]

    def forced_paths(self, repo: str) -> list[str]:
        if repo == self.placement.repo and self.id in self.placement.ignored_tasks:
            return [self.folder]
        return self.bookkeeping(repo)


class WorkerJob(TaskJob):
    role: Literal["worker"] = "worker"
    handoff: WorkerHandoff = Field(default_factory=WorkerHandoff)
    reviews: tuple[Review, ...] = ()
    notepad: NotepadExcerpt = NotepadExcerpt()
    summary: str = ""  # What earlier attempts have said of this work.
    builds_on: tuple[str, ...] = ()  # The tasks whose work is in `tips`, although it has not landed.
    shared_files: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # The other tasks that edit each.
    check_log: str = ""  # The output of the check that sent the work back.
    landed_steps: tuple[int, ...] = ()  # In a revision, the numbers of the steps that are on the orch branch.

    @property
    def open_steps(self) -> list[Step]:
        return [step for step in self.task.steps if step.number not in self.landed_steps]


class SuiteReviewJob(TaskJob):
    role: Literal["reviewer"] = "reviewer"
    suite_review: e.SuiteReviewRequested
    summary: str = ""  # The worker's.


class SupervisorJob(TaskJob):
    role: Literal["supervisor"] = "supervisor"
    troubles: tuple[e.RemedyChosen, ...]  # The agent is asked about the last one.
    rejection: e.MergeRejected | None
    reviews: tuple[Review, ...]
    roster: str
    messages: tuple[str, ...] = ()  # What the operator has told the task's worker.


class MergerJob(TaskJob):
    role: Literal["merger"] = "merger"
    rivals: tuple[Task, ...]  # The landed tasks that the work conflicts with.
    messages: TaskMessages = Field(default_factory=dict)


class OperatorMergeJob(BaseJob):
    """The merger's job for a sync, or for reverting a task that the operator rejected."""

    role: Literal["merger"] = "merger"
    errand: e.OperatorMerge
    rivals: tuple[Task, ...]
    messages: TaskMessages = Field(default_factory=dict)


class ConsultantJob(BaseJob):
    role: Literal["consultant"] = "consultant"
    consultation: Consultation
    bases: e.Commits  # Where the work that the agent may review began.
    records: tuple[str, ...]  # The folders of that work's tasks, from their repository's root.
    roster: str  # The available agents and roles, for the planner.


Job = WorkerJob | OperatorMergeJob | MergerJob | SuiteReviewJob | SupervisorJob | ConsultantJob
_JOB: TypeAdapter[Job] = TypeAdapter(
    Annotated[Job, Field(union_mode="left_to_right")], config=ConfigDict(defer_build=True)
)


def parse_job(text: bytes) -> Job:
    """Parse a job file, or raise `ValueError`."""
    fields = json.loads(text)
    if "task" in fields and "subject" not in fields:  # Release 0.1.0 gave every job a task, and no subject.
        fields["subject"] = WorkSubject.of_task(Task.model_validate(fields["task"]))
    return _JOB.validate_python(fields)

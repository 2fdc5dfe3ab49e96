"""The fields of a report. An unknown value is None, never zero."""

from taskplane.core.events import HoldCause
from taskplane.core.models.reviews import ReviewFinding, SuiteChange
from taskplane.core.state.recovery import Recovery
from taskplane.core.state.task import OperatorMessage
from taskplane.sandbox.names import BackendName
from taskplane.util.model import Model
from taskplane.views.history import BatchRecord
from taskplane.views.project_status import ProjectStatus
from taskplane.views.questions import QuestionStatus
from taskplane.views.spending import Spending
from taskplane.views.task_status import Remark, RevisionStatus, ShownStage


class FileChange(Model):
    repo_id: str | None  # Outside a workspace, this and every other repository ID is None.
    path: str
    renamed_from: str | None
    binary: bool
    lines_added: int
    lines_removed: int


class ChangeSummary(Model):
    files_changed: int
    binary_files: int
    lines_added: int
    lines_removed: int
    files: list[FileChange]


class MergeReport(Model):
    repo_id: str | None
    commit: str


class ReviewReport(Model):
    subject: str
    verdict: str
    passed: bool
    summary: str
    findings: list[ReviewFinding]


class TaskReport(Model):
    task_id: str
    title: str
    status: ShownStage
    verified: bool | None
    reason: str
    hold_cause: HoldCause | None
    node: str | None  # The cluster node of its latest attempt.
    awaits_node: str | None
    saved_branch: str | None  # None once the branch has been deleted.
    saved_repo_ids: list[str]
    merges: list[MergeReport]
    changes: ChangeSummary | None
    attempts: int
    retries: int
    lane_seconds: float | None
    cost_usd: float | None
    usage: Spending
    reviews: list[ReviewReport]
    remarks: list[Remark]
    suite_changes: tuple[SuiteChange, ...]
    summary: str
    caveats: list[str]
    messages: list[OperatorMessage]  # With the operator's answers, and requests for revisions.
    revisions: list[RevisionStatus]
    files_outside_scope: list[str]
    open_findings: list[ReviewFinding]  # Those that came with a last review's approval.


class ConsultationReport(Model):
    task_id: str
    title: str
    status: ShownStage
    answer: str | None  # A short form of the answer.
    lane_seconds: float | None
    usage: Spending


class RoleReport(Model):
    role: str
    seconds: float
    usage: Spending


class RepoReport(Model):
    repo_id: str
    landed_task_ids: list[str]
    changes: ChangeSummary | None


class BatchReport(BatchRecord):
    orch_branch: str | None  # None once the branch has been deleted.
    integrated_into: list[str]
    next_steps: list[str]
    questions: list[QuestionStatus]
    problems: list[str]
    changes: ChangeSummary | None
    uncounted_task_ids: list[str]  # Tasks that landed, but whose commits git no longer has.
    lane_seconds: float
    budget_usd: float | None
    over_budget: bool
    base_failures: list[str]
    branch_failures: list[str]
    flaky_tests: list[str]
    sandbox: BackendName
    project_status: ProjectStatus | None
    tasks: list[TaskReport]
    consultations: list[ConsultationReport]
    repos: list[RepoReport]
    roles: list[RoleReport]
    recoveries: list[Recovery]

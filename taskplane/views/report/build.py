"""Putting a batch's report together from the journal and git."""

from collections.abc import Callable, Iterator, Sequence

from taskplane.base_branch.merged_detection import find_merged_batch
from taskplane.core import events as e
from taskplane.core.models.reviews import Review
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import CallState
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.roots import shown_id
from taskplane.views.history import batch_record
from taskplane.views.next_steps import engine_died, needs, next_steps, review_step
from taskplane.views.report.changes import task_changes, total
from taskplane.views.report.model import (
    BatchReport,
    ChangeSummary,
    ConsultationReport,
    MergeReport,
    RepoReport,
    ReviewReport,
    RoleReport,
    TaskReport,
)
from taskplane.views.status import BatchStatus, batch_status
from taskplane.worktrees.run_paths import RunPaths


def batch_report(workspace: Workspace, batch_id: str, engine_pid: Callable[[], int | None]) -> BatchReport:
    pid = engine_pid()  # First, or an engine that ends in between would seem dead.
    with Journal.open(workspace.journal) as journal:
        if batch_id not in journal.run_ids():
            raise UserError(f"no batch has the ID {batch_id}", hint="see `taskplane history`")
        is_latest = batch_id == journal.current_id()
        batch = journal.batch(batch_id)
    pid, layout = pid or engine_pid(), RunPaths.of(workspace, batch)
    status, record = batch_status(batch, layout, pid), batch_record(batch, has_engine=bool(pid))
    status = status.model_copy(update={"merged": find_merged_batch(workspace, batch)})
    present = [each for each in layout.repositories.values() if each.exists()]
    branches = {name for each in present for prefix in ("orch/", "saved/") for name in each.branches(prefix)}
    merges = {id: state.merge.landed for id, state in batch.tasks.items() if state.stage == "succeeded"}
    changes = task_changes(batch, layout, merges)
    until = record.started_at + round(record.seconds * 1000)
    tasks = list(_tasks(batch, status, until, branches, merges, changes))
    consultations = list(_consultations(batch, status, until))
    has_branch, calls = status.orch_branch in branches, batch.calls
    return BatchReport(
        **dict(record),
        orch_branch=status.orch_branch if has_branch else None,
        integrated_into=sorted({*batch.integration.into.values()}) if batch.integration else [],
        next_steps=(_next_steps if is_latest else _late_steps)(status, has_branch=has_branch),
        questions=status.questions if is_latest or _plans_beside(status) else [],
        problems=[*status.errors, *status.warnings],
        changes=total(file for each in changes.values() for file in each.files) if changes else None,
        uncounted_task_ids=[id for id in merges if id not in changes],
        lane_seconds=round(sum(_lane_seconds(batch, id, until) or 0 for id in batch.work_items), 3),
        budget_usd=status.budget_usd,
        over_budget=status.over_budget,
        base_failures=status.base_failures,
        branch_failures=status.branch_failures,
        flaky_tests=status.flaky_tests,
        project_status=status.project,
        tasks=tasks,
        consultations=consultations,
        repos=list(_repos(status, changes)),
        roles=[
            RoleReport(role=role, seconds=_seconds_of(role, calls, until), usage=usage)
            for role, usage in status.usage_by_role.items()
        ],
        recoveries=batch.recovery.history,
    )


def _tasks(
    batch: BatchState,
    status: BatchStatus,
    until: int,
    branches: set[str],
    merges: dict[str, e.Commits],
    changes: dict[str, ChangeSummary],
) -> Iterator[TaskReport]:
    for task in status.tasks:
        id, is_saved = task.task_id, task.partial_progress_branch in branches
        yield TaskReport(
            task_id=id,
            title=task.title,
            status=task.status,
            verified=task.verified if id in merges else None,
            reason=task.exit_reason,
            hold_cause=task.hold_cause,
            node=task.node,
            awaits_node=task.awaits_node,
            saved_branch=task.partial_progress_branch if is_saved else None,
            saved_repo_ids=task.partial_progress_repo_ids if is_saved else [],
            merges=[
                MergeReport(repo_id=shown_id(repo), commit=top) for repo, top in merges.get(id, {}).items()
            ],
            changes=changes.get(id),
            attempts=task.attempts,
            retries=batch.tasks[id].total_retries,
            lane_seconds=_lane_seconds(batch, id, until),
            cost_usd=task.cost_usd,
            usage=task.usage,
            reviews=list(map(_review, batch.tasks[id].all_reviews)),
            remarks=task.remarks,
            suite_changes=task.suite_changes,
        )


def _consultations(batch: BatchState, status: BatchStatus, until: int) -> Iterator[ConsultationReport]:
    for each in status.consultations:
        answer = batch.consultations[each.task_id].answer
        yield ConsultationReport(
            task_id=each.task_id,
            title=each.title,
            status=each.status,
            answer=answer.gist if answer else None,
            lane_seconds=_lane_seconds(batch, each.task_id, until),
            usage=each.usage,
        )


def _lane_seconds(batch: BatchState, id: str, until: int) -> float | None:
    state = batch.work_item(id)
    under_way = state.attempt_ms(until) if id in batch.lanes.values() else 0
    return (state.lane_ms + under_way) / 1000 if state.last_attempt.number else None


def _review(review: Review) -> ReviewReport:
    verdict = review.verdict
    return ReviewReport(
        subject=review.subject,
        verdict=review.outcome,
        passed=review.passed,
        summary=verdict.summary if verdict else "",
        findings=list(verdict.findings) if verdict else [],
    )


def _repos(status: BatchStatus, changes: dict[str, ChangeSummary]) -> Iterator[RepoReport]:
    for repo in status.repos:
        files = [file for each in changes.values() for file in each.files if file.repo_id == repo.repo_id]
        is_known = bool(files) or all(id in changes for id in repo.landed_task_ids)
        yield RepoReport(
            repo_id=repo.repo_id,
            landed_task_ids=repo.landed_task_ids,
            changes=total(files) if is_known else None,
        )


def _seconds_of(role: str, calls: Sequence[CallState], until: int) -> float:
    return round(sum(call.seconds(until) for call in calls if call.start.role == role), 3)


def _next_steps(status: BatchStatus, *, has_branch: bool) -> list[str]:
    if status.integrated_at:
        is_whole = status.succeeded_tasks == status.total_tasks
        return [] if is_whole else ["`taskplane orch all` runs the tasks that did not land, in a new batch"]
    steps, runs = next_steps(status, has_branch=has_branch), not (status.at_rest or engine_died(status))
    return steps + ["`taskplane orch-wait` follows the batch to its end"] * runs


def _plans_beside(status: BatchStatus) -> bool:
    """A planning that has not ended stays open, whatever has begun since."""
    return bool(status.project and status.project.mode != "autopilot" and not status.ended_at)


def _late_steps(status: BatchStatus, *, has_branch: bool) -> list[str]:
    """Once a later batch has begun, this one can only be integrated or reviewed."""
    if status.project and _plans_beside(status):
        answers = [need.how for need in needs(status) if need.kind == "question"]
        return answers or [f"`{status.project.command}` goes on with it"]
    if status.project and status.project.has_children:
        return list(filter(None, [review_step(status)]))
    if status.integrated_at or status.merged or not (has_branch and status.succeeded_tasks):
        return []
    return [f"`taskplane orch-integrate {status.orch_branch}` takes what landed"]

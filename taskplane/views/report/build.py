"""Builds a batch's report. The journal names each task's merge commits, and git counts their lines."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from taskplane.base_branch.merged_detection import find_merged_batch
from taskplane.core.events import Commits
from taskplane.core.models.reviews import Review, ReviewFinding
from taskplane.core.scheduling.file_scopes import covered_by
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.git.command import GitError
from taskplane.git.diffs import FileStat, numstats
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import context_file_of
from taskplane.util.errors import UserError
from taskplane.util.roots import qualified, shown_id
from taskplane.views.caveats import caveats
from taskplane.views.history import batch_record
from taskplane.views.next_steps import engine_died, next_steps, operator_needs, review_step
from taskplane.views.report import model as m
from taskplane.views.spending import Spending
from taskplane.views.status import BatchStatus, batch_status
from taskplane.views.task_status import RepoStatus, TaskStatus
from taskplane.worktrees.run_paths import RunPaths


def batch_report(workspace: Workspace, batch_id: str, engine_pid: Callable[[], int | None]) -> m.BatchReport:
    pid = engine_pid()  # Ask before reading, or an engine that exits in between would seem to have died.
    with Journal.open(workspace.journal) as journal:
        if batch_id not in journal.run_ids():
            raise UserError(f"no batch has the ID {batch_id}", hint="see `taskplane history`")
        is_latest = batch_id == journal.current_id()
        batch = journal.batch(batch_id)
    pid, paths = pid or engine_pid(), RunPaths.of(workspace, batch)
    status, record = batch_status(batch, paths, pid), batch_record(workspace, batch, has_engine=bool(pid))
    status = status.model_copy(update={"merged": find_merged_batch(workspace, batch)})
    present = [repo for repo in paths.repositories.values() if repo.exists()]
    branches = {name for repo in present for prefix in ("orch/", "saved/") for name in repo.branches(prefix)}
    merges = {id: state.landed_merges for id, state in batch.tasks.items() if state.stage == "succeeded"}
    changes = _changes(batch, paths, merges)
    files = [file for summary in changes.values() for file in summary.files]
    until = record.started_at + round(record.seconds * 1000)
    has_branch = status.orch_branch in branches
    return m.BatchReport(
        **dict(
            record, counts=dict.fromkeys(record.counts, 0) | Counter(task.status for task in status.tasks)
        ),
        orch_branch=status.orch_branch if has_branch else None,
        integrated_into=sorted({*batch.integration.into.values()}) if batch.integration else [],
        next_steps=(_next_steps if is_latest else _old_batch_steps)(status, has_branch=has_branch),
        questions=status.questions if is_latest or _is_open_planning(status) else [],
        problems=[*status.errors, *status.warnings],
        changes=_total(files) if changes else None,
        uncounted_task_ids=[id for id in merges if id not in changes],
        lane_seconds=round(sum(_lane_seconds(batch, id, until) or 0 for id in batch.work_items), 3),
        budget_usd=status.budget_usd,
        over_budget=status.over_budget,
        base_failures=status.base_failures,
        branch_failures=status.branch_failures,
        flaky_tests=status.flaky_tests,
        sandbox=status.sandbox,
        project_status=status.project,
        tasks=[_task(batch, task, until, branches, changes.get(task.task_id)) for task in status.tasks],
        consultations=[_consultation(batch, call, until) for call in status.consultations],
        repos=[_repo(repo, files, changes) for repo in status.repos],
        roles=[_role(batch, role, usage, until) for role, usage in status.usage_by_role.items()],
        recoveries=batch.recovery.history,
    )


def _task(
    batch: BatchState, task: TaskStatus, until: int, branches: set[str], changes: m.ChangeSummary | None
) -> m.TaskReport:
    """Build a task's report. The fields that are not given here are copied from its status."""
    state, is_saved = batch.tasks[task.task_id], task.partial_progress_branch in branches
    has_landed = state.stage == "succeeded"
    merges = [pair for landing in state.landed_merges for pair in landing.items()] if has_landed else []
    fields = dict(
        task,
        verified=task.verified if has_landed else None,
        reason=task.exit_reason,
        saved_branch=task.partial_progress_branch if is_saved else None,
        saved_repo_ids=task.partial_progress_repo_ids if is_saved else [],
        merges=[m.MergeReport(repo_id=shown_id(repo), commit=commit) for repo, commit in merges],
        changes=changes,
        retries=state.total_retries,
        lane_seconds=_lane_seconds(batch, task.task_id, until),
        reviews=list(map(_review, state.all_reviews)),
        caveats=caveats(task) if has_landed else [],
        files_outside_scope=_outside_scope(batch, state, changes),
        open_findings=_open_findings(state) if has_landed else [],
    )
    return m.TaskReport(**fields)


def _outside_scope(batch: BatchState, state: TaskState, changes: m.ChangeSummary | None) -> list[str]:
    task, layout = state.task, batch.start.placement
    if not (changes and task.file_scope):
        return []
    paths = {qualified(file.repo_id or layout.repo, file.path) for file in changes.files}
    paths.discard(qualified(layout.repo, context_file_of(layout.folder_of(task))))
    return sorted(paths - covered_by(task.file_scope, paths, task.repos, layout))


def _open_findings(state: TaskState) -> list[ReviewFinding]:
    """A revision's review sees only that revision, so it settles no earlier finding."""
    starts = [len(revision.before.reviews) for revision in state.landed_revisions]
    last = {
        (bisect_right(starts, index), review.subject): review.verdict
        for index, review in enumerate(state.reviews)
        if review.kind != "plan" and not review.void  # A plan's findings reach the worker before it starts.
    }
    return [finding for verdict in last.values() if verdict for finding in verdict.findings]


def _consultation(batch: BatchState, call: TaskStatus, until: int) -> m.ConsultationReport:
    answer, seconds = batch.consultations[call.task_id].answer, _lane_seconds(batch, call.task_id, until)
    return m.ConsultationReport(**dict(call), answer=answer.gist if answer else None, lane_seconds=seconds)


def _review(review: Review) -> m.ReviewReport:
    return m.ReviewReport(
        subject=review.subject,
        verdict=review.outcome,
        passed=review.passed,
        summary=review.verdict.summary if review.verdict else "",
        findings=list(review.verdict.findings) if review.verdict else [],
    )


def _repo(repo: RepoStatus, files: list[m.FileChange], counted_ids: Container[str]) -> m.RepoReport:
    own_files = [file for file in files if file.repo_id == repo.repo_id]
    is_known = own_files or all(id in counted_ids for id in repo.landed_task_ids)
    return m.RepoReport(**dict(repo), changes=_total(own_files) if is_known else None)


def _role(batch: BatchState, role: str, usage: Spending, until: int) -> m.RoleReport:
    seconds = sum(call.seconds(until) for call in batch.calls if call.start.role == role)
    return m.RoleReport(role=role, seconds=round(seconds, 3), usage=usage)


def _lane_seconds(batch: BatchState, id: str, until: int) -> float | None:
    state = batch.work_item(id)
    under_way = state.attempt_ms(until) if id in batch.lanes.values() else 0
    return (state.lane_ms + under_way) / 1000 if state.last_attempt.number else None


def _next_steps(status: BatchStatus, *, has_branch: bool) -> list[str]:
    if status.integrated_at:
        all_landed = status.succeeded_tasks == status.total_tasks
        return [] if all_landed else ["`taskplane orch all` runs the tasks that did not land, in a new batch"]
    steps = next_steps(status, has_branch=has_branch)
    if not (status.at_rest or engine_died(status)):
        steps.append("`taskplane orch-wait` follows the batch to its end")
    return steps


def _is_open_planning(status: BatchStatus) -> bool:
    """Whether this is an unfinished planning run, which stays open even after a later run has begun."""
    return bool(status.project and status.project.mode != "autopilot" and not status.ended_at)


def _old_batch_steps(status: BatchStatus, *, has_branch: bool) -> list[str]:
    """Return the next steps for a batch that is not the latest. It can only be integrated or reviewed."""
    if status.project and _is_open_planning(status):
        answers = [need.how for need in operator_needs(status) if need.kind == "question"]
        return answers or [f"`{status.project.command}` continues it"]
    if status.project and status.project.has_children:
        return list(filter(None, [review_step(status)]))
    if status.integrated_at or status.merged or not (has_branch and status.succeeded_tasks):
        return []
    return [f"`taskplane orch-integrate {status.orch_branch}` merges the landed work"]


def _changes(
    batch: BatchState, paths: RunPaths, merges: dict[str, list[Commits]]
) -> dict[str, m.ChangeSummary]:
    """Return what each landed task changed, leaving out the tasks whose merge commits git no longer has."""
    stats: dict[str, dict[str, list[FileStat]]] = {repo: {} for repo in paths.repositories}
    commits_of = {id: [pair for landing in own for pair in landing.items()] for id, own in merges.items()}
    for repo, repository in paths.repositories.items():
        commits = [commit for pairs in commits_of.values() for place, commit in pairs if place == repo]
        if repository.exists() and commits:
            with suppress(GitError):  # Git may have a commit, but not all of its files.
                stats[repo] = numstats(repository, commits)
    placement = batch.start.placement
    folders = {PurePosixPath(placement.folder_of(state.task)) for state in batch.tasks.values()}

    def is_task_file(repo: str, stat: FileStat) -> bool:
        return repo == placement.repo and not folders.isdisjoint(PurePosixPath(stat.path).parents)

    return {
        id: _total(
            _file_change(repo, stat)
            for repo, commit in pairs
            for stat in stats[repo][commit]
            if not is_task_file(repo, stat)
        )
        for id, pairs in commits_of.items()
        if pairs and all(commit in stats[repo] for repo, commit in pairs)
    }


def _total(changes: Iterable[m.FileChange]) -> m.ChangeSummary:
    """Add up file changes. A file that was changed several times counts once, with all of its lines."""
    files: dict[tuple[str | None, str], m.FileChange] = {}
    for change in changes:
        if earlier := files.get(key := (change.repo_id, change.path)):
            sums = {
                "binary": earlier.binary or change.binary,
                "lines_added": earlier.lines_added + change.lines_added,
                "lines_removed": earlier.lines_removed + change.lines_removed,
            }
            change = earlier.model_copy(update=sums)
        files[key] = change
    return m.ChangeSummary(
        files_changed=len(files),
        binary_files=sum(file.binary for file in files.values()),
        lines_added=sum(file.lines_added for file in files.values()),
        lines_removed=sum(file.lines_removed for file in files.values()),
        files=list(files.values()),
    )


def _file_change(repo: str, stat: FileStat) -> m.FileChange:
    added, removed = stat.lines or (0, 0)
    return m.FileChange(
        repo_id=shown_id(repo),
        path=_readable(stat.path),
        renamed_from=stat.old_path and _readable(stat.old_path),
        binary=stat.lines is None,
        lines_added=added,
        lines_removed=removed,
    )


def _readable(path: str) -> str:
    """Escape the bytes of a file's name that are not UTF-8."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")

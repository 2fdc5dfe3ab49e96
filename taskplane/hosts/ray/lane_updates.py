"""Runs on a node, and collects what has happened in a lane since the engine last asked."""

import select
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from taskplane.core.events import AttemptEnded, BoxesCounted, Commits, LaneReport
from taskplane.git.command import GitError
from taskplane.hosts.checkbox_poller import CheckboxPoller
from taskplane.runner.job import WorkerJob
from taskplane.runner.lane_files import Lane
from taskplane.runner.save_attempt import fetch_checkpoints
from taskplane.runner.wakeup_fifo import drain_fifo, open_wakeup_fifo
from taskplane.util.clock import awake
from taskplane.util.redaction import masked

_WAIT_SECONDS = 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 2  # Between two polls. A new report ends the pause.
_CHUNK_BYTES = 16 << 20


@dataclass(frozen=True)
class Cursor:
    """How much of an attempt's reports, logs and commits the engine has received."""

    offset: int
    sizes: tuple[int, ...]  # The size of each of the `log_files`.
    commits: Commits  # The commits that the engine has fetched.
    heads: Commits = field(default_factory=dict)
    checkboxes: BoxesCounted | None = None


@dataclass(frozen=True)
class LaneUpdates:
    cursor: Cursor  # The position after these updates.
    events: tuple[LaneReport | BoxesCounted, ...] = ()
    is_over: bool = False
    logs: tuple[bytes, ...] = ()
    bundles: Mapping[str, bytes] = field(default_factory=dict)  # By repository.


def log_files(lane: Lane, task_id: str) -> tuple[Path, ...]:
    """Return the append-only files that are copied to the operator's machine."""
    return lane.feed, lane.transcript(task_id), lane.checks_log(task_id)


def file_sizes(files: Iterable[Path]) -> tuple[int, ...]:
    return tuple(file.stat().st_size if file.exists() else 0 for file in files)


def wait_for_updates(lane: Lane, job: WorkerJob, cursor: Cursor) -> LaneUpdates:
    deadline, checkboxes = awake() + _WAIT_SECONDS, CheckboxPoller(job, lane.task_dir(job))
    pause = min(max(job.progress_interval, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    with open_wakeup_fifo(lane.host_fifo) as fifo:
        reports, is_over = lane.new_reports(job, cursor.offset)
        while True:
            if not (reports or is_over):
                select.select([fifo], [], [], pause)
                drain_fifo(fifo)
            updates = _collect(lane, job, cursor, checkboxes)
            if updates.cursor != cursor or updates.is_over or awake() > deadline:
                return updates


def _collect(lane: Lane, job: WorkerJob, cursor: Cursor, checkboxes: CheckboxPoller) -> LaneUpdates:
    """Collect the updates. Reports are read first, so the commits and lines that they name come with them."""
    reports, is_over = lane.new_reports(job, cursor.offset)
    files = zip(log_files(lane, job.id), cursor.sizes, strict=True)
    logs = tuple(_read_log(file, size, to_end=is_over) for file, size in files)
    if any(len(chunk) == _CHUNK_BYTES for chunk in logs):  # More follows, and the end must come last.
        reports, is_over = [], False
    offset = max((report.offset or 0 for report in reports), default=cursor.offset)
    count = checkboxes.poll(force=True) if offset else None
    heads, commits = _branch_heads(lane, job), cursor.commits
    if reports and isinstance(ending := reports[-1], AttemptEnded):
        commits = commits | ending.commits
    elif heads != cursor.heads:
        commits = commits | fetch_checkpoints(lane, job, heads)
    sizes = tuple(size + len(chunk) for size, chunk in zip(cursor.sizes, logs, strict=True))
    new_counts = [count] if count and count != cursor.checkboxes else []
    advanced = Cursor(offset, sizes, commits, heads, count or cursor.checkboxes)
    return LaneUpdates(advanced, (*new_counts, *reports), is_over, logs)


def _branch_heads(lane: Lane, job: WorkerJob) -> Commits:
    heads, worktrees = {}, lane.worktrees()
    for repo in job.repos:
        with suppress(GitError):  # The worktree is yet to be made, or has been deleted.
            head = worktrees[repo].head()
            # During a bisection or a rebase, HEAD is detached and goes back in time.
            if worktrees[repo].head_ref() == f"refs/heads/{lane.branch}":
                heads[repo] = head
    return heads


def _read_log(file: Path, start: int, *, to_end: bool) -> bytes:
    """Read complete lines from `start`, as a secret that is cut in two would not be masked."""
    with suppress(FileNotFoundError), file.open("rb") as opened:
        opened.seek(start)
        chunk = opened.read(_CHUNK_BYTES)
        if not to_end and len(chunk) < _CHUNK_BYTES:
            chunk = chunk[: chunk.rfind(b"\n") + 1]
        return masked(chunk)
    return b""

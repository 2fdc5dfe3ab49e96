"""What has happened in a lane on a node since the engine last asked. It is gathered there."""

import select
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from taskplane.core.events import AttemptEnded, BoxesCounted, Commits, LaneReport
from taskplane.git.command import GitError
from taskplane.hosts.checkbox_poller import CheckboxPoller
from taskplane.runner.job import Job
from taskplane.runner.lane_files import Lane
from taskplane.runner.save_attempt import checkpoints
from taskplane.runner.wakeup_fifo import hush, listening
from taskplane.util.clock import awake
from taskplane.util.redaction import masked

_WAIT_SECONDS = 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 2  # Between two looks. A report does not wait for one.
_TEXT_BYTES = 16 << 20


@dataclass(frozen=True)
class Cursor:
    """What the engine has."""

    offset: int
    sizes: tuple[int, ...]  # Of the `texts_of` the attempt.
    commits: Commits  # Those that have come home.
    heads: Commits = field(default_factory=dict)
    boxes: BoxesCounted | None = None


@dataclass(frozen=True)
class LaneUpdates:
    cursor: Cursor  # After it.
    events: tuple[LaneReport | BoxesCounted, ...] = ()
    is_over: bool = False
    texts: tuple[bytes, ...] = ()
    bundles: Mapping[str, bytes] = field(default_factory=dict)  # By repository.


def texts_of(lane: Lane, task_id: str) -> tuple[Path, ...]:
    """The files that only grow, and that the operator has a copy of."""
    return lane.feed, lane.transcript(task_id), lane.checks_log(task_id)


def sizes_of(files: Iterable[Path]) -> tuple[int, ...]:
    return tuple(file.stat().st_size if file.exists() else 0 for file in files)


def await_news(lane: Lane, job: Job, cursor: Cursor) -> LaneUpdates:
    deadline, boxes = awake() + _WAIT_SECONDS, CheckboxPoller(job, lane.task_dir(job))
    pause = min(max(job.news_seconds, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    with listening(lane.host_bell) as bell:
        is_urgent = any(lane.news(job, cursor.offset))
        while True:
            if not is_urgent:
                select.select([bell], [], [], pause)
                hush(bell)
            news = _look(lane, job, cursor, boxes)
            if news.cursor != cursor or news.is_over or awake() > deadline:
                return news


def _look(lane: Lane, job: Job, cursor: Cursor, boxes: CheckboxPoller) -> LaneUpdates:
    """The reports are read first, so that none names a commit or a line that does not come with it."""
    reports, is_over = lane.news(job, cursor.offset)
    files = zip(texts_of(lane, job.task.id), cursor.sizes, strict=True)
    texts = tuple(_text_from(file, size, whole=is_over) for file, size in files)
    if any(len(text) == _TEXT_BYTES for text in texts):  # More is to come, and the end must come last.
        reports, is_over = [], False
    offset = max((each.offset or 0 for each in reports), default=cursor.offset)
    count = boxes.news(at_once=True) if offset else None
    heads, commits = _heads(lane, job), cursor.commits
    if reports and isinstance(ending := reports[-1], AttemptEnded):
        commits = commits | ending.commits
    elif heads != cursor.heads:
        commits = commits | checkpoints(lane, job, heads)
    return LaneUpdates(
        replace(
            cursor,
            offset=offset,
            sizes=tuple(size + len(text) for size, text in zip(cursor.sizes, texts, strict=True)),
            commits=commits,
            heads=heads,
            boxes=count or cursor.boxes,
        ),
        (*([count] if count and count != cursor.boxes else ()), *reports),
        is_over,
        texts,
    )


def _heads(lane: Lane, job: Job) -> Commits:
    heads, worktrees = {}, lane.worktrees()
    for repo in job.repos:
        with suppress(GitError):  # The worktree is yet to be made, or has been deleted.
            head = worktrees[repo].head()
            if (
                worktrees[repo].head_ref() == f"refs/heads/{lane.branch}"
            ):  # In a bisection or a rebase, HEAD goes back in time.
                heads[repo] = head
    return heads


def _text_from(file: Path, start: int, *, whole: bool) -> bytes:
    """Only whole lines, as a secret that is cut in two would not be masked."""
    with suppress(FileNotFoundError), file.open("rb") as opened:
        opened.seek(start)
        text = opened.read(_TEXT_BYTES)
        return masked(text if whole or len(text) == _TEXT_BYTES else text[: text.rfind(b"\n") + 1])
    return b""

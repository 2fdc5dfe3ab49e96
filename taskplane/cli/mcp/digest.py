"""Shortens a batch's status to fit a model's context, however many tasks the batch has."""

from collections.abc import Sequence

from taskplane.operations.runs import NoBatch, current_run
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.text import listed
from taskplane.views.status import BatchStatus
from taskplane.views.summary import summary
from taskplane.views.task_status import TaskStatus

NO_BATCH = "No batch has run here."
MAX_LENGTH = 12_000  # Characters, or about 4,000 tokens.
MAX_OTHER_RUNS = 3
_URGENCY = ("held", "failed", "stopped", "running", "merging", "blocked", "skipped", "pending", "succeeded")
_REASON_LENGTH = 400
_OTHER_RUN = (
    "Another run. Of the tools that act, only those that name its task, question or project reach it:"
)
_MAX_QUESTIONS = 3  # Questions come near the end, where about this many survive the clipping.


def clipped(text: str, most: int = MAX_LENGTH) -> str:
    """Shorten text to `most` characters by leaving out its middle."""
    if len(text) <= most:
        return text
    gap = f"\n[{len(text):,} characters in all; the middle is left out]\n"
    kept = most - len(gap)
    return text[: kept * 2 // 3] + gap + text[-(kept // 3) :]


def last_lines(lines: list[str], count: int) -> str:
    """Join as many of the last `count` lines as fit in a tool's result."""
    kept, room = list[str](), MAX_LENGTH - 100
    for line in reversed(lines[-count:]):
        line = clipped(line, MAX_LENGTH // 6)
        if (room := room - len(line) - 1) < 0:
            break
        kept.append(line)
    note = [f"[the last {len(kept)} of {len(lines)} lines]"] if len(kept) < len(lines) else []
    return "\n".join([*note, *reversed(kept)])


def current_overview(workspace: Workspace) -> str:
    """Describe the current run, and the runs that proceed concurrently with it."""
    try:
        run = current_run(workspace)
    except NoBatch:
        return NO_BATCH
    return overview(run.full_status(), concurrent=run.concurrent_statuses()[:MAX_OTHER_RUNS])


def overview(status: BatchStatus, first: str = "", concurrent: Sequence[BatchStatus] = ()) -> str:
    """Describe a run. The task `first` and those that need attention lead, so that they are not clipped."""

    def rank(task: TaskStatus) -> int:
        return -1 if task.task_id.upper() == first.upper() else _URGENCY.index(task.status)

    tasks = [
        task.model_copy(update={"exit_reason": clipped(task.exit_reason, _REASON_LENGTH)})
        for task in sorted(status.tasks, key=rank)
    ]
    questions = [  # A question's evidence may be a whole plan.
        question.model_copy(update={"evidence": clipped(question.evidence, MAX_LENGTH // 3)})
        for question in status.questions[:_MAX_QUESTIONS]
    ]
    shown = status.model_copy(update={"tasks": tasks, "questions": questions})
    lines = [summary(shown, every_task=True), f"Autonomy: {status.autonomy}."]
    if others := [
        f"{asked.id} ({asked.task_id or 'the batch'})" for asked in status.questions[_MAX_QUESTIONS:]
    ]:
        lines.append(f"Also open: {listed(others, most=20)}.")
    other_runs = "".join(f"\n\n{_OTHER_RUN}\n{clipped(overview(run), MAX_LENGTH // 6)}" for run in concurrent)
    return clipped("\n".join(lines), MAX_LENGTH - len(other_runs)) + other_runs

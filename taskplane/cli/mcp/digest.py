"""A batch in few enough words for a model's context, however many tasks it has."""

from collections.abc import Sequence

from taskplane.core import events as e
from taskplane.operations.runs import NoBatch, current_run
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.text import listed
from taskplane.views.status import BatchStatus
from taskplane.views.summary import summary
from taskplane.views.task_status import TaskStatus

NO_BATCH = "No batch has run in this project."
MAX_LENGTH = 12_000  # Characters, or about 4,000 tokens.
MAX_OTHER_RUNS = 3
_URGENCY = ("held", "failed", "running", "merging", "blocked", "skipped", "pending", "succeeded")
_REASON_LENGTH = 400
_BESIDE = "Another run. Of the tools that act, only those that name its task, question or project reach it:"
_QUESTIONS = 3  # They come near the end, where about as many escape the clipping.


def clipped(text: str, most: int = MAX_LENGTH) -> str:
    """Its beginning and its end."""
    if len(text) <= most:
        return text
    gap = f"\n[{len(text):,} characters in all; the middle is left out]\n"
    kept = most - len(gap)
    return text[: kept * 2 // 3] + gap + text[-(kept // 3) :]


def last_lines(lines: list[str], count: int) -> str:
    """As many of the last `count` as fit."""
    kept, room = list[str](), MAX_LENGTH - 100
    for line in reversed(lines[-count:]):
        line = clipped(line, MAX_LENGTH // 6)
        if (room := room - len(line) - 1) < 0:
            break
        kept.append(line)
    note = [f"[the last {len(kept)} of {len(lines)} lines]"] if len(kept) < len(lines) else []
    return "\n".join([*note, *reversed(kept)])


def current_overview(workspace: Workspace) -> str:
    """The overview of the current run, and of the runs that proceed concurrently with it."""
    try:
        run = current_run(workspace)
    except NoBatch:
        return NO_BATCH
    return overview(run.full_status(), beside=run.concurrent_statuses()[:MAX_OTHER_RUNS])


def overview(status: BatchStatus, first: str = "", beside: Sequence[BatchStatus] = ()) -> str:
    """The task `first` leads, then those that need someone, so that only the dull ones are clipped."""

    def rank(task: TaskStatus) -> int:
        return -1 if task.task_id.upper() == first.upper() else _URGENCY.index(task.status)

    tasks = [
        task.model_copy(update={"exit_reason": clipped(task.exit_reason, _REASON_LENGTH)})
        for task in sorted(status.tasks, key=rank)
    ]
    questions = [
        each.model_copy(
            update={"evidence": clipped(each.evidence, MAX_LENGTH // 3)}
        )  # It may be a whole plan.
        for each in status.questions[:_QUESTIONS]
    ]
    shown = status.model_copy(update={"tasks": tasks, "questions": questions})
    lines = [summary(shown, every_task=True), f"Autonomy: {status.autonomy}."]
    if others := [f"{each.id} ({each.task_id or 'the batch'})" for each in status.questions[_QUESTIONS:]]:
        lines.append(f"Also open: {listed(others, most=20)}.")
    rest = "".join(f"\n\n{_BESIDE}\n{clipped(overview(each), MAX_LENGTH // 6)}" for each in beside)
    return clipped("\n".join(lines), MAX_LENGTH - len(rest)) + rest


def review_lines(event: e.ReviewEnded) -> list[str]:
    review = event.review
    lines = [
        f"Attempt {event.attempt}, {review.subject}: {review.outcome}" + (review.file and f" ({review.file})")
    ]
    if verdict := review.verdict:
        lines += [f"  {verdict.summary}"] if verdict.summary else []
        lines += [f"  - {finding.severity}: {finding.text}" for finding in verdict.findings]
    return lines

"""A batch in few enough words for a model's context, however many tasks it has."""

from collections.abc import Iterable

from taskplane.batch import events as e
from taskplane.cli.narration import event_line, summary
from taskplane.journal.status import BatchStatus, TaskStatus

NO_BATCH = "No batch has run in this project."
MAX_LENGTH = 12_000  # Characters, or about 4,000 tokens.
_URGENCY = ("held", "failed", "running", "merging", "blocked", "skipped", "pending", "succeeded")
_REASON_LENGTH = 400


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


def overview(status: BatchStatus | None, first: str = "") -> str:
    """The task `first` leads, then those that need someone, so that only the dull ones are clipped."""
    if not status:
        return NO_BATCH

    def rank(task: TaskStatus) -> int:
        return -1 if task.task_id.upper() == first.upper() else _URGENCY.index(task.status)

    tasks = [
        task.model_copy(update={"exit_reason": clipped(task.exit_reason, _REASON_LENGTH)})
        for task in sorted(status.tasks, key=rank)
    ]
    return clipped(summary(status.model_copy(update={"tasks": tasks}), every_task=True))


def trail(events: Iterable[e.Event]) -> list[str]:
    """A line for each event, with who chose it and why."""
    return [
        (event_line(event, minor=True) or event.type)
        + (f" [by {event.by}: {event.why or 'no reason given'}]" if isinstance(event, e.Signed) else "")
        for event in events
    ]


def review_lines(event: e.ReviewEnded) -> list[str]:
    review = event.review
    lines = [f"Attempt {event.attempt}, {review.subject}: {review.outcome} ({review.file})"]
    if verdict := review.verdict:
        lines += [f"  {verdict.summary}"] if verdict.summary else []
        lines += [f"  - {finding.severity}: {finding.text}" for finding in verdict.findings]
    return lines

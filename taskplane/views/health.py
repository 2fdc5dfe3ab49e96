"""Whether a batch is going well, and if not, what may be stuck."""

from collections.abc import Iterator
from typing import Literal

from taskplane.util.model import Model
from taskplane.util.text import duration, listed
from taskplane.views.activity import check_text, command_text, wait_text
from taskplane.views.live_facts import CommandStatus
from taskplane.views.next_steps import engine_died
from taskplane.views.project_status import ProjectResult
from taskplane.views.status import BatchStatus
from taskplane.views.task_status import TaskStatus, Wait

_LONG_MS = 5 * 60_000  # A silence or a command is suspicious only after this long.
_REPEATED_FAILURES = 2

Tone = Literal["running", "waiting", "held", "failed", "succeeded"]


class Health(Model):
    tone: Tone
    headline: str


def health(status: BatchStatus, result: ProjectResult | None, now: int) -> Health:
    tone, headline = _settled_health(status, result) or _working_health(status, now)
    return Health(tone=tone, headline=headline)


def shared_wait(status: BatchStatus) -> Wait | None:
    """Return the wait that ends first, if every busy lane waits for its agent and nothing else is running."""
    waits = [item.waiting_for for item in status.items_in_lanes]
    if engine_died(status) or status.checking or status.running_check or not all(waits):
        return None
    return min(filter(None, waits), key=lambda wait: wait.until, default=None)


def awaits_only_answers(status: BatchStatus) -> bool:
    return status.at_rest and bool(status.questions) and not status.needs_resume


def wait_lines(status: BatchStatus) -> list[str]:
    """Describe each wait for an agent once, with the tasks that share it."""
    waiting: dict[str, list[str]] = {}
    for item in status.items_in_lanes:
        if item.waiting_for:
            waiting.setdefault(wait_text(item.waiting_for), []).append(item.task_id)
    return [f"{text} ({listed(ids, most=3)})" for text, ids in waiting.items()]


def concerns(status: BatchStatus, now: int) -> list[str]:
    """Describe what looks stuck, although Taskplane has not given up on it."""
    if status.at_rest or engine_died(status):
        return []
    found = [f"{item.task_id} {text}" for item in status.all_items for text in _task_concerns(item, now)]
    if (check := status.running_check) and _is_overdue(check, now):
        found.append(f"the merge queue is still {check_text(check, now)}")
    return found


def _task_concerns(task: TaskStatus, now: int) -> Iterator[str]:
    if (call := task.running_call) and task.last_output_at and now - task.last_output_at >= _LONG_MS:
        yield f"has had no output from its {call.role} for {duration((now - task.last_output_at) / 1000)}"
    if (command := task.running_command) and _is_overdue(command, now):
        yield f"still runs {command_text(command, now)}"
    if len(task.failures) >= _REPEATED_FAILURES and task.status in ("pending", "running", "merging"):
        yield f"has failed {len(task.failures)} times; last error: {task.failures[-1]}"


def _is_overdue(command: CommandStatus, now: int) -> bool:
    if command.usual_seconds is None:
        return now - command.last_output_at >= _LONG_MS
    return now - command.started_at >= max(_LONG_MS, 2000 * command.usual_seconds)


def _settled_health(status: BatchStatus, result: ProjectResult | None) -> tuple[Tone, str] | None:
    if engine_died(status):
        return "failed", "Engine died"
    if status.awaits_head:
        return "held", "Cluster lost"
    if result and status.ended_at and not result.is_success:
        if result.state != "complete":
            return "failed" if result.stop else "held", result.state.capitalize()
        if result.serious_findings:
            return "held", "Has open findings"
        return "held", "Had no QA" if result.validated else "Not validated"
    if status.integrated_at:
        return "succeeded", "Integrated"
    if awaits_only_answers(status):
        return "held", "Waiting for an answer"
    match status.phase:
        case "paused" if not status.at_rest:
            return "held", "Pausing"
        case "paused":
            return "held", "Paused" if status.needs_resume else "Needs you"
        case "stopped":
            return "held", "Stopped"
        case "failed":
            return "failed", "Failed"
        case "completed":
            return "succeeded", "Completed"
    return None


def _working_health(status: BatchStatus, now: int) -> tuple[Tone, str]:
    if shared_wait(status):
        return "waiting", "Waiting"
    if concerns(status, now):
        return "held", "May be stuck"
    if status.failed_tasks or status.held_tasks:
        return "held", "Has trouble"
    if any(item.is_waiting for item in status.items_in_lanes):
        return "waiting", "Partly waiting"
    return "running", "Going well"

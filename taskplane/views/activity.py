"""What a task or the merge queue is doing now, in the words that the terminal and the dashboard share."""

from typing import Literal

from taskplane.core.events import WAIT_PHRASES
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.clock import format_timestamp
from taskplane.util.text import duration, shortened
from taskplane.views.live_facts import CommandStatus, RunningCheck
from taskplane.views.next_steps import engine_died
from taskplane.views.status import BatchStatus
from taskplane.views.task_status import ShownStage, TaskStatus, Wait

_SHORTEST_SILENCE_MS = 10_000
_COMMAND_LENGTH, _ERROR_LENGTH = 100, 200

# A "waiting" task waits in its lane. An "orphaned" one still works, but has no engine to land it.
TaskCondition = ShownStage | Literal["waiting", "orphaned"]


def condition(task: TaskStatus, status: BatchStatus) -> TaskCondition:
    if task.status not in ("running", "merging"):
        return task.status
    if engine_died(status):
        return "orphaned"
    return "waiting" if task.is_waiting else task.status


def lane_activity(task: TaskStatus, status: BatchStatus, now: int) -> str:
    """Describe what an item in a lane is doing."""
    if task.status == "stopped":
        return "stopped"
    if engine_died(status):  # The journal no longer follows its calls.
        return "continues without an engine, and cannot land"
    if task.taken_over:
        return "taken over by you"
    if task.awaits_node:
        return f"waits for {task.awaits_node}"
    if task.waiting_for:
        return wait_text(task.waiting_for)
    if command := task.running_command:
        return f"{'check' if command.is_check else 'setup'} {command_text(command, now)}"
    if call := task.running_call:
        times = _times(call.started_at + call.slept_ms, task.last_output_at or now, now)
        return f"{call.role} ({call.agent}), {times}" + (f": {call.action}" if call.action else "")
    has_called = task.calls and task.calls[-1].attempt == task.attempts
    return "saving its work" if has_called else "preparing its worktree"


def attempt_text(task: TaskStatus) -> str | None:
    """Name the attempt and the last error of a task that is being tried again."""
    if not task.failures or task.status not in ("pending", "running", "merging", "stopped"):
        return None
    attempt = task.attempts + (task.status == "pending")
    return f"attempt {attempt}; last error: {shortened(task.failures[-1], _ERROR_LENGTH)}"


def wait_text(wait: Wait) -> str:
    return f"{wait.agent} {WAIT_PHRASES[wait.cause]} {format_timestamp(wait.until)}"


def check_text(check: RunningCheck, now: int) -> str:
    return f"{'checking' if check.is_check else 'setting up for'} {check.subject}: {command_text(check, now)}"


def command_text(command: CommandStatus, now: int) -> str:
    name = shortened(one_line(command.command), _COMMAND_LENGTH)
    where = f" in {command.repo_id}" if command.repo_id else ""
    return f"`{name}`{where}, {_times(command.started_at, command.last_output_at, now)}"


def _times(started_at: int, last_output_at: int, now: int) -> str:
    elapsed, silence = duration(max(0, now - started_at) / 1000), now - last_output_at
    return (
        f"{elapsed}, no output for {duration(silence / 1000)}" if silence >= _SHORTEST_SILENCE_MS else elapsed
    )

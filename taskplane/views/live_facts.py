"""What the run files tell of work in progress: its commands, its last output, and whether it still runs."""

from contextlib import suppress
from pathlib import Path

from taskplane.core.actions import Verify, VerifyOldTests
from taskplane.core.state.batch import BatchState
from taskplane.core.wanted_actions import wanted_actions
from taskplane.runner.report_file import ReportFile, attempt_key
from taskplane.util.model import Model
from taskplane.util.roots import shown_id
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import QUEUE_ROOM, RunPaths
from taskplane.worktrees.running_command import running_command


class CommandStatus(Model):
    command: str
    is_check: bool  # Otherwise it prepares the worktree.
    repo_id: str | None
    started_at: int
    last_output_at: int
    log: str  # The name of the file with its output, among the batch's logs.
    usual_seconds: float | None  # How long it took when it last ran in the merge queue.


class RunningCheck(CommandStatus):
    subject: str  # What is being checked: "the base", "the orch branch", or the tasks' IDs.


def command_in_lane(batch: BatchState, paths: RunPaths, lane: int) -> CommandStatus | None:
    return _command_status(batch, paths, paths.lane_folder(lane).name)


def running_check(batch: BatchState, paths: RunPaths) -> RunningCheck | None:
    found = _command_status(batch, paths, QUEUE_ROOM)
    return RunningCheck(**dict(found), subject=_checked_subject(batch)) if found else None


def last_output(batch: BatchState, log: Path, since: int) -> int:
    """Return when the log last grew. Silence before `since`, or before the machine woke, does not count."""
    times = [since, *(sleep.end for sleep in batch.sleeps[-1:])]
    with suppress(OSError):
        times.append(log.stat().st_mtime_ns // 1_000_000)
    return max(times)


def ids_still_working(batch: BatchState, paths: RunPaths) -> set[str]:
    """Return the work that continues without an engine. A lane on a node may still be running."""
    found = set()
    for lane, id in batch.lanes.items():
        attempt = batch.work_item(id).last_attempt
        reports = ReportFile(paths.lane_folder(lane), attempt_key(id, attempt.number))
        if lane in batch.lane_placements or (
            paths.has_runner(lane) and not reports.has_ending(attempt.offset)
        ):
            found.add(id)
    return found


def _command_status(batch: BatchState, paths: RunPaths, worktree: str) -> CommandStatus | None:
    if not (running := running_command(paths.logs, worktree)):
        return None
    earlier = (run for run in batch.last_checks.get(running.repo, ()) if run.status == "passed")
    return CommandStatus(
        command=running.command,
        is_check=running.purpose == "check",
        repo_id=shown_id(running.repo),
        started_at=running.started_at,
        last_output_at=last_output(batch, paths.logs / running.log, running.started_at),
        log=running.log,
        usual_seconds=next((run.seconds for run in earlier if run.command == running.command), None),
    )


def _checked_subject(batch: BatchState) -> str:
    for action in wanted_actions(batch):
        if isinstance(action, Verify | VerifyOldTests) and action.task_id:
            stacked = [candidate.task_id for candidate in batch.queue.stack]
            return listed(stacked[: stacked.index(action.task_id) + 1], most=3)
    return "the orch branch" if batch.has_landed else "the base"

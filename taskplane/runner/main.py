"""The process in a lane's pane. It takes one job after another, and outlives the engine."""

import json
import os
import select
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from taskplane.core.events import AttemptOutcome, JobRole
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.hangup import errors_as_exit, exit_on_hangup
from taskplane.runner.lane_files import Lane, RunnerLaunch
from taskplane.runner.notepad import NotepadServer
from taskplane.runner.output import feed, pane
from taskplane.runner.roles.merger import run_merger
from taskplane.runner.roles.read_only_roles import run_consultant, run_suite_reviewer, run_supervisor
from taskplane.runner.roles.worker.attempt import run_worker
from taskplane.runner.save_attempt import end_attempt, end_interrupted_attempt
from taskplane.runner.wakeup_fifo import drain_fifo, open_wakeup_fifo
from taskplane.sandbox.refusals import with_explanation
from taskplane.util.errors import UserError, describe
from taskplane.util.files import locked
from taskplane.util.processes import OWNER_VARIABLE, adopt_orphans
from taskplane.worktrees.ports import reserve_ports

# Each function runs an attempt of its role, and returns a note for the operator.
_ROLES: dict[JobRole, Callable[[AttemptContext[Any]], str]] = {
    "worker": run_worker,
    "merger": run_merger,
    "supervisor": run_supervisor,
    "consultant": run_consultant,
    "reviewer": run_suite_reviewer,
}
_POLL_SECONDS = 2  # A wake-up only brings the next poll forward.


def main(launch_file: Path) -> None:
    launch = RunnerLaunch.model_validate(json.loads(launch_file.read_bytes()))
    launch_file.unlink()
    lane = launch.lane
    os.chdir(lane.folder)
    os.dup2(os.open(lane.error_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    exit_on_hangup()
    lane.record_process("runner", os.getpid())
    with open_wakeup_fifo(lane.runner_fifo) as fifo, locked(lane.lock), reserve_ports(lane.slot) as port:
        os.environ.clear()
        os.environ.update(launch.environment, TASKPLANE_LANE=str(lane.number))
        os.environ[OWNER_VARIABLE] = f"{lane.slot}.runner"  # Its git processes must not outlive it.
        adopt_orphans()
        # A thread draws the pane, so that a slow or closed pane never blocks the work.
        threading.Thread(target=pane.show, args=(lane.feed,), daemon=True).start()
        try:
            with errors_as_exit():
                _serve(lane, fifo, port)
        except SystemExit:
            # No engine may be there to notice, and an agent must not keep working unwatched.
            end_interrupted_attempt(lane, "its tmux session ended")


def _serve(lane: Lane, fifo: int, port: int) -> None:
    shells, notepad = None, NotepadServer(lane)
    while True:
        if (job := lane.job()) and not lane.has_reports(job):
            shells = shells or lane.worktree_shells(job, port)
            _run_attempt(AttemptContext(lane, job, shells), notepad)
            feed.append(lane.feed, feed.idle_entry(lane.number, job.id))
        elif select.select([fifo], [], [], _POLL_SECONDS)[0]:
            drain_fifo(fifo)


def _run_attempt(ctx: AttemptContext, notepad: NotepadServer) -> None:
    job = ctx.job
    ctx.transcript.heading(f"{job.id}: {job.subject.title} ({job.role}, attempt {job.attempt})")
    outcome: AttemptOutcome
    hold, question = None, ""
    try:
        with errors_as_exit(), notepad.serving(ctx):
            outcome, reason = "finished", _ROLES[job.role](ctx)
    except AttemptAborted as aborted:
        outcome, reason, hold, question = aborted.outcome, str(aborted), aborted.hold, aborted.question
        if question:  # A worker that the sandbox stops is told to ask.
            question = with_explanation(ctx.sandbox, question)
            reason = with_explanation(ctx.sandbox, reason)
    except (UserError, OSError) as error:
        outcome, reason = "unknown", describe(error)
    if outcome != "finished":
        ctx.transcript.outcome(reason, good=False)
    elif job.role in ("worker", "merger"):
        ctx.transcript.outcome("Finished, and sent to the merge queue.", good=True)
    end_attempt(ctx.lane, job, outcome, reason, hold, question)
    for repo in ctx.repos.values():
        repo.shell.notice_lock_changes(job.config)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

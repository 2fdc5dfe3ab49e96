"""The process in a lane's pane. It takes one job after another, and outlives the engine."""

import json
import os
import select
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from taskplane.core.events import AttemptOutcome, JobRole
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.lane_files import Lane, RunnerLaunch
from taskplane.runner.output import feed, pane
from taskplane.runner.roles.consultant import consult
from taskplane.runner.roles.merger import resolve
from taskplane.runner.roles.suite_reviewer import review_suite
from taskplane.runner.roles.supervisor import advise
from taskplane.runner.roles.worker.attempt import work
from taskplane.runner.save_attempt import end_attempt, salvage
from taskplane.runner.wakeup_fifo import hush, listening
from taskplane.util.errors import UserError, describe
from taskplane.util.files import locked
from taskplane.util.processes import OWNER_VARIABLE, adopt_orphans
from taskplane.worktrees.ports import reserve_ports

# Each takes the context of a job of its role, and returns a note for the operator.
_ROLES: dict[JobRole, Callable[[AttemptContext[Any]], str]] = {
    "worker": work,
    "merger": resolve,
    "supervisor": advise,
    "consultant": consult,
    "reviewer": review_suite,
}
_LOOK_SECONDS = 2  # The doorbell only brings the next look forward.


def main(launch_file: Path) -> None:
    launch = RunnerLaunch.model_validate(json.loads(launch_file.read_bytes()))
    launch_file.unlink()
    lane = launch.lane
    os.chdir(lane.folder)
    os.dup2(os.open(lane.error_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    signal.signal(signal.SIGHUP, _leave)
    lane.record("runner", os.getpid())
    with listening(lane.doorbell) as doorbell, locked(lane.lock), reserve_ports(lane.slot) as port:
        os.environ.clear()
        os.environ.update(launch.environment, TASKPLANE_LANE=str(lane.number))
        os.environ[OWNER_VARIABLE] = f"{lane.slot}.runner"  # Its git must not outlive it, and write on.
        adopt_orphans()
        # In a thread, so that a slow or closed pane never holds up the work.
        threading.Thread(target=pane.show, args=(lane.feed,), daemon=True).start()
        try:
            _serve(lane, doorbell, port)
        except SystemExit:
            # No engine may be there to notice, and an agent must not work on unseen.
            salvage(lane, "its tmux session ended")


def _serve(lane: Lane, doorbell: int, port: int) -> None:
    sites = None
    while True:
        if (job := lane.job()) and not lane.has_reports(job):
            sites = sites or lane.sites(job, port)
            _attempt(AttemptContext(lane, job, sites))
            feed.append(lane.feed, feed.idle(lane.number, job.id))
        elif select.select([doorbell], [], [], _LOOK_SECONDS)[0]:
            hush(doorbell)


def _attempt(bench: AttemptContext) -> None:
    job = bench.job
    bench.transcript.heading(f"{job.id}: {job.subject.title} ({job.role}, attempt {job.attempt})")
    outcome: AttemptOutcome
    hold, question = None, ""
    try:
        outcome, reason = "finished", _ROLES[job.role](bench)
    except AttemptAborted as aborted:
        outcome, reason, hold, question = aborted.outcome, str(aborted), aborted.hold, aborted.question
    except (UserError, OSError) as error:
        outcome, reason = "unknown", describe(error)
    if outcome != "finished":
        bench.transcript.outcome(reason, good=False)
    elif job.role in ("worker", "merger"):
        bench.transcript.outcome("Finished, and handed over for merging.", good=True)
    end_attempt(bench.lane, job, outcome, reason, hold, question)
    for tree in bench.trees.values():
        tree.site.notice_lock_changes(job.config)


def _leave(*_: object) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.exit()


if __name__ == "__main__":
    main(Path(sys.argv[1]))

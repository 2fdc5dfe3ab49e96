"""Lanes on this machine, each a runner in a tmux session."""

import json
import os
import shutil
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import ExitStack

from anyio import CapacityLimiter, move_on_after, to_thread, wait_readable

from taskplane.batch.events import AttemptEnded, Event
from taskplane.clock import awake
from taskplane.errors import UserError
from taskplane.files import is_locked, locked, replace_text
from taskplane.git.strays import keep_strays
from taskplane.journal.layout import Layout
from taskplane.lanes.bell import hush, listening
from taskplane.lanes.boxes import Boxes
from taskplane.lanes.endings import salvage
from taskplane.lanes.host import Liveness
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane, Launch
from taskplane.lanes.tmux import Tmux
from taskplane.lanes.watcher import Watcher
from taskplane.packets.task import DONE_FILE, STATUS_FILE
from taskplane.processes import end_processes
from taskplane.settings.config import Config

_START_SECONDS = 120


class TmuxHost:
    def __init__(self, layout: Layout, poll_seconds: float) -> None:
        self._layout = layout
        self._poll_seconds = poll_seconds
        self._tmux = Tmux(layout.tmux_socket)
        self._threads = CapacityLimiter(8)  # Many slow starts must leave threads for the rest.
        self.watcher = Watcher([STATUS_FILE, DONE_FILE])

    async def probe(self, lane: int) -> Liveness:
        return "alive" if is_locked(self._lane(lane).lock) else "dead"

    async def start(self, lane: int) -> None:
        if await self.probe(lane) == "dead":
            await to_thread.run_sync(self._launch, self._lane(lane), limiter=self._threads)

    async def send(self, job: Job) -> None:
        self._lane(job.lane).post(job)

    async def events(self, job: Job, offset: int) -> AsyncGenerator[Event]:
        lane = self._lane(job.lane)
        folder = lane.task_dir(job)
        boxes = Boxes(job, folder)
        with listening(lane.host_bell) as bell, ExitStack() as cleanup:
            cleanup.callback(self.watcher.discard, folder)
            while True:
                alive = is_locked(lane.lock)  # Asked first, so that a runner's last words are read.
                reports = lane.reports(job, offset)
                is_over = not alive or any(isinstance(each, AttemptEnded) for each in reports[-1:])
                if job.role == "worker" and (offset or reports):
                    # Only now is the folder this attempt's, and no checkout will replace it.
                    self.watcher.add(folder, lane.host_bell)
                    if count := boxes.news(at_once=is_over):
                        yield count
                for report in reports:
                    yield report
                    offset = report.offset or offset
                if is_over:
                    return
                # All lanes poll at the same moments, which costs less than waking for each.
                to_poll = self._poll_seconds - awake() % self._poll_seconds
                with move_on_after(min(to_poll, boxes.put_off)):
                    await wait_readable(bell)
                hush(bell)

    async def stop(self, lane: int) -> None:
        await to_thread.run_sync(self._halt, self._lane(lane), limiter=self._threads)

    async def dismantle(self, lane: int, config: Config) -> None:
        await to_thread.run_sync(self._dismantle, self._lane(lane), config, limiter=self._threads)

    def kill(self, number: int) -> None:
        """Unlike `stop`, it writes nothing. The work stays in the worktree."""
        lane = self._lane(number)
        end_processes(lane.slot, lane.recorded())

    def _lane(self, number: int) -> Lane:
        layout = self._layout
        return Lane(
            number=number,
            slot=layout.slot(f"lane-{number}"),
            branch=layout.names.lane_branch(number),
            strays=layout.names.strays(number),
            root=layout.workspace.root,
            folder=layout.lane_folder(number),
            logs=layout.logs,
            trees={
                id: (tree.repository.root, tree.path) for id, tree in layout.lane_worktrees(number).items()
            },
        )

    def _launch(self, lane: Lane) -> None:
        self._halt(lane)
        lane.logs.mkdir(exist_ok=True)
        # An agent's own tmux commands must not reach the operator's server.
        inherited = {name: value for name, value in os.environ.items() if name not in ("TMUX", "TMUX_PANE")}
        launch = Launch(lane=lane, environment=inherited)
        # Unlike pydantic, `json` can carry a variable that is not UTF-8.
        replace_text(lane.launch_file, json.dumps(launch.model_dump(), default=str), mode=0o600)
        session = self._layout.session(lane.number)
        runner = [sys.executable, "-P", "-m", "taskplane.lanes.runner", str(lane.launch_file)]
        self._tmux.start_session(session, runner, f"lane {lane.number}")
        self._await_runner(lane, session)

    def _await_runner(self, lane: Lane, session: str) -> None:
        deadline, looks = awake() + _START_SECONDS, 0
        while not is_locked(lane.lock):
            looks += 1
            if looks % 50 == 0 and not self._tmux.has_session(session):
                return  # Lost at birth, which the engine sees like any other lost runner.
            if awake() > deadline:
                raise UserError(f"the runner did not start in {_START_SECONDS} s; see {lane.error_log}")
            time.sleep(0.01)

    def _halt(self, lane: Lane) -> None:
        is_new = not lane.folder.exists() and not any(path.exists() for _, path in lane.trees.values())
        lane.folder.mkdir(parents=True, exist_ok=True)
        if is_new:
            return
        end_processes(lane.slot, lane.recorded())
        self._tmux.end_session(self._layout.session(lane.number))
        lane.launch_file.unlink(missing_ok=True)
        with locked(lane.lock):
            salvage(lane, "its runner was stopped")

    def _dismantle(self, lane: Lane, config: Config) -> None:
        try:
            if job := lane.job():
                lane.sites(job).tear_down(config, lane.logs / f"lane-{lane.number}.teardown.log")
        finally:
            self._halt(lane)
            lane.feed.unlink(missing_ok=True)
            shutil.rmtree(lane.scratch_root, ignore_errors=True)
            for worktree in lane.worktrees().values():
                keep_strays(worktree, lane.strays)
                worktree.remove()
                worktree.repository.delete_branch(lane.branch)

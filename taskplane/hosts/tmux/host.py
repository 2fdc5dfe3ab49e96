"""The lane host for this machine, where each lane is a runner in a tmux session."""

from collections.abc import AsyncGenerator
from contextlib import ExitStack

from anyio import CapacityLimiter, move_on_after, to_thread, wait_readable

from taskplane.core.events import Event
from taskplane.hosts.checkbox_poller import CheckboxPoller
from taskplane.hosts.protocol import Liveness
from taskplane.hosts.tmux.file_watcher import FileWatcher
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.runner.job import Job, WorkerJob
from taskplane.runner.wakeup_fifo import drain_fifo, open_wakeup_fifo
from taskplane.settings.models.config import Config
from taskplane.tasks.task import DONE_FILE, STATUS_FILE
from taskplane.util.clock import awake
from taskplane.worktrees.run_paths import RunPaths


class TmuxHost:
    def __init__(self, paths: RunPaths, poll_seconds: float) -> None:
        self._lanes = LaneManager(paths)
        self._poll_seconds = poll_seconds
        self._threads = CapacityLimiter(8)  # Slow starts must not use up anyio's shared threads.
        self._watcher = FileWatcher([STATUS_FILE, DONE_FILE])

    async def run(self) -> None:
        await self._watcher.run()

    async def probe(self, lane: int) -> Liveness:
        return "alive" if self._lanes.lane(lane).has_runner else "dead"

    async def start(self, job: Job) -> None:
        await to_thread.run_sync(self._lanes.launch, self._lanes.lane(job.lane), limiter=self._threads)

    async def send(self, job: Job) -> None:
        self._lanes.lane(job.lane).post_job(job)

    async def events(self, job: Job, offset: int) -> AsyncGenerator[Event]:
        lane = self._lanes.lane(job.lane)
        checkboxes = CheckboxPoller(job, lane.task_dir(job)) if isinstance(job, WorkerJob) else None
        with open_wakeup_fifo(lane.host_fifo) as fifo, ExitStack() as cleanup:
            if checkboxes:
                cleanup.callback(self._watcher.discard, checkboxes.folder)
            while True:
                reports, is_over = lane.new_reports(job, offset)
                if checkboxes and (offset or reports):
                    # The attempt has reported, so no checkout will replace its folder any more.
                    self._watcher.add(checkboxes.folder, lane.host_fifo)
                    if count := checkboxes.poll(force=is_over):
                        yield count
                for report in reports:
                    yield report
                    offset = report.offset or offset
                if is_over:
                    return
                # All lanes poll at the same moments, which costs less than waking for each.
                next_poll = self._poll_seconds - awake() % self._poll_seconds
                with move_on_after(min(next_poll, checkboxes.retry_seconds) if checkboxes else next_poll):
                    await wait_readable(fifo)
                drain_fifo(fifo)

    async def stop(self, lane: int) -> None:
        await to_thread.run_sync(self._lanes.stop, self._lanes.lane(lane), limiter=self._threads)

    async def dismantle(self, lane: int, config: Config) -> None:
        await to_thread.run_sync(self._lanes.dismantle, self._lanes.lane(lane), config, limiter=self._threads)

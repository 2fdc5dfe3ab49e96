"""Polling for what no lane reports: an edited config, a full disk, or a missing repository."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio
from anyio import to_thread

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.engine.config_reload import config_change_event
from taskplane.engine.log import log
from taskplane.settings.files.sources import all_sources
from taskplane.util.errors import UserError, describe
from taskplane.util.files import ENOUGH_FREE_BYTES, full_disk
from taskplane.worktrees.run_paths import RunPaths


class HealthMonitor:
    def __init__(self, batch: BatchState, paths: RunPaths, feed: Callable[[e.Event], None]) -> None:
        self._batch, self._paths, self._feed = batch, paths, feed
        self._folders = paths.written_folders
        self._config_stamps: list[tuple[str, int, int]] | None = None

    async def run(self) -> None:
        while True:
            await anyio.sleep(self._batch.config.orchestrator.monitoring.poll_interval)
            if not self._batch.idle:
                try:
                    await self._check()
                except Exception:  # The batch can do without one round of these checks.
                    log.exception("a health check failed")

    async def _check(self) -> None:
        if trouble := self.disk_trouble():
            self._feed(trouble)
        self.pause_if_incomplete()
        if (stamps := self._read_config_stamps()) != self._config_stamps:
            self._config_stamps = stamps
            workspace, snapshot = self._paths.workspace, self._batch.snapshot()
            reload = partial(config_change_event, workspace, snapshot, keep_sandbox=True)
            if event := await to_thread.run_sync(reload):
                self._feed(event)

    def disk_trouble(self) -> e.TroubleSeen | None:
        if self._batch.abort or not (folder := full_disk(self._folders)):
            return None
        evidence = f"the batch waits until {ENOUGH_FREE_BYTES >> 20} MiB are free in {folder}"
        return e.TroubleSeen(trouble=e.Trouble(symptom="disk_full", evidence=evidence))

    def missing_repository(self) -> str | None:
        try:
            self._paths.check_repositories_exist()
        except UserError as error:
            return describe(error)
        return None

    def pause_if_incomplete(self) -> bool:
        """Pause the batch if a repository is missing, and return whether one is."""
        if (reason := self.missing_repository()) and not self._batch.paused and not self._batch.abort:
            self._feed(e.ActionFailed(action="Patrol", reason=reason))
        return reason is not None

    async def wait_for_disk_space(self) -> e.TroubleOver:
        while full_disk(self._folders, ENOUGH_FREE_BYTES):
            await anyio.sleep(self._batch.config.orchestrator.monitoring.poll_interval)
        return e.TroubleOver(symptom="disk_full")

    def _read_config_stamps(self) -> list[tuple[str, int, int]]:
        stamps = []
        for source in all_sources(self._paths.workspace):
            with suppress(OSError):
                stat = source.path.stat()
                stamps.append((source.name, stat.st_ctime_ns, stat.st_size))
        return stamps

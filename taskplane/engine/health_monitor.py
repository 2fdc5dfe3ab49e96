"""What no lane reports: an edited config, a disk that fills up, and a repository that goes missing."""

from collections.abc import Callable
from contextlib import suppress

import anyio
import structlog
from anyio import to_thread

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.engine.config_reload import config_news
from taskplane.settings.files.sources import all_sources
from taskplane.util.errors import UserError, describe
from taskplane.util.files import ENOUGH_FREE_BYTES, full_disk
from taskplane.util.redaction import redacted
from taskplane.worktrees.run_paths import RunPaths

log = structlog.get_logger()


class HealthMonitor:
    def __init__(self, batch: BatchState, layout: RunPaths, feed: Callable[[e.Event], None]) -> None:
        self._batch, self._workspace, self._feed = batch, layout.workspace, feed
        self._layout = layout
        self._folders = layout.written_folders
        self._config_stamps: list[tuple[str, int, int]] | None = None

    async def run(self) -> None:
        while True:
            await self._pause()
            if not self._batch.idle:
                try:
                    await self._check()
                except Exception:  # The batch can do without one round of these checks.
                    log.exception("a health check failed")

    async def _check(self) -> None:
        if trouble := self.disk_trouble():
            self._feed(trouble)
        self.pause_if_incomplete()
        if (stamps := self._stamps()) != self._config_stamps:
            self._config_stamps = stamps
            if news := await to_thread.run_sync(config_news, self._workspace, self._batch.snapshot()):
                self._feed(news)

    def disk_trouble(self) -> e.TroubleSeen | None:
        if self._batch.abort or not (folder := full_disk(self._folders)):
            return None
        evidence = f"the batch waits until {ENOUGH_FREE_BYTES >> 20} MiB are free in {folder}"
        return e.TroubleSeen(trouble=e.Trouble(symptom="disk_full", evidence=evidence))

    def missing_repository(self) -> str | None:
        try:
            self._layout.check_repositories_exist()
        except UserError as error:
            return describe(error)
        return None

    def pause_if_incomplete(self) -> bool:
        """Whether a repository is missing."""
        if (reason := self.missing_repository()) and not self._batch.paused and not self._batch.abort:
            self._feed(e.ActionFailed(action="Patrol", reason=reason))
        return reason is not None

    async def await_room(self) -> e.TroubleOver:
        while full_disk(self._folders, ENOUGH_FREE_BYTES):
            await self._pause()
        return e.TroubleOver(symptom="disk_full")

    async def _pause(self) -> None:
        await anyio.sleep(self._batch.config.orchestrator.monitoring.poll_interval)

    def _stamps(self) -> list[tuple[str, int, int]]:
        stamps = []
        for source in all_sources(self._workspace):
            with suppress(OSError):
                stat = source.path.stat()
                stamps.append((source.name, stat.st_ctime_ns, stat.st_size))
        return stamps


def failure_reason(error: Exception) -> str:
    """Describe an error for the journal. An unexpected one is a bug, so its traceback goes to the log."""
    if isinstance(error, UserError | OSError):
        return describe(error)
    log.error("unexpected error", exc_info=error)
    return redacted(f"internal error: {error!r}; the traceback is in .pi/runtime/engine.log")

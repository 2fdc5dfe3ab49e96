"""One file watch for the task folders of all lanes. A change only wakes up the reader of that folder."""

from collections.abc import Collection
from pathlib import Path

import anyio
import structlog
from watchfiles import awatch

from taskplane.runner.wakeup_fifo import wake_listener

_ADD_SECONDS = 0.5  # Folders that are added within this time share one new watch.
_QUIET_MS, _BUSY_MS = 100, 2000  # Changes are reported after a quiet spell, or after `_BUSY_MS` at most.


class FileWatcher:
    def __init__(self, file_names: Collection[str]) -> None:
        self._file_names = tuple(file_names)
        self._fifos: dict[Path, Path] = {}  # The wake-up FIFO of each folder.
        self._outdated = anyio.Event()

    def add(self, folder: Path, fifo: Path) -> None:
        if folder not in self._fifos:
            self._fifos[folder] = fifo
            self._outdated.set()

    def discard(self, folder: Path) -> None:
        self._fifos.pop(folder, None)

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._keep_watching)
            try:
                await anyio.sleep_forever()
            finally:
                self._outdated.set()  # Cancelling alone would wait seconds for the watch's thread.

    async def _keep_watching(self) -> None:
        """Replace the watch whenever folders have been added, as its paths are fixed."""
        while True:
            await self._outdated.wait()
            await anyio.sleep(_ADD_SECONDS)
            self._outdated = anyio.Event()
            # The readers run when this task yields, after the new watch starts, so no change is lost.
            for fifo in self._fifos.values():
                wake_listener(fifo)
            try:
                if folders := [folder for folder in self._fifos if folder.is_dir()]:
                    await self._watch(folders)
            except FileNotFoundError:
                self._outdated.set()
            except (OSError, RuntimeError) as error:
                structlog.get_logger().warning("cannot watch files; polling continues", error=str(error))

    async def _watch(self, folders: list[Path]) -> None:
        async for changes in awatch(
            *folders,
            watch_filter=lambda _, path: path.endswith(self._file_names),
            recursive=False,
            step=_QUIET_MS,
            debounce=_BUSY_MS,
            stop_event=self._outdated,
        ):
            for folder in {Path(path).parent for _, path in changes} & self._fifos.keys():
                wake_listener(self._fifos[folder])

"""One file watch for the task folders of all lanes. A change only rings the bell of whoever reads there."""

from collections.abc import Collection
from pathlib import Path

import anyio
import structlog
from watchfiles import awatch

from taskplane.runner.wakeup_fifo import ring

_JOIN_SECONDS = 0.5  # Folders that join within this time cost one new watch.
_QUIET_MS, _BUSY_MS = 100, 2000  # Changes are told when they pause, or have gone on for so long.


class FileWatcher:
    def __init__(self, names: Collection[str]) -> None:
        self._names = tuple(names)
        self._bells: dict[Path, Path] = {}  # By folder.
        self._outdated = anyio.Event()

    def add(self, folder: Path, bell: Path) -> None:
        if folder not in self._bells:
            self._bells[folder] = bell
            self._outdated.set()

    def discard(self, folder: Path) -> None:
        self._bells.pop(folder, None)

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._keep_watching)
            try:
                await anyio.sleep_forever()
            finally:
                self._outdated.set()  # Cancelling alone would wait seconds for the watch's thread.

    async def _keep_watching(self) -> None:
        """The system's watch has fixed paths, so it is replaced when folders have joined."""

        while True:
            await self._outdated.wait()
            await anyio.sleep(_JOIN_SECONDS)
            self._outdated = anyio.Event()
            # They look once this task yields, when the new watch is armed: nothing falls in between.
            for bell in self._bells.values():
                ring(bell)
            try:
                if folders := [folder for folder in self._bells if folder.is_dir()]:
                    await self._relay(folders)
            except FileNotFoundError:
                self._outdated.set()
            except (OSError, RuntimeError) as error:
                structlog.get_logger().warning("cannot watch files; polling goes on", error=str(error))

    async def _relay(self, folders: list[Path]) -> None:

        async for changes in awatch(
            *folders,
            watch_filter=lambda _, path: path.endswith(self._names),
            recursive=False,
            step=_QUIET_MS,
            debounce=_BUSY_MS,
            stop_event=self._outdated,
        ):
            for folder in {Path(path).parent for _, path in changes} & self._bells.keys():
                ring(self._bells[folder])

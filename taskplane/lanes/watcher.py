"""One file watch for all lanes. A change only brings a reader's next look forward."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio
import structlog
from watchfiles import awatch

log = structlog.get_logger()


class Watch:
    def __init__(self) -> None:
        self.folders: set[Path] = set()
        self._changed = anyio.Event()

    def notify(self) -> None:
        self._changed.set()

    async def wait(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            await self._changed.wait()
        self._changed = anyio.Event()


class Watcher:
    def __init__(self, endings: Collection[str]) -> None:
        self._endings = tuple(endings)
        self._watches: set[Watch] = set()
        self._outdated = anyio.Event()

    @contextmanager
    def watch(self, folder: Path) -> Iterator[Watch]:
        watch = Watch()
        self._watches.add(watch)
        self.extend(watch, folder)
        try:
            yield watch
        finally:
            self._watches.remove(watch)

    def extend(self, watch: Watch, folder: Path) -> None:
        if folder not in watch.folders:
            watch.folders.add(folder)
            self._outdated.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._keep_watching)
            try:
                await anyio.sleep_forever()
            finally:
                self._outdated.set()  # Cancelling alone would wait seconds for the watch's thread.

    async def _keep_watching(self) -> None:
        """The system's watch has fixed paths, so it is replaced whenever a folder joins."""
        while True:
            await self._outdated.wait()
            self._outdated = anyio.Event()
            folders = [folder for watch in self._watches for folder in watch.folders if folder.is_dir()]
            # They look once this task yields, when the new watch is armed: nothing falls in between.
            for watch in self._watches:
                watch.notify()
            try:
                if folders:
                    await self._relay(folders)
            except FileNotFoundError:
                self._outdated.set()
            except (OSError, RuntimeError) as error:
                log.warning("cannot watch files; polling goes on", error=str(error))

    async def _relay(self, folders: list[Path]) -> None:
        async for changes in awatch(
            *folders,
            watch_filter=lambda _, path: path.endswith(self._endings),
            recursive=False,
            step=5,
            debounce=20,
            stop_event=self._outdated,
        ):
            changed = {Path(path).parent for _, path in changes}
            for watch in self._watches:
                if watch.folders & changed:
                    watch.notify()

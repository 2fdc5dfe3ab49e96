"""The engine: it serves requests, keeps the state file current, and exits when every run is idle."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

import anyio
from anyio.abc import ByteStream, Listener, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import ValidationError

from taskplane.core.actions import Integrate
from taskplane.core.events import BatchStarted, EngineRestarted, Event, RunStarted, TaskEvent
from taskplane.core.reducer.apply import is_progress
from taskplane.core.request_validation import check_old_batch, check_previous_finished, check_request
from taskplane.core.wanted_actions import wanted_actions
from taskplane.engine.batch_lock import held_as, holder_name
from taskplane.engine.driver import BatchDriver
from taskplane.engine.effects import Workflow
from taskplane.engine.log import failure_reason, log
from taskplane.engine.protocol import MAX_MESSAGE_BYTES, EngineReply, EngineRequest
from taskplane.engine.watchdog_process import ASKED, PROGRESS
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.files import replace_text, try_lock
from taskplane.views.foreign_state_file import read_typescript_state

_STATE_FILE_SECONDS = 0.14  # Including the write, the file trails the journal by less than 0.2 s.
_PAUSE_PER_WRITE = 3  # For thousands of tasks the file trails further, or writing it would dominate.
_CLIENT_SECONDS = 60


class Engine:
    def __init__(
        self,
        workspace: Workspace,
        journal: Journal,
        group: TaskGroup,
        workflow: Workflow,
        tell_watchdog: Callable[[bytes], None],
    ) -> None:
        self._tell_watchdog = tell_watchdog
        self._workspace, self._journal, self._group, self._workflow = workspace, journal, group, workflow
        self._drivers: dict[str, BatchDriver] = {}
        self._clients = 0
        self._may_be_foreign = True  # The state file may be the TypeScript version's, until we have looked.
        self._changed = anyio.Event()

    async def run(self, listener: Listener[ByteStream], *, is_restart: bool) -> None:
        """Serve until idle. Except at a restart, a command is already connected, so a change will come."""
        if is_restart:
            for id in self._journal.active_run_ids():
                self._driver(id).feed(EngineRestarted())
            self._changed.set()
        self._group.start_soon(listener.serve, self._serve)
        while True:
            await self._changed.wait()
            self._changed = anyio.Event()
            if not self._clients and all(driver.idle for driver in self._drivers.values()):
                break
            began = time.thread_time()
            self._write_state_file(os.getpid())
            await anyio.sleep(max(_STATE_FILE_SECONDS, _PAUSE_PER_WRITE * (time.thread_time() - began)))
        self._write_state_file(None)
        self._group.cancel_scope.cancel()

    async def _serve(self, client: ByteStream) -> None:
        if self._group.cancel_scope.cancel_called:
            return  # Unanswered, the client starts a new engine.
        self._clients += 1
        try:
            gone = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.DelimiterNotFound)
            async with client:
                with anyio.move_on_after(_CLIENT_SECONDS), suppress(*gone):
                    line = await BufferedByteReceiveStream(client).receive_until(b"\n", MAX_MESSAGE_BYTES)
                    await client.send(f"{self._answer(line).model_dump_json()}\n".encode())
        finally:
            self._clients -= 1
            self._changed.set()

    def _answer(self, line: bytes) -> EngineReply:
        self._tell_watchdog(ASKED)
        try:
            if not self._accept_unless_locked(EngineRequest.model_validate_json(line)):
                error = f"{holder_name(self._workspace) or 'another command'} is using the batch"
                return EngineReply(error=error, hint="try again when it has finished", needs_lock=True)
            for id in self._journal.active_run_ids():  # Otherwise those runs would stall under a live engine.
                self._driver(id).feed()
        except ValidationError:
            return EngineReply(error="the engine is of another version", hint="let it finish, then try again")
        except UserError as error:
            log.info("refused", reason=str(error))
            return EngineReply(error=str(error), hint=error.hint)
        self._write_state_file(os.getpid())
        return EngineReply()

    def _accept_unless_locked(self, request: EngineRequest) -> bool:
        """The engine checks the lock itself, as the sender may have been killed since it asked."""
        with ExitStack() as stack:
            if self._needs_lock(request):
                if lock := try_lock(self._workspace.batch_lock):
                    stack.enter_context(held_as(lock, "the engine"))
                elif request.lock_holder != holder_name(self._workspace):
                    return False
            self._accept(request)
        return True

    def _needs_lock(self, request: EngineRequest) -> bool:
        """A running batch cannot be integrated, so it needs no lock, and can always be stopped."""
        if isinstance(first := request.events[0], RunStarted):
            return isinstance(first, BatchStarted)
        batch = self._driver(request.batch_id).batch
        is_idle = bool(batch.idle) or Integrate() in wanted_actions(batch)
        return is_idle and isinstance(batch.start, BatchStarted)

    def _accept(self, request: EngineRequest) -> None:
        first, ids = request.events[0], self._journal.batch_ids()
        if isinstance(first, RunStarted):
            if ids and isinstance(first, BatchStarted):
                check_previous_finished(self._driver(ids[-1]).batch, os.getpid())
            if request.batch_id in self._journal.run_ids():
                raise UserError(f"batch {request.batch_id} has already run", hint="run the command again")
            self._journal.append(request.batch_id, [first])
            return
        driver = self._driver(request.batch_id)
        if request.batch_id in ids[:-1]:
            check_old_batch(driver.batch, request.events[-1], ids[-1])
        for event in request.events:
            check_request(driver.batch, event)
        driver.feed(*request.events)

    def _driver(self, batch_id: str) -> BatchDriver:
        if batch_id not in self._drivers:
            batch = self._journal.batch(batch_id)
            self._drivers[batch_id] = BatchDriver(
                self._workspace, batch, self._journal, self._group, self._note_change, self._workflow
            )
        return self._drivers[batch_id]

    def _note_change(self, happened: Sequence[Event]) -> None:
        if any(isinstance(event, TaskEvent) and not is_progress(event) for event in happened):
            self._tell_watchdog(PROGRESS)
        self._changed.set()

    def _write_state_file(self, pid: int | None) -> None:
        if self._may_be_foreign and read_typescript_state(self._workspace):
            return
        self._may_be_foreign = False
        if ids := self._journal.batch_ids():  # Scripts expect a batch there, never a planning run.
            statuses = self._driver(ids[-1]).statuses
            try:
                replace_text(self._workspace.state_file, statuses.status(pid).model_dump_json(indent=2))
            except Exception as error:  # The file is only a view of the journal.
                log.warning("cannot write the state file", error=failure_reason(error))

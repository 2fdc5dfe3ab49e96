"""The engine: it serves requests, keeps the state file current, and ends when nothing can move."""

import os
import time
from contextlib import suppress

import anyio
import structlog
from anyio.abc import ByteStream, Listener, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import ValidationError

from taskplane.core.actions import Integrate
from taskplane.core.events import BatchStarted, RunStarted
from taskplane.core.request_validation import check_for_earlier, check_request, check_room_for_next
from taskplane.core.state.batch import BatchState
from taskplane.core.wanted_actions import wanted_actions
from taskplane.engine.batch_lock import holder_name, named
from taskplane.engine.driver import BatchDriver
from taskplane.engine.effects import Workflow
from taskplane.engine.protocol import MAX_MESSAGE_BYTES, EngineReply, EngineRequest
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.files import replace_text, try_lock
from taskplane.views.typescript_state import foreign_state

log = structlog.get_logger()
_STATE_FILE_SECONDS = 0.14  # With the writing, it trails the journal by less than 0.2 s.
_REST_PER_WRITE = 3  # For thousands of tasks it trails further, or the engine would do little else.
_CLIENT_SECONDS = 60


class Engine:
    def __init__(self, workspace: Workspace, journal: Journal, group: TaskGroup, conductor: Workflow) -> None:
        self._conductor = conductor
        self._workspace, self._journal, self._group = workspace, journal, group
        self._drivers: dict[str, BatchDriver] = {}
        self._clients = 0
        self._may_be_foreign = True  # The state file, until it is seen to be ours or gone.
        self._changed = anyio.Event()

    async def run(self, listener: Listener[ByteStream]) -> None:
        """The command that started this engine is already connected, so a first change is sure to come."""
        self._group.start_soon(listener.serve, self._serve)
        while True:
            await self._changed.wait()
            self._changed = anyio.Event()
            if not self._clients and all(driver.idle for driver in self._drivers.values()):
                break
            began = time.thread_time()
            self._write_state_file(os.getpid())
            await anyio.sleep(max(_STATE_FILE_SECONDS, _REST_PER_WRITE * (time.thread_time() - began)))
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
            self._note_change()

    def _answer(self, line: bytes) -> EngineReply:
        try:
            if not self._accept_unless_locked(EngineRequest.model_validate_json(line)):
                error = f"{holder_name(self._workspace) or 'another command'} is using the batch"
                return EngineReply(error=error, hint="try again when it has finished", needs_lock=True)
            for id in self._journal.restless_ids():  # Or a run would seem to have an engine, and stand still.
                self._driver(id).feed()
        except ValidationError:
            return EngineReply(error="the engine is of another version", hint="let it finish, then try again")
        except UserError as error:
            log.info("refused", reason=str(error))
            return EngineReply(error=str(error), hint=error.hint)
        self._write_state_file(os.getpid())
        return EngineReply()

    def _accept_unless_locked(self, request: EngineRequest) -> bool:
        """The engine decides this, as the sender may have been killed and lost the lock since it asked."""
        if not self._needs_lock(request):
            self._accept(request)
        elif lock := try_lock(self._workspace.batch_lock):
            with named(lock, "the engine"):
                self._accept(request)
        elif request.lock_holder == holder_name(self._workspace):
            self._accept(request)
        else:
            return False
        return True

    def _needs_lock(self, request: EngineRequest) -> bool:
        """A batch that runs cannot be integrated, so nothing keeps the operator from stopping it."""
        if isinstance(first := request.events[0], RunStarted):
            return isinstance(first, BatchStarted)
        batch = self._driver(request.batch_id).batch
        is_idle = bool(batch.idle) or Integrate() in wanted_actions(batch)
        return is_idle and isinstance(batch.start, BatchStarted)

    def _accept(self, request: EngineRequest) -> None:
        first = request.events[0]
        ids = self._journal.batch_ids()
        if isinstance(first, RunStarted):
            if ids and isinstance(first, BatchStarted):
                check_room_for_next(self._driver(ids[-1]).batch, os.getpid())
            if request.batch_id in self._journal.run_ids():
                raise UserError(f"batch {request.batch_id} has already run", hint="run the command again")
            self._journal.append(request.batch_id, [first])
            return
        driver = self._driver(request.batch_id)
        if request.batch_id in ids[:-1]:
            check_for_earlier(driver.batch, request.events[-1], ids[-1])
        for event in request.events:
            check_request(driver.batch, event)
        driver.feed(*request.events)

    def _driver(self, batch_id: str) -> BatchDriver:
        if batch_id not in self._drivers:
            batch: BatchState = self._journal.batch(batch_id)
            self._drivers[batch_id] = BatchDriver(
                self._workspace, batch, self._journal, self._group, self._note_change, self._conductor
            )
        return self._drivers[batch_id]

    def _note_change(self) -> None:
        self._changed.set()

    def _write_state_file(self, pid: int | None) -> None:
        if self._may_be_foreign and foreign_state(self._workspace):
            return
        self._may_be_foreign = False
        for batch_id in self._journal.batch_ids()[-1:]:  # Scripts expect a batch there, never a planning.
            driver = self._driver(batch_id)
            try:
                replace_text(
                    self._workspace.state_file, driver.statuses.status(pid).model_dump_json(indent=2)
                )
            except OSError as error:  # It is only a view.
                log.warning("cannot write the state file", error=str(error))

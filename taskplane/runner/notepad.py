"""The notepad as a lane sees it. `taskplane notepad` asks the runner, as the sandbox hides the journal."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from taskplane.core.events import NoteReported
from taskplane.core.models.notepad import NoteKind, NotepadEntry
from taskplane.journal.queries import checked_note_text, notepad_entries, notepad_entry_of
from taskplane.journal.store import Journal
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.job import WorkerJob
from taskplane.runner.lane_files import Lane
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.files import socket_address
from taskplane.util.model import Model

OPERATOR_MACHINE_HINT = "run `taskplane notepad` on the operator's machine"
_MAX_REQUEST_BYTES, _TIMEOUT_SECONDS = 1 << 20, 30


class NotepadRequest(Model):
    name: str | None = None  # The batch or project whose entries are wanted, if not all.
    note: tuple[NoteKind, str] | None = None  # An entry to add. Without one, the request is for all entries.


class NotepadReply(Model):
    entries: tuple[NotepadEntry, ...] = ()
    left_out: int | None = None  # It is set for an excerpt, which is all that a node has.
    error: str = ""
    hint: str | None = None


def ask_runner(address: Path, request: NotepadRequest) -> NotepadReply | None:
    """Return the runner's reply, or None if no attempt is running in the lane."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, socket_address(address) as short:
            connection.connect(short)
            connection.sendall(f"{request.model_dump_json()}\n".encode())
            reply = NotepadReply.model_validate_json(connection.makefile("rb").readline())
    except (OSError, ValidationError):
        return None
    if reply.error:
        raise UserError(reply.error, hint=reply.hint)
    return reply


class NotepadServer:
    def __init__(self, lane: Lane) -> None:
        self._lane, self._lock, self._is_listening = lane, threading.Lock(), False
        self._attempt: AttemptContext | None = None

    @contextmanager
    def serving(self, ctx: AttemptContext) -> Iterator[None]:
        """Answer for this attempt. No note is reported after the block, where the attempt ends."""
        if not (self._is_listening and self._lane.notepad_socket.is_socket()):  # An agent may delete it.
            self._listen()
        self._attempt = ctx
        try:
            yield
        finally:
            with self._lock:
                self._attempt = None

    def _listen(self) -> None:
        file, listener = self._lane.notepad_socket, socket.socket(socket.AF_UNIX)
        file.parent.mkdir(exist_ok=True)
        file.unlink(missing_ok=True)
        with socket_address(file) as address:
            listener.bind(address)
        listener.listen()
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        self._is_listening = True

    def _accept(self, listener: socket.socket) -> None:
        while True:
            with suppress(OSError, ValidationError), listener.accept()[0] as connection:
                connection.settimeout(_TIMEOUT_SECONDS)
                line = connection.makefile("rb").readline(_MAX_REQUEST_BYTES)
                if reply := self._reply_to(NotepadRequest.model_validate_json(line)):
                    connection.sendall(f"{reply.model_dump_json()}\n".encode())

    def _reply_to(self, request: NotepadRequest) -> NotepadReply | None:
        with self._lock:
            if not ((ctx := self._attempt) and self._lane.has_reports(ctx.job)):
                return None
            try:
                if request.name not in (None, self._lane.batch_id) and (request.note or self._lane.node):
                    hint = f"leave out --batch, or {OPERATOR_MACHINE_HINT}"
                    raise UserError("from here, no other batch can be named", hint=hint)
                return self._add(ctx, *request.note) if request.note else self._read(ctx, request.name)
            except UserError as error:
                return NotepadReply(error=str(error), hint=error.hint)

    def _add(self, ctx: AttemptContext, kind: NoteKind, text: str) -> NotepadReply:
        note = ctx.report(NoteReported, time=now(), kind=kind, text=checked_note_text(text))
        return NotepadReply(entries=(notepad_entry_of(self._lane.batch_id, note),))

    def _read(self, ctx: AttemptContext, name: str | None) -> NotepadReply:
        lane, job = self._lane, ctx.job
        notes = (report for report in lane.reports(job) if isinstance(report, NoteReported))
        added = [notepad_entry_of(lane.batch_id, note) for note in notes]
        if lane.node and isinstance(job, WorkerJob):
            return NotepadReply(entries=(*job.notepad.entries, *added), left_out=job.notepad.left_out)
        with Journal.open(Workspace(lane.root).journal) as journal:
            entries = notepad_entries(journal, name)
            journaled = {event.time for run, event in journal.notes() if run == lane.batch_id}
        # The engine may not have journaled this attempt's latest notes yet.
        is_wanted = name in (None, "all", lane.batch_id)
        unsent = [entry for entry in added if entry.time not in journaled and is_wanted]
        return NotepadReply(entries=(*entries, *unsent))

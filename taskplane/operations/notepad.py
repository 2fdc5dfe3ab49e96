"""Reading and changing the notepad: what workers and the operator have found out, for later tasks."""

from collections.abc import Callable
from pathlib import Path

from taskplane.core.events import OPERATOR, NoteAdded, NoteDeleted
from taskplane.core.models.notepad import NoteKind, NotepadEntry, NotepadExcerpt
from taskplane.journal.queries import (
    NO_RUN,
    WORKER,
    checked_note_text,
    notepad_entries,
    notepad_entry_of,
    runs_called,
)
from taskplane.journal.store import Journal
from taskplane.operations.caller import Caller
from taskplane.operations.engine_client import make_runtime_folder
from taskplane.runner.notepad import OPERATOR_MACHINE_HINT, NotepadReply, NotepadRequest, ask_runner
from taskplane.runner.worktree_owner import WorktreeOwner
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.redaction import learn_secrets
from taskplane.util.text import printable


class Notepad:
    """The project's notepad. `name`, a batch's ID or a project's name, narrows it to that run's entries."""

    def __init__(self, folder: Path, find_workspace: Callable[[], Workspace], name: str | None) -> None:
        self._name, self._lane = name, WorktreeOwner.of_folder(folder)
        self._workspace = Workspace(self._lane.root) if self._lane else find_workspace()

    def add(self, caller: Caller, kind: NoteKind, typed: str) -> NotepadEntry:
        if self._lane:
            typed = self._lane.with_relative_paths(typed)
        reply = self._ask_runner(NotepadRequest(name=self._name, note=(kind, printable(typed))))
        entry = reply.entries[0] if reply else self._add_to_journal(caller, kind, typed)
        if entry.text != printable(typed).strip():
            caller.warn(["a secret is left out of the entry; name its variable instead"])
        return entry

    def read(
        self, kind: NoteKind | None = None, task: str | None = None
    ) -> list[NotepadEntry] | NotepadExcerpt:
        """The matching entries, oldest first. A node of a cluster has only an excerpt."""
        if not (reply := self._ask_runner(NotepadRequest(name=self._name))):
            with Journal.open(self._workspace.journal) as journal:
                reply = NotepadReply(entries=tuple(notepad_entries(journal, self._name)))
        entries = [
            entry
            for entry in reply.entries
            if (not kind or entry.kind == kind) and (not task or entry.author.upper() == task.upper())
        ]
        if reply.left_out is None:
            return entries
        return NotepadExcerpt(entries=tuple(entries), left_out=reply.left_out)

    def delete(self, caller: Caller, id: str) -> NotepadEntry:
        if self._lane:
            raise UserError("an entry cannot be deleted from a lane", hint="run this in your own checkout")
        with Journal.open(self._workspace.journal) as journal:
            found = [entry for entry in notepad_entries(journal) if entry.id == id.strip().lower()]
        if not found:
            raise UserError(f"no entry has the ID {id}", hint="`taskplane notepad list` shows the IDs")
        self._record(NO_RUN, caller.sign(NoteDeleted(time=now(), note_id=found[0].id)))
        return found[0]

    def _ask_runner(self, request: NotepadRequest) -> NotepadReply | None:
        lane = self._lane
        reply = ask_runner(lane.notepad_socket, request) if lane and lane.notepad_socket else None
        if lane and lane.is_on_node and not reply:
            message = f"{lane.task_id} has left this lane, and a node has no notepad"
            raise UserError(message, hint=OPERATOR_MACHINE_HINT)
        return reply

    def _add_to_journal(self, caller: Caller, kind: NoteKind, typed: str) -> NotepadEntry:
        lane = self._lane
        learn_secrets(lane.brought if lane else ())
        text = checked_note_text(typed)
        with Journal.open(self._workspace.journal) as journal:
            current = lane.batch_id if lane else journal.current_id() or NO_RUN
            run_id = runs_called(journal, self._name)[-1] if self._name else current
        by, task_id = (WORKER, lane.task_id) if lane else (OPERATOR, None)
        note = caller.sign(NoteAdded(time=now(), kind=kind, text=text, by=by, task_id=task_id))
        self._record(run_id, note)
        return notepad_entry_of(run_id, note)

    def _record(self, run_id: str, change: NoteAdded | NoteDeleted) -> None:
        """Write to the journal directly. An engine that started for this would resume the batch."""
        make_runtime_folder(self._workspace)
        with Journal.open(self._workspace.journal, write=True) as journal:
            journal.append(run_id, [change])

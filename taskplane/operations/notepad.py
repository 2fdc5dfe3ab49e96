"""Reading and adding to a notepad: what workers and the operator have found out, for later tasks."""

from collections.abc import Callable
from pathlib import Path

from taskplane.core.events import OPERATOR, NoteAdded
from taskplane.core.models.notepad import NoteKind, NotepadEntry, NotepadExcerpt
from taskplane.journal.queries import (
    WORKER,
    checked_note_text,
    notepad_entries,
    notepad_entry_of,
    notepad_runs,
)
from taskplane.journal.store import Journal
from taskplane.operations.caller import Caller
from taskplane.runner.notepad import OPERATOR_MACHINE_HINT, NotepadReply, NotepadRequest, ask_runner
from taskplane.runner.worktree_owner import WorktreeOwner
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.redaction import learn_secrets
from taskplane.util.text import printable


class RunNotepad:
    """The notepad that is meant in a folder: in a lane, that of the lane's batch; else the current run's.

    `name` chooses another: a batch's ID, a project's name, or `all`.
    """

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
                reply = NotepadReply(entries=tuple(notepad_entries(journal, self._run_ids(journal))))
        entries = [
            entry
            for entry in reply.entries
            if (not kind or entry.kind == kind) and (not task or entry.author.upper() == task.upper())
        ]
        if reply.left_out is None:
            return entries
        return NotepadExcerpt(entries=tuple(entries), left_out=reply.left_out)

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
            run_ids = self._run_ids(journal)
        if not (run_id := lane.batch_id if lane and not self._name else next(reversed(run_ids), None)):
            raise UserError(
                f"no batch has run in {self._workspace.root}, and a notepad belongs to one",
                hint="start one with `taskplane orch all`, or write it in .pi/agents/task-worker.md",
            )
        by, task_id = (WORKER, lane.task_id) if lane else (OPERATOR, None)
        note = caller.sign(NoteAdded(time=now(), kind=kind, text=text, by=by, task_id=task_id))
        # Not through the engine: one might start, and would resume the batch.
        with Journal.open(self._workspace.journal, write=True) as journal:
            journal.append(run_id, [note])
        return notepad_entry_of(run_id, note)

    def _run_ids(self, journal: Journal) -> list[str]:
        return notepad_runs(
            journal, self._name or (self._lane.batch_id if self._lane else journal.current_id())
        )

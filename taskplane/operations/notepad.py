"""Reading and adding to a notepad: what workers and the operator have found out, for later tasks."""

from collections.abc import Callable
from pathlib import Path

from taskplane.core.events import OPERATOR, NoteAdded
from taskplane.core.models.notepad import MAX_NOTE_LENGTH, NoteKind, NotepadEntry, NotepadExcerpt
from taskplane.journal.queries import WORKER, notepad_entries, notepad_entry_of, runs_sharing_notepad
from taskplane.journal.store import Journal
from taskplane.operations.caller import Caller
from taskplane.runner.notepad import OPERATOR_MACHINE_HINT, NodeNotepad
from taskplane.runner.worktree_owner import WorktreeOwner
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.redaction import learn_secrets, redacted
from taskplane.util.text import printable


class RunNotepad:
    """The notepad that is meant in a folder: in a lane, that of the lane's batch; else the current run's.

    `name` chooses another: a batch's ID, a project's name, or `all`.
    """

    def __init__(self, folder: Path, find_workspace: Callable[[], Workspace], name: str | None) -> None:
        self._name, self._lane = name, WorktreeOwner.of_folder(folder)
        self._workspace = Workspace(self._lane.root) if self._lane else find_workspace()
        self._on_node: NodeNotepad | None = None
        if self._lane:
            learn_secrets(self._lane.brought)
        if self._lane and self._lane.remote_lane:
            if name not in (None, self._lane.batch_id):
                raise UserError(
                    "a node knows only its lane's batch",
                    hint=f"leave out --batch, or {OPERATOR_MACHINE_HINT}",
                )
            self._on_node = NodeNotepad(self._lane.remote_lane, self._lane.task_id)

    def add(self, caller: Caller, kind: NoteKind, typed: str) -> NotepadEntry:
        lane = self._lane
        text = _checked_text(caller, lane.with_relative_paths(typed) if lane else typed)
        if self._on_node:
            return self._on_node.add(kind, text)
        run_ids = self._run_ids()
        if not (run_id := lane.batch_id if lane and not self._name else next(reversed(run_ids), None)):
            raise UserError(
                f"no batch has run in {self._workspace.root}, and a notepad belongs to one",
                hint="start one with `taskplane orch all`, or write it in .pi/agents/task-worker.md",
            )
        by, task_id = (WORKER, lane.task_id) if lane else (OPERATOR, None)
        note = caller.sign(NoteAdded(time=now(), kind=kind, text=text, by=by, task_id=task_id))
        # Not through the engine: one might start, and would resume the batch in a worker's environment.
        with Journal.open(self._workspace.journal, write=True) as journal:
            journal.append(run_id, [note])
        return notepad_entry_of(run_id, note)

    def read(
        self, kind: NoteKind | None = None, task: str | None = None
    ) -> list[NotepadEntry] | NotepadExcerpt:
        """The matching entries, oldest first. A node of a cluster has only an excerpt."""
        if self._on_node:
            return self._on_node.excerpt(kind, task)
        with Journal.open(self._workspace.journal) as journal:
            entries = notepad_entries(journal, self._run_ids())
        return [
            entry
            for entry in entries
            if (not kind or entry.kind == kind) and (not task or entry.author.upper() == task.upper())
        ]

    def _run_ids(self) -> list[str]:
        with Journal.open(self._workspace.journal) as journal:
            ids = journal.run_ids()
            name = self._name or (self._lane.batch_id if self._lane else journal.current_id())
            if name is None or name == "all":
                return ids
            found = runs_sharing_notepad(journal, name) if name in ids else journal.project_ids(name)
        if not found:
            raise UserError(f"no batch or project is called {name}", hint="see `taskplane history`")
        return found


def _checked_text(caller: Caller, typed: str) -> str:
    if not 0 < len(text := redacted(typed).strip()) <= MAX_NOTE_LENGTH:
        raise UserError(
            f"an entry must have 1 to {MAX_NOTE_LENGTH} characters, and this has {len(text)}",
            hint="for more, add several, or name a file",
        )
    if text != printable(typed).strip():
        caller.warn(["a secret is left out of the entry; name its variable instead"])
    return text

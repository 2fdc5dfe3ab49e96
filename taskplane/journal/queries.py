"""Reading notepad entries and earlier rejections from the journal."""

from collections.abc import Sequence
from functools import cache

from taskplane.core.events import NoteAdded, NoteDeleted, NoteReported
from taskplane.core.models.notepad import MAX_NOTE_LENGTH, NotepadEntry
from taskplane.journal.store import Journal
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted

WORKER = "worker"
NO_RUN = ""  # The journal keeps a change to the notepad under this ID if it belongs to no run.


def notepad_entries(journal: Journal, name: str | None = None) -> list[NotepadEntry]:
    """Return the entries, oldest first. With the `name` of a run or a project, return only its own."""
    entries: list[NotepadEntry] = []
    for run, event in journal.notes():
        if isinstance(event, NoteDeleted):
            entries = [entry for entry in entries if entry.id != event.note_id]
        elif isinstance(event, NoteAdded | NoteReported):
            entries.append(notepad_entry_of(run, event))
    if name and name != "all":
        runs = runs_called(journal, name)
        entries = [entry for entry in entries if entry.batch_id in runs]
    return sorted(entries, key=lambda entry: entry.time)


def runs_called(journal: Journal, name: str) -> list[str]:
    """Return the run with that ID, or the runs of the project with that name."""
    if not (found := [name] if name in journal.run_ids() else journal.project_ids(name)):
        raise UserError(f"no batch or project is called {name}", hint="see `taskplane history`")
    return found


def checked_note_text(typed: str) -> str:
    """Return a new entry's text without secrets. Raise `UserError` if it is empty or too long."""
    if not 0 < len(text := redacted(typed).strip()) <= MAX_NOTE_LENGTH:
        raise UserError(
            f"an entry must have 1 to {MAX_NOTE_LENGTH} characters, and this has {len(text)}",
            hint="for more, add several, or name a file",
        )
    return text


def notepad_entry_of(run: str, note: NoteAdded | NoteReported) -> NotepadEntry:
    by = note.by if isinstance(note, NoteAdded) else WORKER
    return NotepadEntry(
        batch_id=run or None, time=note.time, kind=note.kind, text=note.text, by=by, task_id=note.task_id
    )


def earlier_rejections(journal: Journal, tasks: Sequence[Task]) -> dict[str, str]:
    """Return a message for the worker of each task whose earlier work the operator rejected."""
    folders, messages = {task.id: task.folder for task in tasks}, {}
    batch_of = cache(journal.batch)  # Each call replays a batch.
    for run, rejection in journal.rejections():
        if (id := rejection.task_id) in folders:
            batch = batch_of(run)
            if batch.tasks[id].handoff.rejected_work and batch.tasks[id].task.folder == folders[id]:
                messages[id] = (
                    f"I have rejected earlier work on this task: {rejection.reason}\n"
                    f"That work was put on the branch {batch.names.saved_branch(id)}."
                )
    return messages

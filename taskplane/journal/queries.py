"""Reading notepad entries and earlier rejections from the journal."""

from collections.abc import Iterable, Sequence
from functools import cache

from taskplane.core.events import NoteAdded, NoteReported
from taskplane.core.models.notepad import MAX_NOTE_LENGTH, NotepadEntry
from taskplane.journal.store import Journal
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted

WORKER = "worker"


def notepad_entries(journal: Journal, runs: Iterable[str]) -> list[NotepadEntry]:
    """Return the entries of these runs, oldest first."""
    entries = (notepad_entry_of(run, note) for run in runs for note in journal.notes(run))
    return sorted(entries, key=lambda entry: entry.time)


def notepad_runs(journal: Journal, name: str | None) -> list[str]:
    """Return the runs whose entries make up a notepad. `name` is a run's ID, a project's name, or `all`."""
    ids = journal.run_ids()
    if name is None or name == "all":
        return ids
    if not (found := runs_sharing_notepad(journal, name) if name in ids else journal.project_ids(name)):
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


def runs_sharing_notepad(journal: Journal, run: str) -> list[str]:
    """Return the runs that share this run's notepad. All runs of a project share one."""
    return journal.project_ids(slug) if (slug := journal.project_of(run)) else [run]


def notepad_entry_of(run: str, note: NoteAdded | NoteReported) -> NotepadEntry:
    by = note.by if isinstance(note, NoteAdded) else WORKER
    return NotepadEntry(
        batch_id=run, time=note.time, kind=note.kind, text=note.text, by=by, task_id=note.task_id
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

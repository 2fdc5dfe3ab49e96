"""The notepad, as the journal has it."""

from collections.abc import Iterable

from taskplane.batch.events import NoteAdded, NoteReported
from taskplane.batch.notes import Entry
from taskplane.journal.store import Journal

WORKER = "worker"


def notepad_entries(journal: Journal, runs: Iterable[str]) -> list[Entry]:
    """Oldest first."""
    entries = (entry_of(run, note) for run in runs for note in journal.notes(run))
    return sorted(entries, key=lambda entry: entry.time)


def sharing_notepad(journal: Journal, run: str) -> list[str]:
    """The runs of a project have one between them."""
    return journal.project_ids(slug) if (slug := journal.project_of(run)) else [run]


def entry_of(run: str, note: NoteAdded | NoteReported) -> Entry:
    by = note.by if isinstance(note, NoteAdded) else WORKER
    return Entry(batch_id=run, time=note.time, kind=note.kind, text=note.text, by=by, task_id=note.task_id)

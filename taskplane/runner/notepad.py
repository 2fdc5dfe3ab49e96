"""A worker's use of the notepad."""

import shlex

from taskplane.agents.answers import Note
from taskplane.core.events import AttemptEnded, NoteReported
from taskplane.core.models.notepad import (
    KINDS,
    MAX_NOTE_LENGTH,
    NoteKind,
    NotepadEntry,
    NotepadExcerpt,
    kind_named,
)
from taskplane.journal.queries import entry_of
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.job import WorkerJob
from taskplane.runner.lane_files import Lane
from taskplane.util.clock import now
from taskplane.util.errors import UserError
from taskplane.util.processes import module_command
from taskplane.util.text import shortened

# On PATH there may be no `taskplane`, or the TypeScript one.
_COMMAND = shlex.join(module_command("taskplane", "notepad"))
_MOST_NOTES = 50  # Of one answer. STATUS.md has them all.


def notepad_facts(bench: AttemptContext[WorkerJob]) -> dict[str, object]:
    excerpt = bench.job.notepad
    if bench.lane.node:  # No command there has the rest, so the worker is not sent to look for it.
        excerpt = excerpt.model_copy(update={"left_out": 0})
    return {"command": _COMMAND, "kinds": KINDS, "longest": MAX_NOTE_LENGTH, "excerpt": excerpt}


def report_notes(bench: AttemptContext[WorkerJob], notes: tuple[Note, ...]) -> None:
    """Nobody is left to refuse one to, so a long one is cut and an unknown kind is a learning."""
    for note in [each for each in notes if each.text][:_MOST_NOTES]:
        text = shortened(bench.tenancy.portable(note.text), MAX_NOTE_LENGTH)
        bench.report(NoteReported, kind=kind_named(note.kind) or "learning", text=text)


AT_HOME = "run `taskplane notepad` on the operator's machine"


class NodeNotepad:
    def __init__(self, lane: Lane, task_id: str) -> None:
        job = lane.job()
        if (
            not isinstance(job, WorkerJob)
            or job.id != task_id
            or any(isinstance(r, AttemptEnded) for r in lane.reports(job))
        ):
            raise UserError(f"{task_id} has left this lane, and a node has no notepad", hint=AT_HOME)
        self._lane, self._job = lane, job

    def add(self, kind: NoteKind, text: str) -> NotepadEntry:
        job = self._job
        note = NoteReported(time=now(), task_id=job.id, attempt=job.attempt, kind=kind, text=text)
        self._lane.report(job, note)
        return entry_of(self._lane.batch_id, note)

    def excerpt(self, kind: NoteKind | None, author: str | None) -> NotepadExcerpt:
        """What the worker was told, and what it has added since."""
        told, reports = self._job.notepad, self._lane.reports(self._job)
        added = (
            entry_of(self._lane.batch_id, report) for report in reports if isinstance(report, NoteReported)
        )
        entries = (
            entry
            for entry in (*told.entries, *added)
            if kind in (None, entry.kind) and (not author or author.upper() == entry.author.upper())
        )
        return NotepadExcerpt(entries=tuple(entries), left_out=told.left_out)

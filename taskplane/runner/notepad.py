"""The notepad on a cluster node, where `taskplane notepad` has no journal to read or write."""

from taskplane.core.events import NoteReported
from taskplane.core.models.notepad import NoteKind, NotepadEntry, NotepadExcerpt
from taskplane.journal.queries import notepad_entry_of
from taskplane.runner.job import WorkerJob
from taskplane.runner.lane_files import Lane
from taskplane.util.clock import now
from taskplane.util.errors import UserError

OPERATOR_MACHINE_HINT = "run `taskplane notepad` on the operator's machine"


class NodeNotepad:
    """Reads the notepad from the worker's job, and adds notes through the lane's reports."""

    def __init__(self, lane: Lane, task_id: str) -> None:
        job = lane.job()
        if not isinstance(job, WorkerJob) or job.id != task_id or lane.has_ended(job):
            raise UserError(
                f"{task_id} has left this lane, and a node has no notepad", hint=OPERATOR_MACHINE_HINT
            )
        self._lane, self._job = lane, job

    def add(self, kind: NoteKind, text: str) -> NotepadEntry:
        job = self._job
        note = NoteReported(time=now(), task_id=job.id, attempt=job.attempt, kind=kind, text=text)
        self._lane.report(job, note)
        return notepad_entry_of(self._lane.batch_id, note)

    def excerpt(self, kind: NoteKind | None, author: str | None) -> NotepadExcerpt:
        """Return the matching entries that the worker was given or has added since."""
        given, reports, batch_id = self._job.notepad, self._lane.reports(self._job), self._lane.batch_id
        added = (notepad_entry_of(batch_id, report) for report in reports if isinstance(report, NoteReported))
        entries = (
            entry
            for entry in (*given.entries, *added)
            if kind in (None, entry.kind) and (not author or author.upper() == entry.author.upper())
        )
        return NotepadExcerpt(entries=tuple(entries), left_out=given.left_out)

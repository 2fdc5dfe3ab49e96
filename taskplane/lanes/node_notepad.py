"""The notepad on a node, which has no journal: a job brings an excerpt, and reports take entries home."""

from taskplane.batch.events import AttemptEnded, NoteReported
from taskplane.batch.notes import Entry, NoteKind
from taskplane.batch.relevance import Excerpt
from taskplane.clock import now
from taskplane.errors import UserError
from taskplane.journal.notepad import entry_of
from taskplane.lanes.lane import Lane

AT_HOME = "run `taskplane notepad` on the operator's machine"


class NodeNotepad:
    def __init__(self, lane: Lane, task_id: str) -> None:
        job = lane.job()
        if not job or job.task.id != task_id or any(isinstance(r, AttemptEnded) for r in lane.reports(job)):
            raise UserError(f"{task_id} has left this lane, and a node has no notepad", hint=AT_HOME)
        self._lane, self._job = lane, job

    def add(self, kind: NoteKind, text: str) -> Entry:
        job = self._job
        note = NoteReported(time=now(), task_id=job.task.id, attempt=job.attempt, kind=kind, text=text)
        self._lane.report(job, note)
        return entry_of(self._lane.batch_id, note)

    def excerpt(self, kind: NoteKind | None, author: str | None) -> Excerpt:
        """What the worker was told, and what it has added since."""
        told, reports = self._job.notepad, self._lane.reports(self._job)
        added = (entry_of(self._lane.batch_id, r).line for r in reports if isinstance(r, NoteReported))
        lines = (line for line in (*told.lines, *added) if _matches(line, kind, author))
        return Excerpt(lines=tuple(lines), left_out=told.left_out)


def _matches(line: str, kind: NoteKind | None, author: str | None) -> bool:
    """`line` is an `Entry.line`."""
    its_kind, _, its_author = line.removeprefix("- ").partition(": ")[0].partition(", from ")
    return kind in (None, its_kind) and (not author or author.upper() == its_author.upper())

"""A worker's use of the notepad."""

import shlex

from taskplane.agents.answers import Note
from taskplane.batch.events import NoteReported
from taskplane.batch.notes import KINDS, MAX_NOTE_LENGTH, kind_named
from taskplane.interpreter import module_command
from taskplane.lanes.bench import Bench
from taskplane.text import shortened

# On PATH there may be no `taskplane`, or the TypeScript one.
_COMMAND = shlex.join(module_command("taskplane", "notepad"))
_MOST_NOTES = 50  # Of one answer. STATUS.md has them all.


def notepad_facts(bench: Bench) -> dict[str, object]:
    excerpt = bench.job.notepad
    if bench.lane.node:  # No command there has the rest, so the worker is not sent to look for it.
        excerpt = excerpt.model_copy(update={"left_out": 0})
    return {"command": _COMMAND, "kinds": KINDS, "longest": MAX_NOTE_LENGTH, "excerpt": excerpt}


def report_notes(bench: Bench, notes: tuple[Note, ...]) -> None:
    """Nobody is left to refuse one to, so a long one is cut and an unknown kind is a learning."""
    for note in [each for each in notes if each.text][:_MOST_NOTES]:
        text = shortened(bench.tenancy.portable(note.text), MAX_NOTE_LENGTH)
        bench.report(NoteReported, kind=kind_named(note.kind) or "learning", text=text)

"""Which entries of the notepad reach a prompt."""

import pytest

from taskplane.core.models.notepad import NotepadEntry
from taskplane.core.notepad_relevance import relevant_entries
from taskplane.tasks.task import Step, Task

pytestmark = pytest.mark.quick


def task(id, title="Job", after=(), scope=()):
    return Task(
        id=id,
        title=title,
        folder=id,
        steps=(Step(number=1, name="Work"),),
        dependencies=after,
        file_scope=scope,
    )


def entries(*written):
    return [
        NotepadEntry(batch_id="b", time=time, kind="learning", text=text, by="operator", task_id=author)
        for time, (author, text) in enumerate(written)
    ]


OURS = task("TP-9", "Export invoices", after=("TP-2",), scope=("billing/export.py", "web/pages/**"))
TASKS = {
    each.id: each
    for each in (
        task("TP-1"),
        task("TP-2", after=("TP-1",)),
        task("TP-3", scope=("billing/export.py",)),
        OURS,
    )
}


@pytest.mark.parametrize(
    "linked",
    [
        (None, "Be brief."),
        ("TP-9", "I tried that."),
        ("TP-1", "IDs are text."),
        ("TP-3", "It is slow."),
        ("TP-4", "See `export.py`."),
        ("TP-4", "web/pages/a.js leaks."),
        ("TP-4", "An invoice is fixed."),
    ],
)
def test_a_linked_entry_beats_newer_ones(linked):
    written = entries(linked, ("TP-4", "See reexport.py."), ("TP-5", "The web is down."))
    excerpt = relevant_entries(written, OURS, TASKS, 50)
    assert (excerpt.lines, excerpt.left_out) == ((written[0].line,), 2)


@pytest.mark.parametrize("most", [0, 100, 4000])
def test_the_newest_fill_the_cap_in_their_order(most):
    written = entries(*(("TP-4", f"Fact {n:04}") for n in range(1000)))
    excerpt = relevant_entries(written, OURS, TASKS, most)
    assert most - len(written[0].line) - 1 <= len("\n".join(excerpt.lines)) <= most
    assert excerpt.lines == tuple(entry.line for entry in written[excerpt.left_out :])


def test_what_several_found_is_told_once():
    excerpt = relevant_entries(entries(("TP-1", "Use  make."), ("TP-4", "use make.")), OURS, TASKS, 4000)
    assert (excerpt.lines, excerpt.left_out) == (("- learning, from TP-1: Use make.",), 0)

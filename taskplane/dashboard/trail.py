"""The audit trail: what happened, and who chose it."""

from collections.abc import Iterator, Sequence
from itertools import islice

from taskplane.core import events as e
from taskplane.util.model import Model
from taskplane.views.narration import event_words


class Entry(Model):
    number: int
    time: int
    task_id: str | None
    by: str | None
    words: str


class Trail(Model):
    entries: list[Entry]  # Newest first.
    has_more: bool


def trail(events: Sequence[e.Event], detail: str, task_id: str, search: str, limit: int) -> Trail:
    """`detail` is `decisions`, `milestones` or `everything`."""
    entries = _entries(events, detail, task_id)
    found = list(islice((each for each in entries if search.lower() in each.words.lower()), limit + 1))
    return Trail(entries=found[:limit], has_more=len(found) > limit)


def _entries(events: Sequence[e.Event], detail: str, task_id: str) -> Iterator[Entry]:
    for number, event in reversed(list(enumerate(events))):
        by, about = event.by if isinstance(event, e.Signed) else None, getattr(event, "task_id", None)
        is_about = not task_id or task_id in (about, *getattr(event, "task_ids", ()))
        is_wanted = is_about and (by or detail != "decisions")
        if is_wanted and (words := event_words(event, minor=bool(by) or detail == "everything")):
            yield Entry(number=number, time=event.time, task_id=about, by=by, words=words)

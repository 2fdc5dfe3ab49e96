"""A batch's event log: what happened, and who chose it."""

from collections.abc import Sequence

from taskplane.core import events as e
from taskplane.dashboard.documents import Json
from taskplane.views.narration import describe_event


def event_log(events: Sequence[e.Event], detail: str, task_id: str, search: str, limit: int) -> Json:
    """Return the matching events, newest first. `detail` is `decisions`, `milestones` or `everything`."""
    entries: list[Json] = []
    for number, event in reversed(list(enumerate(events))):
        by, about = event.by if isinstance(event, e.Signed) else None, getattr(event, "task_id", None)
        is_about_task = not task_id or task_id in (about, *getattr(event, "task_ids", ()))
        if not is_about_task or (detail == "decisions" and not by):
            continue
        text = describe_event(event, minor=bool(by) or detail == "everything")
        if text and search.lower() in text.lower():
            if len(entries) == limit:
                return {"entries": entries, "hasMore": True}
            entries.append({"number": number, "time": event.time, "taskId": about, "by": by, "words": text})
    return {"entries": entries, "hasMore": False}

"""Finding the caveats in a worker's summary."""

import re

from taskplane.views.task_status import TaskStatus

# The label may be in bold, or a heading. The caveat runs to the end of its paragraph.
_CAVEAT = re.compile(r"(?:\bcaveats?[*_]*:[*_]*|^#+ caveats?$)\s*(.+?)(?=\n\s*\n|\Z)", re.I | re.M | re.S)
_NONE = re.compile(r"(none|nothing|n/a)\W*", re.IGNORECASE)


def caveats(task: TaskStatus) -> list[str]:
    """A revision may have settled the caveats before it, so those are marked."""
    landed = [revision.summary for revision in task.revisions if revision.outcome == "landed"]
    current = caveats_in(landed[-1] if landed else task.summary)
    return [each if each in current else f"(before a revision) {each}" for each in caveats_in(task.summary)]


def caveats_in(summary: str) -> list[str]:
    return [found for found in _CAVEAT.findall(summary) if not _NONE.fullmatch(found)]


def without_caveats(summary: str) -> str:
    """The pattern begins after any markup that opens the label, so that is removed too."""
    return re.sub(f"[*_]*{_CAVEAT.pattern}", "", summary, flags=_CAVEAT.flags).strip() or summary

"""The file that holds a lane's live output. The lane's own pane and each of its tiles draw from it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

FEED_FILE = "pane.feed"
_ENTRY_LENGTH, _TAIL_BYTES = 20_000, 400_000

FeedKind = Literal["heading", "step", "note", "good", "bad", "finding", "words", "tool", "aside"]


class FeedEntry(NamedTuple):
    kind: FeedKind
    text: str
    label: str  # What the lane is doing. Every entry says it, as a reader may begin anywhere.


def idle_entry(lane: int, task_id: str) -> FeedEntry:
    label = f"lane {lane} · idle after {task_id}"
    return FeedEntry("aside", "This lane is idle until a task is ready.", label)


def append(file: Path, entry: FeedEntry) -> None:
    if len(entry.text) > _ENTRY_LENGTH:
        entry = entry._replace(text=f"…{entry.text[-_ENTRY_LENGTH:]}")
    # A full disk must not stop the work.
    with suppress(OSError), file.open("a", encoding="ascii") as feed:
        feed.write(f"{json.dumps(entry)}\n")


def read(file: Path, offset: int) -> tuple[list[FeedEntry], int]:
    """Return the entries after `offset`, or only the last ones if there are many, and the next offset."""
    entries = []
    with suppress(OSError), file.open("rb") as feed:
        offset = feed.seek(max(offset, file.stat().st_size - _TAIL_BYTES))
        *lines, _unfinished = feed.read(_TAIL_BYTES).split(b"\n")
        for line in lines:
            offset += len(line) + 1
            with suppress(ValueError, TypeError):  # The first line may be incomplete.
                entries.append(FeedEntry(*json.loads(line)))
    return entries, offset

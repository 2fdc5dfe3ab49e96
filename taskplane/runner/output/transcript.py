"""An attempt's output, written as plain text for `logs` and to the feed for the lane's pane."""

import threading
from contextlib import suppress
from pathlib import Path

from taskplane.agents.answers import trailing_json
from taskplane.core.models.reviews import Review
from taskplane.runner.output import feed
from taskplane.runner.output.feed import FeedEntry, FeedKind
from taskplane.util.files import last_text
from taskplane.util.redaction import redacted

_TAIL_BYTES = 12_000


class Transcript:
    def __init__(self, file: Path, feed_file: Path, label: str) -> None:
        self._file, self._feed, self._label = file, feed_file, redacted(label)
        self._lock = threading.Lock()  # An agent's stdout and stderr each have a thread.

    def heading(self, text: str) -> None:
        self._write("heading", "\n== ", text)

    def step(self, text: str) -> None:
        self._write("step", "-- ", text)

    def note(self, text: str) -> None:
        self._write("note", "-- ", text)

    def outcome(self, text: str, *, good: bool) -> None:
        self._write("good" if good else "bad", "-- ", text)

    def verdict(self, review: Review) -> None:
        self.outcome(f"The {review.subject}: {review.outcome}", good=review.passed)
        if verdict := review.verdict:
            findings = (f"{finding.severity}: {finding.text}" for finding in verdict.findings)
            for text in filter(None, (verdict.summary, *findings)):
                self._write("finding", "   ", text)

    def agent_text(self, text: str, *, may_answer: bool = False) -> None:
        """Write an agent's text. Its JSON answer goes only to the log, as the runner reports the result."""
        text = redacted(text)
        shown = _before_answer(text) if may_answer else text
        self._record(text, FeedEntry("words", shown, self._label) if shown or not text else None)

    def tool(self, line: str) -> None:
        self._write("tool", "  > ", line)

    def pane_only(self, text: str) -> None:
        feed.append(self._feed, FeedEntry("aside", redacted(text), self._label))

    def tail(self) -> str:
        with suppress(OSError), self._file.open("rb") as file:
            return last_text(file, _TAIL_BYTES)
        return ""

    def _write(self, kind: FeedKind, prefix: str, text: str) -> None:
        text = redacted(text)
        self._record(prefix + text, FeedEntry(kind, text, self._label))

    def _record(self, line: str, entry: FeedEntry | None) -> None:
        with self._lock:
            # A full disk must not stop the work.
            with suppress(OSError), self._file.open("a", encoding="utf-8") as file:
                file.write(f"{line}\n")
            if entry:
                feed.append(self._feed, entry)


def _before_answer(text: str) -> str:
    if not text.rstrip().endswith(("}", "```")) or not (answer := trailing_json(text, inline=False)):
        return text
    before, found, _ = text.rpartition(answer.strip())
    return before.rstrip().removesuffix("```json").removesuffix("```").rstrip() if found else text

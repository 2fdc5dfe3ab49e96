"""The notices that have yet to be sent through the `notify` command."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

NoticeKind = Literal["attention", "ended"]
_SAME_RESET_MS = 5 * 60_000  # Each lane computes a slightly different reset from its own `try again in`.


@dataclass(frozen=True)
class Notice:
    kind: NoticeKind
    text: str
    time: int | None = None  # The engine formats this time and appends it to the text.
    is_limit: bool = False  # That time is a usage limit's reset.


@dataclass
class NotificationQueue:
    waiting: list[Notice] = field(default_factory=list)
    sent: int = 0
    error: str = ""  # From the command's latest run.
    resets: dict[str, int] = field(default_factory=dict)  # When usage limits reset, by `limit_key`.
    unpriced_agents: set[str] = field(default_factory=set)  # The operator has been told of these.

    def is_new_limit(self, key: str, reset: int, time: int) -> bool:
        """Record a usage limit. Many lanes may meet the same one, which needs only one notice."""
        known = self.resets.get(key, 0)
        if time < known and reset < known + _SAME_RESET_MS:
            return False
        self.resets[key] = reset
        return True

    def next_run(self) -> list[Notice]:
        """Return the leading notices of one kind, which are sent in one run of the command."""
        return list(takewhile(lambda notice: notice.kind == self.waiting[0].kind, self.waiting))

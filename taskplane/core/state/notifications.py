"""What the `notify` command has yet to be told."""

from collections.abc import Container
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from taskplane.core import events as e

NoticeKind = Literal["attention", "ended"]
_SAME_RESET_MS = 5 * 60_000  # Each lane works it out from its own `try again in`.


@dataclass(frozen=True)
class Notice:
    kind: NoticeKind
    text: str
    time: int | None = None  # It ends the text, in words that only the engine's clock can give.
    is_limit: bool = False  # That time is a usage limit's reset.


@dataclass
class Outbox:
    waiting: list[Notice] = field(default_factory=list)
    sent: int = 0
    error: str = ""  # Of the latest run.
    resets: dict[str, int] = field(default_factory=dict)  # Of each agent's latest usage limit.

    def limit_notice(self, event: e.Event) -> Notice | None:
        """One for each limit, however many lanes meet it."""
        if not (isinstance(event, e.CallEnded) and (reset := event.usage_resets_at)):
            return None
        if event.time < (told := self.resets.get(event.agent, 0)) and reset < told + _SAME_RESET_MS:
            return None
        self.resets[event.agent] = reset
        return Notice("attention", f"{event.agent} has reached a usage limit, which resets at", reset, True)

    def next_run(self) -> list[Notice]:
        """What has piled up goes in one run of the command."""
        return list(takewhile(lambda notice: notice.kind == self.waiting[0].kind, self.waiting))

    def mark_sent(self, event: e.Notified) -> None:
        del self.waiting[: event.through - self.sent]
        self.sent, self.error = event.through, event.error


def notice_of(event: e.Event, errands: Container[str]) -> Notice | None:
    match event:
        case e.QuestionAsked():
            about = f" about {event.task_id}" if event.task_id else ""
            return Notice("attention", f"question {event.id}{about}: {event.evidence}")
        case e.OperatorAsked():
            return Notice("attention", f"question {event.id}: {event.question}")
        case e.PhaseStarted(pause=True):
            return Notice("attention", f"the project pauses before its {event.stage}, as you asked")
        case e.TaskHeld() if event.cause in e.ENDED_BY_RESUMING or event.task_id in errands:
            return Notice("attention", f"{event.task_id} is held: {event.reason}")
        case e.ActionFailed(symptom=None):
            return Notice("attention", f"the batch pauses: {event.reason}")
        case e.RemedyChosen(remedy="wait" | "keep", task_id=None):
            return Notice("attention", f"{event.why}: {event.evidence}")
    return None

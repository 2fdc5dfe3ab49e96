"""The time of `--until`. The engine says when it has come."""

from dataclasses import dataclass

from taskplane.core import events as e


@dataclass
class Deadline:
    time: int | None
    is_reached: bool = False

    def apply(self, event: e.Event, *, has_ended: bool) -> None:
        """Once it is past, it binds neither a resumed batch nor one that is woken from its end."""
        if isinstance(event, e.BatchResumed) and event.until:
            self.time, self.is_reached = event.until, False
        elif isinstance(event, e.DeadlineReached):
            self.is_reached = True
        elif (has_ended or isinstance(event, e.BatchResumed)) and (self.is_reached or self.is_by(event.time)):
            self.time, self.is_reached = None, False

    def is_by(self, moment: int) -> bool:
        return self.time is not None and self.time <= moment

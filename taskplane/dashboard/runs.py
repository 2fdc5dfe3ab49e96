"""Which runs there are, and which of them a button can reach. No command takes a run's ID."""

from dataclasses import dataclass
from typing import Literal

from taskplane.core.state.batch import BatchState

# Commands mean the `current` run. One `beside` it is found only by a task's or a question's name.
Reach = Literal["current", "beside", "past"]


@dataclass(frozen=True)
class Runs:
    ids: list[str]  # Oldest first.
    batch_ids: list[str]
    current_id: str | None

    @property
    def latest_planning_id(self) -> str | None:
        return next((id for id in reversed(self.ids) if id not in self.batch_ids), None)

    def reach(self, batch: BatchState) -> Reach:
        if batch.id == self.current_id:
            return "current"
        is_open = batch.id == self.batch_ids[-1] if batch.id in self.batch_ids else batch.is_unfinished
        return "beside" if is_open else "past"

"""What a runner must know that can change while it works."""

from pydantic import Field

from taskplane.batch.outline import Contract
from taskplane.batch.task_state import Message
from taskplane.model import Model


class Orders(Model):
    wind_down: bool = False  # Start no further call.
    messages: tuple[Message, ...] = ()
    contracts: tuple[Contract, ...] = ()  # A child's own; for any other job, all.
    amended: dict[str, int] = Field(default_factory=dict)  # How often each has been changed.
    red_before: tuple[str, ...] = ()  # The checks that fail without a child's work, by their names.
    rate_limits: dict[str, int]  # When each agent may be called again.
    until: int | None = None  # Past it, no agent is waited for.
    stall_minutes: float
    call_minutes: float
    # Ceilings on the task's whole cost. The share leaves the other lanes their part of the batch's budget,
    # which then holds with no engine too.
    limit_usd: float | None = None
    share_usd: float | None = None

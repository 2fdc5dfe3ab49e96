"""What several kinds of event have in common."""

from taskplane.core.events.values import OPERATOR
from taskplane.util.model import Model


class BaseEvent(Model):
    time: int = 0  # Milliseconds since the epoch.


class Signed(BaseEvent):
    """What someone chose to do, for the audit trail."""

    by: str = OPERATOR
    why: str = ""


class TaskEvent(BaseEvent):
    task_id: str


class AttemptEvent(TaskEvent):
    attempt: int

"""Whether a task may spend any more."""

from taskplane.batch.orders import Orders
from taskplane.clock import awake

# A living engine raises a lane's share as soon as it hears what the lane has spent.
_PATIENCE_SECONDS = 2
_CRUMB = 1e-5


class Purse:
    def __init__(self, spent_usd: float) -> None:
        self.spent_usd = spent_usd  # By the task's calls that have ended.
        self._short_since: float | None = None

    def is_short(self, orders: Orders, spending: float = 0) -> bool:
        return self._reaches(orders.limit_usd, spending) or self._reaches(orders.share_usd, spending)

    def is_empty(self, orders: Orders, spending: float = 0, *, patient: bool = False) -> bool:
        """At the limit, at once; at the lane's share, only if that is not raised in time."""
        if not self.is_short(orders, spending):
            self._short_since = None
            return False
        self._short_since = self._short_since or awake()
        if not patient and self._reaches(orders.limit_usd, spending):
            return True
        return awake() - self._short_since > _PATIENCE_SECONDS

    def _reaches(self, ceiling: float | None, spending: float) -> bool:
        return ceiling is not None and self.spent_usd + spending > ceiling - _CRUMB

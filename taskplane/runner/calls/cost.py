"""What one call has used so far."""

from collections import defaultdict

from taskplane.agents.events import ContextUsage, CostReported, TokensUsed
from taskplane.agents.prices import model_prices
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.models.usage import Usage
from taskplane.util.clock import awake


class UsageMeter:
    def __init__(self, model: str, window: int) -> None:
        """A `window` of 0 is found out."""
        self._model, self._window = model, window
        self._fill: ContextUsage | None = None
        self._reported: Usage | None = None
        self._unpriced: dict[str, Usage] = defaultdict(Usage)  # By model.

    def take(self, event: TokensUsed | CostReported | ContextUsage) -> None:
        """Quick, unlike the readings, which may have to look a model up."""
        usage = self._reported or Usage()
        match event:
            case ContextUsage():
                self._fill, self._window = event, self._window or event.window or 0
            case TokensUsed():
                self._reported, self._model = usage + event.usage, event.model or self._model
                if event.usage.cost_usd is None:
                    self._unpriced[self._model] += event.usage
            # A CLI that has no price for a model bills its tokens at nothing.
            case CostReported(cost) if cost or not self._unpriced:
                self._reported = usage.model_copy(update={"cost_usd": cost})
                self._unpriced.clear()

    def usage(self) -> tuple[Usage | None, bool]:
        """And whether its cost is known in full."""
        total, complete = self._reported, self._reported is not None
        for model, usage in self._unpriced.items():
            if total and (prices := model_prices(model)):
                total += Usage(cost_usd=prices.cost(usage))
            else:
                complete = False
        return total, complete

    def context_percent(self) -> int | None:
        if not self._fill:
            return None
        window = self._window or ((listed := model_prices(self._model)) and listed.context_window)
        return 100 * self._fill.tokens // window if window else None


# A living engine raises a lane's share as soon as it hears what the lane has spent.
_PATIENCE_SECONDS = 2
_CRUMB = 1e-5


class SpendLimit:
    def __init__(self, spent_usd: float) -> None:
        self.spent_usd = spent_usd  # By the task's calls that have ended.
        self._short_since: float | None = None

    def is_short(self, orders: LiveJobSettings, spending: float = 0) -> bool:
        return self._reaches(orders.limit_usd, spending) or self._reaches(orders.share_usd, spending)

    def is_empty(self, orders: LiveJobSettings, spending: float = 0, *, patient: bool = False) -> bool:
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

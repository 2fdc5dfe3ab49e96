"""What a call has used so far, and whether a task has reached its budget."""

from dataclasses import replace

from taskplane.agents.events import ContextUsage, CostReported, TokensUsed
from taskplane.agents.prices import model_prices
from taskplane.core.live_settings import LiveJobSettings
from taskplane.core.models.usage import Usage
from taskplane.util.clock import awake

_GRACE_SECONDS = 2  # A running engine raises a lane's share as soon as it hears what the lane has spent.
_EPSILON_USD = 1e-5


class UsageMeter:
    def __init__(self, model: str, window: int) -> None:
        self._model, self._window = model, window  # A window of 0 is read from events or the price list.
        self._context_usage: ContextUsage | None = None
        self._reported: Usage | None = None
        self._unpriced: list[TokensUsed] = []  # What the CLI has given no cost for, and we have not priced.
        self._estimate, self._lacks_prices = Usage(), False

    def take(self, event: TokensUsed | CostReported | ContextUsage) -> None:
        """Record an event. This is quick, unlike the readings, which may have to look up a model."""
        usage = self._reported or Usage()
        match event:
            case ContextUsage():
                self._context_usage, self._window = event, self._window or event.window or 0
            case TokensUsed():
                self._reported, self._model = usage + event.usage, event.model or self._model
                if event.usage.cost_usd is None:
                    self._unpriced.append(replace(event, model=self._model))
            # A CLI that has no price for a model bills its tokens at nothing.
            case CostReported(cost) if cost or not self._has_unbilled_tokens():
                self._reported = usage.model_copy(update={"cost_usd": cost})
                self._unpriced, self._estimate, self._lacks_prices = [], Usage(), False

    def usage(self) -> tuple[Usage | None, bool]:
        """Return the usage so far, and whether its whole cost is known."""
        while self._unpriced:
            used = self._unpriced.pop()
            prompt_tokens = used.usage.input_tokens if used.prompt_tokens is None else used.prompt_tokens
            if prices := model_prices(used.model):
                self._estimate += Usage(cost_usd=prices.cost(used.usage, prompt_tokens))
            else:
                self._lacks_prices = True
        return (self._reported + self._estimate, not self._lacks_prices) if self._reported else (None, False)

    def _has_unbilled_tokens(self) -> bool:
        return bool(self._unpriced or self._lacks_prices or self._estimate.cost_usd)

    def context_percent(self) -> int | None:
        if not self._context_usage:
            return None
        window = self._window or ((listed := model_prices(self._model)) and listed.context_window)
        return 100 * self._context_usage.tokens // window if window else None


class SpendLimit:
    def __init__(self, spent_usd: float) -> None:
        self.spent_usd = spent_usd  # The cost of the task's finished calls.
        self._short_since: float | None = None

    def is_reached(self, live: LiveJobSettings, spending: float = 0) -> bool:
        return self._reaches(live.limit_usd, spending) or self._reaches(live.share_usd, spending)

    def must_stop(self, live: LiveJobSettings, spending: float = 0, *, with_grace: bool = False) -> bool:
        """Whether to stop: at once at the limit, or at the lane's share if that is not raised in time."""
        if not self.is_reached(live, spending):
            self._short_since = None
            return False
        self._short_since = self._short_since or awake()
        if not with_grace and self._reaches(live.limit_usd, spending):
            return True
        return awake() - self._short_since > _GRACE_SECONDS

    def _reaches(self, ceiling: float | None, spending: float) -> bool:
        return ceiling is not None and self.spent_usd + spending > ceiling - _EPSILON_USD

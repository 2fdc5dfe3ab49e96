"""The tokens and cost of an agent call, and the ways in which a call can fail."""

from typing import Literal

from taskplane.util.model import Model

CallErrorKind = Literal[
    "login",  # Also an account that is blocked or has no credit: only a person can fix it.
    "rate_limit",  # Also a provider that says it is overloaded.
    "network",  # The provider cannot be reached, or a request died on its way.
    "outage",  # The provider answers with a server error.
    "overflow",  # The conversation no longer fits the model's context.
    "model",  # The model does not exist, or this account may not use it.
    "other",
]


class Usage(Model):
    input_tokens: int = 0  # This includes the tokens read from the cache and written to it.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0  # This includes the tokens spent on thinking.
    cost_usd: float | None = None  # None if the cost is unknown.

    def __add__(self, other: "Usage") -> "Usage":
        """Add two usages. An unknown cost is left out of the sum."""
        costs = [part.cost_usd for part in (self, other) if part.cost_usd is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=round(sum(costs), 9) if costs else None,
        )

"""Looks up a model's list prices and context window in genai-prices.

The price table takes about 90 MB, so a short-lived process does the lookup and the runner caches the result.
"""

import subprocess
import sys
from functools import cache

from pydantic import ValidationError

from taskplane.core.models.usage import Usage
from taskplane.util.model import Model
from taskplane.util.processes import module_command


class PriceTier(Model):
    """The price in US dollars of one token of each kind, in a request whose prompt is longer than `start`."""

    start: int
    input: float
    cache_read: float
    cache_write: float
    output: float

    def cost(self, usage: Usage) -> float:
        uncached = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        return (
            uncached * self.input
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
            + usage.output_tokens * self.output
        )


class ModelPrices(Model):
    tiers: tuple[PriceTier, ...]  # From the lowest.
    context_window: int | None

    def cost(self, usage: Usage, prompt_tokens: int) -> float:
        reached = [tier for tier in self.tiers if prompt_tokens > tier.start] or self.tiers[:1]
        return reached[-1].cost(usage)


@cache
def model_prices(model: str) -> ModelPrices | None:
    if not model:
        return None
    lookup = subprocess.run(module_command(__name__), input=model.encode(), capture_output=True)
    try:
        return ModelPrices.model_validate_json(lookup.stdout)
    except ValidationError:
        return None


def _look_up(model: str) -> ModelPrices:
    import genai_prices  # noqa: PLC0415 (It is large, and slow to import.)

    def price(**tokens: int) -> genai_prices.types.PriceCalculation:
        return genai_prices.calc_price(genai_prices.Usage(**tokens), model.rpartition("/")[2])

    def tier(start: int) -> PriceTier:
        size = start + 1  # The shortest prompt in the tier.

        def rate(**tokens: int) -> float:
            return float(price(input_tokens=size, **tokens).input_price) / size

        return PriceTier(
            start=start,
            input=rate(),
            cache_read=rate(cache_read_tokens=size),
            cache_write=rate(cache_write_tokens=size),
            output=float(price(input_tokens=size, output_tokens=1).output_price),
        )

    listed = price(input_tokens=0)
    starts = {
        step.start for rates in vars(listed.model_price).values() for step in getattr(rates, "tiers", ())
    }
    return ModelPrices(
        tiers=tuple(map(tier, sorted({0, *starts}))), context_window=listed.model.context_window
    )


if __name__ == "__main__":
    print(_look_up(sys.stdin.read()).model_dump_json())

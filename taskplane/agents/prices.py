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

_SAMPLE_TOKENS = 1000  # Few enough tokens to be in every model's first price tier.


class ModelPrices(Model):
    """The price in US dollars of one token of each kind, and the size of the context window."""

    input: float
    cache_read: float
    cache_write: float
    output: float
    context_window: int | None

    def cost(self, usage: Usage) -> float:
        uncached = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        return (
            uncached * self.input
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
            + usage.output_tokens * self.output
        )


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

    def rate(**tokens: int) -> float:
        return float(price(**tokens).total_price) / _SAMPLE_TOKENS

    return ModelPrices(
        input=rate(input_tokens=_SAMPLE_TOKENS),
        cache_read=rate(input_tokens=_SAMPLE_TOKENS, cache_read_tokens=_SAMPLE_TOKENS),
        cache_write=rate(input_tokens=_SAMPLE_TOKENS, cache_write_tokens=_SAMPLE_TOKENS),
        output=rate(output_tokens=_SAMPLE_TOKENS),
        context_window=price(input_tokens=0).model.context_window,
    )


if __name__ == "__main__":
    print(_look_up(sys.stdin.read()).model_dump_json())

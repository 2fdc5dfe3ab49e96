"""List prices and context windows, from genai-prices.

Its table takes about 90 MB, so a short-lived process looks a model up, and the runner keeps the answer.
"""

import subprocess
import sys
from functools import cache

from pydantic import ValidationError

from taskplane.core.models.usage import Usage
from taskplane.util.model import Model
from taskplane.util.processes import module_command

_SAMPLE = 1000  # Few enough tokens to be in every model's first price tier.


class Listing(Model):
    """US dollars for one token of each kind."""

    input: float
    cache_read: float
    cache_write: float
    output: float
    context_window: int | None

    def cost(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens)
        return (
            fresh * self.input
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
            + usage.output_tokens * self.output
        )


@cache
def listing(model: str) -> Listing | None:
    if not model:
        return None
    found = subprocess.run(module_command(__name__), input=model.encode(), capture_output=True)
    try:
        return Listing.model_validate_json(found.stdout)
    except ValidationError:
        return None


def _look_up(model: str) -> Listing:
    import genai_prices  # noqa: PLC0415

    def price(**tokens: int) -> genai_prices.types.PriceCalculation:
        return genai_prices.calc_price(genai_prices.Usage(**tokens), model.rpartition("/")[2])

    def rate(**tokens: int) -> float:
        return float(price(**tokens).total_price) / _SAMPLE

    return Listing(
        input=rate(input_tokens=_SAMPLE),
        cache_read=rate(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
        cache_write=rate(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
        output=rate(output_tokens=_SAMPLE),
        context_window=price(input_tokens=0).model.context_window,
    )


if __name__ == "__main__":
    print(_look_up(sys.stdin.read()).model_dump_json())

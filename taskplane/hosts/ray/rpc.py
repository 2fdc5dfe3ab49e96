"""A call of one of our functions on a node, as bytes. So the process that drives Ray imports none of them."""

import math
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any

from anyio import CapacityLimiter, to_thread

from taskplane.util.errors import UserError

_THREADS = CapacityLimiter(math.inf)  # Each busy lane keeps one waiting for news.


def errand(work: Callable[..., object], *arguments: object) -> bytes:
    return pickle.dumps(partial(work, *arguments))


async def carry_out(errand: bytes) -> bytes:
    try:
        return pickle.dumps(await to_thread.run_sync(pickle.loads(errand), limiter=_THREADS))
    except UserError as error:
        return pickle.dumps(UserError(str(error), hint=error.hint))
    except Exception as error:  # Or it would look like a node that does not answer.
        return pickle.dumps(UserError(f"{type(error).__name__}: {error}"))


def outcome(answer: bytes) -> Any:
    if isinstance(value := pickle.loads(answer), UserError):
        raise value
    return value

"""Remote calls and their results as pickles, so that the driver process need not import the functions."""

import math
import pickle

from anyio import CapacityLimiter, to_thread

from taskplane.util.errors import UserError

_THREADS = CapacityLimiter(math.inf)  # Each busy lane blocks one thread while it waits for updates.


async def execute(call: bytes) -> bytes:
    """Run a pickled callable on the node, and return its pickled result or error."""
    try:
        return pickle.dumps(await to_thread.run_sync(pickle.loads(call), limiter=_THREADS))
    except UserError as error:
        return pickle.dumps(UserError(str(error), hint=error.hint))
    except Exception as error:  # Raising would make it look as if the node did not answer.
        return pickle.dumps(UserError(f"{type(error).__name__}: {error}"))

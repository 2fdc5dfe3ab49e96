"""The engine's log, and the description of errors whose details go there."""

import logging

import structlog
from structlog import processors

from taskplane.util.errors import UserError, describe
from taskplane.util.redaction import redacted

log = structlog.get_logger()


def log_to_stderr() -> None:
    logger = logging.Logger("engine")  # Unlike a plain print, a logger does not raise on a full disk.
    logger.addHandler(logging.StreamHandler())
    structlog.configure(
        logger_factory=lambda: logger,
        processors=[
            processors.add_log_level,
            processors.TimeStamper("iso"),
            processors.format_exc_info,
            processors.JSONRenderer(),
        ],
    )


def failure_reason(error: Exception) -> str:
    """Describe an error for the journal. An unexpected one is a bug, so its traceback goes to the log."""
    if isinstance(error, UserError | OSError):
        return describe(error)
    log.error("unexpected error", exc_info=error)
    return redacted(f"internal error: {error!r}; the traceback is in .pi/runtime/engine.log")

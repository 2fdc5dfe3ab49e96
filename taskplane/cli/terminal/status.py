"""Printing a run's status, and the receipt of an operation."""

from taskplane.cli.context import say, say_json, say_result
from taskplane.operations.requests import Receipt
from taskplane.operations.runs import RunReader
from taskplane.views.status import IDLE, BatchStatus
from taskplane.views.summary import summary


def show_status(run: RunReader, as_json: bool, *, every_task: bool = False) -> BatchStatus:
    """Print the run's status as it is now, and return it."""
    status = run.full_status()
    if as_json:
        say_json(status.model_dump())
    else:
        say(summary(status, every_task=every_task, has_branch=run.paths.has_branch(status.orch_branch)))
    return status


def show_idle(message: str, as_json: bool) -> None:
    say_result(as_json, IDLE, message)


def show_receipt(receipt: Receipt, as_json: bool) -> None:
    if as_json:
        say_json({**receipt.run.full_status().model_dump(), "message": receipt.message})
    else:
        say(f"{receipt.message} {receipt.hint}".strip())

"""Sending events to the engine on a caller's behalf, and what an operation returns afterwards."""

from dataclasses import dataclass

from taskplane.core import events as e
from taskplane.core.request_validation import check_request
from taskplane.engine.config_reload import config_change_event
from taskplane.hosts.required_programs import check_tmux
from taskplane.operations import engine_client
from taskplane.operations.caller import Caller
from taskplane.operations.runs import RunReader
from taskplane.views.next_steps import why_no_work_starts

_NEEDS_LANES = (e.BatchResumed, e.TaskRetried, e.TasksRequested, e.RevisionRequested, e.TakeOverRequested)
FOLLOW_HINT = "Follow the batch with `taskplane orch-wait`."
DETACHED_HINT = "Follow it with `taskplane orch-wait`, or look with `taskplane orch-status`."


@dataclass(frozen=True)
class Receipt:
    """The engine has the request. Its effects may still be to come."""

    run: RunReader
    message: str
    hint: str = ""  # What to type next; only a terminal shows it.
    mark: int = 0  # The journal's position before the request, from which to follow the run.


def receipt_for_work(run: RunReader, message: str) -> Receipt:
    """The receipt for a request that leaves work to do. It says so if the batch cannot start that work."""
    if why_not := why_no_work_starts(run.fresh_batch()):
        return Receipt(run, f"{message} {why_not}")
    return Receipt(run, message, FOLLOW_HINT)


def send(run: RunReader, caller: Caller, *events: e.Event) -> None:
    """Sign the events, and return once they are in the journal."""
    engine_client.send(run.workspace, run.id, *map(caller.sign, events), notify=caller.notify)


def request(run: RunReader, caller: Caller, *events: e.Event, is_resuming: bool = False) -> None:
    """Validate and send a request. If it may start work, any change of the config is sent with it."""
    batch = run.fresh_batch()
    for event in events:
        check_request(batch, event)  # The engine checks too, but a refusal should start no engine.
        if isinstance(event, _NEEDS_LANES) and not run.is_engine_running():
            check_tmux()  # A new engine gets this PATH, and would use up each task's retries.
    config_event = None
    is_stopping = any(isinstance(event, e.BatchAborted | e.BatchPaused) for event in events)
    if not batch.integration and not is_stopping:
        config_event = config_change_event(run.workspace, batch, deliberate=is_resuming)
    if config_event:
        send(run, caller, config_event, *events)
        caller.warn(run.fresh_batch().recovery.warnings)
    elif events:
        send(run, caller, *events)

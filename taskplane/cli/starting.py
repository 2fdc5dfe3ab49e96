"""The doctor's trial of a batch's start."""

from collections.abc import Sequence
from pathlib import Path

from taskplane.core.events.requests import BatchStarted
from taskplane.core.events.values import Overrides
from taskplane.operations.caller import Caller
from taskplane.operations.start import build_start_event
from taskplane.settings.workspace.workspace import Workspace


def prepare_batch(
    workspace: Workspace, targets: Sequence[str], overrides: Overrides, base: str | None
) -> BatchStarted | None:
    """Build the event that `orch` would send. Its warnings are dropped, as they are among the checks."""
    return build_start_event(workspace, Caller(Path.cwd()), targets, overrides, base)

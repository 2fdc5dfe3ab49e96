"""A revision that fails or is skipped leaves its task as it had landed."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState


def drop_ended_revisions(batch: BatchState) -> Iterator[e.Event]:
    """Wait until the revision has left its lane, and its work is on a saved branch."""
    for state in batch.tasks_in_revision:
        if state.stage in ("failed", "skipped") and not (state.unsaved or state.id in batch.lanes.values()):
            yield e.RevisionDropped(task_id=state.id, reason=state.reason, has_failed=state.stage == "failed")

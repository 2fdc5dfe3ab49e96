"""The batches that have run, each in a few figures."""

from collections import Counter
from collections.abc import Callable

from taskplane.core.events import Phase
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import TaskStage
from taskplane.journal.store import Journal
from taskplane.util.clock import now
from taskplane.util.model import Model
from taskplane.views.project_result import ProjectResult, project_result
from taskplane.views.spending import Spending, spending

# Trouble comes early, where a line that is cut still has it.
STATUS_ORDER: tuple[TaskStage, ...] = (
    "succeeded", "failed", "held", "blocked", "skipped", "running", "merging", "pending"
)  # fmt: skip


class BatchRecord(Model):
    batch_id: str
    started_at: int
    ended_at: int | None
    seconds: float  # Until its end; without one, until now if it runs, else until its last event.
    phase: Phase  # The last that the journal knows, so see `engine_died` first.
    running: bool
    engine_died: bool
    total_tasks: int
    counts: dict[TaskStage, int]  # Every status, with its zero.
    cost_usd: float | None
    usage: Spending
    integrated_at: int | None
    project: str | None  # Its slug.
    result: ProjectResult | None

    @property
    def state(self) -> str:
        """The phase as people should see it."""
        if self.engine_died:
            return "engine died"
        return "pausing" if self.running and self.phase == "paused" else self.phase


def history(journal: Journal, engine_runs: Callable[[], object], limit: int) -> list[BatchRecord]:
    """Newest first. Only the latest `limit` batches are read."""
    ran = engine_runs()  # First, or an engine that ends in between would seem dead.
    return [
        batch_record(journal.batch(id), has_engine=bool(ran or engine_runs()))
        for id in journal.run_ids()[::-1][:limit]
    ]


def batch_record(batch: BatchState, *, has_engine: bool) -> BatchRecord:
    is_open = not (batch.idle or batch.integration)
    until = batch.ended_at or (now() if is_open and has_engine else batch.updated_at)
    counts = Counter(batch.statuses().values())
    usage = spending(batch.calls)
    return BatchRecord(
        batch_id=batch.id,
        started_at=batch.start.time,
        ended_at=batch.ended_at,
        seconds=max(0, until - batch.start.time) / 1000,
        phase=batch.idle_phase() if batch.integration else batch.phase,
        running=is_open and has_engine,
        engine_died=is_open and not has_engine,
        total_tasks=len(batch.tasks),
        counts={status: counts[status] for status in STATUS_ORDER},
        cost_usd=usage.cost_usd,
        usage=usage,
        integrated_at=batch.integration.time if batch.integration else None,
        project=batch.project and batch.project.request.slug,
        result=project_result(batch),
    )

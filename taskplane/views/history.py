"""The list of past batches, with a few figures for each."""

from collections import Counter
from collections.abc import Callable

from taskplane.core.events import Phase
from taskplane.core.state.batch import BatchState
from taskplane.journal.store import Journal
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import now
from taskplane.util.model import Model
from taskplane.views.live_facts import ids_still_working
from taskplane.views.project_status import ProjectResult, project_result
from taskplane.views.questions import unanswered_questions
from taskplane.views.spending import Spending, spending
from taskplane.views.task_status import ShownStage
from taskplane.worktrees.run_paths import RunPaths

# Failures come early, so that a truncated line still shows them.
STATUS_ORDER: tuple[ShownStage, ...] = (
    "succeeded", "failed", "held", "blocked", "skipped", "stopped", "running", "merging", "pending"
)  # fmt: skip


class BatchRecord(Model):
    batch_id: str
    started_at: int
    ended_at: int | None
    seconds: float  # Counted to its end, to now if it is running, or else to its last event.
    phase: Phase  # The last phase in the journal, which is out of date if `engine_died`.
    running: bool
    engine_died: bool
    is_waiting: bool  # It waits only for an answer, or every lane waits for its agent.
    total_tasks: int
    counts: dict[ShownStage, int]  # Every status is a key, even if its count is zero.
    cost_usd: float | None
    usage: Spending
    integrated_at: int | None
    project: str | None  # The project's slug.
    result: ProjectResult | None

    @property
    def state(self) -> str:
        """The phase as it is shown to people."""
        if self.engine_died:
            return "engine died"
        if self.is_waiting:
            return "waiting"
        return "pausing" if self.running and self.phase == "paused" else self.phase


def batch_history(
    workspace: Workspace, journal: Journal, is_engine_running: Callable[[], object], limit: int
) -> list[BatchRecord]:
    """Return the latest `limit` batches, newest first. Older ones are not read."""
    # Ask before reading, or an engine that exits in between would seem to have died.
    was_running = is_engine_running()
    batches = map(journal.batch, journal.run_ids()[::-1][:limit])
    return [
        batch_record(workspace, batch, has_engine=bool(was_running or is_engine_running()))
        for batch in batches
    ]


def batch_record(workspace: Workspace, batch: BatchState, *, has_engine: bool) -> BatchRecord:
    is_open = not (batch.idle or batch.integration)
    until = batch.ended_at or (now() if is_open and has_engine else batch.updated_at)
    statuses: dict[str, ShownStage] = {**batch.statuses()}
    if is_open and not has_engine:
        under_way = {id for id, status in statuses.items() if status in ("running", "merging")}
        statuses |= dict.fromkeys(
            under_way - ids_still_working(batch, RunPaths.of(workspace, batch)), "stopped"
        )
    counts = Counter(statuses.values())
    usage = spending(batch.calls)
    return BatchRecord(
        batch_id=batch.id,
        started_at=batch.start.time,
        ended_at=batch.ended_at,
        seconds=max(0, until - batch.start.time) / 1000,
        phase=batch.idle_phase() if batch.integration else batch.phase,
        running=is_open and has_engine,
        engine_died=is_open and not has_engine,
        is_waiting=_is_waiting(batch),
        total_tasks=len(batch.tasks),
        counts={status: counts[status] for status in STATUS_ORDER},
        cost_usd=usage.cost_usd,
        usage=usage,
        integrated_at=batch.integration.time if batch.integration else None,
        project=batch.project and batch.project.request.slug,
        result=project_result(batch),
    )


def _is_waiting(batch: BatchState) -> bool:
    if batch.idle:
        return bool(unanswered_questions(batch)) and not batch.needs_resume
    waits = [batch.work_item(id).last_attempt.waiting for id in batch.lanes.values()]
    return bool(waits) and all(waits) and not batch.queue.stack

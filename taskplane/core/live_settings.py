"""The settings that the engine can change while a lane's runner works."""

from pydantic import Field

from taskplane.core.crossrepo.spec import Contract
from taskplane.core.events import TakeOverRequested
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import OperatorMessage, TaskState
from taskplane.core.state.work_item import WorkItem
from taskplane.util.model import Model


class LiveJobSettings(Model):
    wind_down: bool = False  # Start no further call.
    messages: tuple[OperatorMessage, ...] = ()
    take_over: TakeOverRequested | None = None
    contracts: tuple[Contract, ...] = ()  # A child's own contracts. Any other job gets all of them.
    amended: dict[str, int] = Field(default_factory=dict)  # How often each contract has been changed.
    red_before: tuple[str, ...] = ()  # The checks that fail without a child's work, by their names.
    rate_limits: dict[str, int]  # When calls may resume, by `limit_key`.
    until: int | None = None  # The runner does not wait for an agent past this time.
    stall_minutes: float
    call_minutes: float
    # Ceilings on the task's whole cost. The share leaves the other lanes their part of the batch's budget,
    # so that the budget holds even if the engine is gone.
    limit_usd: float | None = None
    share_usd: float | None = None


def live_settings_for(batch: BatchState, item: WorkItem, *, wind_down: bool) -> LiveJobSettings:
    def ceiling(*amounts: float | None) -> float | None:
        return min((item.spent_usd + left for left in amounts if left is not None), default=None)

    own, common = batch.task_budget_left(item), batch.budget_left
    may_be_red = batch.crossrepo.child_of(item) and not batch.effective_config.is_strict
    return LiveJobSettings(
        wind_down=wind_down,
        messages=tuple(item.messages) if isinstance(item, TaskState) else (),
        take_over=item.take_over.request if isinstance(item, TaskState) and item.take_over else None,
        contracts=batch.crossrepo.contracts_for(item),
        amended=dict(batch.project.amended) if batch.project else {},
        red_before=batch.red_before if may_be_red else (),
        rate_limits=dict(batch.rate_limits),
        until=batch.deadline.time,
        stall_minutes=batch.config.orchestrator.failure.stall_timeout,
        call_minutes=_call_minutes(batch, item),
        limit_usd=ceiling(own, common),
        share_usd=ceiling(common and common / max(len(batch.lanes), 1)),
    )


def _call_minutes(batch: BatchState, item: WorkItem) -> float:
    if item.last_attempt.role != "merger":
        return batch.config.call_minutes
    doublings = sum(chosen.remedy == "merge-longer" for chosen in batch.merge_item(item.id).remedies)
    return batch.config.orchestrator.merge.timeout_minutes * (1 << doublings)

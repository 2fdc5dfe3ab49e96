"""Which orders a runner is to have now. Apart from the orders, so that no runner loads the core."""

from taskplane.batch.orders import Orders
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState


def orders_for(batch: Batch, state: TaskState, *, wind_down: bool) -> Orders:
    def ceiling(*amounts: float | None) -> float | None:
        return min((state.spent_usd + left for left in amounts if left is not None), default=None)

    own, common = batch.task_budget_left(state), batch.budget_left
    return Orders(
        wind_down=wind_down,
        messages=tuple(state.messages),
        contracts=batch.outline.contracts_of(state.duty.child) if state.duty else batch.outline.contracts,
        amended=dict(batch.project.amended) if batch.project else {},
        red_before=batch.red_before if state.duty and not batch.used_config.is_strict else (),
        rate_limits=dict(batch.rate_limits),
        until=batch.deadline.time,
        stall_minutes=batch.config.orchestrator.failure.stall_timeout,
        call_minutes=_call_minutes(batch, state),
        limit_usd=ceiling(own, common),
        share_usd=ceiling(common and common / max(len(batch.lanes), 1)),
    )


def _call_minutes(batch: Batch, state: TaskState) -> float:
    if state.role != "merger":
        return batch.config.call_minutes
    doublings = sum(each.remedy == "merge-longer" for each in state.remedies)
    return batch.config.orchestrator.merge.timeout_minutes * (1 << doublings)

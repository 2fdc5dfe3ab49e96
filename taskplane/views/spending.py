"""Token counts and costs of agent calls. An unknown figure is None, never zero."""

from collections.abc import Sequence

from taskplane.core.events import CallEnded, CallProgressed
from taskplane.core.models.usage import Usage
from taskplane.core.state.work_item import CallState
from taskplane.util.model import Model
from taskplane.util.text import dollars


class Spending(Model):
    calls: int
    unpriced_calls: int  # Finished calls whose cost is partly or wholly missing from `cost_usd`.
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


class CallStatus(Model):
    role: str
    agent: str
    model: str
    attempt: int
    started_at: int
    slept_ms: int  # How long the machine has slept since the start. Zero once the call has ended.
    running: bool
    steerable: bool
    seconds: float | None
    tool_calls: int
    action: str | None  # Its latest tool call, while it runs.
    context_percent: int | None
    usage: Usage | None
    error: str | None


def spending(calls: Sequence[CallState]) -> Spending:
    usages = [call.figures.usage for call in calls if call.figures and call.figures.usage]
    costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    unpriced = sum(not call.running and not (call.figures and call.figures.priced) for call in calls)
    return Spending(
        calls=len(calls),
        unpriced_calls=unpriced,
        input_tokens=sum(usage.input_tokens for usage in usages) or None,
        output_tokens=sum(usage.output_tokens for usage in usages) or None,
        cost_usd=round(sum(costs), 6) if any(costs) or (costs and not unpriced) else None,
    )


def spending_by_role(calls: Sequence[CallState]) -> dict[str, Spending]:
    roles = dict.fromkeys(call.start.role for call in calls)
    return {role: spending([call for call in calls if call.start.role == role]) for role in roles}


def call_status(call: CallState) -> CallStatus:
    start, figures = call.start, call.figures
    end = figures if isinstance(figures, CallEnded) else None
    return CallStatus(
        **dict(start),
        started_at=start.time,
        slept_ms=sum(gap.end - gap.start for gap in call.sleeps if call.running and gap.end > start.time),
        running=call.running,
        seconds=end.seconds if end else None,
        tool_calls=figures.tool_calls if figures else 0,
        action=(figures.action or None) if call.running and isinstance(figures, CallProgressed) else None,
        context_percent=figures.context_percent if figures else None,
        usage=figures.usage if figures else None,
        error=end.error if end else None,
    )


def format_cost(usage: Spending) -> str:
    if usage.cost_usd is None:
        return "unknown"
    amount = dollars(usage.cost_usd)
    return f"{amount} or more" if usage.unpriced_calls else amount


def with_budget(spent: str, budget: float | None) -> str:
    """Format an amount of money together with its budget, if there is one."""
    if not budget:
        return spent
    return f"{spent} (budget {dollars(budget)})" if spent == "unknown" else f"{spent} of {dollars(budget)}"

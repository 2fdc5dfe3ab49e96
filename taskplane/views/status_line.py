"""Short phrases that say how a batch is going. None of them contains text from a task or an agent."""

from collections import Counter

from taskplane.util.text import dollars, duration
from taskplane.views.estimate import RemainingEstimate
from taskplane.views.history import STATUS_ORDER
from taskplane.views.next_steps import engine_died, needs
from taskplane.views.project_status import phase_name
from taskplane.views.spending import against, money
from taskplane.views.status import BatchStatus


def run_name(status: BatchStatus) -> str:
    is_planning = status.project and status.project.mode != "autopilot"
    return f"{'Planning' if is_planning else 'Batch'} {status.batch_id}"


def phase_words(status: BatchStatus) -> str:
    if engine_died(status):
        return "its engine died"
    if status.project and _is_working(status):
        return phase_name(status.project.stage).replace("Phase", "phase")
    return "pausing" if status.phase == "paused" and not status.at_rest else status.phase


def tally(status: BatchStatus) -> str:
    counts = Counter[str](task.status for task in status.tasks if task.status != "succeeded")
    others = (f"{counts[name]} {name}" for name in STATUS_ORDER if counts[name])
    return ", ".join([f"{status.succeeded_tasks} of {status.total_tasks} landed", *others])


def time_left(estimate: RemainingEstimate) -> str:
    if estimate.seconds_left is None:
        return ""
    time = "under 1 min" if estimate.seconds_left < 60 else f"about {duration(estimate.seconds_left)}"
    return f"{time} left (a guess)" if estimate.is_guess else f"{time} left"


def cost_so_far(status: BatchStatus) -> str:
    usage = status.usage
    is_nothing = usage.cost_usd is None and not usage.unpriced_calls
    return against(dollars(0) if is_nothing else money(usage), status.budget_usd)


def status_line(status: BatchStatus, estimate: RemainingEstimate) -> str:
    """Return the one-line status. Like the phrases above, it contains no text from a task or an agent."""
    counts = Counter(task.status for task in status.tasks)
    parts = [f"{status.succeeded_tasks}/{status.total_tasks} landed"] if status.tasks else []
    if _is_working(status) and not (engine_died(status) or status.project):
        parts += [f"{counts['running']} running", time_left(estimate).replace("about ", "~")]
    else:
        parts.append("integrated" if status.integrated_at else phase_words(status))
    if counts["failed"]:
        parts.append(f"{counts['failed']} failed")
    if status.cost_usd:
        parts.append(cost_so_far(status))
    if needs(status):
        parts.append("NEEDS YOU")
    return " | ".join(filter(None, parts))


def _is_working(status: BatchStatus) -> bool:
    return status.phase in ("planning", "executing", "merging")

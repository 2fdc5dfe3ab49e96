"""The few phrases that say how a batch is going. None holds text of a task or an agent."""

from collections import Counter

from taskplane.util.text import dollars, duration
from taskplane.views.estimate import RemainingEstimate
from taskplane.views.history import STATUS_ORDER
from taskplane.views.next_steps import engine_died, needs
from taskplane.views.project_status import phase_name
from taskplane.views.spending import against, money
from taskplane.views.status import BatchStatus

_WORKING = ("planning", "executing", "merging")


def run_name(status: BatchStatus) -> str:
    is_planning = status.project and status.project.mode != "autopilot"
    return f"{'Planning' if is_planning else 'Batch'} {status.batch_id}"


def phase_words(status: BatchStatus) -> str:
    if engine_died(status):
        return "its engine died"
    if status.project and status.phase in _WORKING:
        return phase_name(status.project.stage).replace("Phase", "phase")
    return "pausing" if status.phase == "paused" and not status.at_rest else status.phase


def tally(status: BatchStatus) -> str:
    counts = Counter[str](task.status for task in status.tasks if task.status != "succeeded")
    others = (f"{counts[name]} {name}" for name in STATUS_ORDER if counts[name])
    return ", ".join([f"{status.succeeded_tasks} of {status.total_tasks} landed", *others])


def time_left(outlook: RemainingEstimate) -> str:
    if outlook.seconds_left is None:
        return ""
    time = "under 1 min" if outlook.seconds_left < 60 else f"about {duration(outlook.seconds_left)}"
    return f"{time} left" + " (a guess)" * outlook.is_guess


def cost_so_far(status: BatchStatus) -> str:
    usage = status.usage
    is_nothing = usage.cost_usd is None and not usage.unpriced_calls
    return against(dollars(0) if is_nothing else money(usage), status.budget_usd)


def status_line(status: BatchStatus, outlook: RemainingEstimate) -> str:
    counts = Counter(task.status for task in status.tasks)
    parts = [f"{status.succeeded_tasks}/{status.total_tasks} landed"] * bool(status.tasks)
    if status.phase in _WORKING and not engine_died(status) and not status.project:
        parts += [f"{counts['running']} running", time_left(outlook).replace("about ", "~")]
    else:
        parts.append("integrated" if status.integrated_at else phase_words(status))
    parts += [f"{counts['failed']} failed"] * bool(counts["failed"])
    parts += [cost_so_far(status)] * bool(status.cost_usd)
    parts += ["NEEDS YOU"] * bool(needs(status))
    return " | ".join(filter(None, parts))

"""What the live view shows, as lines that fit the terminal. Nothing here is read as markup."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from taskplane.tasks.parse.markdown import one_line
from taskplane.util.clock import now
from taskplane.util.text import dollars, duration, listed, printable, wrapped
from taskplane.views.activity import attempt_text, check_text, lane_activity
from taskplane.views.estimate import RemainingEstimate
from taskplane.views.health import concerns
from taskplane.views.next_steps import NextStep, operator_needs
from taskplane.views.status import BatchStatus
from taskplane.views.summary import cost_so_far, phase_text, run_name, task_counts_text, time_left
from taskplane.views.task_status import TaskStatus, repo_of

_BAR = (("succeeded", "█", "green"), ("skipped", "█", "dim"), ("failed", "▚", "red"), ("blocked", "▚", "red"))
_NARROWEST_BAR, _WIDEST_BAR, _INDENT = 8, 24, " " * 8
_MAX_NEEDS = 3


def panel(status: BatchStatus, estimate: RemainingEstimate, width: int, height: int) -> list[Text]:
    """Lay out the view. For lack of room it drops lanes, then the queue, then the rest of the header."""
    foot = _fit_needs(operator_needs(status), width, height - 1)
    head = list(_headline(status, estimate, width))[: height - len(foot)]
    for line in [*_concern_lines(status), *([_queue_line(status)] if status.tasks else [])]:
        if len(head) + len(foot) < height:
            foot.insert(0, line)
    tasks = {task.task_id: task for task in status.all_items}
    lanes = [
        _lane_lines(lane.lane_number, tasks.get(lane.current_task_id or ""), status) for lane in status.lanes
    ]
    lines = [*head, *_fit_lanes(lanes, height - len(head) - len(foot)), *foot]
    return [Text(), *lines] if len(lines) < height else lines


def _headline(status: BatchStatus, estimate: RemainingEstimate, width: int) -> Iterator[Text]:
    name, age = run_name(status), duration((now() - status.started_at) / 1000)
    yield Text.assemble((name, "bold"), f"  {phase_text(status)}, {age} in  ", (time_left(estimate), "cyan"))
    counts = task_counts_text(status)
    room = min(_WIDEST_BAR, width - len(counts) - 2)
    if status.tasks:
        yield Text.assemble(_bar(status, room), "  ", counts) if room >= _NARROWEST_BAR else Text(counts)
    more = f", about {dollars(estimate.cost_left_usd)} to come" if estimate.cost_left_usd else ""
    if status.cost_usd or status.budget_usd or status.usage.unpriced_calls or more:
        expected = (status.cost_usd or 0) + (estimate.cost_left_usd or 0)
        is_over = status.budget_usd and expected > status.budget_usd
        warning = (": the budget may not last", "yellow") if is_over else ""
        yield Text.assemble(f"Spent: {cost_so_far(status)}{more}", warning)


def _bar(status: BatchStatus, width: int) -> Text:
    bar, count = Text(), 0
    for name, mark, style in _BAR:
        count += sum(task.status == name for task in status.tasks)
        bar.append(mark * (count * width // status.total_tasks - len(bar)), style)
    return bar.append("░" * (width - len(bar)), "dim")


def _lane_lines(number: int, task: TaskStatus | None, status: BatchStatus) -> list[Text]:
    label = f"lane {number}".ljust(len(_INDENT))
    if not task:
        return [Text(f"{label}idle", "dim")]
    facts = [_plain_text(f"on {task.node}")] if task.node else []
    if task.active_segment_id:
        facts.append(Text(repo_of(task.active_segment_id)))
    if task.boxes_total:
        facts.append(Text(f"{task.boxes_ticked}/{task.boxes_total} items"))
    if (call := task.running_call) and (percent := call.context_percent) is not None:
        facts.append(Text(f"context {percent}%", "yellow" if percent >= status.context_warn_percent else ""))
    if task.current_step is not None and task.status == "running":
        facts.append(_plain_text(f"step {task.current_step}: {task.current_step_name or ''}"))
    title = Text.assemble((label, "dim"), (task.task_id, "bold"), "  ", _plain_text(task.title))
    action = Text.assemble(_INDENT, _plain_text(lane_activity(task, status, now())), style="dim")
    lines = [title, *([Text.assemble(_INDENT, Text(", ").join(facts))] if facts else []), action]
    if attempt := attempt_text(task):
        lines.append(Text.assemble(_INDENT, _plain_text(attempt), style="yellow"))
    return lines


def _fit_lanes(lanes: Sequence[list[Text]], room: int) -> list[Text]:
    lanes = sorted(lanes, key=lambda lane: len(lane) == 1) if len(lanes) > room else lanes  # Idle ones last.
    for lines_per_lane in (4, 3, 2, 1):
        if len(lines := [line for lane in lanes for line in lane[:lines_per_lane]]) <= room:
            return lines
    return [*lines[: room - 1], Text(f"and {len(lines) - room + 1} more lanes", "dim")] if room else []


def _queue_line(status: BatchStatus) -> Text:
    conflicted = [task.task_id for task in status.tasks if task.conflicts]
    waiting = [id for id in status.merge_queue if id not in {*status.checking, *conflicted}]
    check = status.running_check
    groups = {"checking": [] if check else status.checking, "in conflict": conflicted, "waiting": waiting}
    parts = [f"{listed(ids, most=3)} {name}" for name, ids in groups.items() if ids]
    found = _plain_text("; ".join([check_text(check, now()), *parts] if check else parts))
    return Text.assemble(("merge".ljust(len(_INDENT)), "dim"), found or ("nothing waits", "dim"))


def _concern_lines(status: BatchStatus) -> list[Text]:
    found = concerns(status, now())[:_MAX_NEEDS]
    return [Text.assemble(("MAY BE STUCK", "bold yellow"), " ", _plain_text(text)) for text in found]


def _fit_needs(found: Sequence[NextStep], width: int, room: int) -> list[Text]:
    """Show fewer needs rather than cut their commands, without which they are of little use."""
    for most in range(_MAX_NEEDS, 0, -1):
        if len(lines := list(_need_lines(found, most, width))) <= room:
            break
    return lines[: max(1, room)]


def _need_lines(found: Sequence[NextStep], most: int, width: int) -> Iterator[Text]:
    for need in found[:most]:
        yield Text.assemble(("NEEDS YOU", "bold red"), " ", _plain_text(f"{need.task_id or ''} {need.what}"))
        how = printable(need.how.partition("\n")[0].removesuffix(" By hand:"))
        for line in map(Text, wrapped(how, "  ", "  ", width, cut=True)):
            line.highlight_regex("`[^`]*`", "bold")
            yield line
    if more := len(found[most:]):
        yield Text(f"and {more} more; `taskplane orch-status` lists them", "red")


def _plain_text(text: str) -> Text:
    return Text(one_line(printable(text)))

"""Where a batch stands, in plain lines."""

from taskplane.util.clock import format_timestamp
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, duration, listed, wrapped
from taskplane.views.next_steps import next_steps, red_branch
from taskplane.views.project_status import project_lines
from taskplane.views.questions import question_lines
from taskplane.views.repo_status import RepoStatus, repo_of
from taskplane.views.spending import against, money
from taskplane.views.status import BatchStatus
from taskplane.views.status_line import phase_words, run_name, tally
from taskplane.views.task_status import TaskStatus

_OUTPUT_LINES = 25


def summary(status: BatchStatus, *, every_task: bool, has_branch: bool = True) -> str:
    branch = "integrated" if status.integrated_at else status.merged or f"on {status.orch_branch}"
    notable = [task for task in status.tasks if every_task or task.status != "succeeded" or _notes(task)]
    notable += [each for each in status.consultations if each.status != "succeeded"]
    notable += [each for each in status.errands if every_task or each.status != "succeeded" or _notes(each)]
    is_handed_over = status.project and any(each.branch for each in status.project.children)
    names_branch = status.succeeded_tasks and not (is_handed_over and status.verified)
    landed = f" {tally(status)}." if status.tasks else ""
    width = max((len(task.task_id) for task in notable), default=0)
    return "\n".join(
        [
            *(project_lines(status.project) if status.project else ()),
            *wrapped(f"{run_name(status)}: {phase_words(status)}.{landed}"),
            *_clock_lines(status),
            *([f"The work is {branch}" + ("." if status.verified else ", unverified.")] * bool(names_branch)),
            *(line for task in notable for line in _task_lines(task, width)),
            *_repo_lines(status.repos if status.tasks else []),
            *_cost_lines(status),
            *_base_lines(status),
            *([f"Flaky: {listed(status.flaky_tests, most=30)}"] if status.flaky_tests else []),
            *_newcomer_lines(status, can_add=has_branch and not status.merged),
            *(f"Problem: {error}" for error in status.errors),
            *(f"Warning: {warning}" for warning in status.warnings),
            *(line for each in status.questions for line in question_lines(each, evidence=not each.task_id)),
            *(line for step in next_steps(status, has_branch=has_branch) for line in _step_lines(step)),
        ]
    )


def _clock_lines(status: BatchStatus) -> list[str]:
    lines = []
    if status.until and status.is_past_until:
        lines.append(f"It is past {format_timestamp(status.until)} (--until), so nothing new starts.")
    elif status.until:
        lines.append(f"Nothing new starts after {format_timestamp(status.until)} (--until).")
    if status.slept_ms:
        lines.append(f"The machine slept for {duration(status.slept_ms / 1000)}.")
    return lines


def _base_lines(status: BatchStatus) -> list[str]:
    stopping = {each.summary for each in status.stopped_by}
    lines = ["The checks are running on the base. Agents start after that."] * status.checking_base
    if not status.verified:  # Or else it has been fixed.
        lines += [f"Red on the base: {each}" for each in status.base_failures if each not in stopping]
    lines += [f"Red on the orch branch: {each}" for each in status.branch_failures if each not in stopping]
    for each in status.stopped_by:
        lines.append(f"Red on {red_branch(status)}: {each.summary}")
        lines += (f"    {line}".rstrip() for line in each.output.strip("\n").splitlines()[-_OUTPUT_LINES:])
        lines += [f"  All of its output is in {each.log}"] * bool(each.log)
    return lines


def _newcomer_lines(status: BatchStatus, *, can_add: bool) -> list[str]:
    if not (names := [folder.rpartition("/")[2] for folder in status.new_task_folders or ()]):
        return []
    how = "`taskplane orch-add TASK` adds one" if can_add else "`taskplane orch all` starts a new batch"
    return wrapped(f"New since the start: {listed(names)}. {how}.")


def _step_lines(step: str) -> list[str]:
    words, *commands = step.splitlines()
    return [*wrapped(words, "Next: ", " " * len("Next: ")), *commands]


def _repo_lines(repos: list[RepoStatus]) -> list[str]:
    width, lines = max((len(each.repo_id) for each in repos), default=0), []
    for each in repos:
        facts = [f"{len(each.landed_task_ids)} landed"] * bool(
            each.landed_task_ids or not each.holds_task_folders
        )
        facts += ["holds the task folders"] * each.holds_task_folders
        if each.last_checks:
            facts.append(f"the last tree that was checked {each.last_checks}")
        lines.append(f"  {each.repo_id:{width}}  {'; '.join(facts)}")
    return ["Repositories:", *lines] if lines else []


def _cost_lines(status: BatchStatus) -> list[str]:
    usage = status.usage
    if not (usage.cost_usd or usage.unpriced_calls):
        return []
    counts = {"in": usage.input_tokens, "out": usage.output_tokens}
    known = ", ".join(f"{count:,} {way}" for way, count in counts.items() if count)
    tokens = known and f"; {known.replace(' ', ' tokens ', 1)}"
    roles = ", ".join(f"{role} {money(each)}" for role, each in status.usage_by_role.items())
    by_role = f" ({roles})" if usage.cost_usd and len(status.usage_by_role) > 1 else ""
    lines = [f"Cost: {against(money(usage), status.budget_usd)}{by_role}{tokens}."]
    if usage.unpriced_calls and (usage.cost_usd or status.budget_usd):
        lines.append(
            f"The cost of {counted(usage.unpriced_calls, 'call')} is unknown, and counts against no budget."
        )
    return lines


def _task_lines(task: TaskStatus, width: int) -> list[str]:
    cost = f"  ({money(task.usage)})" if task.cost_usd else ""
    repos = f"  [{' → '.join(map(repo_of, task.segment_ids))}]" if task.segment_ids else ""
    headline = f"  {task.task_id:{width}}  {task.status:9}  {task.title}{repos}{cost}"
    return [headline, *(f"      {note}" for note in _notes(task))]


def _notes(task: TaskStatus) -> list[str]:
    notes = task.exit_reason.splitlines()
    if task.status == "running":
        notes = [_activity(task)]
    elif task.conflicts:
        notes = [f"the merger has its conflict in {listed(task.conflicts)}"]
    elif task.partial_progress_branch:
        where = in_repo(listed(task.partial_progress_repo_ids)) if task.partial_progress_repo_ids else ""
        notes.append(f"its work is on {task.partial_progress_branch}{where}")
    if (wait := task.waiting_for) and wait.cause == "network":
        notes.append(f"{wait.agent} has lost the network; the next try is at {format_timestamp(wait.until)}")
        notes += [call.error.splitlines()[0] for call in task.calls[-1:] if call.error]
    elif wait:
        notes.append(f"{wait.agent} is rate-limited until {format_timestamp(wait.until)}")
    waiting = "kept for a retry" if task.status in ("failed", "skipped") else "not delivered yet"
    for message in task.messages:
        state = f"delivered at {format_timestamp(message.delivered_at)}" if message.delivered_at else waiting
        notes.append(f"message {message.number}, {state}: {message.text.splitlines()[0][:60]}")
    if silenced := [str(each) for each in task.suite_changes if each.kind in ("removed", "skipped")]:
        notes.append(f"it {listed(silenced, most=3)}")
    return notes + [remark.text for remark in task.remarks]


def _activity(task: TaskStatus) -> str:
    parts = [f"lane {task.lane_number}" + (f" on {task.node}" if task.node else "")]
    if task.awaits_node:
        parts.append(f"waits for {task.awaits_node}")
    if task.active_segment_id:
        parts.append(f"in {repo_of(task.active_segment_id)}")
    if task.boxes_total:
        parts.append(f"{task.boxes_ticked} of {task.boxes_total} boxes")
    for call in task.calls[-1:]:
        if call.running and call.role != "worker":
            parts.append(f"with the {call.role}")
        elif call.running and call.context_percent is not None:
            parts.append(f"context {call.context_percent}% full")
    return ", ".join(parts)

"""A batch's status as text: the summary that `orch-status` prints, and short phrases for live views."""

from collections import Counter
from collections.abc import Iterator

from taskplane.sandbox.names import BACKEND_DESCRIPTIONS
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.clock import format_timestamp, now
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, dollars, duration, listed, shortened, wrapped
from taskplane.views.activity import attempt_text, check_text, condition, lane_activity
from taskplane.views.caveats import caveats, without_caveats
from taskplane.views.crossrepo_status import ChildStatus
from taskplane.views.estimate import RemainingEstimate
from taskplane.views.health import awaits_only_answers, concerns, shared_wait
from taskplane.views.history import STATUS_ORDER
from taskplane.views.next_steps import engine_died, failing_branch_name, next_steps, operator_needs
from taskplane.views.project_status import ProjectStatus, phase_name
from taskplane.views.questions import question_lines
from taskplane.views.spending import format_cost, with_budget
from taskplane.views.status import BatchStatus
from taskplane.views.task_status import RepoStatus, RevisionStatus, TaskStatus, repo_of

_IDEA_LENGTH, _DECISION_LENGTH, _SUMMARY_LENGTH = 200, 400, 73
_MAX_DECISIONS, _OUTPUT_LINES = 20, 25
_COUNT_ORDER = (*STATUS_ORDER[:-1], "orphaned", "waiting", "pending")
_WAIT_SUBJECTS = {"rate_limit": "a rate limit to end", "network": "the network", "outage": "the provider"}


def summary(status: BatchStatus, *, every_task: bool, has_branch: bool = True) -> str:
    lines = list(_project_lines(status.project)) if status.project else []
    lines += [*_progress_lines(status), *_task_lines(status, every_task)]
    if status.tasks and status.repos:
        lines += _repo_lines(status.repos)
    lines += [*_cost_lines(status), *_check_lines(status)]
    lines += wrapped(f"Sandbox: {BACKEND_DESCRIPTIONS[status.sandbox]}.")
    if new := [folder.rpartition("/")[2] for folder in status.new_task_folders or ()]:
        can_add = has_branch and not status.merged
        how = "`taskplane orch-add TASK` adds one" if can_add else "`taskplane orch all` starts a new batch"
        lines += wrapped(f"New since the start: {listed(new)}. {how}.")
    lines += [line for concern in concerns(status, now()) for line in wrapped(f"May be stuck: {concern}")]
    lines += [f"Problem: {error}" for error in status.errors]
    lines += [f"Warning: {warning}" for warning in status.warnings]
    for question in status.questions:
        lines += question_lines(question, evidence=not question.task_id)
    for step in next_steps(status, has_branch=has_branch):
        sentence, *commands = step.splitlines()
        lines += [*wrapped(sentence, "Next: ", " " * len("Next: ")), *commands]
    return "\n".join(lines)


def _project_lines(project: ProjectStatus) -> Iterator[str]:
    yield from wrapped(f"Project {project.slug}: {shortened(one_line(project.idea), _IDEA_LENGTH)}")
    for phase in project.phases:
        head = f"  {phase_name(phase.name):19}  {phase.state:7}  "
        yield from wrapped(phase.outcome, head, " " * len(head)) or [head.rstrip()]
    if project.children:
        yield from _child_lines(project.children)
    assumed = [
        f"{made.asker} asked: {made.question} The answer: {made.answer}" if made.question else made.answer
        for made in project.assumptions
    ]
    changes = [f"{new.name}, to version {new.version}: {new.summary}" for new in project.contract_changes]
    yield from _decision_lines("Assumed:", assumed)
    yield from _decision_lines("Contract changes:", changes)
    yield from _decision_lines("Open findings:", project.serious_findings)
    if project.stop:
        yield f"It has stopped with {project.stop}" + (":" if project.details else ".")
    for detail in project.details:
        for number, line in enumerate(detail.splitlines()):
            yield from wrapped(line, "    " if number else "  - ")
    if project.files:
        yield from ["Files:", *(f"  {file}" for file in project.files)]


def _child_lines(children: list[ChildStatus]) -> Iterator[str]:
    yield "Children:"
    width = max(len(child.name) for child in children)
    for child in children:
        branch = f", branch {child.branch}" if child.branch else ""
        yield f"  {child.name:{width}}  {child.outcome:11}  {listed(child.task_ids)}{branch}".rstrip()
        for note in filter(None, [child.worktree, child.url, child.error, *child.remarks]):
            yield from (f"      {line}" for line in note.splitlines())


def _decision_lines(heading: str, decisions: list[str]) -> Iterator[str]:
    if decisions:
        yield heading
    for decision in decisions[:_MAX_DECISIONS]:
        yield from wrapped(shortened(one_line(decision), _DECISION_LENGTH), "  - ")
    if more := len(decisions[_MAX_DECISIONS:]):
        yield f"  - and {more} more; `taskplane report` lists them"


def _progress_lines(status: BatchStatus) -> Iterator[str]:
    landed = f" {task_counts_text(status)}." if status.tasks else ""
    yield from wrapped(f"{run_name(status)}: {phase_text(status)}.{landed}")
    if status.until and status.is_past_until:
        yield f"It is past {format_timestamp(status.until)} (--until), so nothing new starts."
    elif status.until:
        yield f"Nothing new starts after {format_timestamp(status.until)} (--until)."
    if status.slept_ms:
        yield f"The machine slept for {duration(status.slept_ms / 1000)}."
    if status.engine_restarts:
        times = counted(status.engine_restarts, "time")
        yield f"The engine was restarted {times}; see .pi/runtime/engine.log."
    is_delivered = status.project and any(child.branch for child in status.project.children)
    if status.succeeded_tasks and not (is_delivered and status.verified):
        where = "integrated" if status.integrated_at else status.merged or f"on {status.orch_branch}"
        yield f"The work is {where}" + ("." if status.verified else ", unverified.")


def _task_lines(status: BatchStatus, every_task: bool) -> Iterator[str]:
    shown = [task for task in status.tasks if every_task or task.status != "succeeded" or _notes(task)]
    shown += [call for call in status.consultations if call.status != "succeeded"]
    shown += [merge for merge in status.errands if every_task or merge.status != "succeeded" or _notes(merge)]
    width = max((len(task.task_id) for task in shown), default=0)
    in_lanes = {item.task_id for item in status.items_in_lanes if item.status != "stopped"}
    for task in shown:
        cost = f"  ({format_cost(task.usage)})" if task.cost_usd else ""
        repos = f"  [{' → '.join(map(repo_of, task.segment_ids))}]" if task.segment_ids else ""
        yield f"  {task.task_id:{width}}  {condition(task, status):9}  {task.title}{repos}{cost}"
        if every_task and task.status == "succeeded" and task.summary:
            first_paragraph = without_caveats(task.summary).partition("\n\n")[0]
            yield f"      {shortened(one_line(first_paragraph), _SUMMARY_LENGTH)}"
        notes = _lane_notes(task, status) if task.task_id in in_lanes else []
        yield from (f"      {note}" for note in [*notes, *_notes(task)])


def _repo_lines(repos: list[RepoStatus]) -> Iterator[str]:
    yield "Repositories:"
    width = max(len(repo.repo_id) for repo in repos)
    for repo in repos:
        facts = ["holds the task folders"] if repo.holds_task_folders else []
        if repo.landed_task_ids or not facts:
            facts.insert(0, f"{len(repo.landed_task_ids)} landed")
        if repo.last_checks:
            facts.append(f"the last tree that was checked {repo.last_checks}")
        yield f"  {repo.repo_id:{width}}  {'; '.join(facts)}"


def _check_lines(status: BatchStatus) -> Iterator[str]:
    if status.checking_base:
        yield "The checks are running on the base. Agents start after that."
    if status.running_check:
        yield from wrapped(f"The merge queue is {check_text(status.running_check, now())}.")
    stopping = {check.summary for check in status.stopped_by}
    if not status.verified:  # In a verified batch, the base's failures have been fixed.
        yield from (
            f"Checks fail on the base: {check}" for check in status.base_failures if check not in stopping
        )
    yield from (
        f"Checks fail on the orch branch: {red}" for red in status.branch_failures if red not in stopping
    )
    for check in status.stopped_by:
        yield f"Checks fail on {failing_branch_name(status)}: {check.summary}"
        yield from (f"    {line}".rstrip() for line in check.output.strip("\n").splitlines()[-_OUTPUT_LINES:])
        if check.log:
            yield f"  The full output is in {check.log}"
    if status.flaky_tests:
        yield f"Flaky: {listed(status.flaky_tests, most=30)}"


def _cost_lines(status: BatchStatus) -> Iterator[str]:
    usage = status.usage
    if not (usage.cost_usd or usage.unpriced_calls):
        return
    counts = {"in": usage.input_tokens, "out": usage.output_tokens}
    known = ", ".join(f"{count:,} {way}" for way, count in counts.items() if count)
    tokens = f"; {known.replace(' ', ' tokens ', 1)}" if known else ""
    roles = ", ".join(f"{role} {format_cost(spent)}" for role, spent in status.usage_by_role.items())
    by_role = f" ({roles})" if usage.cost_usd and len(status.usage_by_role) > 1 else ""
    yield f"Cost: {with_budget(format_cost(usage), status.budget_usd)}{by_role}{tokens}."
    if usage.unpriced_calls and (usage.cost_usd or status.budget_usd):
        yield f"The cost of {counted(usage.unpriced_calls, 'call')} is unknown, and counts against no budget."


def _notes(task: TaskStatus) -> list[str]:
    notes = task.exit_reason.splitlines()
    if task.revisions:
        notes += _revision_notes(task.revisions[-1])
    if task.status == "running":
        notes = []
    elif task.conflicts:
        notes = [f"the merger has its conflict in {listed(task.conflicts)}"]
    elif task.partial_progress_branch:
        where = in_repo(listed(task.partial_progress_repo_ids)) if task.partial_progress_repo_ids else ""
        notes.append(f"its work is on {task.partial_progress_branch}{where}")
    if task.pending_reason:
        notes.append(f"waits for {task.pending_reason}")
    if task.builds_on:
        notes.append(f"started early, and lands after {listed(task.builds_on)}")
    if attempt := attempt_text(task):
        notes.append(attempt)
    waiting = "kept for a retry" if task.status in ("failed", "skipped") else "not delivered yet"
    for message in task.messages:
        state = f"delivered at {format_timestamp(message.delivered_at)}" if message.delivered_at else waiting
        notes.append(f"message {message.number}, {state}: {shortened(message.text.splitlines()[0], 60)}")
    if silenced := [str(change) for change in task.suite_changes if change.kind in ("removed", "skipped")]:
        notes.append(f"it {listed(silenced, most=3)}")
    if task.status == "succeeded":
        notes += (f"caveat: {one_line(caveat)}" for caveat in caveats(task))
    return notes + [remark.text for remark in task.remarks]


def _revision_notes(revision: RevisionStatus) -> list[str]:
    match revision.outcome:
        case "open":
            return ["it has landed, and only its revision is unfinished"]
        case "failed":
            return ["its revision failed, so it stays as it had landed:", *revision.reason.splitlines()]
        case "landed" if revision.summary:
            return [f"revised: {shortened(one_line(revision.summary), _SUMMARY_LENGTH)}"]
    return []


def _lane_notes(task: TaskStatus, status: BatchStatus) -> list[str]:
    parts = [f"lane {task.lane_number}" + (f" on {task.node}" if task.node else "")]
    if task.revisions and task.revisions[-1].outcome == "open":
        parts.append(f"revision {len(task.revisions)}")
    if task.active_segment_id:
        parts.append(f"in {repo_of(task.active_segment_id)}")
    if task.boxes_total:
        parts.append(f"{task.boxes_ticked} of {task.boxes_total} items")
    if (call := task.running_call) and call.context_percent is not None:
        parts.append(f"context {call.context_percent}% full")
    notes = [", ".join(parts), lane_activity(task, status, now())]
    if task.waiting_for and task.waiting_for.cause != "rate_limit":
        notes += [call.error.splitlines()[0] for call in task.calls[-1:] if call.error]
    return notes


def run_name(status: BatchStatus) -> str:
    is_planning = status.project and status.project.mode != "autopilot"
    return f"{'Planning' if is_planning else 'Batch'} {status.batch_id}"


def phase_text(status: BatchStatus) -> str:
    if engine_died(status):
        return "its engine died"
    if awaits_only_answers(status):
        return "waiting for an answer"
    if _is_working(status) and (wait := shared_wait(status)):
        return f"waiting for {_WAIT_SUBJECTS[wait.cause]}"
    if status.project and _is_working(status):
        return phase_name(status.project.stage).replace("Phase", "phase")
    return "pausing" if status.phase == "paused" and not status.at_rest else status.phase


def task_counts_text(status: BatchStatus) -> str:
    counts = Counter[str](condition(task, status) for task in status.tasks if task.status != "succeeded")
    others = (f"{counts[name]} {name}" for name in _COUNT_ORDER if counts[name])
    return ", ".join([f"{status.succeeded_tasks} of {status.total_tasks} landed", *others])


def time_left(estimate: RemainingEstimate) -> str:
    if estimate.seconds_left is None:
        return ""
    time = "under 1 min" if estimate.seconds_left < 60 else f"about {duration(estimate.seconds_left)}"
    return f"{time} left (a guess)" if estimate.is_guess else f"{time} left"


def cost_so_far(status: BatchStatus) -> str:
    usage = status.usage
    is_nothing = usage.cost_usd is None and not usage.unpriced_calls
    return with_budget(dollars(0) if is_nothing else format_cost(usage), status.budget_usd)


def status_line(status: BatchStatus, estimate: RemainingEstimate) -> str:
    """Return the one-line status. Like the phrases above, it contains no text from a task or an agent."""
    counts = Counter(condition(task, status) for task in status.tasks)
    parts = [f"{status.succeeded_tasks}/{status.total_tasks} landed"] if status.tasks else []
    if _is_working(status) and not (engine_died(status) or status.project):
        parts.append(phase_text(status) if shared_wait(status) else f"{counts['running']} running")
        if counts["waiting"] and not shared_wait(status):
            parts.append(f"{counts['waiting']} waiting")
        parts.append(time_left(estimate).replace("about ", "~"))
    else:
        parts.append("integrated" if status.integrated_at else phase_text(status))
    if counts["failed"]:
        parts.append(f"{counts['failed']} failed")
    if status.cost_usd:
        parts.append(cost_so_far(status))
    if concerns(status, now()):
        parts.append("MAY BE STUCK")
    if operator_needs(status):
        parts.append("NEEDS YOU")
    return " | ".join(filter(None, parts))


def _is_working(status: BatchStatus) -> bool:
    return status.phase in ("planning", "executing", "merging")

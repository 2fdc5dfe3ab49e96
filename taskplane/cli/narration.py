"""A batch in words: one line for an event, and a summary for the whole."""

from collections import Counter
from datetime import datetime

from taskplane.batch import events as e
from taskplane.batch.checks import failures
from taskplane.cli.questions import question_lines
from taskplane.clock import shown
from taskplane.journal.repos import RepoStatus
from taskplane.journal.spending import Spending
from taskplane.journal.status import BatchStatus, TaskStatus
from taskplane.roots import in_repo
from taskplane.text import counted, listed, merge_by_hand

_RETRIED_MERGES = ("merger_timeout", "merger_crashed", "merge_error", "unlanded")


def event_line(event: e.Event, *, minor: bool = False) -> str | None:
    """None for a minor event, unless those are asked for."""
    words = (
        _milestone(event) or _task_milestone(event) or _recovery(event) or (_detail(event) if minor else None)
    )
    if not words:
        return None
    subject = f"{event.task_id} " if isinstance(event, e.TaskEvent | e.Trouble) and event.task_id else ""
    moment = datetime.fromtimestamp(event.time / 1000)
    return f"{moment:%H:%M:%S} {subject}{words.splitlines()[0]}{_signature(event)}"


def _signature(event: e.Event) -> str:
    if not isinstance(event, e.Signed) or (event.by == e.OPERATOR and not event.why):
        return ""
    return f" ({': '.join(filter(None, [f'by {event.by}', ' '.join(event.why.split())]))})"


def _milestone(event: e.Event) -> str | None:
    match event:
        case e.BatchStarted():
            size = f"{counted(len(event.tasks), 'task')} in {counted(len(event.waves), 'wave')}"
            return f"Batch {event.batch_id} started: {size}"
        case e.SettingsChanged():
            return "The changed config now applies"
        case e.BatchPaused():
            return "Pausing once the running calls end"
        case e.BatchResumed():
            return "Resumed"
        case e.BatchAborted():
            return f"Aborting: {event.reason}" if event.reason else "Aborting"
        case e.BaselineChecked() if red := failures(event.results):
            return f"The base is red before any task, and none is blamed for that: {'; '.join(red)}"
        case e.IntegrationDeclined():
            return f"Not integrated: {event.reason}"
        case e.BatchIntegrated():
            return (
                f"Integrated into {listed([f'{name}{in_repo(repo)}' for repo, name in event.into.items()])}"
            )
        case e.ActionFailed():
            return f"{'Git failed' if event.symptom else 'Pausing'}: {event.reason}"
        case e.WorkersSteered():
            return f"A message for {listed(event.task_ids)}: {event.text}"
    return None


def _task_milestone(event: e.Event) -> str | None:
    match event:
        case e.TaskAssigned(role="merger"):
            return f"has a conflict; the merger starts in lane {event.lane}"
        case e.TaskAssigned(role="supervisor"):
            return f"is with the supervisor, in lane {event.lane}"
        case e.TaskAssigned():
            where = in_repo(listed(event.repos))
            attempt = f", attempt {event.attempt}" if event.attempt > 1 else ""
            return f"started in lane {event.lane}{attempt}" + (where and f", to work{where}")
        case e.TaskRequeued(cost="nothing"):
            return event.reason
        case e.TaskRequeued():
            return f"will start again: {event.reason}"
        case e.AgentAwaited():
            return f"waits until {shown(event.until)}, as {event.agent} is rate-limited"
        case e.ReviewEnded(review=review):
            return f"{review.subject}: {review.outcome}"
        case e.MessageDelivered():
            return f"has had message {event.number}"
        case e.Remarked():
            return f"note: {event.text}"
        case e.TaskFailed():
            return f"failed: {event.reason}"
        case e.TaskHeld():
            return f"is held: {event.reason}"
        case e.TaskRetried():
            return "will be retried " + ("from scratch" if event.fresh else "from its saved work")
        case e.TaskSkipped():
            return "is skipped"
        case e.WorkSaved():
            return f"has its work saved on {event.branch}{in_repo(listed(list(event.work)))}"
        case e.TaskLanded():
            return f"landed{in_repo(listed(event.repos))}" + ("" if event.verified else ", unverified")
    return None


def _recovery(event: e.Event) -> str | None:
    match event:
        case e.AutonomyChanged():
            return f"The autonomy is now {event.level}"
        case e.TroubleSeen(trouble=trouble):
            return f"Warning, {trouble.symptom.replace('_', ' ')}: {trouble.evidence}"
        case e.ConfigEdited() if event.warnings:
            return f"Warning: {'; '.join(event.warnings)}"
        case e.TroubleOver():
            return f"No longer: {event.symptom.replace('_', ' ')}"
        case e.Repaired() if event.mended:
            return f"Repaired: {'; '.join(event.mended)}"
        case e.Notified() if event.error:
            return f"Warning: {event.error}"
        # Of a playbook's other remedies, the next event tells.
        case e.RemedyChosen() if event.by != e.PLAYBOOK or event.symptom in _RETRIED_MERGES:
            return _detail(event)
    return None


def _detail(event: e.Event) -> str:
    match event:
        case e.RemedyChosen():
            return f"{event.symptom.replace('_', ' ')}, remedy: {event.remedy}"
        case e.QuestionAsked():
            return f"question {event.id}: {', '.join(event.options)}?"
        case e.QuestionAnswered():
            return f"{event.id} is answered: {event.choice}"
        case e.AdviceGiven(advice=advice):
            return f"advice: {advice.approach or advice.cause}"
        case e.RepairRequested():
            return f"To be repaired: {'; '.join(event.findings)}"
        case e.CallStarted():
            return f"{event.role} call of {event.agent} started"
        case e.CallProgressed():
            return f"call has used {counted(event.tool_calls, 'tool')}"
        case e.CallEnded():
            cost = f"${event.cost_usd:.2f}" if event.priced else "unknown"
            return f"{event.role} call of {event.agent} ended after {event.seconds:.0f} s, cost {cost}"
        case e.BoxesCounted():
            return f"has {event.ticked} of {event.total} boxes ticked"
        case e.AttemptEnded():
            return f"attempt {event.attempt} {event.outcome.replace('_', ' ')}"
        case e.StackBuilt():
            return f"Stacked for merging: {listed([each.task_id for each in event.candidates]) or 'nothing'}"
        case e.BaselineChecked():
            return "The base is green"
        case e.StackChecked():
            red = failures(event.results)
            return f"and the stack below it: {'; '.join(red) or 'green'}"
        case e.BatchRested():
            return f"The batch rests: {event.phase}"
    return event.type.replace("_", " ")


def summary(status: BatchStatus, *, every_task: bool) -> str:
    counts = Counter(task.status for task in status.tasks)
    others = [f"{count} {name}" for name, count in counts.items() if name != "succeeded"]
    tally = ", ".join([f"{status.succeeded_tasks} of {status.total_tasks} landed", *others])
    phase = "its engine died" if engine_died(status) else status.phase
    branch = "integrated" if status.integrated_at else f"on {status.orch_branch}"
    notable = [task for task in status.tasks if every_task or task.status != "succeeded" or _notes(task)]
    width = max((len(task.task_id) for task in notable), default=0)
    return "\n".join(
        [
            f"Batch {status.batch_id}: {phase}. {tally}.",
            *(
                [f"The work is {branch}" + ("." if status.verified else ", unverified.")]
                * bool(counts["succeeded"])
            ),
            *(line for task in notable for line in _task_lines(task, width)),
            *_repo_lines(status.repos),
            *_cost_lines(status),
            *(f"Red on the base: {failure}" for failure in status.base_failures),
            *([f"Flaky: {listed(status.flaky_tests, most=30)}"] if status.flaky_tests else []),
            *(f"Problem: {error}" for error in status.errors),
            *(f"Warning: {warning}" for warning in status.warnings),
            *(line for each in status.questions for line in question_lines(each, evidence=not each.task_id)),
            *(f"Next: {step}" for step in _next_steps(status)),
        ]
    )


def engine_died(status: BatchStatus) -> bool:
    return not status.at_rest and status.engine_pid is None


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
    budget = f" of ${status.budget_usd:.2f}" if status.budget_usd else ""
    tokens = (
        f"; {usage.input_tokens:,} tokens in, {usage.output_tokens or 0:,} out" if usage.input_tokens else ""
    )
    roles = ", ".join(f"{role} {_money(each)}" for role, each in status.usage_by_role.items())
    by_role = f" ({roles})" if usage.cost_usd and len(status.usage_by_role) > 1 else ""
    lines = [f"Cost: {_money(usage)}{budget}{by_role}{tokens}."]
    if usage.unpriced_calls and (usage.cost_usd or budget):
        lines.append(
            f"The cost of {counted(usage.unpriced_calls, 'call')} is unknown, and counts against no budget."
        )
    return lines


def _money(usage: Spending) -> str:
    if usage.cost_usd is None:
        return "unknown"
    amount = "under $0.01" if 0 < usage.cost_usd < 0.005 else f"${usage.cost_usd:.2f}"
    return f"{amount} or more" if usage.unpriced_calls else amount


def _task_lines(task: TaskStatus, width: int) -> list[str]:
    cost = f"  ({_money(task.usage)})" if task.cost_usd else ""
    repos = f"  [{' → '.join(map(_repo_of, task.segment_ids))}]" if task.segment_ids else ""
    headline = f"  {task.task_id:{width}}  {task.status:9}  {task.title}{repos}{cost}"
    return [headline, *(f"      {note}" for note in _notes(task))]


def _repo_of(segment_id: str) -> str:
    return segment_id.split("::")[1]


def _notes(task: TaskStatus) -> list[str]:
    notes = task.exit_reason.splitlines()
    if task.status == "running":
        notes = [_activity(task)]
    elif task.conflicts:
        notes = [f"the merger has its conflict in {listed(task.conflicts)}"]
    elif task.partial_progress_branch:
        where = in_repo(listed(task.partial_progress_repo_ids)) if task.partial_progress_repo_ids else ""
        notes.append(f"its work is on {task.partial_progress_branch}{where}")
    if wait := task.waiting_for:
        notes.append(f"{wait.agent} is rate-limited until {shown(wait.until)}")
    for message in task.messages:
        state = f"delivered at {shown(message.delivered_at)}" if message.delivered_at else "not delivered"
        notes.append(f"message {message.number}, {state}: {message.text.splitlines()[0][:60]}")
    return notes + [remark.text for remark in task.remarks]


def _activity(task: TaskStatus) -> str:
    parts = [f"lane {task.lane_number}"]
    if task.active_segment_id:
        parts.append(f"in {_repo_of(task.active_segment_id)}")
    if task.boxes_total:
        parts.append(f"{task.boxes_ticked} of {task.boxes_total} boxes")
    for call in task.calls[-1:]:
        if call.running and call.role != "worker":
            parts.append(f"with the {call.role}")
        elif call.running and call.context_percent is not None:
            parts.append(f"context {call.context_percent}% full")
    return ", ".join(parts)


def _next_steps(status: BatchStatus) -> list[str]:
    if engine_died(status):
        return ["`taskplane orch-resume` adopts the lanes and goes on"]
    steps = [
        f"`taskplane orch-answer {each.id} CHOICE [TEXT for the worker]`" for each in status.questions[:1]
    ]
    if status.integrated_at or not status.at_rest:
        return steps
    stuck = {task.hold_cause: task for task in reversed(status.tasks) if task.status in ("failed", "held")}
    steps += filter(None, (_remedy(task, status) for task in stuck.values()))
    if status.phase == "stopped":
        steps.append("`taskplane orch-resume --force` goes on from the saved work")
    if status.over_budget and status.phase == "paused":
        steps.append(
            "the budget is spent; raise it with `taskplane config batchUsd N`, then `taskplane orch-resume`"
        )
    elif status.pause_requested:
        steps.append("`taskplane orch-resume` goes on")
    if status.succeeded_tasks:
        bases = {each.base_branch for each in status.repos} or {status.base_branch}
        target = listed(sorted(base or "your branch" for base in bases))
        steps.append(f"`taskplane orch-integrate` brings what landed into {target}")
    return steps


def _remedy(task: TaskStatus, status: BatchStatus) -> str | None:
    id, saved = task.task_id, task.partial_progress_branch
    match task.hold_cause:
        case "conflict":
            start = next((each.path for each in status.repos if each.repo_id == task.conflict_repo_id), "")
            return (
                f"resolve {id} by hand, or start it over with `taskplane orch-retry {id} --fresh`. By hand:\n"
                + merge_by_hand(f"../resolve-{id}", str(saved), status.orch_branch, f"orch-retry {id}", start)
            )
        case "checks":
            return "make the checks work, or change them in the config; then `taskplane orch-resume`"
        case "login":
            return "log in, then `taskplane orch-resume`"
        case "rate_limit":
            return "look at the account's limits, then `taskplane orch-resume`"
        case "budget":
            return f"`taskplane config taskUsd N` and `taskplane orch-resume`, or `taskplane orch-skip {id}`"
        case "review" | "question" | "approval":
            return None  # Its question says all.
        case "error":
            return f"mend the cause; `taskplane orch-retry {id}` then tries only its merge again"
    return f"`taskplane logs {id}`, then `taskplane orch-retry {id}` or `taskplane orch-skip {id}`"

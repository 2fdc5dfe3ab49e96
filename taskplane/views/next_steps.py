"""What a batch needs from its operator, and the commands that provide it."""

import shlex

from pydantic import Field

from taskplane.base_branch.merged_detection import MergedInto
from taskplane.core.events import ENDED_BY_RESUMING
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import SETTLED
from taskplane.util.model import Model
from taskplane.util.text import listed, merge_by_hand
from taskplane.views.project_status import ProjectStatus
from taskplane.views.questions import open_questions
from taskplane.views.status import BatchStatus, awaits_head
from taskplane.views.task_status import TaskStatus

_AWAITS_HEAD = "The batch waits for the cluster's head"


class NextStep(Model):
    task_id: str | None = None
    what: str
    how: str  # Its commands are in backticks.
    kind: str = Field(exclude=True)  # Needs of the same kind have the same solution.


def engine_died(status: BatchStatus) -> bool:
    return not status.at_rest and status.engine_pid is None


def awaits_integration(status: BatchStatus) -> bool:
    has_children = status.project and status.project.has_children
    is_taken = status.integrated_at or status.merged
    is_changing = any(merge.status in ("merging", "held") for merge in status.errands)
    is_changing |= any(each.outcome == "open" for task in status.tasks for each in task.revisions)
    return status.at_rest and bool(status.succeeded_tasks) and not (is_taken or has_children or is_changing)


def review_step(status: BatchStatus) -> str | None:
    """Say how to review the work of a project with children, which is not integrated."""
    project = status.project
    if not (project and project.has_ended and status.at_rest) or status.integrated_at:
        return None
    places, summary = [], f"{project.folder}/summary.md"
    if any(child.worktree for child in project.children):
        places.append("the staged changes in each worktree")
    if any(child.url for child in project.children):
        places.append("the draft pull requests")
    steps = [f"read {summary}"] if summary in project.files else []
    if places:
        steps.append(f"review {' and '.join(places)}")
    elif not steps or any(child.outcome == "tidied" for child in project.children):
        return None
    tidy = "" if project.stop else f"; then `taskplane clean {project.slug} --branches` deletes them"
    return " and ".join(steps) + tidy


def operator_needs(status: BatchStatus) -> list[NextStep]:
    """Return what the operator must deal with, most urgent first. It is empty if the batch needs nothing."""
    if status.integrated_at:
        return []
    found = []
    if engine_died(status):
        how = "`taskplane orch-resume` adopts the lanes and continues"
        found.append(NextStep(what="The engine has died", how=how, kind="engine"))
    elif status.awaits_head:
        how = "bring the head back, and the batch continues by itself"
        found.append(NextStep(what=f"{_AWAITS_HEAD} at {status.cluster}", how=how, kind="head"))
    for question in status.questions:
        answer = f"taskplane orch-answer {question.id}"
        choices = "|".join(option.choice for option in question.options)
        how = f"`{answer} {question.recommended}`, or any of {choices}"
        if question.wants_free_text:
            how = f"`{answer} {question.usage}`"
        what = f"Question {question.id}: {question.gist}"
        found.append(NextStep(task_id=question.task_id, what=what, how=how, kind="question"))
    if status.stopped_by:
        what = f"The checks fail on {failing_branch_name(status)}: {status.stopped_by[0].summary}"
        found.append(NextStep(what=what, how=_failing_checks_hint(status), kind="checks"))
    asked = {question.task_id for question in status.questions}
    for task in (*status.tasks, *(call for call in status.consultations if call.status == "held")):
        if (
            task.status in ("failed", "held")
            and task.task_id not in asked
            and (hint := _task_hint(task, status))
        ):
            what, kind = f"{task.status}: {task.exit_reason}", task.hold_cause or "failure"
            found.append(NextStep(task_id=task.task_id, what=what, how=hint, kind=kind))
    for task in status.tasks:
        if task.revisions and task.revisions[-1].outcome == "failed":
            id, what = task.task_id, f"its revision failed: {task.revisions[-1].reason}"
            how = f'`taskplane logs {id}`, then ask again with `taskplane orch-revise {id} "TEXT"`'
            found.append(NextStep(task_id=id, what=what, how=how, kind="revision"))
        elif task.taken_over:
            how = f"`taskplane attach {task.task_id}` returns to it; exit there, and the task continues"
            found.append(NextStep(task_id=task.task_id, what="you have taken it over", how=how, kind="hand"))
    for merge in status.errands:
        if merge.status == "held":
            id, how = merge.task_id, operator_merge_hint(merge, status)
            found.append(NextStep(task_id=id, what=f"held: {merge.exit_reason}", how=how, kind=id))
    return [*found, *_idle_needs(status)] if status.at_rest else found


def failing_branch_name(status: BatchStatus) -> str:
    """Name the branch on which the checks that stop the batch have failed."""
    has_landed = any(item.status == "succeeded" for item in (*status.tasks, *status.errands))
    return "the orch branch" if has_landed else "the base"


def _failing_checks_hint(status: BatchStatus) -> str:
    resume = "taskplane orch-resume"
    if status.project and not any(task.attempts for task in status.tasks):
        resume = status.project.command
    if failing_branch_name(status) == "the base":
        fix = f"commit a fix on {status.base_branch or 'your branch'} and run `{resume}`"
    else:
        fix = f"bring a fix in with `taskplane orch-sync REF`, or fix the machine and run `{resume}`"
    return (
        f"{fix}. If the checks pass in your checkout, they need something that a fresh clone lacks: "
        f"set `setup` or `copyFiles` first. To run in spite of the failure: `{resume} --allow-red-base`"
    )


def next_steps(status: BatchStatus, *, has_branch: bool = True) -> list[str]:
    """Return how to meet the first need of each kind, and then how to take the result."""
    answers: dict[str, str] = {}
    conflicted = {task.task_id: task for task in status.tasks if task.hold_cause == "conflict"}
    for need in operator_needs(status):
        answers.setdefault(need.kind, need.how)
        if need.kind == "question" and (task := conflicted.get(need.task_id or "")):
            # None of the question's choices explains how to resolve the conflict by hand.
            answers.setdefault("conflict", _conflict_hint(task, status))
    steps = list(answers.values())
    if (project := status.project) and project.published_task_ids and not project.handed_to:
        ids = " ".join(project.published_task_ids)
        autopilot = f"`taskplane autopilot {project.slug}`"
        steps.append(
            f"{autopilot} runs and tests the children, and delivers each"
            if project.has_children
            else f"`taskplane orch {ids}` runs the tasks; {autopilot} does so with QA and validation"
        )
    if awaits_integration(status) and has_branch:
        bases = {repo.base_branch for repo in status.repos} or {status.base_branch}
        target = listed(sorted(base or "your branch" for base in bases))
        is_validated = not project or (project.has_ended and not project.stop)
        caveat = "" if is_validated else ", although it is not validated"
        steps.append(f"`taskplane orch-integrate` merges the landed work into {target}{caveat}")
    if status.merged and not status.merged.is_pulled:
        steps.append(f"{pull_hint(status.merged)} merges the landed work into your branch")
    return [*steps, *filter(None, [review_step(status)])]


def pull_hint(merged: MergedInto) -> str:
    """Say how to pull. The batch committed its task folders, and git does not overwrite untracked copies."""
    return f"{merged.pull} (first move away the batch's task files, if you never committed them)"


def why_no_work_starts(batch: BatchState) -> str | None:
    """Return why no work can start, or None if it can."""
    if batch.may_start_work:
        return f"{_AWAITS_HEAD}." if awaits_head(batch) else _awaited_answer(batch)
    if batch.is_disk_full:
        return "The batch waits until the disk has room."
    if batch.over_budget:
        return "The batch waits for a higher budget, and `taskplane orch-resume`."
    if red := batch.stopping_failures:
        return f"The batch waits, as {red[0]} on its branch; see `taskplane orch-status`."
    if batch.may_finish_work:
        return "It is past the time of --until, so the batch waits for `taskplane orch-resume`."
    force = " --force" if batch.abort or batch.last_wave < 0 else ""
    return f"The batch waits for `taskplane orch-resume{force}`."


def delivery_outlook(batch: BatchState, state: TaskState) -> str:
    """Say when the task's worker would get a message that is sent now."""
    if state.can_be_steered_now:
        return "the worker gets it when its current tool call ends"
    if state.stage == "merging" or state.merge.was_held:
        return "its worker has finished, and gets it only if the task is sent back"
    if state.stage in ("failed", "skipped"):
        return "the worker gets it only if you retry the task"
    if state.stage == "held":
        return "the worker gets it only if the task continues"
    if cause := batch.waiting_behind("failed").get(state.id):
        return f"the worker gets it only if you retry or skip {cause}"
    return "the worker gets it in its next call"


def _awaited_answer(batch: BatchState) -> str | None:
    """Name the question that all the remaining work waits for, if there is one."""
    if batch.lanes or batch.queue.waiting or batch.task_index.unblocked or batch.needs_workflow_step:
        return None
    for asked in open_questions(batch):
        return f"The batch waits for your answer: `taskplane orch-answer {asked.id} {asked.usage}`."
    return None


def _idle_needs(status: BatchStatus) -> list[NextStep]:
    project = status.project
    if project and project.stop:
        what, how = f"The project has stopped with {project.stop}", _stopped_project_hint(project)
    elif project and status.phase == "stopped":
        what, how = "The project is cancelled", f"`{project.command}` continues from where it was"
    elif status.phase == "stopped" and any(item.status not in SETTLED for item in status.all_items):
        what, how = "The batch is stopped", "`taskplane orch-resume --force` continues from the saved work"
    elif status.over_budget and status.phase == "paused":
        what = "The batch is paused"
        how = "the budget is spent; raise it with `taskplane config batchUsd N`, then `taskplane orch-resume`"
    elif status.pause_requested:
        what = ": ".join(["The batch is paused", *status.errors[:1]])
        how = "`taskplane orch-resume` continues"
    else:
        return []
    return [NextStep(what=what, how=how, kind="standstill")]


def _task_hint(task: TaskStatus, status: BatchStatus) -> str | None:
    id = task.task_id
    match task.hold_cause:
        case "conflict":
            return _conflict_hint(task, status)
        case "checks":
            return "make the checks work, or change them in the config; then `taskplane orch-resume`"
        case "login":
            return "log in or fix the account, then `taskplane orch-resume`"
        case "network":
            return "`taskplane orch-resume`, once the provider answers again"
        case "rate_limit":
            return "look at the account's limits, then `taskplane orch-resume`"
        case "budget":
            return f"`taskplane config taskUsd N` and `taskplane orch-resume`, or `taskplane orch-skip {id}`"
        case "review" | "question" | "approval":
            return None  # The task's question already lists the choices.
        case "error":
            return f"fix the cause; `taskplane orch-retry {id}` then tries only its merge again"
    return f"`taskplane logs {id}`, then `taskplane orch-retry {id}` or `taskplane orch-skip {id}`"


def operator_merge_hint(merge: TaskStatus, status: BatchStatus) -> str:
    id = merge.task_id
    if merge.hold_cause in ENDED_BY_RESUMING:
        return str(_task_hint(merge, status))
    give_up = f"give it up with `taskplane orch-skip {id}`"
    if merge.partial_progress_branch:
        return f"fix the merge by hand, or {give_up}. By hand:\n{_merge_commands(merge, status)}"
    is_conflict = merge.hold_cause == "conflict"
    blockers = "the later tasks that changed those files" if is_conflict else "what still needs that work"
    return f"reject {blockers} and run `taskplane orch-retry {id}`, or {give_up}"


def _conflict_hint(task: TaskStatus, status: BatchStatus) -> str:
    id = task.task_id
    choice = f"resolve {id} by hand, or start it over with `taskplane orch-retry {id} --fresh`"
    return f"{choice}. By hand:\n{_merge_commands(task, status)}"


def _merge_commands(task: TaskStatus, status: BatchStatus) -> str:
    id, saved, repo = task.task_id, str(task.partial_progress_branch), task.conflict_repo_id or task.repo_id
    start = next((known.path for known in status.repos if known.repo_id == repo), "")
    return merge_by_hand(f"../resolve-{id}", saved, status.orch_branch, f"orch-retry {id}", start)


def _stopped_project_hint(project: ProjectStatus) -> str:
    """Say how to continue a project that has stopped."""
    again, slug = f"`{project.command}`", project.slug
    match project.stop:
        case "NO_ANSWER":
            return f"`taskplane logs {project.stopped_by[0]}` shows why; {again} asks again"
        case "NOT_DELIVERED":
            return f"fix the cause, and {again} tries the delivery again"
        case _ if failed := [child.name for child in project.children if child.outcome == "failed"]:
            guided = f"`{project.command} --guidance {shlex.quote(f'{failed[0]}=WHAT TO DO')}`"
            return f"{again} retries what has failed, and continues; {guided} also tells its worker how"
        case _ if project.stopped_by:
            return f"{again} retries what has failed, and continues"
        case "PHASE1_AMBIGUOUS" if project.has_children:
            return (
                f"fix your answers, and run `{project.command} --answers FILE`; "
                f"or fix spec-draft.md, rename it to spec.md, and run {again}"
            )
        case "PHASE1_AMBIGUOUS":
            return (
                f"give a clearer idea, or fill the gaps with `taskplane plan {slug} --interview`; "
                f"or complete spec-draft.md, rename it to spec.md, and run {again}"
            )
        case "PHASE2_NO_CONSENSUS" if f"{project.folder}/plan.md" in project.files:
            accept = f"`taskplane autopilot {slug} --accept-plan`"
            return f"{accept} runs the plan as it is; or edit spec.md, and {again} makes a new plan"
        case "PLAN_NOT_APPROVED" if project.mode == "review":
            return f"fix the plan, then {again}"
        case "PHASE2_NO_CONSENSUS" | "PLAN_NOT_APPROVED":
            return f"edit spec.md, and {again} makes a new plan"
    return f"{again} checks the branch again and continues fixing; you may commit to it first"

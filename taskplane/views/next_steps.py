"""What a batch needs of its operator, and the commands that answer it."""

from pydantic import Field

from taskplane.base_branch.merged_detection import MergedInto
from taskplane.core.events import ENDED_BY_RESUMING
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED
from taskplane.util.model import Model
from taskplane.util.text import listed, merge_by_hand
from taskplane.views.project_status import way_on, way_to_review
from taskplane.views.status import BatchStatus, awaits_head
from taskplane.views.task_status import TaskStatus

_ADOPT = "`taskplane orch-resume` adopts the lanes and goes on"
_AWAITS_HEAD = "The batch waits for the cluster's head"
_STUCK = ("failed", "held")


class NextStep(Model):
    task_id: str | None
    what: str
    how: str  # With its commands in backticks.
    kind: str = Field(exclude=True)  # Needs of one kind are answered alike.


def engine_died(status: BatchStatus) -> bool:
    return not status.at_rest and status.engine_pid is None


def awaits_integration(status: BatchStatus) -> bool:
    has_children = status.project and status.project.has_children
    is_taken = status.integrated_at or status.merged
    is_changing = any(each.status in ("merging", "held") for each in status.errands)
    return status.at_rest and bool(status.succeeded_tasks) and not (is_taken or has_children or is_changing)


def review_step(status: BatchStatus) -> str | None:
    is_due = status.at_rest and not status.integrated_at
    return way_to_review(status.project) if status.project and is_due else None


def needs(status: BatchStatus) -> list[NextStep]:
    """The most pressing first. Empty while the batch can be left alone."""
    if status.integrated_at:
        return []
    found = []
    if engine_died(status):
        found.append(NextStep(task_id=None, what="The engine has died", how=_ADOPT, kind="engine"))
    elif status.awaits_head:
        how = "bring the head back, and the batch goes on by itself"
        found.append(NextStep(task_id=None, what=f"{_AWAITS_HEAD} at {status.cluster}", how=how, kind="head"))
    for each in status.questions:
        choices = "|".join(option.choice for option in each.options)
        what = f"Question {each.id}: {each.gist}"
        how = f"`taskplane orch-answer {each.id} {each.recommended}`, or any of {choices}"
        if each.wants_words:
            how = f"`taskplane orch-answer {each.id} {each.usage}`"
        found.append(NextStep(task_id=each.task_id, what=what, how=how, kind="question"))
    if status.stopped_by:
        what = f"The checks fail on {red_branch(status)}: {status.stopped_by[0].summary}"
        found.append(NextStep(task_id=None, what=what, how=_way_past_red(status), kind="checks"))
    asked = {each.task_id for each in status.questions}
    for task in (*status.tasks, *(each for each in status.consultations if each.status == "held")):
        if task.status in _STUCK and task.task_id not in asked and (remedy := _remedy(task, status)):
            what, kind = f"{task.status}: {task.exit_reason}", task.hold_cause or "failure"
            found.append(NextStep(task_id=task.task_id, what=what, how=remedy, kind=kind))
    for errand in (each for each in status.errands if each.status == "held"):
        id, how = errand.task_id, errand_remedy(errand, status)
        found.append(NextStep(task_id=id, what=f"held: {errand.exit_reason}", how=how, kind=id))
    return [*found, *_standstill(status)] if status.at_rest else found


def red_branch(status: BatchStatus) -> str:
    """Where the checks that stop the batch have failed."""
    has_landed = any(each.status == "succeeded" for each in (*status.tasks, *status.errands))
    return "the orch branch" if has_landed else "the base"


def _way_past_red(status: BatchStatus) -> str:
    resume = "taskplane orch-resume"
    if status.project and not any(task.attempts for task in status.tasks):
        resume = status.project.command
    if red_branch(status) == "the base":
        fix = f"commit a fix on {status.base_branch or 'your branch'} and run `{resume}`"
    else:
        fix = f"bring a fix in with `taskplane orch-sync REF`, or fix the machine and run `{resume}`"
    return (
        f"{fix}. If the checks pass in your checkout, they need something that a fresh clone lacks: "
        f"set `setup` or `copyFiles` first. To run in spite of the failure: `{resume} --allow-red-base`"
    )


def next_steps(status: BatchStatus, *, has_branch: bool = True) -> list[str]:
    """The answer to the first need of each kind, and then the way to take the result."""
    answers: dict[str, str] = {}
    conflicted = {task.task_id: task for task in status.tasks if task.hold_cause == "conflict"}
    for need in needs(status):
        answers.setdefault(need.kind, need.how)
        if need.kind == "question" and (task := conflicted.get(need.task_id or "")):
            # No choice of its question says how to do it by hand.
            answers.setdefault("conflict", _by_hand(task, status))
    steps = list(answers.values())
    if (project := status.project) and project.published_task_ids and not project.handed_to:
        ids = " ".join(project.published_task_ids)
        autopilot = f"`taskplane autopilot {project.slug}`"
        steps.append(
            f"{autopilot} runs and tests the children, and hands each over"
            if project.has_children
            else f"`taskplane orch {ids}` runs the tasks; {autopilot} does so with QA and validation"
        )
    if awaits_integration(status) and has_branch:
        bases = {each.base_branch for each in status.repos} or {status.base_branch}
        target = listed(sorted(base or "your branch" for base in bases))
        is_through = not project or (project.has_ended and not project.stop)
        caveat = "" if is_through else ", although it is not validated"
        steps.append(f"`taskplane orch-integrate` brings what landed into {target}{caveat}")
    if status.merged and not status.merged.is_pulled:
        steps.append(f"{way_to_pull(status.merged)} brings what landed into your branch")
    return [*steps, *filter(None, [review_step(status)])]


def way_to_pull(merged: MergedInto) -> str:
    """The batch has committed its task folders, and git overwrites no copy of them that it does not track."""
    return f"{merged.pull} (first move away the batch's task files, if you never committed them)"


def obstacle(batch: BatchState) -> str | None:
    """Why no work starts, if none does."""
    if batch.may_start_work:
        return f"{_AWAITS_HEAD}." if awaits_head(batch) else None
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


def _standstill(status: BatchStatus) -> list[NextStep]:
    project = status.project
    if project and project.stop:
        what, how = f"The project has stopped with {project.stop}", way_on(project)
    elif project and status.phase == "stopped":
        what, how = "The project is cancelled", f"`{project.command}` goes on from where it was"
    elif status.phase == "stopped" and any(each.status not in SETTLED for each in status.everything):
        what, how = "The batch is stopped", "`taskplane orch-resume --force` goes on from the saved work"
    elif status.over_budget and status.phase == "paused":
        what = "The batch is paused"
        how = "the budget is spent; raise it with `taskplane config batchUsd N`, then `taskplane orch-resume`"
    elif status.pause_requested:
        what = ": ".join(["The batch is paused", *status.errors[:1]])
        how = "`taskplane orch-resume` goes on"
    else:
        return []
    return [NextStep(task_id=None, what=what, how=how, kind="standstill")]


def _remedy(task: TaskStatus, status: BatchStatus) -> str | None:
    id = task.task_id
    match task.hold_cause:
        case "conflict":
            return _by_hand(task, status)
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


def errand_remedy(errand: TaskStatus, status: BatchStatus) -> str:
    id = errand.task_id
    if errand.hold_cause in ENDED_BY_RESUMING:
        return str(_remedy(errand, status))
    give_up = f"give it up with `taskplane orch-skip {id}`"
    if errand.partial_progress_branch:
        return f"mend the merge by hand, or {give_up}. By hand:\n{_merge_commands(errand, status)}"
    rival = (
        "the later tasks that changed those files"
        if errand.hold_cause == "conflict"
        else "what still needs that work"
    )
    return f"reject {rival} and run `taskplane orch-retry {id}`, or {give_up}"


def _by_hand(task: TaskStatus, status: BatchStatus) -> str:
    id = task.task_id
    choice = f"resolve {id} by hand, or start it over with `taskplane orch-retry {id} --fresh`"
    return f"{choice}. By hand:\n{_merge_commands(task, status)}"


def _merge_commands(task: TaskStatus, status: BatchStatus) -> str:
    id, saved, repo = task.task_id, str(task.partial_progress_branch), task.conflict_repo_id or task.repo_id
    start = next((each.path for each in status.repos if each.repo_id == repo), "")
    return merge_by_hand(f"../resolve-{id}", saved, status.orch_branch, f"orch-retry {id}", start)

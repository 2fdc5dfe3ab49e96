"""The status of a project's children, and the assumptions that were made without the operator."""

from pathlib import Path
from typing import Literal

from taskplane.core.models.check_results import failures
from taskplane.core.projects.request import Handover
from taskplane.core.state.batch import BatchState
from taskplane.core.state.project import ProjectState
from taskplane.core.state.work_item import TaskStage
from taskplane.util.model import Model

# `succeeded` means finished but not delivered. `tidied` means that the staged worktree has been removed.
ChildOutcome = Literal[TaskStage, "staged", "drafted", "undelivered", "tidied"]


class ChildStatus(Model):
    name: str
    task_ids: list[str]  # The child's own task comes first, then its follow-ups.
    outcome: ChildOutcome
    test: str | None  # The verdict of its latest acceptance test.
    branch: str | None  # None until the branch exists.
    worktree: str | None
    url: str | None
    error: str | None  # Why the delivery failed.
    remarks: list[str]


class Assumption(Model):
    asker: str | None = None  # A child or a task. If no one asked, only `answer` is set.
    question: str | None = None
    answer: str
    reason: str | None = None


def child_statuses(batch: BatchState, project: ProjectState) -> list[ChildStatus]:
    children, tasks = [], batch.crossrepo.children()
    stages = batch.statuses() if tasks else {}
    # A child without a task either finished in an earlier run, or has not been planned yet.
    default: TaskStage = "succeeded" if batch.tasks else "pending"
    for child in project.crossrepo_spec.children:
        states = tasks.get(child.name, [])
        handover = project.handovers.get(child.name) or Handover(child=child.name, branch="", base="")
        status = ChildStatus(
            name=child.name,
            task_ids=[state.id for state in states],
            outcome=_outcome([stages[state.id] for state in states] or [default], handover),
            test=next((state.acceptance.outcome for state in reversed(states) if state.acceptance), None),
            branch=handover.branch if handover.commit else None,
            worktree=handover.worktree,
            url=handover.url,
            error=handover.error or None,
            remarks=handover_remarks(handover),
        )
        children.append(status)
    return children


def check_worktree(child: ChildStatus, root: Path) -> ChildStatus:
    """Correct the status if the child's worktree has been removed, since no event records that."""
    if not child.worktree or (root / child.worktree).exists():
        return child
    outcome = "tidied" if child.outcome == "staged" else child.outcome
    return child.model_copy(update={"worktree": None, "outcome": outcome})


def handover_remarks(handover: Handover) -> list[str]:
    return [*(f"on its branch alone, {failure}" for failure in failures(handover.results)), *handover.remarks]


def _outcome(stages: list[TaskStage], handover: Handover) -> ChildOutcome:
    if unfinished := [stage for stage in stages if stage != "succeeded"]:
        return unfinished[0]  # An earlier delivery does not count while a task of the child is open again.
    if handover.error:
        return "undelivered"
    if handover.url:
        return "drafted"
    return "staged" if handover.worktree else "succeeded"


def assumptions(project: ProjectState) -> list[Assumption]:
    """Return the plan's assumptions, and then the answers that do not quote the spec."""
    planned = project.execution.assumptions if project.execution else ()
    found = [Assumption(answer=answer) for answer in planned]
    for settled in project.settled_questions:
        if not settled.quote:
            asker, question = settled.inquiry.child or settled.inquiry.task_id, settled.inquiry.question
            found.append(
                Assumption(asker=asker, question=question, answer=settled.answer, reason=settled.why)
            )
    return found


def failed_extensions(project: ProjectState | None) -> list[str]:
    """Return a warning for each extension whose latest run failed."""
    latest = {(run.name, run.child): run for run in project.extension_results} if project else {}
    return [f"the extension {run}".splitlines()[0] for run in latest.values() if run.has_failed]

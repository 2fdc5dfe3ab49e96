"""What has become of a project's children, and what was decided for them while nobody watched."""

from pathlib import Path
from typing import Literal

from taskplane.core.models.check_results import failures
from taskplane.core.projects.request import Handover
from taskplane.core.state.batch import BatchState
from taskplane.core.state.project import ProjectState
from taskplane.core.state.work_item import TaskStage
from taskplane.util.model import Model

# A child that has `succeeded` is finished, and has not been handed over. One that is `tidied` was staged.
ChildOutcome = Literal[TaskStage, "staged", "drafted", "undelivered", "tidied"]


class ChildStatus(Model):
    name: str
    task_ids: list[str]  # Its own, and then its follow-ups.
    outcome: ChildOutcome
    test: str | None  # The verdict of its latest acceptance test.
    branch: str | None  # Once that is made.
    worktree: str | None
    url: str | None
    error: str | None  # Of its hand-over.
    remarks: list[str]


class Assumption(Model):
    asker: str | None  # A child or a task. None, like the question and the reason, if no one asked.
    question: str | None
    answer: str
    reason: str | None


class ContractChange(Model):
    name: str
    version: int
    summary: str


def child_statuses(batch: BatchState, project: ProjectState) -> list[ChildStatus]:
    found, tasks = [], batch.crossrepo.children()
    statuses = batch.statuses() if tasks else {}
    without_task: list[TaskStage] = [
        "succeeded" if batch.tasks else "pending"
    ]  # In an earlier run; or not yet.
    for name in (each.name for each in project.crossrepo_spec.children):
        states = tasks.get(name, [])
        ids, tests = [state.id for state in states], [state.acceptance for state in states]
        handover = project.handovers.get(name) or Handover(child=name, branch="", base="")
        found.append(
            ChildStatus(
                name=name,
                task_ids=ids,
                outcome=_outcome([statuses[id] for id in ids] or without_task, handover),
                test=next((each.outcome for each in reversed(tests) if each), None),
                branch=handover.branch if handover.commit else None,
                worktree=handover.worktree,
                url=handover.url,
                error=handover.error or None,
                remarks=handover_remarks(handover),
            )
        )
    return found


def as_on_disk(child: ChildStatus, root: Path) -> ChildStatus:
    """No event tells that its worktree has been removed."""
    if not child.worktree or (root / child.worktree).exists():
        return child
    outcome = "tidied" if child.outcome == "staged" else child.outcome
    return child.model_copy(update={"worktree": None, "outcome": outcome})


def handover_remarks(handover: Handover) -> list[str]:
    return [*(f"on its branch alone, {each}" for each in failures(handover.results)), *handover.remarks]


def _outcome(statuses: list[TaskStage], handover: Handover) -> ChildOutcome:
    """A hand-over counts only while no task of the child is open again."""
    if unfinished := [each for each in statuses if each != "succeeded"]:
        return unfinished[0]
    if handover.error:
        return "undelivered"
    return "drafted" if handover.url else "staged" if handover.worktree else "succeeded"


def assumptions(project: ProjectState) -> list[Assumption]:
    given = project.execution.assumptions if project.execution else ()
    return [
        *(Assumption(asker=None, question=None, answer=each, reason=None) for each in given),
        *(
            Assumption(
                asker=each.inquiry.child or each.inquiry.task_id,
                question=each.inquiry.question,
                answer=each.answer,
                reason=each.why,
            )
            for each in project.settled_questions
            if not each.quote
        ),
    ]


def contract_changes(project: ProjectState) -> list[ContractChange]:
    return [
        ContractChange(name=each.contract.name, version=each.contract.version, summary=each.summary)
        for each in project.amendments
    ]


def failed_extensions(project: ProjectState | None) -> list[str]:
    """Those whose latest run failed."""
    latest = {(each.name, each.child): each for each in project.extension_results} if project else {}
    return [f"the extension {each}".splitlines()[0] for each in latest.values() if each.has_failed]

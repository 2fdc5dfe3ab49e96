"""The status of a project: its phases, its children and its result."""

import shlex
from pathlib import Path
from typing import Literal

from taskplane.core.events import ProjectEnded
from taskplane.core.models.reviews import RoleFinding
from taskplane.core.projects.request import PROJECT_PHASES, ProjectMode, ProjectPhase, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.core.state.project import ProjectState
from taskplane.settings.models.autopilot import Execution
from taskplane.util.model import Model
from taskplane.util.text import counted
from taskplane.views.crossrepo_status import (
    Assumption,
    ChildStatus,
    assumptions,
    check_worktree,
    child_statuses,
)
from taskplane.views.open_findings import open_findings

PhaseState = Literal["waiting", "current", "passed", "partial", "skipped", "stopped"]
_SKIP_REASONS = {"intake": "a spec or a plan was there", "planning": "a plan was there"}


class PhaseStatus(Model):
    name: ProjectPhase
    state: PhaseState
    outcome: str


class ContractChange(Model):
    name: str
    version: int
    summary: str


class ProjectStatus(Model):
    slug: str
    idea: str
    mode: ProjectMode
    folder: str
    stage: ProjectPhase
    phases: list[PhaseStatus]
    execution: Execution | None
    reentries: int
    published_task_ids: tuple[str, ...]  # The tasks that it has written to the task area.
    has_ended: bool
    stop: StopCode | None
    details: tuple[str, ...]
    open_findings: list[RoleFinding]  # The most severe first.
    stopped_by: tuple[str, ...]  # The IDs of tasks or consultations.
    files: tuple[str, ...]  # Empty until the project ends.
    handed_to: str | None
    has_children: bool  # If so, its work is delivered child by child instead of being integrated.
    children: list[ChildStatus]  # Empty in a planning run.
    assumptions: list[Assumption]
    contract_changes: list[ContractChange]

    @property
    def command(self) -> str:
        """The command that resumes the project."""
        if self.mode == "review":
            return f"taskplane plan --review {shlex.quote(self.idea)}"
        if self.mode == "autopilot":
            return f"taskplane autopilot {self.slug}"
        return f"taskplane plan {self.slug}" + ("" if self.mode == "auto" else f" --{self.mode}")

    @property
    def serious_findings(self) -> list[str]:
        """The open findings that are not MINOR, except those that `details` give as the reason for a stop."""
        found = (str(each) for each in self.open_findings if each.finding.is_serious)
        return [text for text in found if text not in self.details]


def phase_name(stage: ProjectPhase) -> str:
    return f"Phase {PROJECT_PHASES.index(stage) + 1}, {'QA' if stage == 'qa' else stage}"


def project_status(batch: BatchState, root: Path) -> ProjectStatus | None:
    if not (project := batch.project):
        return None
    request, ending = project.request, project.ending or ProjectEnded(outcome="")
    children = child_statuses(batch, project) if request.mode == "autopilot" else []
    return ProjectStatus(
        slug=request.slug,
        idea=request.idea,
        mode=request.mode,
        folder=request.folder,
        stage=project.phase,
        phases=phase_statuses(project, project.ending),
        execution=project.execution and project.execution.execution,
        reentries=project.reentries,
        published_task_ids=project.published,
        has_ended=bool(project.ending),
        **ending.model_dump(include={"stop", "details", "files", "handed_to"}),
        open_findings=open_findings(batch),
        stopped_by=ending.task_ids,
        has_children=request.has_children,
        children=[check_worktree(child, root) for child in children],
        assumptions=assumptions(project),
        contract_changes=[ContractChange(**dict(a.contract), summary=a.summary) for a in project.amendments],
    )


def phase_statuses(project: ProjectState, ending: ProjectEnded | None) -> list[PhaseStatus]:
    phases = []
    for stage in project.request.stages:
        state: PhaseState = "passed" if stage in project.outcomes else "waiting"
        outcome = project.outcomes.get(stage, "")
        if project.request.skips(stage) and not outcome:
            state, outcome = "skipped", _SKIP_REASONS.get(stage, "as you asked")
        elif stage == project.phase and ending:
            is_passed = ending.stop in (None, "NOT_DELIVERED")  # Delivery comes after the last phase.
            state, outcome = "passed" if is_passed else "stopped", ending.outcome
        elif stage == project.phase:
            state = "current"
        evidence = project.evidence.evidence if project.evidence else None
        if (stage, state) == ("qa", "passed") and evidence and not evidence.all_passed:
            state = "partial"
        phases.append(PhaseStatus(name=stage, state=state, outcome=outcome))
    return phases


class ProjectResult(Model):
    mode: ProjectMode
    state: Literal["unfinished", "cancelled", "stopped", "complete"]
    stop: StopCode | None
    has_children: bool  # If so, it is not meant to be integrated.
    validated: bool
    words: str  # The text that completes "The project is".
    serious_findings: int  # How many MAJOR and CRITICAL findings are open.
    is_success: bool  # Complete, with no check skipped and no serious finding open.


def project_result(batch: BatchState) -> ProjectResult | None:
    """Say how far the project got. All views use this, so that none shows a stopped project as a success."""
    if not (project := batch.project):
        return None
    ending = project.ending
    phases: dict[str, str] = {phase.name: phase.state for phase in phase_statuses(project, ending)}
    skipped = [name for name in ("QA", "validation") if phases.get(name.lower()) == "skipped"]
    serious = sum(each.finding.is_serious for each in open_findings(batch))
    if not ending:
        state = "cancelled" if batch.abort else "unfinished"
        words = f"{state} in {phase_name(project.phase).replace('Phase', 'phase')}"
    elif ending.stop:
        state, words = "stopped", f"stopped with {ending.stop}"
    else:
        state, words = "complete", f"complete, but skipped {' and '.join(skipped)}" if skipped else "complete"
        words += f", with {counted(serious, 'open finding')}" if serious else ""
    return ProjectResult(
        mode=project.request.mode,
        state=state,
        stop=ending and ending.stop,
        has_children=project.request.has_children,
        validated=bool(ending) and phases.get("validation") == "passed",
        words=words,
        serious_findings=serious,
        is_success=state == "complete" and not (skipped or serious),
    )

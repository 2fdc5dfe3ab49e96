"""Where a project stands, as people and programs see it."""

import shlex
from typing import Literal

from taskplane.batch.commission import STAGES, Execution, Mode, Stage, Stop
from taskplane.batch.events import ProjectEnded
from taskplane.batch.project import Project
from taskplane.batch.state import Batch
from taskplane.model import Model
from taskplane.packets.markdown import one_line
from taskplane.text import shortened, wrapped

PhaseState = Literal["waiting", "current", "passed", "skipped", "stopped"]
_IDEA_LENGTH = 200


class PhaseStatus(Model):
    name: Stage
    state: PhaseState
    outcome: str


class ProjectStatus(Model):
    slug: str
    idea: str
    mode: Mode
    folder: str
    stage: Stage
    phases: list[PhaseStatus]
    execution: Execution | None
    reentries: int
    published_task_ids: tuple[str, ...]  # Those that it has put into the task area.
    has_ended: bool
    stop: Stop | None
    details: tuple[str, ...]
    stopped_by: tuple[str, ...]  # Tasks or consultations.
    files: tuple[str, ...]  # At its end.
    handed_to: str | None

    @property
    def command(self) -> str:
        """The one that takes it up again."""
        if self.mode == "review":
            return f"taskplane plan --review {shlex.quote(self.idea)}"
        return (
            f"taskplane autopilot {self.slug}"
            if self.mode == "autopilot"
            else f"taskplane plan {self.slug} --{self.mode}"
        )


def phase_name(stage: Stage) -> str:
    return f"Phase {STAGES.index(stage) + 1}, {'QA' if stage == 'qa' else stage}"


def project_status(batch: Batch) -> ProjectStatus | None:
    if not (project := batch.project):
        return None
    asked, ending = project.commission, project.ending or ProjectEnded(outcome="")
    return ProjectStatus(
        slug=asked.slug,
        idea=asked.idea,
        mode=asked.mode,
        folder=asked.folder,
        stage=project.stage,
        phases=phase_statuses(project, project.ending),
        execution=project.execution and project.execution.execution,
        reentries=project.reentries,
        published_task_ids=project.published,
        has_ended=bool(project.ending),
        stop=ending.stop,
        details=ending.details,
        stopped_by=ending.task_ids,
        files=ending.files,
        handed_to=ending.handed_to,
    )


def phase_statuses(project: Project, ending: ProjectEnded | None) -> list[PhaseStatus]:
    def status(stage: Stage) -> PhaseStatus:
        state: PhaseState = "passed" if stage in project.outcomes else "waiting"
        outcome = project.outcomes.get(stage, "")
        if project.commission.skips(stage) and not outcome:
            state = "skipped"
            outcome = {"intake": "a spec or a plan was there", "planning": "a plan was there"}.get(
                stage, "as you asked"
            )
        elif stage == project.stage and ending:
            state, outcome = "stopped" if ending.stop else "passed", ending.outcome
        elif stage == project.stage:
            state = "current"
        return PhaseStatus(name=stage, state=state, outcome=outcome)

    return list(map(status, project.commission.stages))


def way_on(project: ProjectStatus) -> str:
    """After a stop."""
    again, slug = f"`{project.command}`", project.slug
    match project.stop:
        case "NO_ANSWER":
            return f"`taskplane logs {project.stopped_by[0]}` shows why; {again} asks again"
        case _ if project.stopped_by:
            return f"{again} retries what has failed, and goes on"
        case "PHASE1_AMBIGUOUS":
            return (
                f"give a clearer idea, or settle the gaps in `taskplane plan {slug} --interview`; "
                f"or complete spec-draft.md, rename it to spec.md, and run {again}"
            )
        case "PHASE2_NO_CONSENSUS" if f"{project.folder}/plan.md" in project.files:
            accept = f"`taskplane autopilot {slug} --accept-plan`"
            return f"{accept} runs the plan as it is; or edit spec.md, and {again} plans anew"
        case "PLAN_NOT_APPROVED" if project.mode == "review":
            return f"mend the plan, then {again}"
        case "PHASE2_NO_CONSENSUS" | "PLAN_NOT_APPROVED":
            return f"edit spec.md, and {again} plans anew"
    return f"{again} checks the branch afresh and goes on fixing; you may commit to it first"


def project_lines(project: ProjectStatus) -> list[str]:
    lines = wrapped(f"Project {project.slug}: {shortened(one_line(project.idea), _IDEA_LENGTH)}")
    for phase in project.phases:
        head = f"  {phase_name(phase.name):19}  {phase.state:7}  "
        lines += wrapped(phase.outcome, head, " " * len(head)) or [head.rstrip()]
    if project.stop:
        lines.append(f"It has stopped with {project.stop}" + (":" if project.details else "."))
    for detail in project.details:
        first, *rest = detail.splitlines() or [""]
        lines += [*wrapped(first, "  - "), *(row for line in rest for row in wrapped(line, "    "))]
    return [*lines, *(["Files:", *(f"  {file}" for file in project.files)] if project.files else [])]

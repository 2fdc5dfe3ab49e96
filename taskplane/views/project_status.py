"""Where a project stands, as people and programs see it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from taskplane.core.events import ProjectEnded
from taskplane.core.projects.request import STAGES, Execution, ProjectMode, ProjectPhase, StopCode
from taskplane.core.state.batch import BatchState
from taskplane.core.state.project import ProjectState
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.model import Model
from taskplane.util.text import listed, shortened, wrapped
from taskplane.views.children import (
    Assumption,
    ChildStatus,
    ContractChange,
    as_on_disk,
    assumptions,
    child_statuses,
    contract_changes,
)

PhaseState = Literal["waiting", "current", "passed", "skipped", "stopped"]
_IDEA_LENGTH, _DECISION_LENGTH, _MOST_DECISIONS = 200, 400, 20


class PhaseStatus(Model):
    name: ProjectPhase
    state: PhaseState
    outcome: str


class ProjectStatus(Model):
    slug: str
    idea: str
    mode: ProjectMode
    folder: str
    stage: ProjectPhase
    phases: list[PhaseStatus]
    execution: Execution | None
    reentries: int
    published_task_ids: tuple[str, ...]  # Those that it has put into the task area.
    has_ended: bool
    stop: StopCode | None
    details: tuple[str, ...]
    stopped_by: tuple[str, ...]  # Tasks or consultations.
    files: tuple[str, ...]  # At its end.
    handed_to: str | None
    has_children: bool  # Then its work is handed over child by child, and not integrated.
    children: list[ChildStatus]  # A planning runs none.
    assumptions: list[Assumption]
    contract_changes: list[ContractChange]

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


def phase_name(stage: ProjectPhase) -> str:
    return f"Phase {STAGES.index(stage) + 1}, {'QA' if stage == 'qa' else stage}"


def project_status(batch: BatchState, root: Path) -> ProjectStatus | None:
    if not (project := batch.project):
        return None
    asked, ending = project.request, project.ending or ProjectEnded(outcome="")
    children = child_statuses(batch, project) if asked.mode == "autopilot" else []
    return ProjectStatus(
        slug=asked.slug,
        idea=asked.idea,
        mode=asked.mode,
        folder=asked.folder,
        stage=project.phase,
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
        has_children=asked.has_children,
        children=[as_on_disk(each, root) for each in children],
        assumptions=assumptions(project),
        contract_changes=contract_changes(project),
    )


def phase_statuses(project: ProjectState, ending: ProjectEnded | None) -> list[PhaseStatus]:
    def status(stage: ProjectPhase) -> PhaseStatus:
        state: PhaseState = "passed" if stage in project.outcomes else "waiting"
        outcome = project.outcomes.get(stage, "")
        if project.request.skips(stage) and not outcome:
            state = "skipped"
            outcome = {"intake": "a spec or a plan was there", "planning": "a plan was there"}.get(
                stage, "as you asked"
            )
        elif stage == project.phase and ending:
            is_passed = ending.stop in (None, "NOT_DELIVERED")  # The hand-over comes after the last phase.
            state, outcome = "passed" if is_passed else "stopped", ending.outcome
        elif stage == project.phase:
            state = "current"
        return PhaseStatus(name=stage, state=state, outcome=outcome)

    return list(map(status, project.request.stages))


def way_on(project: ProjectStatus) -> str:
    """After a stop."""
    again, slug = f"`{project.command}`", project.slug
    match project.stop:
        case "NO_ANSWER":
            return f"`taskplane logs {project.stopped_by[0]}` shows why; {again} asks again"
        case "NOT_DELIVERED":
            return f"mend the cause, and {again} tries the hand-over again"
        case _ if failed := [each.name for each in project.children if each.outcome == "failed"]:
            guided = f"`{project.command} --guidance {shlex.quote(f'{failed[0]}=WHAT TO DO')}`"
            return f"{again} retries what has failed, and goes on; {guided} also tells its worker how"
        case _ if project.stopped_by:
            return f"{again} retries what has failed, and goes on"
        case "PHASE1_AMBIGUOUS" if project.has_children:
            return (
                f"mend your answers, and run `{project.command} --answers FILE`; "
                f"or mend spec-draft.md, rename it to spec.md, and run {again}"
            )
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


def way_to_review(project: ProjectStatus) -> str | None:
    """What takes the place of an integration, once a project with children has ended."""
    summary = f"{project.folder}/summary.md"
    places = ["the staged changes in each worktree"] * any(each.worktree for each in project.children)
    places += ["the draft pull requests"] * any(each.url for each in project.children)
    steps = [f"read {summary}"] * (summary in project.files)
    steps += [f"review {' and '.join(places)}"] * bool(places)
    is_tidied = not places and any(each.outcome == "tidied" for each in project.children)
    if is_tidied or not (project.has_ended and steps):
        return None
    tidy = f"; then `taskplane clean {project.slug} --branches` tidies up"
    return " and ".join(steps) + ("" if project.stop else tidy)


def project_lines(project: ProjectStatus) -> list[str]:
    lines = wrapped(f"Project {project.slug}: {shortened(one_line(project.idea), _IDEA_LENGTH)}")
    for phase in project.phases:
        head = f"  {phase_name(phase.name):19}  {phase.state:7}  "
        lines += wrapped(phase.outcome, head, " " * len(head)) or [head.rstrip()]
    lines += [*_children_lines(project.children), *_decision_lines(project)]
    if project.stop:
        lines.append(f"It has stopped with {project.stop}" + (":" if project.details else "."))
    for detail in project.details:
        first, *rest = detail.splitlines() or [""]
        lines += [*wrapped(first, "  - "), *(row for line in rest for row in wrapped(line, "    "))]
    return [*lines, *(["Files:", *(f"  {file}" for file in project.files)] if project.files else [])]


def _children_lines(children: list[ChildStatus]) -> Iterator[str]:
    width = max((len(each.name) for each in children), default=0)
    yield from ["Children:"] * bool(children)
    for child in children:
        branch = f", branch {child.branch}" if child.branch else ""
        yield f"  {child.name:{width}}  {child.outcome:11}  {listed(child.task_ids)}{branch}".rstrip()
        for note in filter(None, [child.worktree, child.url, child.error, *child.remarks]):
            yield from (f"      {line}" for line in note.splitlines())


def _decision_lines(project: ProjectStatus) -> Iterator[str]:
    lists = {
        "Assumed:": [
            f"{each.asker} asked: {each.question} The answer: {each.answer}" if each.question else each.answer
            for each in project.assumptions
        ],
        "Contract changes:": [
            f"{each.name}, to version {each.version}: {each.summary}" for each in project.contract_changes
        ],
    }
    for heading, items in lists.items():
        yield from [heading] * bool(items)
        for item in items[:_MOST_DECISIONS]:
            yield from wrapped(shortened(one_line(item), _DECISION_LENGTH), "  - ")
        if more := len(items[_MOST_DECISIONS:]):
            yield f"  - and {more} more; `taskplane report` lists them"

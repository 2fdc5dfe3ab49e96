"""How the steps of a planning or autopilot run change the state."""

from collections.abc import Mapping
from typing import assert_never

from taskplane.core import events as e
from taskplane.core.crossrepo.spec import ChildLink
from taskplane.core.state.batch import BatchState
from taskplane.core.state.notifications import Notice
from taskplane.core.state.project import PhaseVisit, ProjectState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import ConsultationState, WorkSubject
from taskplane.tasks.task import Task


def apply_workflow_event(batch: BatchState, event: e.WorkflowEvent) -> None:
    project = batch.project
    assert project
    project.changes += 1
    if isinstance(event, e.WorkflowStep):
        project.visits[-1].steps[event.key] = event
    match event:
        case e.WorkspaceSurveyed() | e.SpecDrafted() | e.SpecReviewed() | e.IdsReserved():
            pass  # Only the phase that took the step needs its result.
        case e.PhaseStarted():
            _start_phase(batch, project, event)
        case e.RepositoryAdded():
            _add_repository(batch, event)
        case e.SpecRead():
            _read_spec(batch, project, event)
        case e.OperatorAsked():
            project.question = event
            project.asked += 1
            batch.notify(Notice("attention", f"question {event.id}: {event.question}"))
        case e.ConsultationsOpened():
            _open_consultations(batch, project, event)
        case e.PlanWritten():
            if event.is_published:
                project.published = event.task_ids
        case e.ExecutionChosen():
            project.execution = event
        case e.TasksAdded():
            _add_tasks(batch, project, event)
        case e.EvidenceGathered():
            if not event.is_base:
                project.evidence = event
        case e.ChildrenReplanned():
            _link_children(batch, event.duties)
        case e.ContractsWritten():
            project.has_stale_files = False
        case e.ExtensionRan():
            project.extension_results.append(event.advisory)
        case e.ChildHandedOver():
            project.handovers[event.handover.child] = event.handover
        case e.ProjectEnded():
            project.ending, batch.changed_since_idle = event, True
            project.endings += 1
            project.amended.clear()
            if not event.stop and not project.request.skips(project.phase):
                project.outcomes[project.phase] = event.outcome
        case _:
            assert_never(event)


def _start_phase(batch: BatchState, project: ProjectState, event: e.PhaseStarted) -> None:
    if project.visits and event.outcome:
        project.outcomes[project.phase] = event.outcome
    phases = project.request.stages
    for later in phases[phases.index(event.stage) :]:
        project.outcomes.pop(later, None)
    project.visits.append(PhaseVisit(event, project.reentries))
    project.restarts_checking = False
    if event.pause:
        batch.paused = True
        batch.notify(Notice("attention", f"the project pauses before its {event.stage}, as you asked"))


def _read_spec(batch: BatchState, project: ProjectState, event: e.SpecRead) -> None:
    project.spec, project.crossrepo_spec = event.text, event.outline or project.crossrepo_spec
    if event.outline and not project.request.has_children:
        project.request = project.request.model_copy(update={"has_children": True})
        batch.recovery.chosen_autonomy = "autonomous"  # As for a run that starts with children.


def _add_repository(batch: BatchState, event: e.RepositoryAdded) -> None:
    start = batch.start
    placement = start.placement.with_repository(event.repo, event.path)
    origins = start.origins | {event.repo: event.origin}
    batch.start = start.model_copy(update={"origins": origins, "placement": placement})
    batch.checked_tips[event.repo] = event.origin.staged_commit
    batch.recompute()


def _open_consultations(batch: BatchState, project: ProjectState, event: e.ConsultationsOpened) -> None:
    if not any(asked.inquiry or asked.is_extension for asked in event.consultations):
        project.judged = event.commits
    all_repos = tuple(batch.start.origins)
    for asked in event.consultations:
        project.visits[-1].consultations[asked.key] = asked
        # It starts where the work is, and may read every repository.
        worked_in = {project.crossrepo_spec.child(asked.child).repo} if asked.child else batch.worked_in
        repos = tuple(repo for repo in all_repos if repo in worked_in or not worked_in)
        subject = WorkSubject(
            id=asked.id, title=asked.title, repos=repos, reads=all_repos, area=batch.area.path
        )
        batch.consultations[asked.id] = ConsultationState(subject=subject, consultation=asked)


def _add_tasks(batch: BatchState, project: ProjectState, event: e.TasksAdded) -> None:
    if event.purpose == "follow-up":
        (task,) = event.tasks
        _insert_follow_up(batch, task, event.duties[task.id].child)
    else:
        batch.add_tasks(event.tasks, event.waves)
    if event.purpose in ("repair", "rework"):
        project.reentries += 1
    _link_children(batch, event.duties)
    batch.tips = event.tips
    batch.queue.keep_baseline()
    batch.recompute()


def _link_children(batch: BatchState, links: Mapping[str, ChildLink]) -> None:
    for id, link in links.items():
        batch.tasks[id].child_link = link


def _insert_follow_up(batch: BatchState, task: Task, child: str) -> None:
    """It comes right after the child's last task, and whatever still waits for that one waits for it too."""
    last, states = batch.crossrepo.children()[child][-1], list(batch.tasks.values())
    for state in states:
        needed = state.task.dependencies
        if last.id in needed and state.stage != "succeeded":
            state.replace_task(state.task.model_copy(update={"dependencies": (*needed, task.id)}))
    states.insert(list(batch.tasks).index(last.id) + 1, TaskState.new(task, last.wave))
    batch.tasks = {state.id: state for state in states}
    batch.waves = tuple(
        tuple(state.id for state in states if state.wave == wave) for wave in range(len(batch.waves))
    )

"""How the operator's requests change the state."""

from dataclasses import replace
from itertools import takewhile
from typing import assert_never

from taskplane.core import events as e
from taskplane.core.reducer.revisions import open_revision
from taskplane.core.state.batch import BatchState, Deadline
from taskplane.core.state.recovery import Recovery
from taskplane.core.state.task import TakeOver, TaskState
from taskplane.core.state.work_item import RETRIABLE, MergeItem, OperatorMergeState, WorkSubject
from taskplane.settings.models.config import Config
from taskplane.util.text import listed
from taskplane_supervisor.remedies import Remedy

_STOPS_AFTER_CHECKING = (None, "PHASE4_QA_STUCK", "PHASE5_REJECTED")


def apply_request(batch: BatchState, event: e.RequestEvent) -> None:
    recovery, project = batch.recovery, batch.project
    match event:
        case e.BatchStarted() | e.PlanningStarted():
            pass  # The constructor of `BatchState` takes these.
        case e.QuestionAnswered() | e.NoteAdded() | e.NoteDeleted():
            pass  # The decisions after an answer make the changes. Notes are read from the journal.
        case e.BatchPaused():
            batch.paused, batch.exempt = True, set()
        case e.BatchResumed():
            _resume(batch, event)
        case e.BatchAborted():
            batch.abort, batch.changed_since_idle = event, True
            batch.failed_actions, batch.exempt = {}, set()
            recovery.close_question(None)
            recovery.troubles.pop("disk_full", None)  # An abort waits for nothing.
        case e.BatchIntegrated():
            batch.integration, batch.integration_declined, recovery.questions = event, None, {}
        case e.SettingsChanged():
            _change_settings(batch, event.config)
        case e.AutonomyChanged():
            recovery.chosen_autonomy = event.level
        case e.RepairRequested():
            recovery.repairing = True
        case e.WorkersSteered():
            for id in event.task_ids:
                batch.tasks[id].add_message(event.text, event.time)
        case e.TaskRetried():
            _retry(batch, event)
        case e.TaskSkipped():
            _record_recovery(batch, event, "skip")
            batch.move(batch.work_item(event.task_id), "skipped", "skipped on request", event.time)
            _reopen_project(batch)
        case e.RevisionRequested():
            open_revision(batch, event)
            _exempt(batch, event.task_id)
            _reopen_project(batch)
        case e.TakeOverRequested():
            _request_take_over(batch, event)
        case e.TasksRequested():
            _add_tasks(batch, event)
        case e.TaskRejected() | e.SyncRequested():
            _open_operator_merge(batch, event)
        case e.ProjectResumed():
            _resume_project(batch, event)
        case e.OperatorAnswered():
            if project and project.question:
                project.visits[-1].replies[project.question.key], project.question = event, None
                project.changes += 1
        case _:
            assert_never(event)


def _resume(batch: BatchState, event: e.BatchResumed) -> None:
    if event.until:
        batch.deadline = Deadline(event.until)
    else:
        batch.deadline.drop_if_past(event.time)
    batch.paused, batch.failed_actions, batch.abort = False, {}, None
    batch.allow_red_base |= event.allow_red_base
    if event.no_sandbox:
        batch.config = batch.config.without_sandbox()
    if event.force:
        batch.wave_limits, batch.rate_limits = {}, {}
    batch.recovery.close_question(None)
    batch.queue.recheck_if_red()
    batch.recompute()


def _change_settings(batch: BatchState, config: Config) -> None:
    recovery, autonomy = batch.recovery, config.orchestrator.supervisor.autonomy
    recovery.troubles.pop("config_broken", None)
    if autonomy != recovery.configured_autonomy:
        recovery.configured_autonomy, recovery.chosen_autonomy = autonomy, None
    batch.config = config
    batch.queue.forget()
    batch.recompute()


def _retry(batch: BatchState, event: e.TaskRetried) -> None:
    item = batch.work_item(event.task_id)
    _record_recovery(batch, event, "start-over" if event.fresh else "restart")
    batch.queue.recheck_if_red()
    batch.move(item, "pending")
    item.retries = 0
    item.total_retries += 1
    if isinstance(item, MergeItem):
        item.remedies = []
    if isinstance(item, TaskState):
        _retry_task(item, event)
    if isinstance(item, OperatorMergeState) or item in batch.tasks_in_revision:
        _exempt(batch, item.id)
    _reopen_project(batch)
    batch.recompute()


def _retry_task(state: TaskState, event: e.TaskRetried) -> None:
    state.referral, state.starts_fresh, state.failed_on = None, False, frozenset()
    if event.fresh or event.revision:
        state.handoff.advice = None
    if event.fresh:
        state.start_over()
    intact = {step.key for step in state.task.steps} | {None}
    if revision := event.revision:
        # The last step's approval covers the whole task, so any edit of the task outdates it.
        pairs = zip(state.task.steps[:-1], revision.task.steps[:-1], strict=False)
        intact = {old.key for old, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)}
        state.replace_task(revision.task)
        state.handoff = replace(state.handoff, revision=revision, trace=None, owes_call=True)
    state.void_reviews(unless=lambda review: review.passed and review.step_key in intact)


def _request_take_over(batch: BatchState, event: e.TakeOverRequested) -> None:
    state = batch.tasks[event.task_id]
    if state.stage in RETRIABLE:
        _retry(batch, e.TaskRetried(task_id=state.id, time=event.time, by=event.by, why=event.why))
    state.take_over, state.referral = TakeOver(event), None
    _exempt(batch, state.id)


def _record_recovery(batch: BatchState, event: e.TaskRetried | e.TaskSkipped, remedy: Remedy) -> None:
    item = batch.work_item(event.task_id)
    if item.needs_operator:
        batch.recovery.history.append(
            Recovery(
                time=event.time,
                task_id=item.id,
                symptom=None,
                evidence=item.reason,
                remedy=remedy,
                by=event.by,
                why=event.why,
            )
        )


def _add_tasks(batch: BatchState, event: e.TasksRequested) -> None:
    """Afterwards it is as if their folders had been staged at the start."""
    batch.add_tasks(event.tasks, event.waves)
    for id, text in event.messages.items():
        batch.tasks[id].add_message(text, event.time)
    batch.awaiting_folders += (task.id for task in event.tasks)
    origins, layout = batch.start.origins, batch.start.placement
    staged = origins[layout.repo].model_copy(update={"staged_commit": event.staged_commit})
    layout = layout.model_copy(update={"ignored_tasks": (*layout.ignored_tasks, *event.ignored_tasks)})
    batch.start = batch.start.model_copy(
        update={"origins": origins | {layout.repo: staged}, "placement": layout}
    )
    _reopen_project(batch)
    batch.recompute()


def _open_operator_merge(batch: BatchState, request: e.OperatorMerge) -> None:
    if isinstance(request, e.SyncRequested):
        title, work, changed = f"Bring in {request.ref}", request.work, set(request.work)
    else:
        ids = [id for id in batch.tasks if id in request.removals]
        title, work = f"Take {listed(ids)} off the branch", {}
        changed = {repo for id in ids for repo in batch.code_repos(id)}
    subject = WorkSubject(
        id=request.id,
        title=title,
        repos=tuple(repo for repo in batch.start.origins if repo in changed),
        area=next(iter(batch.tasks.values())).subject.area,
    )
    batch.operator_merges[request.id] = OperatorMergeState(
        subject=subject, request=request, stage="merging", work=work
    )
    batch.queue.waiting.append(request.id)
    batch.queue.unstack(batch.withheld)
    _exempt(batch, request.id)
    _reopen_project(batch)


def _exempt(batch: BatchState, id: str) -> None:
    """Let work that the operator has just asked for run, although the batch is paused or has ended."""
    batch.exempt.add(id)
    batch.failed_actions = {}  # An earlier batch cannot be resumed, so nothing else would clear these.
    if batch.abort:  # What was stacked before the abort must not land now.
        batch.queue.forget()


def _reopen_project(batch: BatchState) -> None:
    """The operator has given the project more work, so it has not ended after all."""
    if batch.project:
        batch.project.ending = None
        batch.project.changes += 1


def _resume_project(batch: BatchState, event: e.ProjectResumed) -> None:
    project = batch.project
    assert project
    if (ending := project.ending) and ending.stop in _STOPS_AFTER_CHECKING and not ending.task_ids:
        project.restarts_checking, project.reentries = True, 0
    project.request = event.commission
    if event.outline:  # The contracts stay, as one may have changed since the spec was read.
        project.spec = event.spec
        contracts = project.crossrepo_spec.contracts
        project.crossrepo_spec = event.outline.model_copy(update={"contracts": contracts})
    _reopen_project(batch)
    batch.recompute()

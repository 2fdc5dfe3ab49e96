"""Applying the supervisor's policy: a remedy is carried out if the autonomy allows it, else asked about."""

from collections import Counter
from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.projects.coordinator import ASKS, CoordinatorQuestion
from taskplane.core.projects.request import Consultation
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane_supervisor.autonomy import allows
from taskplane_supervisor.playbooks import PLAYBOOKS
from taskplane_supervisor.policy import Incident, Prescription, costs_retry, options, prescribe
from taskplane_supervisor.remedies import Remedy

_MERGING = ("merge", "merge-longer", "wait")
_LAST_WAVES = {"skip-dependents": None, "stop-all": -1}


def react(batch: BatchState, event: e.Event) -> Iterator[e.Event]:
    match event:
        case e.TroubleSeen():
            yield from treat(batch, event.trouble)
        case e.ConfigEdited():
            yield from treat(batch, e.Trouble(symptom="config_edited", evidence="the config has changed"))
        case e.ActionFailed(symptom=str(symptom)) if not (
            batch.supervision.repairing or batch.supervision.question_about(None)
        ):
            yield from treat(batch, e.Trouble(symptom=symptom, evidence=event.reason))
        case e.QuestionAnswered():
            question = batch.supervision.questions[event.id]
            if event.text and question.task_id:
                yield e.WorkersSteered(task_ids=(question.task_id,), text=event.text, by=event.by)
            yield from _carry_out(batch, question, event.choice, event.by, event.why or f"answers {event.id}")
    if isinstance(event, e.AutonomyChanged | e.SettingsChanged | e.ConfigEdited):
        for question in [
            each
            for each in batch.supervision.questions.values()
            if allows(batch.supervision.autonomy, each.tier)
        ]:
            yield from _carry_out(batch, question, question.recommended, question.by, question.why)


def treat(batch: BatchState, trouble: e.Trouble) -> Iterator[e.Event]:
    prescription = prescribe(_incident(batch, trouble))
    if trouble.task_id not in batch.errands:
        yield from follow(batch, trouble, prescription, e.PLAYBOOK)
    elif prescription.remedy in _MERGING and prescription.tier != "operator":
        # At any autonomy, as the operator has asked for this merge.
        yield from _carry_out(batch, trouble, prescription.remedy, e.PLAYBOOK, prescription.why)
    else:  # It has no worker to go back to.
        cause: e.HoldCause = PLAYBOOKS[trouble.symptom].hold or "error"
        yield e.TaskHeld(task_id=trouble.task_id, cause=cause, reason=trouble.evidence)


def follow(batch: BatchState, trouble: e.Trouble, prescription: Prescription, by: str) -> Iterator[e.Event]:
    if allows(batch.supervision.autonomy, prescription.tier):
        yield from _carry_out(batch, trouble, prescription.remedy, by, prescription.why)
        return
    if trouble.task_id and batch.is_hands_off:
        yield from _carry_out(batch, trouble, "fail", by, f"{prescription.why}; nobody is asked")
        return
    cause: e.HoldCause = PLAYBOOKS[trouble.symptom].hold or "approval"
    if trouble.task_id:
        yield e.TaskHeld(task_id=trouble.task_id, cause=cause, reason=trouble.evidence)
    yield e.QuestionAsked(
        **trouble.facts(),
        id=f"Q{batch.supervision.asked + 1}",
        recommended=prescription.remedy,
        tier=prescription.tier,
        options=options(trouble.place, prescription.remedy),
        by=by,
        why=prescription.why,
    )
    ends_batch = batch.config.orchestrator.failure.on_merge_failure == "abort" and not batch.abort
    if ends_batch and cause == "conflict" and prescription.tier != "safe":
        reason = f"the conflict of {trouble.task_id} is unresolved (onMergeFailure)"
        yield e.BatchAborted(reason=reason, by=e.PLAYBOOK)


def _incident(batch: BatchState, trouble: e.Trouble) -> Incident:
    if trouble.task_id is None:
        return Incident(trouble.symptom, trouble.place, treated=Counter(batch.supervision.repairs))
    state, most = batch.state_of(trouble.task_id), batch.config.orchestrator.failure.max_retries
    return Incident(
        trouble.symptom,
        trouble.place,
        has_retries=state.retries < most,
        may_guide=most > 0 and all(each.remedy != "guide" for each in state.remedies),
        treated=Counter(each.symptom for each in state.remedies),
        has_coordinator=batch.is_hands_off,
    )


def _carry_out(batch: BatchState, trouble: e.Trouble, remedy: Remedy, by: str, why: str) -> Iterator[e.Event]:
    """What a remedy does beside the events here, the state takes from `RemedyChosen` itself."""
    chosen = e.RemedyChosen(**trouble.facts(), remedy=remedy, by=by, why=why)
    yield chosen
    if trouble.task_id:
        yield from _move_task(batch, batch.state_of(trouble.task_id), chosen)
    elif remedy == "reload":
        yield e.SettingsChanged(config=batch.supervision.edited_config, by=by)


def _move_task(batch: BatchState, state: TaskState, chosen: e.RemedyChosen) -> Iterator[e.Event]:
    id, reason = state.task.id, chosen.evidence
    match chosen.remedy:
        case "guide" | "consult":
            yield e.TaskRequeued(task_id=id, reason=f"goes to the supervisor: {reason}", cost="nothing")
        case "refer":
            yield e.TaskRequeued(task_id=id, reason=f"waits for the coordinator: {reason}", cost="nothing")
            yield _to_coordinator(batch, state, reason.removeprefix(ASKS))
        case "add-segment":
            yield e.TaskRequeued(task_id=id, reason=f"gets another segment: {reason}", cost="nothing")
        case remedy if remedy in _MERGING and chosen.place == "merge":
            goes_on = state.errand and state.conflicts  # With what the merger has resolved so far.
            if state.stage != "merging" or (state.resolution and not goes_on):
                yield e.MergeRequeued(task_id=id)
        case "restart" | "start-over" | "wait":
            failed = costs_retry(chosen.symptom) and chosen.symptom != "question"
            yield e.TaskRequeued(task_id=id, reason=reason, cost="retry" if failed else "loss")
        case "skip":
            yield e.TaskSkipped(task_id=id, by=chosen.by, why=chosen.why)
        case "fail":
            stops = batch.config.orchestrator.failure.on_task_failure
            last_wave = None if batch.outline.children else _LAST_WAVES.get(stops, state.wave)
            advice = f"\nThe supervisor's diagnosis: {state.advice.cause}" if state.advice else ""
            yield e.TaskFailed(task_id=id, reason=reason + advice, last_wave=last_wave)


def _to_coordinator(batch: BatchState, state: TaskState, question: str) -> e.ConsultationsOpened:
    assert batch.project
    task, id = state.task, batch.consultation_id(e.COORDINATOR)
    child = state.duty.child if state.duty else ""
    asked = Consultation(
        id=id,
        key=id,
        role=e.COORDINATOR,
        goal="settle",
        title=f"Answer a question of {task.id}",
        matter={
            "The spec": batch.project.spec,
            f"What the worker of {task.id} ({task.title}) asks": question,
        },
        language=batch.project.commission.language,
        child=child,
        inquiry=CoordinatorQuestion(question=question, child=child, task_id=task.id),
    )
    return e.ConsultationsOpened(key=id, consultations=(asked,), commits=batch.commits)

"""Describes each event in one line."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from taskplane.core import events as e
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer
from taskplane.core.models.check_results import failures
from taskplane.core.projects.request import Consultation, Handover
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.clock import format_timestamp
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, dollars, duration, listed
from taskplane.views.crossrepo_status import handover_remarks
from taskplane.views.project_status import phase_name
from taskplane_supervisor.playbooks import PLAYBOOKS


@dataclass(frozen=True)
class _Minor:
    """The line of an event that is shown only on request. Without a text, the event's type is shown."""

    text: str = ""


def event_line(event: e.Event, *, minor: bool = False) -> str | None:
    text = describe_event(event, minor=minor)
    return text and f"{datetime.fromtimestamp(event.time / 1000):%H:%M:%S} {text}"


def describe_event(event: e.Event, *, minor: bool = False) -> str | None:
    """Describe the event in one line. A minor event gives None, unless `minor` is set."""
    text = _describe(event)
    if isinstance(text, _Minor):
        if not minor:
            return None
        text = text.text or event.type.replace("_", " ")
    if not text:
        return None
    id = event.task_id if isinstance(event, e.TaskEvent | e.Trouble | e.NoteAdded) else None
    subject = f"{id} " if id else ""
    return f"{subject}{text.splitlines()[0]}{_attribution(event)}"


def _deadline_note(time: int | None) -> str:
    return f"; nothing new starts after {format_timestamp(time)}" if time else ""


def _attribution(event: e.Event) -> str:
    """Say who caused the event and why. The operator is named only together with a reason."""
    if not isinstance(event, e.Signed) or (event.by == e.OPERATOR and not event.why):
        return ""
    why = " ".join(event.why.split())
    return f" (by {event.by}: {why})" if why else f" (by {event.by})"


def _describe(event: e.Event) -> str | _Minor:
    """Look up the text of an event. The match is exhaustive, so mypy reports a new event without a case."""
    match event:
        # Requests from the operator.
        case e.BatchStarted() | e.PlanningStarted():
            if asked := event.project:
                phases = (f"{stage} (skipped)" if asked.skips(stage) else stage for stage in asked.stages)
                return f"Project {asked.slug} started as {event.batch_id}: {', '.join(phases)}"
            size = f"{counted(len(event.tasks), 'task')} in {counted(len(event.waves), 'wave')}"
            return f"Batch {event.batch_id} started: {size}{_deadline_note(event.overrides.until)}"
        case e.SettingsChanged():
            return "The changed config now applies"
        case e.BatchPaused():
            return "Pausing once the running calls end"
        case e.BatchResumed():
            return f"Resumed{_deadline_note(event.until)}"
        case e.BatchAborted():
            return f"Aborting: {event.reason}" if event.reason else "Aborting"
        case e.BatchIntegrated():
            targets = [f"{branch}{in_repo(repo)}" for repo, branch in event.into.items()]
            return f"Integrated into {listed(targets)}"
        case e.TaskRetried():
            return "will be retried " + ("from scratch" if event.fresh else "from its saved work")
        case e.TaskSkipped():
            return "is skipped"
        case e.TaskRejected():
            return f"is rejected, and {event.id} is to take it off the branch: {event.reason}"
        case e.RevisionRequested():
            return f"will be revised: {event.text}"
        case e.TakeOverRequested():
            return _Minor("is to be taken over")
        case e.TakenOver():
            return "is taken over by the operator"
        case e.HandedBack():
            return "is handed back"
        case e.WorkSummarized():
            return _Minor(f"has a summary: {event.summary}")
        case e.SyncRequested():
            return f"Merging {event.ref} into the orch branch, as {event.id}"
        case e.WorkersSteered():
            text = f"A message for {listed(event.task_ids)}: {event.text}"
            return _Minor(text) if event.by == e.COORDINATOR else text  # It would repeat `QuestionSettled`.
        case e.AutonomyChanged():
            return f"The autonomy is now {event.level}"
        case e.OperatorAnswered():
            return f"{event.id} is answered: {event.text or event.choice}"
        case e.QuestionAnswered():
            return _Minor(f"{event.id} is answered: {event.choice}")
        case e.RepairRequested():
            return _Minor(f"To be repaired: {'; '.join(event.findings)}")
        case e.NoteAdded() | e.NoteReported():
            return _Minor(f"noted, as {event.kind}: {event.text}")
        case e.ProjectResumed() | e.NoteDeleted():
            return _Minor()

        # The core's decisions.
        case e.TaskAssigned():
            return _assignment(event)
        case e.TaskRequeued():
            return event.reason if event.cost == "nothing" else f"will start again: {event.reason}"
        case e.TaskFailed():
            return f"failed: {event.reason}"
        case e.TaskHeld():
            return f"is held: {event.reason}"
        case e.SuiteReviewRequested():
            return f"needs a review of its changes to {listed(list(event.edits))}; {event.reason}"
        case e.TaskLanded():
            return f"landed{in_repo(listed(event.repos))}" + ("" if event.verified else ", unverified")
        case e.WaveEnded():
            parts = {"landed": event.landed, "did not land": event.not_landed}
            outcome = "; ".join(f"{listed(ids)} {what}" for what, ids in parts.items() if ids)
            return f"Wave {event.number} of {event.total} has ended: {outcome}"
        case e.RevisionDropped():
            return "stays as it had landed, without the revision"
        case e.WorkTakenOff():
            return "is off the branch"
        case e.RemedyChosen():
            text = f"{event.symptom.replace('_', ' ')}, remedy: {event.remedy}"
            # For most playbooks, the next event says what happens.
            return text if event.by != e.PLAYBOOK or PLAYBOOKS[event.symptom].is_narrated else _Minor(text)
        case e.QuestionAsked():
            return _Minor(f"question {event.id}: {', '.join(event.options)}?")
        case e.QuestionSettled(inquiry=inquiry):
            how = "Answered from the spec" if event.quote else "Assumed"
            return f"{how}, for {inquiry.child or inquiry.task_id}: {one_line(event.answer)}"
        case e.ContractChanged(contract=contract):
            whose = f"{contract.name}, of {listed(contract.parties)},"
            return f"The contract {whose} is now version {contract.version}: {one_line(event.summary)}"
        case e.MergeRejected() | e.MergeRequeued() | e.StackAccepted():
            return _Minor()

        # Reports from lanes and hosts.
        case e.AgentAwaited():
            return f"waits, as {event.agent} {e.WAIT_PHRASES[event.cause]} {format_timestamp(event.until)}"
        case e.NodeAwaited():
            return f"waits for {event.why}"
        case e.LanePlaced():
            return f"runs on the node {event.node}"
        case e.LateWorkSaved():
            return f"note: {event}"
        case e.Remarked():
            return f"note: {event.text}"
        case e.MessageDelivered():
            return f"has received your message {event.number}"
        case e.ReviewEnded(review=review):
            return "; ".join([f"{review.subject}: {review.outcome}", *(ran.gist for ran in review.results)])
        case e.ExtensionReported(advisory=result) | e.ExtensionRan(advisory=result):
            return f"{'Warning: the extension' if result.has_failed else 'Extension'} {result}"
        case e.AnswerGiven():
            text = f"answers: {event.answer.gist}"
            return _Minor(text) if isinstance(event.answer, CoordinatorAnswer) else text
        case e.AdviceGiven(advice=advice):
            return _Minor(f"advice: {advice.approach or advice.cause}")
        case e.TrialBegan():
            return _Minor("has commands run on its work")
        case e.CallStarted():
            return _Minor(f"{event.role} call of {event.agent} started")
        case e.CallProgressed():
            return _Minor(f"call has used {counted(event.tool_calls, 'tool')}")
        case e.CallEnded():
            cost = dollars(event.cost_usd) if event.priced else "unknown"
            call = f"{event.role} call of {event.agent}"
            return _Minor(f"{call} ended after {event.seconds:.0f} s, cost {cost}")
        case e.BoxesCounted():
            return _Minor(f"has {event.ticked} of {event.total} checklist items ticked")
        case e.AttemptEnded():
            return _Minor(f"attempt {event.attempt} {event.outcome.replace('_', ' ')}")
        case e.AttemptBegan() | e.TurnBegan() | e.TurnEnded() | e.SegmentRequested():
            return _Minor()

        # The engine's results.
        case e.WorkSaved():
            return f"has its work saved on {event.branch}{in_repo(listed(list(event.work)))}"
        case e.BaselineChecked():
            branch, red = "base" if event.is_base else "orch branch", failures(event.results)
            text = f"Checks fail on the {branch}: {'; '.join(red)}"
            return text if red else _Minor(f"Checks pass on the {branch}")
        case e.EarlyBaseMerged(base=base):
            how = "can start on" if base.commits else "waits, as the branch conflicts with"
            return _Minor(f"{how} the work of {listed(list(base.works))}")
        case e.StackBuilt():
            stacked = listed([candidate.task_id for candidate in event.candidates])
            return _Minor(f"Stacked for merging: {stacked or 'nothing'}")
        case e.StackChecked():
            return _Minor(f"and the stack below it: {'; '.join(failures(event.results)) or 'green'}")
        case e.OldTestsChecked():
            return _Minor(f"with the earlier tests: {'; '.join(failures(event.results)) or 'green'}")
        case e.IntegrationDeclined():
            return f"Not integrated: {event.reason}"
        case e.ActionFailed():
            return f"{'Git failed' if event.symptom else 'Pausing'}: {event.reason}"
        case e.Repaired():
            return f"Repaired: {'; '.join(event.mended)}" if event.mended else _Minor()
        case e.Notified():
            return f"Warning: {event.error}" if event.error else _Minor()
        case e.ConfigEdited():
            return f"Warning: {'; '.join(event.warnings)}" if event.warnings else _Minor()
        case e.TroubleSeen(trouble=trouble):
            return f"Warning, {trouble.symptom.replace('_', ' ')}: {trouble.evidence}"
        case e.TroubleOver():
            return f"No longer: {event.symptom.replace('_', ' ')}"
        case e.EngineRestarted():
            return "The engine had died, and was restarted"
        case e.MachineSlept():
            return f"The machine slept for {duration((event.end - event.start) / 1000)}"
        case e.DeadlineReached():
            return f"It is past {format_timestamp(event.until)}, so nothing new starts"
        case e.BatchRested():
            return _Minor(f"The batch is idle: {event.phase}")
        case e.BranchesMoved() | e.FoldersAdded() | e.StackLanded():
            return _Minor()

        # Steps of a project's workflow.
        case e.PhaseStarted():
            text = f"{phase_name(event.stage)} is next; pausing" if event.pause else phase_name(event.stage)
            return f"{text} ({before})" if (before := event.why or event.outcome) else text
        case e.WorkspaceSurveyed():
            return f"The workspace has {listed([child.name for child in event.found])}"
        case e.RepositoryAdded():
            return f"The repository {event.repo} is added to the workspace"
        case e.SpecDrafted() | e.SpecReviewed():
            if not event.faults:
                return _Minor()
            return f"The spec's draft has {counted(len(event.faults), 'fault')}: {' '.join(event.faults[:3])}"
        case e.ConsultationsOpened():
            return _consultations(event.consultations)
        case e.OperatorAsked():
            return _Minor(f"question {event.id}: {event.question}")
        case e.PlanWritten():
            return f"The plan is written, with {listed(event.task_ids)}"
        case e.ExecutionChosen():
            return f"The tasks run in {event.why}"
        case e.TasksAdded(purpose="follow-up"):
            added = [f"{id} for {link.child}" for id, link in event.duties.items()]
            return f"Added the follow-up {listed(added)}, which was tested on an earlier contract"
        case e.TasksAdded() | e.TasksRequested():
            return f"Added {listed([f'{task.id} ({task.title})' for task in event.tasks], most=4)}"
        case e.ChildrenReplanned():
            passed = [link.child for link in event.duties.values() if not link.refusal]
            return f"A new plan has passed its check for {listed(passed)}" if passed else _Minor()
        case e.EvidenceGathered():
            return f"Checks on {'the base' if event.is_base else 'the work'}: {event.evidence}"
        case e.ChildHandedOver():
            return _handover(event.handover)
        case e.ProjectEnded():
            return f"{event.stop or 'The project is complete'}: {event.outcome}"
        case e.SpecRead() | e.ContractsWritten() | e.IdsReserved():
            return _Minor()
        case _:
            assert_never(event)


def _assignment(event: e.TaskAssigned) -> str:
    match event.role:
        case "consultant":
            return f"started in lane {event.lane}"
        case "merger":
            return f"has a conflict; the merger starts in lane {event.lane}"
        case "reviewer" | "supervisor":
            return f"is with the {event.role} agent, in lane {event.lane}"
    attempt = f", attempt {event.attempt}" if event.attempt > 1 else ""
    where = in_repo(listed(event.repos))
    early = f", on the unchecked work of {listed(event.builds_on)}" if event.builds_on else ""
    return f"started in lane {event.lane}{attempt}{early}" + (f", to work{where}" if where else "")


def _consultations(opened: Sequence[Consultation]) -> str | _Minor:
    # A worker's question is shown in its task's own line.
    questions = [asked.inquiry for asked in opened if asked.inquiry and not asked.inquiry.task_id]
    if not questions:
        return _Minor(f"To be asked: {listed([asked.id for asked in opened])}")
    lines = (f"The planner of {q.child} asks the coordinator: {one_line(q.question)}" for q in questions)
    return " ".join(lines)


def _handover(handover: Handover) -> str:
    facts = (
        handover.commit and f"branch {handover.branch}",
        handover.worktree and f"staged in {handover.worktree}",
        handover.url and f"draft {handover.url}",
        *handover_remarks(handover),
        handover.error,
    )
    first_lines = (fact.partition("\n")[0] for fact in facts if fact)
    return f"{handover.child} is {'not ' if handover.error else ''}delivered: {'; '.join(first_lines)}"

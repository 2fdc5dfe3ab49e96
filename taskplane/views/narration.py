"""An event in one line of words."""

from datetime import datetime

from taskplane.core import events as e
from taskplane.core.models.check_results import failures
from taskplane.core.projects.coordinator import CoordinatorAnswer
from taskplane.core.projects.request import Handover, ProjectRequest
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.clock import shown
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, dollars, duration, listed
from taskplane.views.children import handover_remarks
from taskplane.views.project_status import phase_name
from taskplane_supervisor.playbooks import PLAYBOOKS


def event_line(event: e.Event, *, minor: bool = False) -> str | None:
    words = event_words(event, minor=minor)
    return words and f"{datetime.fromtimestamp(event.time / 1000):%H:%M:%S} {words}"


def event_words(event: e.Event, *, minor: bool = False) -> str | None:
    """None for a minor event, unless those are asked for."""
    if _is_told_otherwise(event) and not minor:
        return None
    words = _children(event) or _project(event) or _milestone(event) or _task_milestone(event)
    words = words or _recovery(event)
    words = words or (_detail(event) if minor else None)
    if not words:
        return None
    id = event.task_id if isinstance(event, e.TaskEvent | e.Trouble | e.NoteAdded) else None
    subject = f"{id} " if id else ""
    return f"{subject}{words.splitlines()[0]}{_signature(event)}"


def waiting_words(agent: str, cause: e.WaitCause, until: int) -> str:
    why = "has lost the network" if cause == "network" else "is rate-limited"
    return f"waits until {shown(until)}, as {agent} {why}"


def _until(time: int | None) -> str:
    return f"; nothing new starts after {shown(time)}" if time else ""


def _is_told_otherwise(event: e.Event) -> bool:
    """The coordinator's answer and its messages repeat what it has settled."""
    if isinstance(event, e.AnswerGiven):
        return isinstance(event.answer, CoordinatorAnswer)
    return isinstance(event, e.WorkersSteered) and event.by == e.COORDINATOR


def _signature(event: e.Event) -> str:
    if not isinstance(event, e.Signed) or (event.by == e.OPERATOR and not event.why):
        return ""
    return f" ({': '.join(filter(None, [f'by {event.by}', ' '.join(event.why.split())]))})"


def _children(event: e.Event) -> str | None:
    match event:
        case e.WorkspaceSurveyed():
            return f"The workspace has {listed([each.name for each in event.found])}"
        case e.SpecDrafted() | e.SpecReviewed() if event.faults:
            return f"The spec's draft has {counted(len(event.faults), 'fault')}: {' '.join(event.faults[:3])}"
        # Of a worker's question, its task tells.
        case e.ConsultationsOpened() if asked := [
            each.inquiry for each in event.consultations if each.inquiry and not each.inquiry.task_id
        ]:
            return " ".join(
                f"The planner of {each.child} asks the coordinator: {one_line(each.question)}"
                for each in asked
            )
        case e.QuestionSettled(inquiry=inquiry):
            how = "Answered from the spec" if event.quote else "Assumed"
            return f"{how}, for {inquiry.child or inquiry.task_id}: {one_line(event.answer)}"
        case e.ContractChanged(contract=contract):
            whose = f"{contract.name}, of {listed(contract.parties)},"
            return f"The contract {whose} is now version {contract.version}: {one_line(event.summary)}"
        case e.TasksAdded(purpose="follow-up"):
            added = [f"{id} for {duty.child}" for id, duty in event.duties.items()]
            return f"Added the follow-up {listed(added)}, which was tested on an earlier contract"
        case e.ChildrenReplanned() if passed := [
            each.child for each in event.duties.values() if not each.refusal
        ]:
            return f"A new plan has passed its check for {listed(passed)}"
        case e.ExtensionRan(advisory=advisory) | e.ExtensionReported(advisory=advisory):
            return f"{'Warning: the extension' if advisory.has_failed else 'Extension'} {advisory}"
        case e.ChildHandedOver():
            return _handover(event.handover)
    return None


def _handover(handover: Handover) -> str:
    facts = [f"branch {handover.branch}"] * bool(handover.commit)
    facts += [f"staged in {handover.worktree}"] * bool(handover.worktree)
    facts += [f"draft {handover.url}"] * bool(handover.url)
    facts += filter(None, [*handover_remarks(handover), handover.error])
    firsts = (each.partition("\n")[0] for each in facts)
    return f"{handover.child} is {'not ' * bool(handover.error)}handed over: {'; '.join(firsts)}"


def _project(event: e.Event) -> str | None:
    match event:
        case e.RunStarted(project=ProjectRequest() as asked):
            phases = (f"{stage}{' (skipped)' * asked.skips(stage)}" for stage in asked.stages)
            return f"Project {asked.slug} started as {event.batch_id}: {', '.join(phases)}"
        case e.PhaseStarted():
            before = event.why or event.outcome
            return f"{phase_name(event.stage)}{' is next; pausing' * event.pause}" + (
                before and f" ({before})"
            )
        case e.PlanWritten():
            return f"The plan is written, with {listed(event.task_ids)}"
        case e.ExecutionChosen():
            return f"Execution as {event.execution}: {event.why}"
        case e.TasksAdded() | e.TasksRequested():
            return f"Added {listed([f'{task.id} ({task.title})' for task in event.tasks], most=4)}"
        case e.EvidenceGathered():
            return f"Checks on {'the base' if event.is_base else 'the work'}: {event.evidence}"
        case e.TaskAssigned(role="consultant"):
            return f"is asked, in lane {event.lane}"
        case e.AnswerGiven():
            return f"answers: {event.answer.gist}"
        case e.OperatorAnswered():
            return f"{event.id} is answered: {event.text or event.choice}"
        case e.ProjectEnded():
            return f"{event.stop or 'The project is complete'}: {event.outcome}"
    return None


def _milestone(event: e.Event) -> str | None:
    match event:
        case e.BatchStarted():
            size = f"{counted(len(event.tasks), 'task')} in {counted(len(event.waves), 'wave')}"
            return f"Batch {event.batch_id} started: {size}{_until(event.overrides.until)}"
        case e.SettingsChanged():
            return "The changed config now applies"
        case e.BatchPaused():
            return "Pausing once the running calls end"
        case e.BatchResumed():
            return f"Resumed{_until(event.until)}"
        case e.DeadlineReached():
            return f"It is past {shown(event.until)}, so nothing new starts"
        case e.MachineSlept():
            return f"The machine slept for {duration((event.end - event.start) / 1000)}"
        case e.BatchAborted():
            return f"Aborting: {event.reason}" if event.reason else "Aborting"
        case e.BaselineChecked() if red := failures(event.results):
            return f"The {'base' if event.is_base else 'orch branch'} is red: {'; '.join(red)}"
        case e.IntegrationDeclined():
            return f"Not integrated: {event.reason}"
        case e.BatchIntegrated():
            return (
                f"Integrated into {listed([f'{name}{in_repo(repo)}' for repo, name in event.into.items()])}"
            )
        case e.ActionFailed():
            return f"{'Git failed' if event.symptom else 'Pausing'}: {event.reason}"
        case e.SyncRequested():
            return f"{event.id} is to bring in {event.ref}"
        case e.WorkersSteered():
            return f"A message for {listed(event.task_ids)}: {event.text}"
    return None


def _task_milestone(event: e.Event) -> str | None:
    match event:
        case e.TaskAssigned(role="merger"):
            return f"has a conflict; the merger starts in lane {event.lane}"
        case e.SuiteReviewRequested():
            return f"needs a review of its changes to {listed(list(event.edits))}; {event.reason}"
        case e.TaskAssigned(role="reviewer"):
            return f"is with the reviewer, in lane {event.lane}"
        case e.TaskAssigned(role="supervisor"):
            return f"is with the supervisor, in lane {event.lane}"
        case e.TaskAssigned():
            where = in_repo(listed(event.repos))
            attempt = f", attempt {event.attempt}" if event.attempt > 1 else ""
            return f"started in lane {event.lane}{attempt}" + (where and f", to work{where}")
        case e.TaskRequeued(cost="nothing"):
            return event.reason
        case e.TaskRequeued():
            return f"will start again: {event.reason}"
        case e.AgentAwaited():
            return waiting_words(event.agent, event.cause, event.until)
        case e.NodeAwaited():
            return f"waits for {event.why}"
        case e.LanePlaced():
            return f"runs on the node {event.node}"
        case e.LateWorkSaved():
            return f"note: {event}"
        case e.ReviewEnded(review=review):
            ran = (each.gist for each in review.results)
            return "; ".join([f"{review.subject}: {review.outcome}", *ran])
        case e.MessageDelivered():
            return f"has had message {event.number}"
        case e.Remarked():
            return f"note: {event.text}"
        case e.TaskFailed():
            return f"failed: {event.reason}"
        case e.TaskHeld():
            return f"is held: {event.reason}"
        case e.TaskRetried():
            return "will be retried " + ("from scratch" if event.fresh else "from its saved work")
        case e.TaskSkipped():
            return "is skipped"
        case e.TaskRejected():
            return f"is rejected, and {event.id} is to take it off the branch: {event.reason}"
        case e.WorkTakenOff():
            return "is off the branch"
        case e.WorkSaved():
            return f"has its work saved on {event.branch}{in_repo(listed(list(event.work)))}"
        case e.TaskLanded():
            return f"landed{in_repo(listed(event.repos))}" + ("" if event.verified else ", unverified")
    return None


def _recovery(event: e.Event) -> str | None:
    match event:
        case e.AutonomyChanged():
            return f"The autonomy is now {event.level}"
        case e.TroubleSeen(trouble=trouble):
            return f"Warning, {trouble.symptom.replace('_', ' ')}: {trouble.evidence}"
        case e.ConfigEdited() if event.warnings:
            return f"Warning: {'; '.join(event.warnings)}"
        case e.TroubleOver():
            return f"No longer: {event.symptom.replace('_', ' ')}"
        case e.Repaired() if event.mended:
            return f"Repaired: {'; '.join(event.mended)}"
        case e.Notified() if event.error:
            return f"Warning: {event.error}"
        # Of a playbook's other remedies, the next event tells.
        case e.RemedyChosen() if event.by != e.PLAYBOOK or PLAYBOOKS[event.symptom].is_narrated:
            return _detail(event)
    return None


def _detail(event: e.Event) -> str:
    match event:
        case e.RemedyChosen():
            return f"{event.symptom.replace('_', ' ')}, remedy: {event.remedy}"
        case e.QuestionAsked():
            return f"question {event.id}: {', '.join(event.options)}?"
        case e.OperatorAsked():
            return f"question {event.id}: {event.question}"
        case e.ConsultationsOpened():
            return f"To be asked: {listed([each.id for each in event.consultations])}"
        case e.TrialBegan():
            return "has commands run on its work"
        case e.QuestionAnswered():
            return f"{event.id} is answered: {event.choice}"
        case e.AdviceGiven(advice=advice):
            return f"advice: {advice.approach or advice.cause}"
        case e.NoteAdded() | e.NoteReported():
            return f"noted, as {event.kind}: {event.text}"
        case e.RepairRequested():
            return f"To be repaired: {'; '.join(event.findings)}"
        case e.CallStarted():
            return f"{event.role} call of {event.agent} started"
        case e.CallProgressed():
            return f"call has used {counted(event.tool_calls, 'tool')}"
        case e.CallEnded():
            cost = dollars(event.cost_usd) if event.priced else "unknown"
            return f"{event.role} call of {event.agent} ended after {event.seconds:.0f} s, cost {cost}"
        case e.BoxesCounted():
            return f"has {event.ticked} of {event.total} boxes ticked"
        case e.AttemptEnded():
            return f"attempt {event.attempt} {event.outcome.replace('_', ' ')}"
        case e.StackBuilt():
            return f"Stacked for merging: {listed([each.task_id for each in event.candidates]) or 'nothing'}"
        case e.BaselineChecked():
            return f"The {'base' if event.is_base else 'orch branch'} is green"
        case e.StackChecked():
            red = failures(event.results)
            return f"and the stack below it: {'; '.join(red) or 'green'}"
        case e.OldTestsChecked():
            return f"with the earlier tests: {'; '.join(failures(event.results)) or 'green'}"
        case e.BatchRested():
            return f"The batch rests: {event.phase}"
    return event.type.replace("_", " ")

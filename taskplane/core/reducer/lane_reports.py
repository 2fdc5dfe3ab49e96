"""How the reports of a lane's runner and its host change the state."""

from dataclasses import replace
from typing import assert_never

from taskplane.core import events as e
from taskplane.core.models.reviews import Review
from taskplane.core.state.batch import BatchState
from taskplane.core.state.notifications import Notice
from taskplane.core.state.task import SuiteReviewState, TaskState, WorkerHandoff
from taskplane.core.state.work_item import CallState, MergeProgress, WorkItem


def apply_report(batch: BatchState, report: e.LaneReport) -> None:
    id, item = report.task_id, batch.work_item(report.task_id)
    attempt = item.last_attempt
    attempt.offset = report.offset or attempt.offset
    # What another role reports does not concern the next worker, so it goes to a handoff that is dropped.
    handoff = batch.tasks[id].handoff if attempt.role == "worker" else WorkerHandoff()
    match report:
        case e.TrialBegan() | e.NoteReported():
            pass  # The runner reads the first after a crash. Notes are read from the journal.
        case e.AttemptBegan():
            attempt.has_begun = True
            batch.lane_sandboxes[attempt.lane] = report.sandbox
        case e.AgentAwaited():
            _end_wait(item, report.time)
            attempt.waiting, batch.has_waited = report, True
        case e.CallStarted():
            _end_wait(item, report.time)
            item.calls.append(CallState(report, item.sleeps))
            handoff.owes_call |= report.role == "worker"
        case e.CallProgressed():
            _update_cost(batch, item.calls[-1], report)
        case e.CallEnded():
            _end_call(batch, item, report)
            if report.role == "worker":
                handoff.trace = report.trace or handoff.trace
        case e.TurnBegan():
            handoff.not_due = report.later
        case e.TurnEnded():
            handoff.owes_call, handoff.findings = False, ()
        case e.Remarked():
            item.remarks[report.text] = report.kind
            if report.advice:
                handoff.findings += (f"{report.text} {report.advice}",)
        case e.MessageDelivered():
            messages, index = batch.tasks[id].messages, report.number - 1
            messages[index] = messages[index].model_copy(update={"delivered_at": report.time})
        case e.WorkSummarized():
            (batch.tasks[id].open_revision or batch.tasks[id]).summary = report.summary
        case e.TakenOver():
            if take_over := batch.tasks[id].take_over:
                take_over.has_begun = True
        case e.HandedBack():
            batch.tasks[id].take_over = None
        case e.SegmentRequested():
            batch.tasks[id].wanted_segment = report
        case e.ReviewEnded():
            _add_review(batch.tasks[id], report.review)
        case e.ExtensionReported():
            assert batch.project
            handoff.extensions_run += (report.advisory.name,)
            batch.project.extension_results.append(report.advisory)
            batch.project.changes += 1
        case e.AdviceGiven():
            state = batch.tasks[id]
            # The trace goes, as the old conversation is what went wrong.
            state.handoff = replace(state.handoff, advice=report.advice, owes_call=True, trace=None)
        case e.AnswerGiven():
            batch.consultations[id].answer = report.answer
        case e.AttemptEnded():
            _end_attempt(batch, item, report)
        case _:
            assert_never(report)


def apply_host_event(batch: BatchState, event: e.HostEvent) -> None:
    item = batch.work_item(event.task_id)
    attempt = item.last_attempt
    match event:
        case e.BoxesCounted():
            batch.tasks[item.id].boxes = event
        case e.NodeAwaited():
            attempt.awaits_node = event.why
        case e.LanePlaced():
            attempt.awaits_node, attempt.node = None, event.node
            if attempt.lane:
                batch.lane_placements[attempt.lane] = event
        case e.LateWorkSaved():
            item.late_work.append(event)
            item.remarks[str(event)] = "late"
        case _:
            assert_never(event)


def _end_wait(item: WorkItem, time: int) -> None:
    item.waited_ms += item.wait_ms(time)
    item.last_attempt.waiting = None


def _update_cost(batch: BatchState, call: CallState, figures: e.CallFigures) -> None:
    batch.spent_usd += figures.cost_usd - (call.figures.cost_usd if call.figures else 0)
    call.figures = figures


def _end_call(batch: BatchState, item: WorkItem, ending: e.CallEnded) -> None:
    call = item.calls[-1]
    _update_cost(batch, call, ending)
    call.running = False
    key, reset = e.limit_key(ending.agent, ending.limited_model), ending.usage_resets_at
    if ending.retry_at is not None:
        batch.rate_limits[key] = max(ending.retry_at, batch.rate_limits.get(key, 0))
    if reset and batch.notifications.is_new_limit(key, reset, ending.time):
        model = f" for {ending.limited_model}" if ending.limited_model else ""
        text = f"{ending.agent} has reached a usage limit{model}, which resets at"
        batch.notify(Notice("attention", text, reset, is_limit=True))
    if ending.usage and not ending.priced and batch.task_budget_left(item) is not None:
        _warn_of_unknown_price(batch, ending.agent)


def _warn_of_unknown_price(batch: BatchState, agent: str) -> None:
    """An agent may choose its own model, so the start of the batch could not say this."""
    if agent not in batch.notifications.unpriced_agents:
        batch.notifications.unpriced_agents.add(agent)
        batch.notify(Notice("attention", f"no price is known for {agent}'s model, so no budget limits it"))


def _add_review(state: TaskState, review: Review) -> None:
    state.reviews.append(review)
    state.all_reviews.append(review)
    if review.kind == "suite":
        state.suite.verdict = review.verdict
    else:
        state.handoff.extensions_run = ()
        state.handoff.owes_call |= review.verdict is not None and not review.passed


def _end_attempt(batch: BatchState, item: WorkItem, ending: e.AttemptEnded) -> None:
    attempt = item.last_attempt
    _end_wait(item, ending.time)
    attempt.awaits_node, attempt.released_at = None, ending.time
    item.lane_ms += item.attempt_ms(ending.time)
    if item.calls and (call := item.calls[-1]).running:
        call.running, call.cut_at = False, ending.time
    if attempt.lane:
        del batch.lanes[attempt.lane]
        if ending.outcome == "lost_node":
            batch.lane_placements.pop(attempt.lane, None)
    if ending.outcome == "stopped":  # As by `--until`, which would stop the next attempt too.
        batch.exempt.discard(item.id)

    match attempt.role:
        case "worker":
            _end_work(batch, batch.tasks[item.id], ending)
        case "merger":
            _end_merge(batch.merge_item(item.id).merge, ending)
        case "reviewer":
            _end_suite_review(batch.tasks[item.id].suite)
        case "consultant" if batch.consultations[item.id].answer:
            batch.move(item, "succeeded", ended_at=ending.time)  # The answer counts, whatever the outcome.


def _end_work(batch: BatchState, state: TaskState, ending: e.AttemptEnded) -> None:
    handoff, flags, is_finished = state.handoff, ending.flags, ending.outcome == "finished"
    if flags.blames_node and (node := ending.node or state.last_attempt.node):
        state.failed_on |= {node}
    if ending.commits:
        state.work, state.starts_fresh, handoff.lost = ending.commits, False, ending.lost
        if is_finished or flags.warns_worker:
            handoff.crash = ending.reason
        elif ending.outcome == "segment_wanted":  # This is cleared if the segment is granted.
            handoff.crash = f"{ending.reason}\nThat was declined, so do without it."
    was_in_review = bool(state.calls) and state.calls[-1].start.role in ("reviewer", "tester")
    handoff.owes_call |= flags.warns_worker and not was_in_review
    state.question = ending.question
    if state.take_over and state.take_over.has_begun:
        state.take_over = None  # The operator's session has ended with the attempt.
    if is_finished and state.stage == "running":
        batch.move(state, "merging")
        handoff.rejection = handoff.advice = None


def _end_merge(merge: MergeProgress, ending: e.AttemptEnded) -> None:
    if ending.outcome == "finished" and merge.conflicts:
        notes = dict.fromkeys(filter(None, [merge.merger_note, ending.reason]))
        merge.resolution, merge.merger_note = ending.commits, "; ".join(notes)
        merge.resolved_files, merge.conflicts = merge.conflicts, ()


def _end_suite_review(suite: SuiteReviewState) -> None:
    if suite.request and suite.verdict and suite.verdict.verdict == "APPROVE":
        suite.approved_edits |= {*suite.request.edits.values()}
        suite.is_open = False

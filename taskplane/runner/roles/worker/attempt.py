"""A worker's attempt: calls and reviews in turn, until every step is done and every review is passed."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from taskplane.agents.answers import InvalidAnswer, WorkerResult, parse_answer
from taskplane.agents.roles import WORKER
from taskplane.core.events import NoteReported, SegmentRequested, TurnBegan, TurnEnded
from taskplane.core.models.notepad import MAX_NOTE_LENGTH, parse_note_kind
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext, AttemptRepo
from taskplane.runner.calls.call import CallResult
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.guards.file_scope import expects_changes, work_paths
from taskplane.runner.guards.findings import InspectionFinding, InspectionFindings
from taskplane.runner.guards.forbidden_edits import EditGuard
from taskplane.runner.job import WorkerJob
from taskplane.runner.roles.worker.contract_copies import ContractCopies
from taskplane.runner.roles.worker.earlier_work import (
    apply_folder_edits,
    check_out,
    is_as_rejected,
    status_at_tip,
)
from taskplane.runner.roles.worker.extensions import run_post_test
from taskplane.runner.roles.worker.progress_limit import ProgressLimit
from taskplane.runner.roles.worker.reviews import TaskReviews
from taskplane.runner.roles.worker.status_file import StatusFile
from taskplane.runner.roles.worker.step_order import (
    ReviewGate,
    StepOrder,
    next_steps,
    next_to_plan,
    order_steps,
)
from taskplane.runner.roles.worker.summary import WorkSummary
from taskplane.tasks.parse.markdown import one_line
from taskplane.tasks.status_file.progress import read_progress
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE, WRAP_UP_FILE, Step, StepKey
from taskplane.util.files import read_text, write_anew
from taskplane.util.processes import module_command
from taskplane.util.roots import in_repo, unqualified
from taskplane.util.text import listed, printable, shortened

# The PATH may have no `taskplane`, or the TypeScript one.
_NOTEPAD = shlex.join(module_command("taskplane", "notepad"))
_MAX_NOTES = 50  # This many notes of one answer go to the notepad. STATUS.md gets them all.
_WORK_LENGTH = 2000
_NOTHING_CHANGED = "no file outside the task's folder has changed, although its scope names some"


def run_worker(ctx: AttemptContext[WorkerJob]) -> str:
    WorkerAttempt(ctx, check_out(ctx)).run()
    return ""


class WorkerAttempt:
    def __init__(
        self, ctx: AttemptContext[WorkerJob], conflicts: Mapping[AttemptRepo, Sequence[str]]
    ) -> None:
        job = ctx.job
        self._ctx, self._job, self._task = ctx, job, job.task
        self._status = StatusFile(ctx.task_dir, job.task)
        self._guard, self._caller = EditGuard(ctx), RetryingCaller(ctx)
        self._contracts = ContractCopies(ctx)
        self._reviews = TaskReviews(ctx, self._caller, self._status, self._contracts)
        self._trace, self._summary = job.handoff.trace, WorkSummary(ctx)
        self._changes: list[str] = []
        self._no_change: str | None = None
        self._problems = list(job.handoff.findings)  # The next prompt lists these.
        self._handoff_facts = {
            "crash": job.handoff.crash,
            "rejection": job.handoff.rejection,
            "conflicts": conflicts,
            "advice": job.handoff.advice,
        }
        # Ticked checkboxes prove nothing until the worker has had all feedback and ended a call normally.
        self._needs_call = bool(job.handoff.owes_call or job.handoff.findings or conflicts or not job.saved)
        self._was_corrected = self._was_warned = False
        self._refusals: list[InspectionFinding] = []  # Nothing is committed until the worker has fixed these.
        self._last_steps: Sequence[Step] = ()
        problem_repos = {repo.id for repo in conflicts}
        if job.handoff.rejection:
            problem_repos.add(job.handoff.rejection.repo)
        self._problem_steps = [step for step in job.task.steps if step.repo in problem_repos]

    def run(self) -> None:
        self._prepare()
        order, limit = self._step_order(), ProgressLimit(self._ctx, self._status.progress())
        while True:
            if renewed := self._contracts.update():
                self._problems.append(
                    f"These fixtures have just been updated; keep to them: {listed(renewed)}."
                )
                self._needs_call = True
            unfinished = self._status.progress().unfinished
            steps, gate = next_steps(order, unfinished, self._reviews.is_passed, self._reviews.has_plan)
            before_work = gate is not None and gate.kind == "plan"
            if self._needs_call and (review := self._reviews.latest) and not review.passed:
                reviewed = [step for step in self._task.steps if step.key == review.step_key]
                self._call_worker(
                    limit, reviewed[:1] or self._task.steps[-1:], None, planning=review.kind == "plan"
                )
            elif steps:
                self._call_worker(limit, steps, next_to_plan(order, steps, unfinished))
            elif self._refusals:
                self._call_worker(limit, self._last_steps[-1:] or [self._any_step(None)], None)
            elif self._ctx.wanted_take_over() or (not before_work and self._has_more_to_do(gate)):
                self._call_worker(limit, [self._any_step(gate)], None)
            elif gate:
                review = self._reviews.run(gate, self._changes, self._no_change, self._summary.text)
                self._needs_call |= not review.passed
                limit.reset()
            else:
                break
        why = f": {self._no_change}" if self._no_change else ""
        if is_as_rejected(self._ctx, self._changes):
            self._ctx.remark("no_change", f"its work is the same as that which you rejected{why}")
        elif not work_paths(self._job, self._changes):
            self._ctx.remark("no_change", f"it changed nothing outside its folder{why}")
        if self._job.project.child:
            is_tested_anew = len(self._reviews.all) > len(self._job.reviews)
            done = () if is_tested_anew else self._job.handoff.extensions_run
            run_post_test(self._ctx, self._caller, done)
        self._status.complete()
        self._ctx.commit("finish the task")

    def _has_more_to_do(self, gate: ReviewGate | None) -> bool:
        return bool(self._needs_call or self._ctx.undelivered() or self._is_empty_completion(gate))

    def _any_step(self, gate: ReviewGate | None) -> Step:
        """Return the step for a call that has none in particular, preferring a repository with a problem."""
        steps = self._problem_steps or self._task.steps
        return gate.step if gate and gate.step and gate.step in steps else steps[-1]

    def _prepare(self) -> None:
        ctx, job, status = self._ctx, self._job, self._status
        outdated = apply_folder_edits(ctx)
        ctx.provision()
        self._guard.drop_markers()
        if not job.saved and not status.progress().unfinished:
            outdated = job.open_steps  # They were ticked before any work, as in a copy of a finished task.
        status.reopen([*outdated, *self._unproven_steps()])
        self._reopen_if_ticked(job.handoff.not_due)
        status.log("Task started", f"attempt {job.attempt}, lane {job.lane}")
        if job.handoff.rejection:
            ctx.transcript.note(f"Sent back by the merge queue: {job.handoff.rejection.reason}")
        ctx.begin()
        self._needs_call |= bool(self._contracts.update())
        if job.saved:  # The saved work may have problems that the worker has yet to fix.
            self._apply_findings(ctx.inspect())

    def _unproven_steps(self) -> list[Step]:
        """Return the steps whose work is lost. Their ticks are in another repository, and can outlive it."""
        job = self._job
        gone = {repo for repo in job.repos if repo in job.handoff.lost or repo not in job.saved}
        gone.discard(job.placement.repo)
        return [step for step in job.open_steps if job.saved and step.repo in gone]

    def _reopen_if_ticked(self, later: Collection[StepKey]) -> None:
        """Untick steps that were ticked out of turn, or they would skip their segment or plan review."""
        unfinished = self._status.progress().unfinished if later else ()
        ticked = [step for step in self._task.steps if step.key in later and step not in unfinished]
        self._status.reopen(ticked)

    def _step_order(self) -> StepOrder:
        job, task, done_before = self._job, self._task, {*self._task.steps} - {*self._job.open_steps}
        if task.review_level and not (job.landed_steps or job.handoff.revision):
            text = status_at_tip(self._ctx)
            if unfinished := read_progress(text, task.steps).unfinished:
                done_before = {*task.steps} - {*unfinished}
        return order_steps(
            task,
            done_before,
            quality_gate=job.config.task_runner.quality_gate.enabled,
            tested=bool(job.project.child),
            is_revision=bool(job.landed_steps),
        )

    def _is_empty_completion(self, gate: ReviewGate | None) -> bool:
        """Whether the task is at its end with no changes and no reason, although some are expected."""
        at_the_end = not gate or gate.step in (None, self._task.steps[-1])
        unchanged = not self._no_change and not work_paths(self._job, self._changes)
        return at_the_end and unchanged and bool(self._job.landed_steps or expects_changes(self._job))

    def _call_worker(
        self, limit: ProgressLimit, steps: Sequence[Step], upcoming: Step | None, *, planning: bool = False
    ) -> None:
        ctx, status, before = self._ctx, self._status, self._status.progress().unfinished
        iteration = limit.next_call(steps[0])
        status.begin_call(iteration, steps[0])
        status_before = status.text()
        if before:
            self._no_change = None  # A reason that was given for earlier steps does not excuse these.
        doing = f"{'Planning ' if planning else ''}{steps[0].heading}{in_repo(steps[0].repo)}"
        ctx.transcript.step(f"{doing} ({self._job.seats[WORKER.name].agent.name}, call {iteration})")
        asked = () if planning else steps
        later = [step.key for step in before if step not in asked]
        ctx.report(TurnBegan, later=later)
        spec = self._call_spec(
            steps, upcoming, planning, is_empty=not before and self._is_empty_completion(None)
        )
        heads, self._last_steps = ctx.heads(), steps
        with self._guard.records():
            result = self._caller.call(spec)
            has_ended = not (result.failure or result.is_context_full)
            findings = ctx.inspect(heads, lambda: has_ended and self._has_finished(asked))
        status.log(f"Worker iter {iteration}", f"{_outcome(result)}, tools: {result.tool_calls}")
        self._trace, self._problems = result.trace or self._trace, []
        self._reopen_if_ticked(later)
        if status.restore_checkboxes(status_before, asked):
            ctx.remark("undone", "the worker deleted unticked items from STATUS.md, which are put back")
            self._problems.append("The unticked items that you deleted from STATUS.md are back.")
        if result.failure and not result.is_context_full:
            raise AttemptAborted("crashed", result.failure.message)
        self._needs_call = result.is_context_full
        self._apply_findings(findings)
        if result.stop_reason == "take_over":
            self._problems.append("The operator has worked here by hand. Keep those changes, and continue.")
            limit.reset()
        elif not result.is_context_full:
            self._handoff_facts = dict.fromkeys(self._handoff_facts)
            self._apply_answer(result, steps[0])
            if not (before or self._no_change) and is_as_rejected(ctx, self._changes):
                self._ask_to_fix("The work is still as the operator rejected it. Change it, or say why not.")
        if not self._needs_call:
            ctx.report(TurnEnded)
        progress = status.progress()
        if self._refusals:
            limit.count_refusal(self._refusals[0].text)
        elif result.is_context_full:
            limit.checkpoint(progress, "the context was full")
        elif any(step in progress.unfinished for step in asked):
            limit.checkpoint(progress)
        elif not progress.unfinished and self._is_empty_completion(None):
            limit.checkpoint(progress, _NOTHING_CHANGED)
        elif progress.unfinished and progress.unfinished[0].repo != steps[0].repo:
            ctx.commit(f"finish the work in {steps[0].repo}")

    def _call_spec(
        self, steps: Sequence[Step], upcoming: Step | None, planning: bool, *, is_empty: bool
    ) -> CallSpec:
        ctx, review, assignment = self._ctx, self._reviews.latest, self._job.seats[WORKER.name]
        if is_empty:
            self._problems.append(
                f"Every item is ticked, but {_NOTHING_CHANGED}. Do the work, or give a `noChange` reason."
            )
        has_advice = review and review.verdict and (review.verdict.findings or not review.passed)
        excerpt = self._job.notepad
        if ctx.lane.node:  # A cluster node has no more entries, so the worker is not told to look for them.
            excerpt = excerpt.model_copy(update={"left_out": 0})
        facts = {
            "planning": planning,
            "upcoming": upcoming,
            "builds_on": self._job.builds_on,
            "shared_files": self._job.shared_files,
            "open_steps": [step for step in steps if step in self._status.progress().unfinished],
            "check_log": self._write_check_log() if self._handoff_facts["rejection"] else None,
            "prompt": read_text(ctx.task_dir / PROMPT_FILE),
            "supplied": listed(ctx.shells[steps[0].repo].worktree.supplied.made_by_setup()),
            "protected": self._job.config.task_runner.protected_docs,
            "wrap_up_file": WRAP_UP_FILE,
            "review": review if has_advice else None,
            "problems": list(dict.fromkeys(self._problems)),
            "notepad": {
                "command": _NOTEPAD,
                "longest": MAX_NOTE_LENGTH,
                "excerpt": excerpt,
            },
            "is_revision": bool(self._job.landed_steps),
            "summary": self._summary.text,
            "acts_as": assignment.acts_as,
            "classification": assignment.classification,
            **self._handoff_facts,
        }
        variables = {
            "TASKPLANE_GOAL": "plan" if planning else "work",
            "TASKPLANE_TASK_ROLE": assignment.acts_as or "",
            "TASKPLANE_CATEGORY": assignment.classification.category if assignment.classification else "",
        }
        has_segments = self._job.placement.is_workspace and not self._job.project.child
        unused = () if has_segments else ("segment", "segmentWork")
        return CallSpec(
            WORKER, assignment, steps[0].repo, facts, steps, variables, self._trace, unused_fields=unused
        )

    def _write_check_log(self) -> Path | None:
        """Put the failed check's log where the worker can read it. The sandbox hides the batch's logs."""
        if not self._job.check_log:
            return None
        file = self._ctx.lane.scratch_dir(self._job) / "failed-check.log"
        file.parent.mkdir(parents=True, exist_ok=True)
        write_anew(file, self._job.check_log)
        return file

    def _has_finished(self, steps: Sequence[Step]) -> bool:
        if not (self._ctx.task_dir / STATUS_FILE).is_file():
            return False
        return not {*steps} & {*self._status.progress().unfinished}

    def _apply_findings(self, findings: InspectionFindings) -> None:
        self._problems += map(str, findings.all)
        self._refusals = findings.refusals
        self._needs_call |= bool(findings.refusals or (findings.warnings and not self._was_warned))
        self._was_warned |= bool(findings.warnings)
        if edited := self._contracts.restore():
            self._ctx.remark("undone", f"the worker's edits were undone in {listed(edited)}")
            self._problems.append(f"Your edits to {listed(edited)} were undone. To change a contract, ask.")
        self._changes, undone = self._guard.undo_forbidden()
        if undone:
            self._status.log("Edits undone", listed(undone))
            self._problems.append(f"Your edits to {listed(undone)} were undone. Do not make them again.")
        job = self._job
        others = (repo for repo in job.tips if repo not in job.subject.repos)
        strayed = [repo for repo in others if unqualified(repo, work_paths(job, undone))]
        if strayed:
            self._ask_to_fix(
                f"If the task cannot do without changes in {listed(strayed)}, ask for a segment."
            )

    def _ask_to_fix(self, problem: str) -> bool:
        """Tell the worker of a problem, and return whether it gets an extra call. Only the first one does."""
        self._problems.append(problem)
        is_first, self._was_corrected = not self._was_corrected, True
        self._needs_call |= is_first
        return is_first

    def _apply_answer(self, result: CallResult, step: Step) -> None:
        if not result.answer or not result.answer.strip():
            self._summary.update(None, result.last_message)
            return
        try:
            answer = parse_answer(WorkerResult, result.answer)
        except InvalidAnswer as wrong:
            # The result may have held a question, so the worker is asked once more.
            if not self._ask_to_fix(f"Your last result could not be read: {wrong}. Give it again."):
                self._ctx.remark("unread", f"the worker's result is ignored, as {wrong}: {result.answer}")
            return
        self._no_change = answer.no_change or self._no_change
        is_asking = answer.question or answer.segment
        self._summary.update(answer.summary, "" if is_asking else result.last_message)
        for note in answer.notes:
            self._status.add_discovery(note.text, note.kind)
        # The worker has ended, so a bad note cannot be refused: it is shortened, or counts as a learning.
        for note in [note for note in answer.notes if note.text][:_MAX_NOTES]:
            text = shortened(self._ctx.owner.with_relative_paths(note.text), MAX_NOTE_LENGTH)
            self._ctx.report(NoteReported, kind=parse_note_kind(note.kind) or "learning", text=text)
        if answer.question:
            raise AttemptAborted.asking(answer.question)
        if answer.segment and self._job.project.child:  # The spec says which repositories change.
            change = answer.segment_work or "it does not say which"
            raise AttemptAborted.asking(f"This needs a change in {answer.segment}: {change}")
        if answer.segment and self._job.placement.is_workspace:
            self._request_segment(answer.segment.lower(), answer.segment_work or "", step)

    def _request_segment(self, repo: str, work: str, step: Step) -> None:
        unfinished, steps = self._status.progress().unfinished, self._task.steps
        if repo not in self._job.tips:
            if not self._ask_to_fix(f"The segment must be one of {listed(list(self._job.tips), most=100)}."):
                reason = f"its worker needs a change in {repo}, which is not a repository: {work}"
                raise AttemptAborted("question", reason)
        elif repo not in [due.repo for due in (step, *unfinished)]:
            item = shortened(one_line(printable(work)), _WORK_LENGTH)
            item = item or f"Make the changes that {self._task.id} needs in {repo}"
            name = f"Make the changes that the task needs in {repo}"
            added = Step(number=self._task.next_step_number, name=name, items=(item,), repo=repo, added=True)
            position = steps.index(unfinished[0]) if unfinished else len(steps)
            self._ctx.report(SegmentRequested, step=added, position=position)
            raise AttemptAborted("segment_wanted", f"its worker asks for a segment in {repo}: {item}")
        elif work:  # A step ahead works there anyway.
            self._status.add_discovery(work, f"to do in {repo}")


def _outcome(result: CallResult) -> str:
    if result.stop_reason == "take_over":
        return "done by hand"
    if result.is_context_full:
        return "ended with a full context"
    return result.failure.message.splitlines()[0] if result.failure else f"done in {result.seconds:.0f}s"

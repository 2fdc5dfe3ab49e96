"""A worker's attempt: calls and reviews in turn, until every box is ticked and every gate is passed."""

from collections.abc import Collection, Mapping, Sequence

from taskplane.agents.answers import InvalidAnswer, WorkerResult, parse_answer
from taskplane.agents.roles import WORKER
from taskplane.core.events import SegmentRequested, TurnBegan, TurnEnded
from taskplane.core.models.reviews import Review
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext, AttemptRepo
from taskplane.runner.calls.call import CallResult
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.guards.file_scope import beyond_folder, expects_changes
from taskplane.runner.guards.findings import InspectionFinding, InspectionFindings
from taskplane.runner.guards.forbidden_edits import EditGuard
from taskplane.runner.job import WorkerJob
from taskplane.runner.notepad import notepad_facts, report_notes
from taskplane.runner.roles.worker.contract_copies import ContractCopies
from taskplane.runner.roles.worker.earlier_work import check_out, is_as_rejected, take_revision
from taskplane.runner.roles.worker.extensions import run_post_test
from taskplane.runner.roles.worker.progress_limit import ProgressLimit
from taskplane.runner.roles.worker.reviews import TaskReviews
from taskplane.runner.roles.worker.status_file import StatusFile
from taskplane.runner.roles.worker.step_order import ReviewGate, StepOrder, next_leg, plan_route
from taskplane.tasks.parse.markdown import one_line
from taskplane.tasks.status_file.progress import read_progress
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE, WRAP_UP_FILE, Step, StepKey, Task
from taskplane.util.files import read_text
from taskplane.util.roots import in_repo, unqualified
from taskplane.util.text import listed, printable

_NOTHING_CHANGED = "no file outside the task's folder has changed, although its scope names some"


def work(bench: AttemptContext[WorkerJob]) -> str:
    WorkerAttempt(bench, check_out(bench)).run()
    return ""


class WorkerAttempt:
    def __init__(
        self, bench: AttemptContext[WorkerJob], conflicts: Mapping[AttemptRepo, Sequence[str]]
    ) -> None:
        job = bench.job
        self._bench, self._job, self._task = bench, job, job.task
        self._status, self._guard, self._caller = (
            StatusFile(bench.task_dir, job.task),
            EditGuard(bench),
            RetryingCaller(bench),
        )
        self._fixtures = ContractCopies(bench)
        self._reviews = TaskReviews(bench, self._caller, self._status, self._fixtures)
        self._trace = job.handoff.trace
        self._changes: list[str] = []
        self._no_change: str | None = None
        self._problems = list(job.handoff.findings)  # For the next call.
        self._setbacks = {
            "crash": job.handoff.crash,
            "rejection": job.handoff.rejection,
            "conflicts": conflicts,
            "advice": job.handoff.advice,
        }
        # Ticked boxes prove nothing until the worker has ended a call properly, with all that it must know.
        self._owes_call = bool(job.handoff.owes_call or job.handoff.findings or conflicts or not job.saved)
        self._was_corrected = self._was_asked_to_check = False
        self._refusals: list[InspectionFinding] = []  # Nothing is committed until the worker has fixed these.
        self._last_steps: Sequence[Step] = ()
        troubled = [*(tree.repo for tree in conflicts), job.handoff.rejection and job.handoff.rejection.repo]
        self._troubled_steps = [step for step in job.task.steps if step.repo in troubled]

    def run(self) -> None:
        self._prepare()
        route, patience = self._route(), ProgressLimit(self._bench, self._status.progress())
        while True:
            if renewed := self._fixtures.renew():
                self._problems.append(
                    f"These fixtures have just been renewed; keep to them: {listed(renewed)}."
                )
                self._owes_call = True
            steps, gate = next_leg(route, self._status.progress().unfinished, self._reviews.is_passed)
            before_work = gate is not None and gate.kind == "plan"
            if self._owes_call and (review := self._sent_back):
                step = next(
                    (each for each in self._task.steps if each.key == review.step_key), self._task.steps[-1]
                )
                self._work(patience, [step], None, planning=review.kind == "plan")
            elif steps:
                self._work(patience, steps, gate)
            elif self._refusals:
                self._work(patience, self._last_steps[-1:] or [self._any_step(None)], None)
            elif not before_work and (
                self._owes_call or self._bench.undelivered() or self._is_bare_claim(gate)
            ):
                self._work(patience, [self._any_step(gate)], None)
            elif gate:
                self._owes_call |= not self._reviews.hold(gate, self._changes, self._no_change).passed
                patience.renew()
            else:
                break
        why = f": {self._no_change}" if self._no_change else ""
        if is_as_rejected(self._bench, self._changes):
            self._bench.remark("no_change", f"its work is the same as that which you rejected{why}")
        elif not beyond_folder(self._job, self._changes):
            self._bench.remark("no_change", f"it changed nothing outside its folder{why}")
        if self._job.project.child:
            is_tested_anew = len(self._reviews.all) > len(self._job.reviews)
            run_post_test(
                self._bench, self._caller, done=() if is_tested_anew else self._job.handoff.extensions_run
            )
        self._status.complete()
        self._bench.commit("finish the task")

    @property
    def _sent_back(self) -> Review | None:
        latest = self._reviews.latest
        return latest if latest and not latest.passed else None

    def _any_step(self, gate: ReviewGate | None) -> Step:
        """A call that is for no step in particular starts where the trouble is."""
        steps = self._troubled_steps or self._task.steps
        return gate.step if gate and gate.step and gate.step in steps else steps[-1]

    def _prepare(self) -> None:
        bench, job, status = self._bench, self._job, self._status
        outdated = take_revision(bench)
        bench.provision()
        self._guard.drop_markers()
        if not job.saved and not status.progress().unfinished:
            outdated = job.task.steps  # Ticked before any work, as in a copy of a finished task.
        status.reopen([*outdated, *self._unproven_steps()])
        self._reopen_if_ticked(job.handoff.not_due)
        status.log("Task started", f"attempt {job.attempt}, lane {job.lane}")
        if job.handoff.rejection:
            bench.transcript.note(f"Sent back by the merge queue: {job.handoff.rejection.reason}")
        bench.begin()
        self._owes_call |= bool(self._fixtures.renew())
        if job.saved:  # It may hold what the worker has yet to fix.
            self._take_findings(bench.inspect())

    def _unproven_steps(self) -> list[Step]:
        """Boxes in one repository can outlive the work in another."""
        job = self._job
        gone = {repo for repo in job.repos if repo in job.handoff.lost or repo not in job.saved}
        gone.discard(job.placement.repo)
        return [step for step in job.task.steps if job.saved and step.repo in gone]

    def _reopen_if_ticked(self, later: Collection[StepKey]) -> None:
        """A step that is ticked out of turn would slip past its segment, or the review of its plan."""
        unfinished = self._status.progress().unfinished if later else ()
        self._status.reopen(
            [step for step in self._task.steps if step.key in later and step not in unfinished]
        )

    def _route(self) -> StepOrder:
        task, done_before = self._task, set[Step]()
        if task.review_level and not self._job.handoff.revision:
            file = f"{self._bench.home.tip}:{self._job.folder}/{STATUS_FILE}"
            text = self._bench.home.worktree.git("cat-file", "blob", file, accept=(0, 128)).stdout
            if unfinished := read_progress(text, task.steps).unfinished:
                done_before = {*task.steps} - {*unfinished}
        has_gate = self._job.config.task_runner.quality_gate.enabled
        return plan_route(task, done_before, quality_gate=has_gate, tested=bool(self._job.project.child))

    def _is_bare_claim(self, gate: ReviewGate | None) -> bool:
        at_the_end = not gate or gate.step in (None, self._task.steps[-1])
        unchanged = not self._no_change and not beyond_folder(self._job, self._changes)
        return at_the_end and unchanged and expects_changes(self._job)

    def _work(
        self,
        patience: ProgressLimit,
        steps: Sequence[Step],
        gate: ReviewGate | None,
        *,
        planning: bool = False,
    ) -> None:
        bench, status, before = self._bench, self._status, self._status.progress().unfinished
        iteration = patience.next_call(steps[0])
        status.begin_call(iteration, steps[0])
        boxes = status.text()
        if before:
            self._no_change = None  # A reason that was given for earlier steps does not excuse these.
        doing = f"{'Planning ' if planning else ''}{steps[0].heading}{in_repo(steps[0].repo)}"
        bench.transcript.step(f"{doing} ({self._job.seats[WORKER.name].agent.name}, call {iteration})")
        asked = () if planning else steps
        later = [step.key for step in before if step not in asked]
        bench.report(TurnBegan, later=later)
        brief = self._brief(steps, gate, planning, bare=not before and self._is_bare_claim(None))
        heads, self._last_steps = bench.heads(), steps
        with self._guard.records():
            result = self._caller.call(brief)
            has_ended = not (result.failure or result.is_full)
            findings = bench.inspect(heads, lambda: has_ended and self._has_finished(asked))
        status.log(f"Worker iter {iteration}", f"{_summary(result)}, tools: {result.tool_calls}")
        self._trace, self._problems = result.trace or self._trace, []
        self._reopen_if_ticked(later)
        if status.keep_boxes(boxes, asked):
            bench.remark("undone", "the worker deleted unticked boxes from STATUS.md, which are put back")
            self._problems.append("The unticked boxes that you deleted from STATUS.md are back.")
        if result.failure and not result.is_full:
            raise AttemptAborted("crashed", result.failure.message)
        self._owes_call = result.is_full
        self._take_findings(findings)
        if not result.is_full:
            self._setbacks = dict.fromkeys(self._setbacks)
            self._take_answer(result, steps[0])
            if not (before or self._no_change) and is_as_rejected(bench, self._changes):
                self._correct("The work is still as the operator rejected it. Change it, or say why not.")
        if not self._owes_call:
            bench.report(TurnEnded)
        progress = status.progress()
        if self._refusals:
            patience.refuse(self._refusals[0].text)
        elif result.is_full:
            patience.spend(progress, "the context was full")
        elif any(step in progress.unfinished for step in asked):
            patience.spend(progress)
        elif not progress.unfinished and self._is_bare_claim(None):
            patience.spend(progress, _NOTHING_CHANGED)
        elif progress.unfinished and progress.unfinished[0].repo != steps[0].repo:
            bench.commit(f"finish the work in {steps[0].repo}")

    def _brief(
        self, steps: Sequence[Step], gate: ReviewGate | None, planning: bool, *, bare: bool
    ) -> CallSpec:
        bench, review, seat = self._bench, self._reviews.latest, self._job.seats[WORKER.name]
        if bare:
            self._problems.append(
                f"Every box is ticked, but {_NOTHING_CHANGED}. Do the work, or give a `noChange` reason."
            )
        has_advice = review and review.verdict and (review.verdict.findings or not review.passed)
        facts = {
            "planning": planning,
            "upcoming": gate.step if gate and gate.kind == "plan" else None,
            "prompt": read_text(bench.task_dir / PROMPT_FILE),
            "supplied": listed(bench.sites[steps[0].repo].worktree.supplied.made_by_setup()),
            "protected": self._job.config.task_runner.protected_docs,
            "wrap_up_file": WRAP_UP_FILE,
            "review": review if has_advice else None,
            "problems": list(dict.fromkeys(self._problems)),
            "notepad": notepad_facts(bench),
            "acts_as": seat.acts_as,
            "classification": seat.classification,
            **self._setbacks,
        }
        variables = {
            "TASKPLANE_GOAL": "plan" if planning else "work",
            "TASKPLANE_TASK_ROLE": seat.acts_as or "",
            "TASKPLANE_CATEGORY": seat.classification.category if seat.classification else "",
        }
        return CallSpec(WORKER, seat, steps[0].repo, facts, steps, variables, self._trace)

    def _has_finished(self, steps: Sequence[Step]) -> bool:
        if not (self._bench.task_dir / STATUS_FILE).is_file():
            return False
        return not {*steps} & {*self._status.progress().unfinished}

    def _take_findings(self, findings: InspectionFindings) -> None:
        self._problems += map(str, findings.all)
        self._refusals = findings.refusals
        self._owes_call |= bool(findings.refusals or (findings.doubts and not self._was_asked_to_check))
        self._was_asked_to_check |= bool(findings.doubts)
        if edited := self._fixtures.restore():
            self._bench.remark("undone", f"the worker's edits were undone in {listed(edited)}")
            self._problems.append(f"Your edits to {listed(edited)} were undone. To change a contract, ask.")
        self._changes, undone = self._guard.undo_forbidden()
        if undone:
            self._status.log("Edits undone", listed(undone))
            self._problems.append(f"Your edits to {listed(undone)} were undone. Do not make them again.")
        job = self._job
        others = (repo for repo in job.tips if repo not in job.subject.repos)
        strayed = [repo for repo in others if unqualified(repo, beyond_folder(job, undone))]
        if strayed:
            self._correct(f"If the task cannot do without changes in {listed(strayed)}, ask for a segment.")

    def _correct(self, problem: str) -> bool:
        """The worker gets one more call to put it right, but only once. Returns whether it does."""
        self._problems.append(problem)
        is_first, self._was_corrected = not self._was_corrected, True
        self._owes_call |= is_first
        return is_first

    def _take_answer(self, result: CallResult, step: Step) -> None:
        if not result.answer or not result.answer.strip():
            return
        try:
            answer = parse_answer(WorkerResult, result.answer)
        except InvalidAnswer as wrong:
            # It may have held a question, so it is asked for once more.
            if not self._correct(f"Your last result could not be read: {wrong}. Give it again."):
                self._bench.remark("unread", f"the worker's result is ignored, as {wrong}: {result.answer}")
            return
        self._no_change = answer.no_change or self._no_change
        for note in answer.notes:
            self._status.add_discovery(note.text, note.kind)
        report_notes(self._bench, answer.notes)
        if answer.question:
            raise AttemptAborted.asking(answer.question)
        if answer.segment and self._job.project.child:  # The spec says which repositories change.
            wish = (
                f"This needs a change in {answer.segment}: {answer.segment_work or 'it does not say which'}"
            )
            raise AttemptAborted.asking(wish)
        if answer.segment and self._job.placement.is_workspace:
            self._take_wish(answer.segment.lower(), answer.segment_work or "", step)

    def _take_wish(self, repo: str, work: str, step: Step) -> None:
        unfinished, steps = self._status.progress().unfinished, self._task.steps
        if repo not in self._job.tips:
            if not self._correct(f"The segment must be one of {listed(list(self._job.tips), most=100)}."):
                raise AttemptAborted(
                    "question", f"its worker needs a change in {repo}, which is no repository: {work}"
                )
        elif all(each.repo != repo for each in (step, *unfinished)):
            wanted = added_step(self._task, repo, work)
            position = steps.index(unfinished[0]) if unfinished else len(steps)
            self._bench.report(SegmentRequested, step=wanted, position=position)
            raise AttemptAborted(
                "segment_wanted", f"its worker asks for a segment in {repo}: {wanted.items[0]}"
            )
        elif work:  # A step ahead works there anyway.
            self._status.add_discovery(work, f"to do in {repo}")


def _summary(result: CallResult) -> str:
    if result.is_full:
        return "ended with a full context"
    return result.failure.message.splitlines()[0] if result.failure else f"done in {result.seconds:.0f}s"


_WORK_LENGTH = 2000


def added_step(task: Task, repo: str, work: str) -> Step:
    box = one_line(printable(work))[:_WORK_LENGTH] or f"Make the changes that {task.id} needs in {repo}"
    return Step(
        number=task.next_step_number,
        name=f"Make the changes that the task needs in {repo}",
        items=(box,),
        repo=repo,
        added=True,
    )

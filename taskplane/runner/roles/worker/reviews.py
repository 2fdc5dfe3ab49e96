"""A task's reviews: what the reviewer is shown, and what its verdict leads to."""

from collections import Counter
from collections.abc import Sequence

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import REVIEWER, TESTER
from taskplane.agents.selection import QUALITY_REVIEWER
from taskplane.core.events import Commits, ReviewEnded
from taskplane.core.models.reviews import Review, Verdict
from taskplane.git.changes import differs_from, is_clean_at
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext, AttemptRepo
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.read_only_call import ReadOnlyResult, ask_judge, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.guards.file_scope import beyond_folder, covered
from taskplane.runner.job import WorkerJob
from taskplane.runner.roles.worker.acceptance_run import AcceptanceRun, try_out
from taskplane.runner.roles.worker.contract_copies import ContractCopies
from taskplane.runner.roles.worker.status_file import StatusFile
from taskplane.runner.roles.worker.step_order import ReviewGate
from taskplane.tasks.task import PROMPT_FILE, REVIEWS_FOLDER
from taskplane.util.files import read_text
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, listed
from taskplane_supervisor.symptoms import Symptom

_THRESHOLDS = {
    "no_critical": "any CRITICAL finding",
    "no_important": "any CRITICAL finding, or three MAJOR ones",
    "all_clear": "any finding at all",
}


class TaskReviews:
    def __init__(
        self,
        bench: AttemptContext[WorkerJob],
        caller: RetryingCaller,
        status: StatusFile,
        fixtures: ContractCopies,
    ) -> None:
        self._bench, self._caller, self._status, self._fixtures = bench, caller, status, fixtures
        self._job = bench.job
        self._quality = bench.job.config.task_runner.quality_gate
        self.all = list(bench.job.reviews)

    @property
    def latest(self) -> Review | None:
        """The latest that has a verdict."""
        return next((review for review in reversed(self.all) if review.verdict), None)

    def is_passed(self, gate: ReviewGate) -> bool:
        return gate.is_passed(self.all, self._is_current)

    def hold(self, gate: ReviewGate, changes: Sequence[str], no_change: str | None) -> Review:
        """Hold a review. One that leaves nothing for the worker to do is a `AttemptAborted`."""
        bench, commits = self._bench, self._settle(gate)
        repo = (gate.step or self._job.task.steps[-1]).repo
        role = TESTER if gate.kind == "acceptance" else REVIEWER
        trial = try_out(bench, commits) if role is TESTER else AcceptanceRun()
        brief = CallSpec(
            role,
            self._job.seats[QUALITY_REVIEWER if gate.kind == "quality" else role.name],
            repo,
            self._facts(gate, changes) | {"no_change": no_change, "results": trial.results},
            [gate.step] if gate.step else [],
            {"TASKPLANE_REVIEW": gate.kind},
            judged=commits,
        )
        subject = f"{gate.step.heading}{in_repo(repo)}" if gate.step else "the whole task"
        if trial.findings:  # No model need be paid to say so.
            ruling = ReadOnlyResult("code", Verdict(verdict="REVISE", findings=trial.findings))
        else:
            bench.transcript.step(f"{gate.kind.capitalize()} review of {subject} ({brief.seat.agent.name})")
            ruling = ask_judge(bench, self._caller, brief, Verdict)
        verdict = ruling.answer
        number = self._status.next_review_number()
        name = f"R{number:03}-{gate.kind}" + (f"-step{gate.number}" if gate.step else "")
        review = Review(
            kind=gate.kind,
            step=gate.number,
            repo=repo,
            commits=commits,
            file=f"{REVIEWS_FOLDER}/{name}.md",
            verdict=verdict,
            passed=verdict is not None and self._passes(gate, verdict),
            results=trial.results,
            contracts=self._fixtures.versions if role is TESTER else {},
        )
        self._keep(review, number, ruling.agent, ruling.complaint)
        if not review.passed:
            self._check_cycles(gate, review, ruling.complaint)
        elif not self.is_passed(gate):  # Reviewing again would be paid for, and end in the same way.
            raise AttemptAborted(
                "no_verdict", f"files changed during the {review.subject}, so it approves nothing"
            )
        return review

    def _settle(self, gate: ReviewGate) -> Commits:
        """The commits to review, with nothing beside them."""
        bench = self._bench
        for what in (f"checkpoint for the {gate.kind} review", "add what the commit hooks changed"):
            bench.commit(what)
            heads = bench.heads()
            unsettled = [
                each for each in bench.trees.values() if not is_clean_at(each.worktree, heads[each.repo])
            ]
            if not unsettled:
                break
        for tree in unsettled:
            tree.worktree.reset(heads[tree.repo], tree.branch)
        return heads

    def _facts(self, gate: ReviewGate, changes: Sequence[str]) -> dict[str, object]:
        job, bench = self._job, self._bench
        work, scope = beyond_folder(job, changes), job.file_scope
        earlier = next((each for each in reversed(gate.rounds(self.all)) if each.verdict), None)
        facts: dict[str, object] = {
            "kind": gate.kind,
            "step": gate.step,
            "prompt": read_text(bench.task_dir / PROMPT_FILE),
            "status": self._status.text(),
            "earlier": earlier if earlier and not earlier.passed else None,
            "threshold": _THRESHOLDS[self._quality.pass_threshold] if gate.kind == "quality" else None,
            "out_of_scope": listed(sorted({*work} - covered(job, scope, work)), most=100) if scope else "",
        }
        if gate.kind == "plan":
            return facts
        return facts | patch_facts(
            bench, {repo: self._base(gate, tree) for repo, tree in bench.trees.items()}
        )

    def _base(self, gate: ReviewGate, tree: AttemptRepo) -> str:
        """Where the last step's approval left off; or the task's start, if other work has come in since."""
        fork = tree.fork()
        approved = [
            review.commits.get(tree.repo, fork)
            for review in self.all
            if review.kind == "code"
            and review.passed
            and not review.void
            and review.step_key != gate.step_key
        ]
        last = tree.repository.resolve(approved[-1]) if gate.step and approved else None  # Git may lack it.
        return last if last and tree.repository.contains(last, fork) else fork

    def _is_current(self, commits: Commits) -> bool:
        """Whether only the runner's records have changed since."""
        return all(
            repo in commits and not differs_from(tree.worktree, commits[repo], self._job.bookkeeping(repo))
            for repo, tree in self._bench.trees.items()
        )

    def _passes(self, gate: ReviewGate, verdict: Verdict) -> bool:
        if verdict.verdict != "APPROVE" or gate.kind != "quality":
            return verdict.verdict == "APPROVE"
        found = Counter(finding.severity for finding in verdict.findings)
        return {
            "no_critical": not found["CRITICAL"],
            "no_important": not found["CRITICAL"] and found["MAJOR"] < 3,
            "all_clear": not found,
        }[self._quality.pass_threshold]

    def _keep(self, review: Review, number: int, agent: str, note: str) -> None:
        bench = self._bench
        text = render_document("review", task=self._job.task, review=review, agent=agent, note=note)
        (file := bench.task_dir / review.file).parent.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
        self._status.add_review(number, review)
        bench.commit(f"record the {review.subject}")
        bench.transcript.verdict(review)
        self.all.append(bench.report(ReviewEnded, review=review).review)

    def _check_cycles(self, gate: ReviewGate, review: Review, note: str) -> None:
        if not review.verdict:
            raise AttemptAborted("no_verdict", f"the {review.subject} gave no verdict\n{note}")
        allowed, key = self._job.config.task_runner.context.max_review_cycles, "maxReviewCycles"
        if gate.kind == "quality":
            allowed, key = (
                min(self._quality.max_fix_cycles, self._quality.max_review_cycles - 1),
                "qualityGate",
            )
        failed = sum(
            bool(each.verdict) and not each.passed and not each.void for each in gate.rounds(self.all)
        )
        symptom: Symptom = "review_deadlock"
        if gate.kind == "acceptance":
            symptom, headline = "test_failed", f"it has not passed its {review.subject}"
        elif review.outcome == "REJECT":
            symptom, headline = "rejected", f"the {review.subject} rejects the task"
        elif failed > allowed:
            headline = (
                f"the {review.subject} still asks for changes after {counted(failed - 1, 'revision')} ({key})"
            )
        else:
            return
        texts = [review.verdict.summary, *(finding.text for finding in review.verdict.findings[:3])]
        said = [text.partition("\n")[0][:300] for text in texts if text]
        raise AttemptAborted(
            symptom,
            "\n".join([headline, *said, f"see {self._job.task.folder}/{review.file}"]),
        )

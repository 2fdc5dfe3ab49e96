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
from taskplane.runner.calls.read_only_call import ReadOnlyResult, ask_read_only, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.guards.file_scope import covered, work_paths
from taskplane.runner.job import WorkerJob
from taskplane.runner.roles.worker.acceptance_run import run_acceptance_commands
from taskplane.runner.roles.worker.contract_copies import ContractCopies
from taskplane.runner.roles.worker.earlier_work import status_at_tip
from taskplane.runner.roles.worker.status_file import StatusFile
from taskplane.runner.roles.worker.step_order import ReviewGate
from taskplane.tasks.task import PROMPT_FILE, REVIEWS_FOLDER
from taskplane.util.files import read_text, write_anew
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, listed, shortened
from taskplane_supervisor.symptoms import Symptom

_THRESHOLDS = {
    "no_critical": "any CRITICAL finding",
    "no_important": "any CRITICAL finding, or three MAJOR ones",
    "all_clear": "any finding at all",
}


class TaskReviews:
    def __init__(
        self,
        ctx: AttemptContext[WorkerJob],
        caller: RetryingCaller,
        status: StatusFile,
        contracts: ContractCopies,
    ) -> None:
        self._ctx, self._caller, self._status, self._contracts = ctx, caller, status, contracts
        self._job = ctx.job
        self._quality = ctx.job.config.task_runner.quality_gate
        self.all = list(ctx.job.reviews)

    @property
    def latest(self) -> Review | None:
        """The latest review that has a verdict."""
        return next((review for review in reversed(self.all) if review.verdict), None)

    def is_passed(self, gate: ReviewGate) -> bool:
        return gate.is_passed(self.all, self._is_current)

    def has_plan(self, gate: ReviewGate) -> bool:
        """Whether there is a plan to review. Once a plan is sent back, the step waits for one that passes."""
        assert gate.step
        return any(not past.void for past in gate.rounds(self.all)) or self._status.has_new_plan(
            gate.step, status_at_tip(self._ctx)
        )

    def run(self, gate: ReviewGate, changes: Sequence[str], no_change: str | None, summary: str) -> Review:
        """Run a review. If it fails in a way that the worker cannot fix, abort the attempt."""
        ctx, commits = self._ctx, self._commit_for_review(gate)
        repo = (gate.step or self._job.task.steps[-1]).repo
        role = TESTER if gate.kind == "acceptance" else REVIEWER
        results, findings = run_acceptance_commands(ctx, commits) if role is TESTER else ((), ())
        if findings:  # The failed commands settle it, so no model is paid to review.
            reply = ReadOnlyResult("code", Verdict(verdict="REVISE", findings=findings))
        else:
            assignment = self._job.seats[QUALITY_REVIEWER if gate.kind == "quality" else role.name]
            facts = self._facts(gate, changes) | {
                "no_change": no_change,
                "results": results,
                "summary": summary,
            }
            steps = [gate.step] if gate.step else []
            spec = CallSpec(
                role, assignment, repo, facts, steps, {"TASKPLANE_REVIEW": gate.kind}, commits=commits
            )
            subject = f"{gate.step.heading}{in_repo(repo)}" if gate.step else "the whole task"
            ctx.transcript.step(f"{gate.kind.capitalize()} review of {subject} ({assignment.agent.name})")
            reply = ask_read_only(ctx, self._caller, spec, Verdict)
        verdict = reply.answer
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
            results=results,
            contracts=self._contracts.versions if role is TESTER else {},
        )
        self._keep(review, number, reply.agent, reply.problem)
        if not review.passed:
            self._check_cycles(gate, review, reply.problem)
        elif not self.is_passed(gate):  # Reviewing again would be paid for, and end in the same way.
            reason = f"files changed during the {review.subject}, so it approves nothing"
            raise AttemptAborted("no_verdict", reason)
        return review

    def _commit_for_review(self, gate: ReviewGate) -> Commits:
        """Commit the work and drop whatever is still uncommitted. Return the commits to review."""
        ctx = self._ctx
        for summary in (f"checkpoint for the {gate.kind} review", "add what the commit hooks changed"):
            ctx.commit(summary)
            heads = ctx.heads()
            dirty = [
                repo for repo_id, repo in ctx.repos.items() if not is_clean_at(repo.worktree, heads[repo_id])
            ]
            if not dirty:
                break
        for repo in dirty:
            repo.worktree.reset(heads[repo.id], repo.branch)
        return heads

    def _facts(self, gate: ReviewGate, changes: Sequence[str]) -> dict[str, object]:
        job, ctx = self._job, self._ctx
        work, scope = work_paths(job, changes), job.file_scope
        earlier = next((past for past in reversed(gate.rounds(self.all)) if past.verdict), None)
        facts: dict[str, object] = {
            "kind": gate.kind,
            "step": gate.step,
            "since": gate.since,
            "is_revision": bool(job.landed_steps),
            "prompt": read_text(ctx.task_dir / PROMPT_FILE),
            "status": self._status.text(),
            "earlier": earlier if earlier and not earlier.passed else None,
            "threshold": _THRESHOLDS[self._quality.pass_threshold] if gate.kind == "quality" else None,
            "out_of_scope": listed(sorted({*work} - covered(job, scope, work)), most=100) if scope else "",
        }
        if gate.kind == "plan":
            return facts
        bases = {repo_id: self._base(gate, repo) for repo_id, repo in ctx.repos.items()}
        return facts | patch_facts(ctx, bases)

    def _base(self, gate: ReviewGate, repo: AttemptRepo) -> str:
        """Return the last step's approved commit, or the fork point if other work has come in since."""
        fork = repo.fork_point()
        passed = (past for past in self.all if past.kind == "code" and past.passed and not past.void)
        approved = [past.commits.get(repo.id, fork) for past in passed if past.step_key != gate.step_key]
        last = repo.repository.resolve(approved[-1]) if gate.step and approved else None  # Git may lack it.
        return last if last and repo.repository.contains(last, fork) else fork

    def _is_current(self, commits: Commits) -> bool:
        """Whether only the runner's records have changed since `commits`."""
        return all(
            repo_id in commits
            and not differs_from(repo.worktree, commits[repo_id], self._job.bookkeeping(repo_id))
            for repo_id, repo in self._ctx.repos.items()
        )

    def _passes(self, gate: ReviewGate, verdict: Verdict) -> bool:
        """An approval with a CRITICAL finding contradicts itself, so the worker gets the finding."""
        if verdict.verdict != "APPROVE":
            return False
        found = Counter(finding.severity for finding in verdict.findings)
        return {
            "no_critical": not found["CRITICAL"],
            "no_important": not found["CRITICAL"] and found["MAJOR"] < 3,
            "all_clear": not found,
        }[self._quality.pass_threshold if gate.kind == "quality" else "no_critical"]

    def _keep(self, review: Review, number: int, agent: str, note: str) -> None:
        ctx = self._ctx
        text = render_document("review", task=self._job.task, review=review, agent=agent, note=note)
        (file := ctx.task_dir / review.file).parent.mkdir(exist_ok=True)
        write_anew(file, text)
        self._status.add_review(number, review)
        ctx.commit(f"record the {review.subject}")
        ctx.transcript.verdict(review)
        self.all.append(ctx.report(ReviewEnded, review=review).review)

    def _check_cycles(self, gate: ReviewGate, review: Review, note: str) -> None:
        if not review.verdict:
            raise AttemptAborted("no_verdict", f"the {review.subject} gave no verdict\n{note}")
        allowed, key = self._job.config.task_runner.context.max_review_cycles, "maxReviewCycles"
        if gate.kind == "quality":
            allowed = min(self._quality.max_fix_cycles, self._quality.max_review_cycles - 1)
            key = "qualityGate"
        failed = sum(1 for past in gate.rounds(self.all) if past.verdict and not (past.passed or past.void))
        symptom: Symptom = "review_deadlock"
        if gate.kind == "acceptance":
            symptom, headline = "test_failed", f"it has not passed its {review.subject}"
        elif review.outcome == "REJECT":
            symptom, headline = "rejected", f"the {review.subject} rejects the task"
        elif failed > allowed:
            revisions = counted(failed - 1, "revision")
            headline = f"the {review.subject} still asks for changes after {revisions} ({key})"
        else:
            return
        texts = [review.verdict.summary, *(finding.text for finding in review.verdict.findings[:3])]
        said = [shortened(text.partition("\n")[0], 300) for text in texts if text]
        raise AttemptAborted(
            symptom, "\n".join([headline, *said, f"see {self._job.task.folder}/{review.file}"])
        )

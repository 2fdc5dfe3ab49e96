"""A reviewer's attempt: it judges the changes to existing tests without which a finished task fails."""

from taskplane.agents.adapters.base import SHELL
from taskplane.agents.roles import REVIEWER
from taskplane.core.events import ReviewEnded
from taskplane.core.models.reviews import Review, Verdict
from taskplane.git.repository import literal_pathspecs
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.read_only_call import ask_judge, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.job import SuiteReviewJob
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE
from taskplane.util.files import read_text
from taskplane.util.roots import unqualified
from taskplane.util.text import listed

_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
_DIFF_LENGTH = 60_000


def review_suite(bench: AttemptContext[SuiteReviewJob]) -> str:
    job, request, seat = bench.job, bench.job.suite_review, bench.job.seats[REVIEWER.name]
    files = list(request.edits)
    if seat.agent.protocol == SHELL:
        raise AttemptAborted(
            "gave_up", "the shell agent cannot review; name those files in the task's file scope"
        )
    commits = {repo: tree.saved or tree.tip for repo, tree in bench.trees.items()}
    for repo, tree in bench.trees.items():
        tree.reset(commits[repo])
    bench.check_out_references()
    bench.begin()
    forks = {repo: tree.fork() for repo, tree in bench.trees.items()}
    diff = "".join(
        tree.worktree.git(*_DIFF, forks[repo], "HEAD", "--", *literal_pathspecs(own)).stdout
        for repo, tree in bench.trees.items()
        if (own := unqualified(repo, files))
    )
    facts = {
        "request": request,
        "suite_patch": diff[:_DIFF_LENGTH].encode(errors="replace").decode(),
        "is_suite_patch_cut": len(diff) > _DIFF_LENGTH,
        "prompt": read_text(bench.task_dir / PROMPT_FILE),
        "status": read_text(bench.task_dir / STATUS_FILE, errors="replace"),
        **patch_facts(bench, forks),
    }
    repo = request.repo if request.repo in bench.trees else job.subject.repos[0]
    variables = {"TASKPLANE_REVIEW": "suite"}
    brief = CallSpec(
        REVIEWER, seat, repo, facts, variables=variables, judged=commits, template="suite-review"
    )
    bench.transcript.step(f"Review of the changes to {listed(files)} ({seat.agent.name})")
    ruling = ask_judge(bench, RetryingCaller(bench), brief, Verdict)
    if not (verdict := ruling.answer):
        raise AttemptAborted("no_verdict", ruling.complaint)
    is_approved = verdict.verdict == "APPROVE"
    review = Review(
        kind="suite", step=None, repo=repo, commits=commits, file="", verdict=verdict, passed=is_approved
    )
    bench.transcript.verdict(review)
    bench.report(ReviewEnded, review=review)
    return ""

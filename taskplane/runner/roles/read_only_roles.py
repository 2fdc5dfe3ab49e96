"""The attempts of the roles that read the code and answer, but change nothing."""

from contextlib import suppress
from pathlib import Path
from typing import cast

from taskplane.agents.adapters.base import SHELL
from taskplane.agents.roles import REVIEWER, ROLES, SUPERVISOR, VERIFIER, WORKER, extension_role
from taskplane.checks.contracts import answer_problem
from taskplane.core import events as e
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer
from taskplane.core.models.reviews import Advice, Review, Verdict
from taskplane.core.projects.request import ConsultationAnswer
from taskplane.git.repository import literal_pathspecs
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.read_only_call import ask_read_only, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.job import ConsultantJob, SuiteReviewJob, SupervisorJob
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE
from taskplane.util.files import read_text
from taskplane.util.model import Model
from taskplane.util.roots import unqualified
from taskplane.util.text import listed
from taskplane_supervisor.remedies import REMEDY_TEXTS, SUPERVISOR_TIERS

_DIFF = ("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
_MAX_PROMPT_PART = 60_000  # A prompt shows this many characters of a file or diff.


def run_consultant(ctx: AttemptContext[ConsultantJob]) -> str:
    """Ask one of a project's roles, such as the planner, a question about the code."""
    job, asked = ctx.job, ctx.job.consultation
    role = extension_role(asked.role) if asked.is_extension else ROLES[asked.role]
    commits = {repo_id: repo.tip for repo_id, repo in ctx.repos.items()}
    assert role.answer
    own = {"TASKPLANE_GOAL": asked.goal, "TASKPLANE_CHILD": asked.child}
    ctx.variables = {"TASKPLANE_TASK_ID": "", "TASKPLANE_TASK_DIR": "", **own}
    for repo in ctx.repos.values():
        repo.reset(repo.tip)
    if role is VERIFIER:  # Only the verifier may want to run the code, and setup can take minutes.
        ctx.provision()
    else:
        ctx.check_out_references()
    ctx.begin()
    facts = {"asked": asked, "roster": job.roster}
    changes = patch_facts(ctx, job.bases) if asked.sees_work else {}
    assignment, repo_id = job.seats[role.name], job.subject.repos[0]
    spec = CallSpec(
        role,
        assignment,
        repo_id,
        facts | changes,
        commits=commits,
        template="consultation",
        unused_fields=asked.unused_fields,
    )

    def validate(answer: Model) -> str | None:
        if not isinstance(answer, CoordinatorAnswer):
            return None
        live = ctx.live_settings()
        return answer_problem(answer, live.contracts, live.amended)

    reply = ask_read_only(ctx, RetryingCaller(ctx), spec, role.answer, validate)
    if not (answer := cast("ConsultationAnswer | None", reply.answer)):
        raise AttemptAborted("gave_up", reply.problem)
    ctx.report(e.AnswerGiven, answer=answer)
    ctx.transcript.note(f"The answer: {answer.gist}")
    return ""


def run_supervisor(ctx: AttemptContext[SupervisorJob]) -> str:
    """Ask the supervisor agent why a task failed and what to do about it."""
    job = ctx.job
    if any(assignment.agent.protocol == SHELL for assignment in job.seats.values()):
        raise AttemptAborted("gave_up", "the shell agent can neither give nor take any")
    commits = _begin_at_saved_work(ctx)
    facts = {
        "guiding": job.troubles[-1].remedy == "guide",
        "troubles": job.troubles,
        "roster": job.roster,
        "worker": job.seats[WORKER.name],
        "rejection": job.rejection,
        "operator_messages": job.messages,
        "reviews": [review for review in job.reviews if review.verdict and not review.passed],
        "prompt": _read_start(ctx.task_dir / PROMPT_FILE),
        "status": _read_start(ctx.task_dir / STATUS_FILE),
        "transcript": ctx.transcript.tail(),
        "remedies": {name: REMEDY_TEXTS[name] for name in SUPERVISOR_TIERS},
        **patch_facts(ctx, ctx.fork_points()),
    }
    spec = CallSpec(SUPERVISOR, job.seats[SUPERVISOR.name], job.subject.repos[0], facts, commits=commits)
    reply = ask_read_only(ctx, RetryingCaller(ctx), spec, Advice)
    if not reply.answer:
        raise AttemptAborted("gave_up", reply.problem)
    ctx.transcript.note(f"The cause: {reply.answer.cause}")
    ctx.transcript.note(f"The remedy: {reply.answer.remedy}. {reply.answer.approach}")
    ctx.report(e.AdviceGiven, advice=reply.answer)
    return ""


def _read_start(path: Path) -> str:
    """Return the start of a file even if it is missing or badly encoded, as that may be the problem."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_MAX_PROMPT_PART)
    return "(The file is missing.)"


def run_suite_reviewer(ctx: AttemptContext[SuiteReviewJob]) -> str:
    """Review the changes to existing tests without which a finished task fails its checks."""
    job, request, assignment = ctx.job, ctx.job.suite_review, ctx.job.seats[REVIEWER.name]
    files = list(request.edits)
    if assignment.agent.protocol == SHELL:
        reason = "the shell agent cannot review; name those files in the task's file scope"
        raise AttemptAborted("gave_up", reason)
    commits = _begin_at_saved_work(ctx)
    forks = ctx.fork_points()
    diff = "".join(
        repo.worktree.git(*_DIFF, forks[repo_id], "HEAD", "--", *literal_pathspecs(own)).stdout
        for repo_id, repo in ctx.repos.items()
        if (own := unqualified(repo_id, files))
    )
    facts = {
        "request": request,
        "summary": job.summary,
        "suite_patch": diff[:_MAX_PROMPT_PART].encode(errors="replace").decode(),
        "is_suite_patch_cut": len(diff) > _MAX_PROMPT_PART,
        "prompt": read_text(ctx.task_dir / PROMPT_FILE),
        "status": read_text(ctx.task_dir / STATUS_FILE, errors="replace"),
        **patch_facts(ctx, forks),
    }
    repo_id = request.repo if request.repo in ctx.repos else job.subject.repos[0]
    variables = {"TASKPLANE_REVIEW": "suite"}
    spec = CallSpec(
        REVIEWER, assignment, repo_id, facts, variables=variables, commits=commits, template="suite-review"
    )
    ctx.transcript.step(f"Review of the changes to {listed(files)} ({assignment.agent.name})")
    reply = ask_read_only(ctx, RetryingCaller(ctx), spec, Verdict)
    if not (verdict := reply.answer):
        raise AttemptAborted("no_verdict", reply.problem)
    is_approved = verdict.verdict == "APPROVE"
    review = Review(
        kind="suite", step=None, repo=repo_id, commits=commits, file="", verdict=verdict, passed=is_approved
    )
    ctx.transcript.verdict(review)
    ctx.report(e.ReviewEnded, review=review)
    return ""


def _begin_at_saved_work(ctx: AttemptContext) -> e.Commits:
    """Check out the task's work, and return its commits. Setup is skipped, as it may be what fails."""
    commits = {repo_id: repo.saved or repo.tip for repo_id, repo in ctx.repos.items()}
    for repo_id, repo in ctx.repos.items():
        repo.reset(commits[repo_id])
    ctx.check_out_references()
    ctx.begin()
    return commits

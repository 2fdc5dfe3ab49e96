"""Asking an agent that must answer, and may change nothing."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic

from taskplane.agents.answers import AnswerT, InvalidAnswer, parse_answer
from taskplane.core.events import Commits
from taskplane.git.changes import is_clean_at, write_patch
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call import CallResult
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.job import ConsultantJob

_PATCH_LENGTH = 60_000


@dataclass(frozen=True)
class ReadOnlyResult(Generic[AnswerT]):
    agent: str
    answer: AnswerT | None
    problem: str = ""  # Why there is no answer.


def ask_read_only(
    ctx: AttemptContext,
    caller: RetryingCaller,
    spec: CallSpec,
    shape: type[AnswerT],
    validate: Callable[[AnswerT], str | None] = lambda _: None,
) -> ReadOnlyResult[AnswerT]:
    """Ask an agent, and ask once more if its answer is missing or invalid."""
    name, problem = spec.role.name, None
    for is_last in (False, True):
        result, tampered = _call(ctx, caller, replace(spec, facts={**spec.facts, "complaint": problem}))
        if result.is_context_full and not result.resumed:
            problem = f"It is too much for the context of the {name}'s model."
            return ReadOnlyResult(result.agent.name, None, problem)
        if result.failure and is_last:
            raise AttemptAborted("crashed", f"the {name} {result.failure.message}")
        try:
            if result.failure:
                raise InvalidAnswer("the last call failed")
            if tampered:
                raise InvalidAnswer(
                    f"files or commits were changed, which a {name} may not do; "
                    "a new file counts unless git ignores it"
                )
            answer = parse_answer(shape, result.answer)
            if error := validate(answer):
                raise InvalidAnswer(error)
            return ReadOnlyResult(result.agent.name, answer)
        except InvalidAnswer as invalid:
            problem = str(invalid)
        ctx.transcript.note(f"No answer: {problem}.")
        spec = replace(spec, previous=None if tampered else result.trace)
    return ReadOnlyResult(result.agent.name, None, f"The {name} was asked twice, and {problem}.")


def patch_facts(ctx: AttemptContext, bases: Commits) -> dict[str, object]:
    """Write the changes since `bases` to a patch file, and return the variables of `changes.md.j2`."""
    job, file = ctx.job, ctx.lane.scratch_dir(ctx.job) / "changes.patch"
    file.parent.mkdir(parents=True, exist_ok=True)
    records = job.records if isinstance(job, ConsultantJob) else ()
    file.unlink(missing_ok=True)  # It may be a link.
    with file.open("xb") as whole:
        for repo_id, repo in ctx.repos.items():
            without = [*job.bookkeeping(repo_id), *(records if repo_id == job.placement.repo else ())]
            write_patch(repo.worktree, bases[repo_id], without, part := file.with_suffix(".part"))
            if job.placement.is_workspace and part.stat().st_size:
                whole.write(f"\n==== {repo_id}: git diff {bases[repo_id]} HEAD\n".encode())
            with part.open("rb") as patch:
                shutil.copyfileobj(patch, whole)
    base = None if job.placement.is_workspace else bases[job.placement.repo]
    with file.open(encoding="utf-8", errors="replace") as text:
        return {"base": base, "patch": text.read(_PATCH_LENGTH), "patch_file": text.read(1) and file}


def _call(ctx: AttemptContext, caller: RetryingCaller, spec: CallSpec) -> tuple[CallResult, bool]:
    """Call the agent and undo its changes. Return the result, and whether there were any changes."""
    assert spec.commits
    try:
        result = caller.call(spec)
    finally:
        tampered = False
        for repo_id, repo in ctx.repos.items():
            if not is_clean_at(repo.worktree, spec.commits[repo_id], forced := ctx.job.forced_paths(repo_id)):
                tampered = True
                repo.worktree.reset(spec.commits[repo_id], repo.branch)
                if forced:
                    repo.worktree.wipe(forced)
        if tampered:
            name = spec.role.name
            ctx.remark("undone", f"the {name} changed files; that is undone, and its answer void")
    return result, tampered

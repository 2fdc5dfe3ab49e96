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
    complaint: str = ""  # Why there is none.


def ask_judge(
    bench: AttemptContext,
    caller: RetryingCaller,
    brief: CallSpec,
    shape: type[AnswerT],
    fault_of: Callable[[AnswerT], str | None] = lambda _: None,
) -> ReadOnlyResult[AnswerT]:
    """It has two calls in which to give an answer that has no fault."""
    name, complaint = brief.role.name, None
    for is_last in (False, True):
        result, tampered = _call(bench, caller, replace(brief, facts={**brief.facts, "complaint": complaint}))
        if result.is_full and not result.resumed:
            return ReadOnlyResult(
                result.agent.name, None, f"It is too much for the context of the {name}'s model."
            )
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
            if fault := fault_of(answer := parse_answer(shape, result.answer)):
                raise InvalidAnswer(fault)
            return ReadOnlyResult(result.agent.name, answer)
        except InvalidAnswer as missing:
            complaint = str(missing)
        bench.transcript.note(f"No answer: {complaint}.")
        brief = replace(brief, previous=None if tampered else result.trace)
    return ReadOnlyResult(result.agent.name, None, f"The {name} was asked twice, and {complaint}.")


def patch_facts(bench: AttemptContext, bases: Commits) -> dict[str, object]:
    """For `changes.md.j2`."""
    job, file = bench.job, bench.lane.scratch(bench.job) / "changes.patch"
    file.parent.mkdir(parents=True, exist_ok=True)
    records = job.records if isinstance(job, ConsultantJob) else ()
    with file.open("wb") as whole:
        for repo, tree in bench.trees.items():
            without = [*job.bookkeeping(repo), *(records if repo == job.placement.repo else ())]
            write_patch(tree.worktree, bases[repo], without, part := file.with_suffix(".part"))
            if job.placement.is_workspace and part.stat().st_size:
                whole.write(f"\n==== {repo}: git diff {bases[repo]} HEAD\n".encode())
            with part.open("rb") as patch:
                shutil.copyfileobj(patch, whole)
    base = None if job.placement.is_workspace else bases[job.placement.repo]
    with file.open(encoding="utf-8", errors="replace") as text:
        return {"base": base, "patch": text.read(_PATCH_LENGTH), "patch_file": text.read(1) and file}


def _call(bench: AttemptContext, caller: RetryingCaller, brief: CallSpec) -> tuple[CallResult, bool]:
    """And whether it changed anything, which is then undone."""
    assert brief.judged
    try:
        result = caller.call(brief)
    finally:
        tampered = False
        for repo, tree in bench.trees.items():
            if not is_clean_at(tree.worktree, brief.judged[repo], forced := bench.job.forced_paths(repo)):
                tampered = True
                tree.worktree.reset(brief.judged[repo], tree.branch)
                if forced:
                    tree.worktree.wipe(forced)
        if tampered:
            bench.remark(
                "undone", f"the {brief.role.name} changed files; that is undone, and its answer void"
            )
    return result, tampered

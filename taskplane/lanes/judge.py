"""Asking an agent that must answer, and may change nothing."""

from dataclasses import dataclass, replace
from typing import Generic

from taskplane.agents.answers import NoAnswer, Shape, parse_answer
from taskplane.git.changes import is_exactly, write_patch
from taskplane.lanes.bench import Bench, Setback
from taskplane.lanes.brief import Brief
from taskplane.lanes.call import Result
from taskplane.lanes.caller import Caller

_PATCH_LENGTH = 60_000


@dataclass(frozen=True)
class Ruling(Generic[Shape]):
    agent: str
    answer: Shape | None
    complaint: str = ""  # Why there is none.


def ask_judge(bench: Bench, caller: Caller, brief: Brief, shape: type[Shape]) -> Ruling[Shape]:
    """It has two calls in which to answer."""
    name, complaint = brief.role.name, None
    for is_last in (False, True):
        result, tampered = _call(bench, caller, replace(brief, facts={**brief.facts, "complaint": complaint}))
        if result.is_full and not result.resumed:
            return Ruling(result.agent.name, None, f"It is too much for the context of the {name}'s model.")
        if result.failure and is_last:
            raise Setback("crashed", f"the {name} {result.failure.message}")
        try:
            if result.failure:
                raise NoAnswer("the last call failed")
            if tampered:
                raise NoAnswer(f"files or commits were changed, which a {name} may not do")
            return Ruling(result.agent.name, parse_answer(shape, result.answer))
        except NoAnswer as missing:
            complaint = str(missing)
        bench.transcript.note(f"No answer: {complaint}.")
        brief = replace(brief, previous=None if tampered else result.trace)
    return Ruling(result.agent.name, None, f"The {name} was asked twice, and {complaint}.")


def patch_facts(bench: Bench, base: str) -> dict[str, object]:
    """For `changes.md.j2`."""
    file = bench.lane.scratch(bench.job) / "changes.patch"
    file.parent.mkdir(parents=True, exist_ok=True)
    write_patch(bench.worktree, base, bench.job.bookkeeping, file)
    with file.open(encoding="utf-8", errors="replace") as patch:
        return {"base": base, "patch": patch.read(_PATCH_LENGTH), "patch_file": patch.read(1) and file}


def _call(bench: Bench, caller: Caller, brief: Brief) -> tuple[Result, bool]:
    """And whether it changed anything, which is then undone."""
    assert brief.judged
    forced = bench.job.forced_paths(bench.job.placement.repo)
    try:
        result = caller.call(brief)
    finally:
        if tampered := not is_exactly(bench.worktree, brief.judged, forced):
            bench.worktree.reset(brief.judged, bench.lane.branch)
            bench.worktree.wipe(forced)
            bench.remark(
                "undone", f"the {brief.role.name} changed files; that is undone, and its answer void"
            )
    return result, tampered

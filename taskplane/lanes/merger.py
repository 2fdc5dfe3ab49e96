"""A merger's attempt. It is judged by the tree that it leaves, never by what it says."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from taskplane.agents.registry import SHELL
from taskplane.agents.roles import MERGER
from taskplane.files import read_text
from taskplane.git.changes import changes_since, take_from
from taskplane.git.merge import MergedTree
from taskplane.git.worktree import Worktree
from taskplane.lanes.bench import Bench, Setback
from taskplane.lanes.brief import Brief
from taskplane.lanes.caller import Caller
from taskplane.lanes.guard import forbidden_changes
from taskplane.lanes.wipes import WIPED, undo_wipe
from taskplane.packets.task import PROMPT_FILE
from taskplane.text import listed


def resolve(bench: Bench) -> str:
    """Returns what the operator should know of the resolution."""
    worktree, tip, work = bench.worktree, bench.tip, bench.saved
    assert work
    bench.reset(tip)
    bench.provision()
    merged = bench.merge(tip, work)
    _start_merge(worktree, work, merged)
    bench.begin()
    if merged.conflicts:  # The tip may have moved on to one that merges cleanly.
        try:
            _call(bench, merged.conflicts)
        except Setback as setback:
            if setback.outcome not in ("overtime", "stalled"):
                raise
            try:  # It may have done the work, and then hung.
                return _conclude(bench, work, merged)
            except Setback:
                raise setback from None
    return _conclude(bench, work, merged)


def _conclude(bench: Bench, work: str, merged: MergedTree) -> str:
    if undo_wipe(bench.worktree, bench.job):
        raise Setback("lost_worktree", WIPED)
    if unresolved := bench.worktree.open_conflicts():
        raise Setback("gave_up", f"the merger left {listed(unresolved)} unresolved")
    bench.commit("resolve the conflicts with what has landed")
    _check(bench.worktree, (bench.tip, work), merged)
    _undo_forbidden(bench, merged)
    return _note(bench, work, merged.conflicts)


def _undo_forbidden(bench: Bench, merged: MergedTree) -> None:
    changes = {
        path: kind
        for path, kind in changes_since(bench.worktree, merged.tree).items()
        if path not in merged.conflicts
    }
    own = [path for path in changes if path.startswith(f"{bench.job.folder}/")]
    if forbidden := [*own, *forbidden_changes(bench.job, changes)]:
        take_from(bench.worktree, merged.tree, forbidden)
        bench.commit("undo edits that the merger may not make")
        bench.remark("undone", f"the merger's edits were undone in {listed(forbidden)}")


def _check(worktree: Worktree, sides: Sequence[str], merged: MergedTree) -> None:
    repository, head = worktree.repository, worktree.head()
    if not all(repository.contains(head, side) for side in sides):
        raise Setback("gave_up", "the merger abandoned the merge")
    edited = set(repository.changed_paths(merged.tree, head))
    if marked := sorted(path for path in {*edited, *merged.conflicts} if worktree.has_markers(path, sides)):
        raise Setback("gave_up", f"the merger left {listed(marked)} unresolved")
    # Where a file that merged cleanly is now as one side had it, the other side's change is gone.
    new = set.intersection(*(set(repository.changed_paths(side, head)) for side in sides))
    beside = {
        path
        for path in edited
        if not any(PurePosixPath(path).is_relative_to(each) for each in merged.conflicts)
    }
    if undone := sorted(beside - new):
        raise Setback("gave_up", f"the merger undid changes to {listed(undone)}, which did not conflict")


def _start_merge(worktree: Worktree, work: str, merged: MergedTree) -> None:
    options = ("--no-commit", "--no-ff", "--no-verify-signatures", "--no-autostash")
    started = worktree.git("merge", *options, work, accept=(0, 1), config={"rerere.enabled": "false"})
    if started.code and not worktree.is_merging():
        raise Setback("gave_up", f"git cannot start the merge: {started.complaint}")
    # What needs no model, such as a changelog, is settled already.
    for path in set(worktree.open_conflicts()) - set(merged.conflicts):
        take_from(worktree, merged.tree, [path])


def _call(bench: Bench, conflicts: Sequence[str]) -> None:
    job, seat = bench.job, bench.job.seats[MERGER.name]
    if seat.agent.protocol == SHELL:
        raise Setback("gave_up", "the shell agent cannot resolve conflicts; set orchestrator.merge.agent")
    bench.transcript.note(f"{seat.agent.name} resolves {listed(conflicts)}")
    files = [(task, bench.site.workdir / task.folder / PROMPT_FILE) for task in (job.task, *job.rivals)]
    sides = [(task, read_text(file) if file.is_file() else task.title) for task, file in files]
    brief = Brief(MERGER, seat, {"conflicts": conflicts, "sides": sides}, {"TASKPLANE_STEPS": ""})
    if failure := Caller(bench).call(brief).failure:
        raise Setback("crashed", f"the merger failed: {failure.message}")


def _note(bench: Bench, work: str, conflicts: Sequence[str]) -> str:
    """Keeping one side whole can be right, but must not pass in silence."""
    repository, head = bench.worktree.repository, bench.worktree.head()
    notes = [f"the merger resolved {listed(conflicts)}"] if conflicts else []
    disputed = set(conflicts) & set(repository.changed_paths(bench.tip, work))
    for name, side in (("the version that had landed", bench.tip), ("this task's version", work)):
        if same := sorted(disputed - set(repository.changed_paths(side, head))):
            notes.append(f"it kept only {name} of {listed(same)}")
    return "; ".join(notes)

"""A merger's attempt. It is judged by the tree that it leaves, never by what it says."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from taskplane.agents.adapters.base import SHELL
from taskplane.agents.roles import MERGER
from taskplane.core.events import TaskRejected
from taskplane.git.changes import check_out_paths
from taskplane.git.conflicts import has_markers, merge_heads, open_conflicts
from taskplane.git.merge import MergedTree
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext, AttemptRepo
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.guards.forbidden_edits import forbidden_changes
from taskplane.runner.guards.rejected_lines import Leftover, find_leftovers, with_leftovers
from taskplane.runner.job import MergerJob, OperatorMergeJob
from taskplane.tasks.task import PROMPT_FILE
from taskplane.util.files import read_text
from taskplane.util.roots import qualified, unqualified
from taskplane.util.text import listed

MergerContext = AttemptContext[MergerJob | OperatorMergeJob]


def resolve(bench: MergerContext) -> str:
    """Returns what the operator should know of the resolution."""
    for tree in bench.trees.values():
        tree.reset(tree.tip)
    bench.provision()
    merges = {tree: _start_merge(bench, tree) for tree in bench.trees.values()}
    bench.begin()
    try:
        for tree, merged in merges.items():
            if merged.conflicts:  # The tip may have moved on to one that merges cleanly.
                _call(bench, tree, merged.conflicts)
    except AttemptAborted as setback:
        if setback.outcome not in ("overtime", "stalled"):
            raise
        try:  # It may have done the work, and then hung.
            return _conclude(bench, merges)
        except AttemptAborted:
            raise setback from None
    return _conclude(bench, merges)


def _conclude(bench: MergerContext, merges: Mapping[AttemptRepo, MergedTree]) -> str:
    findings = bench.inspect()
    for tree, merged in merges.items():
        marked = [path for path in merged.conflicts if has_markers(tree.worktree.path, path, _sides(tree))]
        if unresolved := open_conflicts(tree.worktree) or marked:
            raise AttemptAborted("gave_up", f"the merger left {_listed(tree, unresolved)} unresolved")
    if findings.refusals:
        raise AttemptAborted("gave_up", f"the merger's work was refused: {findings.refusals[0].text}")
    bench.commit("resolve the conflicts with what has landed")
    for tree, merged in merges.items():
        _check(tree, merged)
        _undo_forbidden(bench, tree, merged)
        if left := _leftovers(bench, tree, MergedTree(tree.worktree.head(), merged.conflicts)):
            raise AttemptAborted(
                "gave_up", f"the merger {'; it '.join(each.describe(tree.repo) for each in left)}"
            )
    job = bench.job
    theirs = f"the version of {job.id}" if isinstance(job, OperatorMergeJob) else "this task's version"
    return "; ".join(note for tree, each in merges.items() for note in _notes(tree, each.conflicts, theirs))


def _undo_forbidden(bench: MergerContext, tree: AttemptRepo, merged: MergedTree) -> None:
    job, conflicts = bench.job, {qualified(tree.repo, path) for path in merged.conflicts}
    changes = {path: kind for path, kind in tree.changes_since(merged.tree).items() if path not in conflicts}
    own = [path for path in changes if job.is_in_folder(path)]
    if forbidden := [*own, *forbidden_changes(tree, job, changes)]:
        check_out_paths(tree.worktree, merged.tree, unqualified(tree.repo, forbidden))
        bench.commit("undo edits that the merger may not make")
        bench.remark("undone", f"the merger's edits were undone in {listed(forbidden)}")


def _check(tree: AttemptRepo, merged: MergedTree) -> None:
    repository, head, sides = tree.repository, tree.worktree.head(), _sides(tree)
    if not all(repository.contains(head, side) for side in sides):
        raise AttemptAborted("gave_up", "the merger abandoned the merge")
    edited = set(repository.changed_paths(merged.tree, head))
    # Where a file that merged cleanly is now as one side had it, the other side's change is gone.
    new = set.intersection(*(set(repository.changed_paths(side, head)) for side in sides))
    beside = {
        path
        for path in edited
        if not any(PurePosixPath(path).is_relative_to(each) for each in merged.conflicts)
    }
    if undone := sorted(beside - new):
        raise AttemptAborted(
            "gave_up", f"the merger undid changes to {_listed(tree, undone)}, which did not conflict"
        )


def _leftovers(bench: MergerContext, tree: AttemptRepo, merged: MergedTree) -> list[Leftover]:
    job = bench.job
    if not (isinstance(job, OperatorMergeJob) and isinstance(job.errand, TaskRejected)):
        return []
    return find_leftovers(tree.repository, tree.repo, job.errand, tree.tip, _sides(tree)[1], merged)


def _start_merge(bench: MergerContext, tree: AttemptRepo) -> MergedTree:
    worktree, (tip, work) = tree.worktree, _sides(tree)
    merged = tree.merge(tip, work)
    options = ("--no-commit", "--no-ff", "--no-verify-signatures", "--no-autostash")
    started = worktree.git("merge", *options, work, accept=(0, 1), config={"rerere.enabled": "false"})
    if started.code and not merge_heads(worktree):
        raise AttemptAborted("gave_up", f"git cannot start the merge: {started.error_text}")
    # What needs no model, such as a changelog, is settled already.
    for path in set(open_conflicts(worktree)) - set(merged.conflicts):
        check_out_paths(worktree, merged.tree, [path])
    # A merge driver such as `union` keeps rejected lines, and reports no conflict.
    return with_leftovers(merged, _leftovers(bench, tree, merged))


def _call(bench: MergerContext, tree: AttemptRepo, conflicts: Sequence[str]) -> None:
    job, seat = bench.job, bench.job.seats[MERGER.name]
    if seat.agent.protocol == SHELL:
        raise AttemptAborted(
            "gave_up", "the shell agent cannot resolve conflicts; set orchestrator.merge.agent"
        )
    bench.transcript.step(f"{seat.agent.name} resolves {_listed(tree, conflicts)}")
    home = bench.home.worktree.path
    tasks, request = (
        ((job.task, *job.rivals), None) if isinstance(job, MergerJob) else (job.rivals, job.errand)
    )
    files = [(task, home / job.placement.folder_of(task) / PROMPT_FILE) for task in tasks]
    sides = [(task, read_text(file) if file.is_file() else task.title) for task, file in files]
    brief = CallSpec(MERGER, seat, tree.repo, {"conflicts": conflicts, "sides": sides, "errand": request})
    if failure := RetryingCaller(bench).call(brief).failure:
        raise AttemptAborted("crashed", f"the merger failed: {failure.message}")


def _notes(tree: AttemptRepo, conflicts: Sequence[str], theirs: str) -> list[str]:
    """Keeping one side whole can be right, but must not pass in silence."""
    repository, head, (tip, work) = tree.repository, tree.worktree.head(), _sides(tree)
    notes = [f"the merger resolved {_listed(tree, conflicts)}"] if conflicts else []
    disputed = set(conflicts) & set(repository.changed_paths(tip, work))
    for name, side in (("the version that had landed", tip), (theirs, work)):
        if same := sorted(disputed - set(repository.changed_paths(side, head))):
            notes.append(f"it kept only {name} of {_listed(tree, same)}")
    return notes


def _sides(tree: AttemptRepo) -> tuple[str, str]:
    return tree.tip, tree.saved or tree.tip


def _listed(tree: AttemptRepo, paths: Sequence[str]) -> str:
    return listed([qualified(tree.repo, path) for path in paths])

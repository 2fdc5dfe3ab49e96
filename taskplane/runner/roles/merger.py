"""A merger's attempt. Only the tree that the agent leaves is checked, never what it says."""

from collections.abc import Mapping, Sequence
from pathlib import Path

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


def run_merger(ctx: MergerContext) -> str:
    """Resolve the job's conflicts, and return what the operator should know about the resolution."""
    for repo in ctx.repos.values():
        repo.reset(repo.tip)
    ctx.provision()
    merges = {repo: _start_merge(ctx, repo) for repo in ctx.repos.values()}
    ctx.begin()
    try:
        for repo, merged in merges.items():
            if merged.conflicts:  # The tip may have moved on to one that merges cleanly.
                _call_merger(ctx, repo, merged.conflicts)
    except AttemptAborted as aborted:
        if aborted.outcome not in ("overtime", "stalled"):
            raise
        try:  # The agent may have done the work, and then hung.
            return _conclude(ctx, merges)
        except AttemptAborted:
            raise aborted from None
    return _conclude(ctx, merges)


def _conclude(ctx: MergerContext, merges: Mapping[AttemptRepo, MergedTree]) -> str:
    findings = ctx.inspect()
    for repo, merged in merges.items():
        # The inspection misses a lone `=======`, large files, and files with a `conflict-marker-size`.
        marked = [path for path in merged.conflicts if has_markers(repo.worktree.path, path, _sides(repo))]
        if unresolved := open_conflicts(repo.worktree) or marked:
            raise AttemptAborted("gave_up", f"the merger left {_listed(repo, unresolved)} unresolved")
    if findings.refusals:
        raise AttemptAborted("gave_up", f"the merger's work was refused: {findings.refusals[0].text}")
    ctx.commit("resolve the conflicts with what has landed")
    for repo, merged in merges.items():
        _check_both_sides_kept(repo, merged)
        _undo_forbidden(ctx, repo, merged)
        if left := _leftovers(ctx, repo, MergedTree(repo.worktree.head(), merged.conflicts)):
            failures = "; it ".join(leftover.describe(repo.id) for leftover in left)
            raise AttemptAborted("gave_up", f"the merger {failures}")
    job = ctx.job
    theirs = f"the version of {job.id}" if isinstance(job, OperatorMergeJob) else "this task's version"
    return "; ".join(note for repo in merges for note in _notes(repo, merges[repo].conflicts, theirs))


def _undo_forbidden(ctx: MergerContext, repo: AttemptRepo, merged: MergedTree) -> None:
    job, conflicts = ctx.job, {qualified(repo.id, path) for path in merged.conflicts}
    changes = {path: kind for path, kind in repo.changes_since(merged.tree).items() if path not in conflicts}
    own = [path for path in changes if job.is_in_folder(path)]
    if forbidden := [*own, *forbidden_changes(repo, job, changes)]:
        check_out_paths(repo.worktree, merged.tree, unqualified(repo.id, forbidden))
        ctx.commit("undo edits that the merger may not make")
        ctx.remark("undone", f"the merger's edits were undone in {listed(forbidden)}")


def _check_both_sides_kept(repo: AttemptRepo, merged: MergedTree) -> None:
    repository, head, sides = repo.repository, repo.worktree.head(), _sides(repo)
    if not all(repository.contains(head, side) for side in sides):
        raise AttemptAborted("gave_up", "the merger abandoned the merge")
    edited = set(repository.changed_paths(merged.tree, head))
    # Where a file that merged cleanly is now as one side had it, the other side's change is gone.
    new = set.intersection(*(set(repository.changed_paths(side, head)) for side in sides))
    unconflicted = {path for path in edited if not any(map(Path(path).is_relative_to, merged.conflicts))}
    if undone := sorted(unconflicted - new):
        reason = f"the merger undid changes to {_listed(repo, undone)}, which did not conflict"
        raise AttemptAborted("gave_up", reason)


def _leftovers(ctx: MergerContext, repo: AttemptRepo, merged: MergedTree) -> list[Leftover]:
    job = ctx.job
    if not (isinstance(job, OperatorMergeJob) and isinstance(job.errand, TaskRejected)):
        return []
    return find_leftovers(repo.repository, repo.id, job.errand, repo.tip, _sides(repo)[1], merged)


def _start_merge(ctx: MergerContext, repo: AttemptRepo) -> MergedTree:
    worktree, (tip, work) = repo.worktree, _sides(repo)
    merged = repo.merge(tip, work)
    options = ("--no-commit", "--no-ff", "--no-verify-signatures", "--no-autostash")
    started = worktree.git("merge", *options, work, accept=(0, 1), config={"rerere.enabled": "false"})
    if started.code and not merge_heads(worktree):
        raise AttemptAborted("gave_up", f"git cannot start the merge: {started.error_text}")
    # Conflicts that need no model, such as in a changelog, are already resolved in `merged`.
    for path in set(open_conflicts(worktree)) - set(merged.conflicts):
        check_out_paths(worktree, merged.tree, [path])
    # A merge driver such as `union` keeps rejected lines, and reports no conflict.
    return with_leftovers(merged, _leftovers(ctx, repo, merged))


def _call_merger(ctx: MergerContext, repo: AttemptRepo, conflicts: Sequence[str]) -> None:
    job, assignment = ctx.job, ctx.job.seats[MERGER.name]
    if assignment.agent.protocol == SHELL:
        reason = "the shell agent cannot resolve conflicts; set orchestrator.merge.agent"
        raise AttemptAborted("gave_up", reason)
    ctx.transcript.step(f"{assignment.agent.name} resolves {_listed(repo, conflicts)}")
    home = ctx.task_repo.worktree.path
    tasks = (job.task, *job.rivals) if isinstance(job, MergerJob) else job.rivals
    request = job.errand if isinstance(job, OperatorMergeJob) else None
    files = [(task, home / job.placement.folder_of(task) / PROMPT_FILE) for task in tasks]
    sides = [(task, read_text(file) if file.is_file() else task.title) for task, file in files]
    facts = {"conflicts": conflicts, "sides": sides, "errand": request, "messages_by_task": job.messages}
    spec = CallSpec(MERGER, assignment, repo.id, facts)
    if failure := RetryingCaller(ctx).call(spec).failure:
        raise AttemptAborted("crashed", f"the merger failed: {failure.message}")


def _notes(repo: AttemptRepo, conflicts: Sequence[str], theirs: str) -> list[str]:
    """Describe the resolution. Keeping one side whole can be right, but the operator must be told."""
    repository, head, (tip, work) = repo.repository, repo.worktree.head(), _sides(repo)
    notes = [f"the merger resolved {_listed(repo, conflicts)}"] if conflicts else []
    disputed = set(conflicts) & set(repository.changed_paths(tip, work))
    for name, side in (("the version that had landed", tip), (theirs, work)):
        if same := sorted(disputed - set(repository.changed_paths(side, head))):
            notes.append(f"it kept only {name} of {_listed(repo, same)}")
    return notes


def _sides(repo: AttemptRepo) -> tuple[str, str]:
    return repo.tip, repo.saved or repo.tip


def _listed(repo: AttemptRepo, paths: Sequence[str]) -> str:
    return listed([qualified(repo.id, path) for path in paths])

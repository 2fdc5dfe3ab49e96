"""Giving a worker's lane the task's earlier work, and the operator's edits to its folder."""

from collections.abc import Collection, Sequence
from itertools import dropwhile

from taskplane.git.changes import check_out_paths
from taskplane.git.commits import commit_before_rescue
from taskplane.runner.attempt_context import AttemptContext, AttemptRepo
from taskplane.runner.guards.file_scope import beyond_folder
from taskplane.runner.job import WorkerJob
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.task import PROMPT_FILE, Step
from taskplane.util.files import read_text
from taskplane.util.roots import qualified


def check_out(bench: AttemptContext[WorkerJob]) -> dict[AttemptRepo, tuple[str, ...]]:
    """The saved work on top of the orch tips, or else the paths in which the two conflict."""
    sign = bench.job.config.may_sign
    return {tree: paths for tree in bench.trees.values() if (paths := _check_out(tree, sign=sign))}


def _check_out(tree: AttemptRepo, *, sign: bool) -> tuple[str, ...]:
    """What was rescued comes back uncommitted, so that it still has to pass the hooks and the signer."""
    worktree, repository, tip, saved = tree.worktree, tree.repository, tree.tip, tree.saved
    head = commit_before_rescue(worktree.original, saved) if saved else tip
    tree.reset(head)
    if not saved:
        return ()
    if repository.contains(head, tip):
        worktree.restore(saved)
        return ()
    committed, everything = tree.merge(head, tip), tree.merge(saved, tip)
    if conflicts := everything.conflicts or committed.conflicts:
        worktree.restore(saved)
        return conflicts
    if repository.contains(tip, head):
        tree.reset(tip)
    else:
        message = "Take in what has landed\n"
        tree.reset(repository.commit_tree(committed.tree, [head, tip], message, sign=sign))
    worktree.restore(everything.tree)
    return ()


def is_as_rejected(bench: AttemptContext[WorkerJob], changes: Collection[str]) -> bool:
    """Whether the task's `changes` are just those that the operator has rejected."""
    rejected, edited = bench.job.handoff.rejected_work, list[str]()
    for tree in bench.trees.values() if rejected else ():
        commit = rejected.get(tree.repo, tree.tip)
        before = tree.repository.merge_base(commit, tree.tip)
        own = {qualified(tree.repo, path) for path in tree.repository.changed_paths(before, commit)}
        edited += (path for path in tree.changes_since(commit) if path in own or path in changes)
    return bool(rejected) and not beyond_folder(bench.job, edited)


def take_revision(bench: AttemptContext[WorkerJob]) -> Sequence[Step]:
    """Bring in the operator's edits. Returns the steps from the first that they change."""
    task, revision = bench.job.task, bench.job.handoff.revision
    if not revision or not revision.paths:
        return ()
    before = _written_steps(bench)
    check_out_paths(bench.home.worktree, revision.tree, revision.paths)
    changed = {step.number for step in dropwhile(lambda step: step in before, _written_steps(bench))}
    return [step for step in task.steps if step.number in changed]


def _written_steps(bench: AttemptContext[WorkerJob]) -> Sequence[Step]:

    return read_prompt(read_text(bench.task_dir / PROMPT_FILE), bench.job.task.folder).task.steps

"""Giving a worker's lane the task's earlier work, and the operator's edits to its folder."""

from collections.abc import Collection, Sequence
from itertools import dropwhile

from taskplane.git.changes import check_out_paths
from taskplane.git.commits import commit_before_rescue
from taskplane.runner.attempt_context import AttemptContext, AttemptRepo
from taskplane.runner.guards.file_scope import work_paths
from taskplane.runner.job import WorkerJob
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE, Step
from taskplane.util.files import read_text
from taskplane.util.roots import qualified


def check_out(ctx: AttemptContext[WorkerJob]) -> dict[AttemptRepo, tuple[str, ...]]:
    """Check out the saved work on top of the orch branch, and return the paths in which the two conflict."""
    sign = ctx.job.config.may_sign
    return {repo: paths for repo in ctx.repos.values() if (paths := _check_out(repo, sign=sign))}


def _check_out(repo: AttemptRepo, *, sign: bool) -> tuple[str, ...]:
    """Rescued changes come back uncommitted, so that they still have to pass the hooks and be signed."""
    worktree, repository, tip, saved = repo.worktree, repo.repository, repo.tip, repo.saved
    head = commit_before_rescue(worktree.original, saved) if saved else tip
    repo.reset(head)
    if not saved:
        return ()
    if repository.contains(head, tip):
        worktree.restore(saved)
        return ()
    committed, everything = repo.merge(head, tip), repo.merge(saved, tip)
    if conflicts := everything.conflicts or committed.conflicts:
        worktree.restore(saved)
        return conflicts
    if repository.contains(tip, head):
        repo.reset(tip)
    else:
        message = "Take in what has landed\n"
        repo.reset(repository.commit_tree(committed.tree, [head, tip], message, sign=sign))
    worktree.restore(everything.tree)
    return ()


def is_as_rejected(ctx: AttemptContext[WorkerJob], changes: Collection[str]) -> bool:
    """Whether the task's `changes` are just those that the operator has rejected."""
    if not (rejected := ctx.job.handoff.rejected_work):
        return False
    edited: list[str] = []
    for repo in ctx.repos.values():
        commit = rejected.get(repo.id, repo.tip)
        before = repo.repository.merge_base(commit, repo.tip)
        own = {qualified(repo.id, path) for path in repo.repository.changed_paths(before, commit)}
        edited += (path for path in repo.changes_since(commit) if path in own or path in changes)
    return not work_paths(ctx.job, edited)


def apply_folder_edits(ctx: AttemptContext[WorkerJob]) -> Sequence[Step]:
    """Bring in the operator's edits, and return the steps from the first one that they change."""
    task, revision = ctx.job.task, ctx.job.handoff.revision
    if not revision or not revision.paths:
        return ()
    before = _written_steps(ctx)
    check_out_paths(ctx.task_repo.worktree, revision.tree, revision.paths)
    changed = {step.number for step in dropwhile(lambda step: step in before, _written_steps(ctx))}
    return [step for step in task.steps if step.number in changed]


def _written_steps(ctx: AttemptContext[WorkerJob]) -> Sequence[Step]:
    return read_prompt(read_text(ctx.task_dir / PROMPT_FILE), ctx.job.task.folder).task.steps


def status_at_tip(ctx: AttemptContext[WorkerJob]) -> str:
    """Return the task's STATUS.md as the orch branch has it, without the worker's edits."""
    repo = ctx.task_repo
    return repo.repository.text_of(f"{repo.tip}:{ctx.job.folder}/{STATUS_FILE}")

"""Giving a worker's lane the task's earlier work, and the operator's edits to its folder."""

from collections.abc import Sequence
from itertools import dropwhile

from taskplane.files import read_text
from taskplane.git.changes import take_from
from taskplane.git.worktree import before_rescue
from taskplane.lanes.bench import Bench
from taskplane.packets.prompt import read_prompt
from taskplane.packets.task import PROMPT_FILE, Step


def check_out(bench: Bench) -> tuple[str, ...]:
    """The saved work on top of the orch tip, or else the paths in which the two conflict.

    What was rescued comes back uncommitted, so that it still has to pass the hooks and the signer.
    """
    worktree, repository, tip, saved = bench.worktree, bench.worktree.repository, bench.tip, bench.saved
    head = before_rescue(repository, saved) if saved else tip
    bench.reset(head)
    if not saved:
        return ()
    if repository.contains(head, tip):
        worktree.restore(saved)
        return ()
    committed, everything = bench.merge(head, tip), bench.merge(saved, tip)
    if conflicts := everything.conflicts or committed.conflicts:
        worktree.restore(saved)
        return conflicts
    if repository.contains(tip, head):
        bench.reset(tip)
    else:
        message = "Take in what has landed\n"
        bench.reset(
            repository.commit_tree(committed.tree, [head, tip], message, sign=bench.job.config.may_sign)
        )
    worktree.restore(everything.tree)
    return ()


def take_revision(bench: Bench) -> Sequence[Step]:
    """Bring in the operator's edits. Returns the steps from the first that they change."""
    task, revision = bench.job.task, bench.job.revision
    if not revision or not revision.paths:
        return ()
    before = read_prompt(read_text(bench.task_dir / PROMPT_FILE), task.folder).task.steps
    take_from(bench.worktree, revision.tree, revision.paths)
    return list(dropwhile(lambda step: step in before, task.steps))

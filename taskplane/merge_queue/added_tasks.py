"""Bringing the folders of added tasks to a batch that has begun."""

from collections.abc import Sequence

from taskplane.core import events as e
from taskplane.core.scheduling.graph import plan_waves
from taskplane.core.state.batch import BatchState
from taskplane.journal.queries import earlier_rejections
from taskplane.journal.store import Journal
from taskplane.merge_queue.staging import stage_folders
from taskplane.tasks.task import Task
from taskplane.worktrees.run_paths import RunPaths


def request_tasks(
    journal: Journal, layout: RunPaths, batch: BatchState, tasks: Sequence[Task]
) -> e.TasksRequested:
    """With their folders as the operator has them. No ref moves yet."""
    before = batch.start.origins[layout.placement.repo].staged_commit
    staged, ignored = stage_folders(layout.workspace, tasks, before, sign=batch.config.may_sign)
    return e.TasksRequested(
        tasks=tuple(tasks),
        waves=plan_waves(tasks),
        staged_before=before,
        staged_commit=staged,
        ignored_tasks=ignored,
        messages=earlier_rejections(journal, tasks),
    )


def add_folders(layout: RunPaths, batch: BatchState) -> e.FoldersAdded:
    """The staged commit becomes a parent, so the operator may commit the same folders. Safe to repeat."""
    ids, placement = tuple(batch.awaiting_folders), batch.start.placement
    repository, tip = layout.repositories[placement.repo], batch.tips[placement.repo]
    staged = batch.start.origins[placement.repo].staged_commit
    folders = tuple(f"{placement.folder_of(batch.tasks[id].task)}/" for id in ids)
    paths = [path for path in repository.changed_paths(tip, staged) if path.startswith(folders)]
    if not paths and repository.contains(tip, staged):
        return e.FoldersAdded(task_ids=ids, tips=batch.tips)
    tree = repository.tree_with_files_of(tip, staged, paths)
    parents = [tip] if repository.contains(tip, staged) else [tip, staged]
    commit = repository.commit_tree(tree, parents, "Add task folders\n", sign=batch.config.may_sign)
    repository.move_branch(batch.names.orch_branch, commit, tip)
    return e.FoldersAdded(task_ids=ids, tips=batch.tips | {placement.repo: commit})

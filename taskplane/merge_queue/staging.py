"""Bringing task folders to the lanes as the operator has them, without touching the checkout."""

import os
import posixpath
from collections.abc import Sequence

from taskplane.base_branch.dropped_commits import base_tips
from taskplane.core.events import FolderEdits, FoldersAdded, RepoLayout, RepoOrigin
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.git.edits import edits_between
from taskplane.git.repository import Repository
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import staged_edits
from taskplane.tasks.backlog.repo_routing import RoutingRules, read_routed_task
from taskplane.tasks.task import CONTEXT_FILE, DONE_FILE, PROMPT_FILE, STATUS_FILE, Task
from taskplane.util.errors import UserError
from taskplane.util.files import read_text
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths


def locate_tasks_repo(workspace: Workspace) -> tuple[Repository, RepoLayout]:
    """Return the repository that holds the task folders, and where the project lies in it."""
    roots, repo = workspace.repositories(), workspace.tasks_repo
    is_inside = workspace.root.is_relative_to(roots[repo])
    return Repository(roots[repo]), RepoLayout(
        repo=repo,
        roots={id: os.path.relpath(root, workspace.root) for id, root in roots.items()},
        path=workspace.root.relative_to(roots[repo]).as_posix() if is_inside else ".",
    )


def find_origins(workspace: Workspace, base: str | None) -> dict[str, RepoOrigin]:
    """Find where a batch starts in each repository. `base` applies to the repositories that have it."""
    repositories = {id: Repository(root) for id, root in workspace.repositories().items()}
    has_base = [id for id, repository in repositories.items() if base and repository.resolve(base)]
    if base and not has_base:
        roots = listed([str(repository.root) for repository in repositories.values()])
        raise UserError(f"{base} names no commit in {roots}", hint="see `git branch --all`")
    origins = {}
    for id, repository in repositories.items():
        own = base if id in has_base else None
        commit = repository.commit(own or "HEAD")
        names_a_branch = own and not own.startswith("orch/") and repository.branch_tip(own)
        default = workspace.definition.members[id].default_branch if workspace.definition else None
        branch = own if names_a_branch else repository.current_branch() or default
        tips = base_tips(repository, branch)
        origins[id] = RepoOrigin(base_branch=branch, base_commit=commit, staged_commit=commit, base_tips=tips)
    return origins


def stage_tasks(
    workspace: Workspace, tasks: Sequence[Task], origin: RepoOrigin, *, sign: bool
) -> tuple[RepoOrigin, RepoLayout]:
    """Commit the tasks' folders and the CONTEXT.md of their areas on top of the origin's base."""
    repository, layout = locate_tasks_repo(workspace)
    areas, commit = {posixpath.dirname(layout.folder_of(task)) for task in tasks}, origin.base_commit
    candidates = (posixpath.join(area, CONTEXT_FILE) for area in areas)
    contexts = [path for path in candidates if (repository.root / path).is_file()]
    # On another base, the checkout's CONTEXT.md may be older than the one that is there.
    if commit != repository.commit("HEAD"):
        contexts = list(set(contexts) - _changed_there(repository, commit))
    staged, ignored = stage_folders(workspace, tasks, commit, contexts, sign=sign)
    origin = origin.model_copy(update={"staged_commit": staged})
    return origin, layout.model_copy(update={"ignored_tasks": ignored})


def stage_folders(
    workspace: Workspace, tasks: Sequence[Task], base: str, files: Sequence[str] = (), *, sign: bool
) -> tuple[str, tuple[str, ...]]:
    """Return a commit with the tasks' folders, which no ref has yet, and the IDs of the git-ignored tasks."""
    repository, layout = locate_tasks_repo(workspace)
    folders = {task.id: layout.folder_of(task) for task in tasks}
    for folder in folders.values():
        if (path := repository.root / folder).resolve() != path:  # A lane would edit files outside itself.
            hint = "move the folder into the repository"
            raise UserError(f"{folder} lies behind a symbolic link", hint=hint)
    ignored = repository.ignored([f"{folder}/{PROMPT_FILE}" for folder in folders.values()])
    forced = {id: folder for id, folder in folders.items() if f"{folder}/{PROMPT_FILE}" in ignored}
    plain = [folder for id, folder in folders.items() if id not in forced]
    tree = repository.tree_with_checkout_files(base, plain, [*forced.values(), *files])
    if tree == repository.tree_of(base):
        return base, tuple(forced)
    return repository.commit_tree(tree, [base], "Add the batch's task folders\n", sign=sign), tuple(forced)


def _changed_there(repository: Repository, commit: str) -> set[str]:
    """Return the files of `commit` that match neither HEAD nor what was staged for an earlier batch."""
    given = staged_edits(repository, f"HEAD..{commit}")
    return {
        path
        for path, edit in edits_between(repository, "HEAD", commit).items()
        if edit.after.exists and all(edit.after != earlier.after for earlier in given.get(path, ()))
    }


def find_folder_edits(workspace: Workspace, batch: BatchState, state: TaskState) -> FolderEdits | None:
    """Reread a task if the operator has edited its folder. The task keeps its dependencies."""
    repository, layout = locate_tasks_repo(workspace)
    folder, earlier = layout.folder_of(state.task), state.handoff.revision
    if not (prompt := repository.root / folder / PROMPT_FILE).is_file():
        return None
    staged = batch.start.origins[layout.repo].staged_commit
    plain, forced = ([], [folder]) if state.id in batch.start.placement.ignored_tasks else ([folder], [])
    tree = repository.tree_with_checkout_files(staged, plain, forced)
    edited = set(repository.changed_paths(earlier.tree if earlier else staged, tree))
    edited -= {f"{folder}/{name}" for name in (STATUS_FILE, DONE_FILE)}  # The lane writes these.
    if not edited:
        return None
    files = (edited | set(earlier.paths if earlier else ())) & repository.blobs(tree).keys()
    task = read_routed_task(read_text(prompt), state.task.folder, RoutingRules.of(workspace, batch.config))
    if unknown := [repo for repo in task.repos if repo not in batch.start.origins]:
        problem = f"{listed(unknown)} joined the workspace after the batch began"
        raise UserError(problem, hint="start a new batch")
    for position, step in enumerate(state.task.steps):
        if step.added:
            task = task.with_step(step.model_copy(update={"number": task.next_step_number}), position)
    kept = {"id": state.id, "dependencies": state.task.dependencies, "reads": state.task.reads}
    return FolderEdits(task=task.model_copy(update=kept), tree=tree, paths=tuple(sorted(files)))


def add_folders(paths: RunPaths, batch: BatchState) -> FoldersAdded:
    """Commit the folders of added tasks to the orch branch. This is safe to repeat.

    The staged commit becomes a parent, so that the operator may commit the same folders.
    """
    ids, layout = tuple(batch.awaiting_folders), batch.start.placement
    repository, tip = paths.repositories[layout.repo], batch.tips[layout.repo]
    staged = batch.start.origins[layout.repo].staged_commit
    folders = tuple(f"{layout.folder_of(batch.tasks[id].task)}/" for id in ids)
    files = [path for path in repository.changed_paths(tip, staged) if path.startswith(folders)]
    has_staged = repository.contains(tip, staged)
    if has_staged and not files:
        return FoldersAdded(task_ids=ids, tips=batch.tips)
    tree = repository.tree_with_files_of(tip, staged, files)
    parents = [tip] if has_staged else [tip, staged]
    commit = repository.commit_tree(tree, parents, "Add task folders\n", sign=batch.config.may_sign)
    repository.move_branch(batch.names.orch_branch, commit, tip)
    return FoldersAdded(task_ids=ids, tips=batch.tips | {layout.repo: commit})

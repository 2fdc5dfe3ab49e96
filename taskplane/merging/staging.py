"""Bringing task folders to the lanes as the operator has them, without touching the checkout."""

import posixpath
from collections.abc import Sequence

from taskplane.batch.events import Origin, Placement, Revision
from taskplane.batch.state import Batch
from taskplane.batch.task_state import TaskState
from taskplane.errors import UserError
from taskplane.files import read_text
from taskplane.git.repository import Repository
from taskplane.packets.prompt import read_prompt
from taskplane.packets.task import CONTEXT_FILE, DONE_FILE, PROMPT_FILE, STATUS_FILE, Task
from taskplane.settings.workspace import Workspace


def locate(workspace: Workspace) -> tuple[Repository, Placement]:
    """The repository that holds the project's task folders."""
    for id, root in workspace.repositories().items():
        if workspace.root.is_relative_to(root):
            return Repository(root), Placement(repo=id, path=workspace.root.relative_to(root).as_posix())
    raise UserError(f"none of the repositories holds {workspace.root}")


def stage_tasks(
    workspace: Workspace, tasks: Sequence[Task], base: str | None, *, sign: bool
) -> tuple[Origin, Placement]:
    """Makes a commit if the folders differ from the base. No ref points at it yet."""
    repository, placement = locate(workspace)
    folders = {task.id: placement.folder_of(task) for task in tasks}
    _refuse_links(repository, list(folders.values()))
    areas = {posixpath.dirname(folder) for folder in folders.values()}
    contexts = [
        path for area in areas if (repository.root / (path := posixpath.join(area, CONTEXT_FILE))).is_file()
    ]
    ignored = repository.ignored([f"{folder}/{PROMPT_FILE}" for folder in folders.values()])
    forced = {id: folder for id, folder in folders.items() if f"{folder}/{PROMPT_FILE}" in ignored}

    staged = commit = repository.commit(base or "HEAD")
    plain = [folder for id, folder in folders.items() if id not in forced]
    # On another base, the checkout's CONTEXT.md may be older than the one that is there.
    if base:
        contexts = list(set(contexts) - repository.blobs(commit).keys())
    tree = repository.tree_with(commit, plain, [*forced.values(), *contexts])
    if tree != repository.tree_of(commit):
        staged = repository.commit_tree(tree, [commit], "Add the batch's task folders\n", sign=sign)
    names_a_branch = base and not base.startswith("orch/") and repository.branch_tip(base)
    origin = Origin(
        base_branch=base if names_a_branch else repository.current_branch(),
        base_commit=commit,
        staged_commit=staged,
    )
    return origin, placement.model_copy(update={"ignored_tasks": tuple(forced)})


def _refuse_links(repository: Repository, folders: Sequence[str]) -> None:
    """Through a link, a lane would edit files outside its worktree."""
    for folder in folders:
        if (path := repository.root / folder).resolve() != path:
            raise UserError(
                f"{folder} lies behind a symbolic link", hint="move the folder into the repository"
            )


def find_revision(workspace: Workspace, batch: Batch, state: TaskState) -> Revision | None:
    """The task as its folder reads now, if the operator has edited that. Its dependencies stay."""
    repository, placement = locate(workspace)
    folder, earlier = placement.folder_of(state.task), state.revision
    if not (prompt := repository.root / folder / PROMPT_FILE).is_file():
        return None
    staged = batch.start.origins[placement.repo].staged_commit
    ignored = state.task.id in batch.start.placement.ignored_tasks
    tree = repository.tree_with(staged, [] if ignored else [folder], [folder] if ignored else [])
    edited = set(repository.changed_paths(earlier.tree if earlier else staged, tree))
    edited -= {f"{folder}/{name}" for name in (STATUS_FILE, DONE_FILE)}  # Those are the lane's.
    if not edited:
        return None
    paths = (edited | set(earlier.paths if earlier else ())) & repository.blobs(tree).keys()
    task = read_prompt(read_text(prompt), state.task.folder).task
    kept = {"id": state.task.id, "dependencies": state.task.dependencies}
    return Revision(task=task.model_copy(update=kept), tree=tree, paths=tuple(sorted(paths)))

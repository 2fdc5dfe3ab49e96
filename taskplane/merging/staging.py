"""Bringing task folders to the lanes as the operator has them, without touching the checkout."""

import posixpath
from collections.abc import Sequence

from taskplane.batch.events import Origin, Placement, Revision
from taskplane.batch.state import Batch, TaskState
from taskplane.errors import UserError
from taskplane.files import read_text
from taskplane.git.checkout import Checkout
from taskplane.git.repository import Repository
from taskplane.packets.prompt import read_prompt
from taskplane.packets.task import CONTEXT_FILE, PROMPT_FILE, Task
from taskplane.settings.workspace import Workspace


def locate(workspace: Workspace) -> tuple[Repository, Placement]:
    """The repository that holds the project's task folders."""
    for id, root in workspace.repositories().items():
        if workspace.root.is_relative_to(root):
            return Repository(root), Placement(repo=id, path=workspace.root.relative_to(root).as_posix())
    raise UserError(f"none of the repositories holds {workspace.root}")


def resolve_base(repository: Repository, name: str | None) -> str:
    if commit := repository.resolve(name or "HEAD"):
        return commit
    raise UserError(f"{name or 'HEAD'} names no commit in {repository.root}", hint="see `git branch --all`")


def stage_tasks(workspace: Workspace, tasks: Sequence[Task], base: str | None) -> tuple[Origin, Placement]:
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

    staged = commit = resolve_base(repository, base)
    plain = [folder for id, folder in folders.items() if id not in forced]
    # On another base, the checkout's CONTEXT.md may be older than the one that is there.
    if base:
        contexts = [path for path in contexts if path not in repository.blobs(commit)]
    tree = repository.tree_with(commit, plain, [*forced.values(), *contexts])
    if tree != repository.tree_of(commit):
        staged = repository.commit_tree(tree, [commit], "Add the batch's task folders\n")
    origin = Origin(base_branch=repository.current_branch(), base_commit=commit, staged_commit=staged)
    return origin, placement.model_copy(update={"ignored_tasks": tuple(forced)})


def _refuse_links(repository: Repository, folders: Sequence[str]) -> None:
    """Through a link, a lane would edit files outside its worktree."""
    for folder in folders:
        if (path := repository.root / folder).resolve() != path:
            raise UserError(
                f"{folder} lies behind a symbolic link", hint="move the folder into the repository"
            )


def find_revision(workspace: Workspace, batch: Batch, state: TaskState) -> Revision | None:
    """The task as its `PROMPT.md` reads now, if the operator has edited that. Its dependencies stay."""
    repository, placement = locate(workspace)
    path = f"{placement.folder_of(state.task)}/{PROMPT_FILE}"
    if not (repository.root / path).is_file():
        return None
    staged = repository.blobs(batch.start.origins[placement.repo].staged_commit).get(path)
    if state.revised_prompt is None and Checkout(repository).disk_blobs([path])[path] == staged:
        return None
    task = read_prompt(read_text(repository.root / path), state.task.folder).task
    kept = {"id": state.task.id, "dependencies": state.task.dependencies}
    # Byte for byte, so that integration finds the operator's file equal to the one that lands.
    return Revision(task=task.model_copy(update=kept), text=(repository.root / path).read_bytes().decode())

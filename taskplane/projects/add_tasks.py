"""Adding tasks to the project's batch."""

import posixpath
from collections.abc import Sequence

from taskplane.core.crossrepo.spec import ChildLink
from taskplane.core.events import TasksAdded
from taskplane.core.projects.request import Purpose
from taskplane.core.scheduling.graph import plan_waves
from taskplane.engine.preflight import check_agents
from taskplane.merge_queue.branches import Branches
from taskplane.projects.folder import TASKS, ProjectFolder
from taskplane.projects.steps import ProjectRun
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.ids import folder_ids
from taskplane.tasks.task import PROMPT_FILE, Task


def pending_tasks(
    workspace: Workspace,
    config: Config,
    folder: ProjectFolder,
    area: str,
    folders: Sequence[str],
    done: set[str],
) -> list[Task]:
    """Read the unfinished tasks in `folders`. A draft in the project's folder gets its path in the `area`."""
    areas, drafts = config.task_runner.task_areas, folder.display_path(TASKS)
    backlog = load_backlog(workspace, config)
    if all(posixpath.dirname(path) == drafts for path in folders):
        # The drafts are loaded alone, as the area has copies of them once some of the work is integrated.
        done = done | {
            task_folder.id for task_folder in backlog.task_folders if task_folder.done and task_folder.id
        }
        only_drafts = {area: areas[area].model_copy(update={"path": drafts})}
        runner = config.task_runner.model_copy(update={"task_areas": only_drafts})
        backlog = load_backlog(workspace, config.model_copy(update={"task_runner": runner}))
    tasks = list(backlog.select(folders, workspace.root, also_done=done).tasks)
    for index, task in enumerate(tasks):
        parent, name = posixpath.split(task.folder)
        if parent == drafts:
            path = posixpath.normpath(f"{areas[area].path}/{name}")
            tasks[index] = task.model_copy(update={"folder": path})
    return tasks


def read_tasks(run: ProjectRun, folders: Sequence[str]) -> list[Task]:
    home = run.paths.repo_layout.repo
    done = folder_ids(done_folders(run.paths.repositories[home], run.batch.start.origins[home].base_commit))
    return pending_tasks(run.workspace, run.config, run.folder, run.request.area, folders, done)


def add_tasks(
    run: ProjectRun, key: str, purpose: Purpose, tasks: Sequence[Task], links: dict[str, ChildLink]
) -> TasksAdded:
    """Commit the tasks' folders to the orch branch, where the lanes find them, and return the event."""
    batch, repo_layout = run.batch, run.paths.repo_layout
    check_agents(run.workspace, run.config, tasks, batch.overrides)
    repository = run.paths.repositories[repo_layout.repo]
    tips = Branches(run.paths).create(batch.start.origins).tips
    tip, prompts = tips[repo_layout.repo], {}
    present = repository.blobs(tip)
    for task in tasks:
        draft = run.folder.path / TASKS / posixpath.basename(task.folder)
        source = draft if draft.is_dir() else run.workspace.root / task.folder
        if (path := f"{repo_layout.folder_of(task)}/{PROMPT_FILE}") not in present:
            prompts[path] = source / PROMPT_FILE
    if prompts:
        message = f"Add task folders of the project {run.request.slug}\n"
        tree = repository.tree_with_copies(tip, prompts)
        commit = repository.commit_tree(tree, [tip], message, sign=run.config.may_sign)
        repository.move_branch(batch.names.orch_branch, commit, tip)
        tips = tips | {repo_layout.repo: commit}
    waves = plan_waves(tasks)
    return TasksAdded(key=key, purpose=purpose, tasks=tuple(tasks), waves=waves, tips=tips, duties=links)

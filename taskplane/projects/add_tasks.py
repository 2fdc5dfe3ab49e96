"""Adding tasks to the project's batch."""

import posixpath
from collections.abc import Sequence

from taskplane.core.crossrepo.spec import ChildLink
from taskplane.core.events import TasksAdded
from taskplane.core.projects.plan_answers import DraftTask
from taskplane.core.projects.request import Purpose
from taskplane.core.scheduling.graph import plan_waves
from taskplane.engine.batch_selection import ids_of
from taskplane.engine.preflight import check_agents
from taskplane.merge_queue.branches import Branches
from taskplane.projects.folder import TASKS, ProjectFolder
from taskplane.projects.plans.task_folders import write_folders
from taskplane.projects.steps import ProjectRun
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import PROMPT_FILE, Task


def pending_tasks(
    workspace: Workspace,
    config: Config,
    folder: ProjectFolder,
    area: str,
    folders: Sequence[str],
    done: set[str],
) -> list[Task]:
    """Those in these folders, as they read now. One that is in the project's folder belongs in the `area`."""
    areas, drafts = config.task_runner.task_areas, folder.shown(TASKS)
    backlog = load_backlog(workspace, config)
    if all(posixpath.dirname(each) == drafts for each in folders):
        # On their own, since the area has copies of them once a part of the work is integrated.
        done = done | {packet.id for packet in backlog.task_folders if packet.done and packet.id}
        runner = config.task_runner.model_copy(
            update={"task_areas": {area: areas[area].model_copy(update={"path": drafts})}}
        )
        backlog = load_backlog(workspace, config.model_copy(update={"task_runner": runner}))
    return [
        task.model_copy(update={"folder": posixpath.normpath(f"{areas[area].path}/{name}")})
        if parent == drafts
        else task
        for task in backlog.select(folders, workspace.root, also_done=done).tasks
        for parent, name in [posixpath.split(task.folder)]
    ]


def read_tasks(run: ProjectRun, folders: Sequence[str]) -> list[Task]:
    home = run.layout.placement.repo
    done = ids_of(done_folders(run.layout.repositories[home], run.batch.start.origins[home].base_commit))
    return pending_tasks(run.workspace, run.config, run.folder, run.commission.area, folders, done)


def add_tasks(
    run: ProjectRun,
    key: str,
    purpose: Purpose,
    tasks: Sequence[Task],
    duties: dict[str, ChildLink] | None = None,
) -> TasksAdded:
    """Their folders go onto the orch branch, where the lanes find them."""
    batch, placement = run.batch, run.layout.placement
    check_agents(run.workspace, run.config, tasks, batch.overrides)
    repository = run.layout.repositories[placement.repo]
    tips = Branches(run.layout).create(batch.start.origins).tips
    tip, prompts = tips[placement.repo], {}
    present = repository.blobs(tip)
    for task in tasks:
        draft = run.folder.path / TASKS / posixpath.basename(task.folder)
        source = draft if draft.is_dir() else run.workspace.root / task.folder
        if (path := f"{placement.folder_of(task)}/{PROMPT_FILE}") not in present:
            prompts[path] = source / PROMPT_FILE
    if prompts:
        message = f"Add task folders of the project {run.commission.slug}\n"
        commit = repository.commit_tree(
            repository.tree_with_copies(tip, prompts), [tip], message, sign=run.config.may_sign
        )
        repository.move_branch(batch.names.orch_branch, commit, tip)
        tips = tips | {placement.repo: commit}
    return TasksAdded(
        key=key, purpose=purpose, tasks=tuple(tasks), waves=plan_waves(tasks), tips=tips, duties=duties or {}
    )


def have_done(run: ProjectRun, step: str, purpose: Purpose, drafts: Sequence[DraftTask]) -> None:
    """Returns once they have landed."""

    def add(key: str) -> TasksAdded:
        written = write_folders(run, step, drafts)
        reads = {"reads": tuple(run.worked_in)}
        tasks = [task.model_copy(update=reads) for task in read_tasks(run, [each.folder for each in written])]
        return add_tasks(run, key, purpose, tasks)

    run.once(f"{step}/tasks", TasksAdded, add)

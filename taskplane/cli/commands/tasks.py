"""`taskplane tasks`, which lists the backlog."""

from collections.abc import Mapping, Sequence

from taskplane.cli.context import current_workspace, say, say_json, warn
from taskplane.cli.options import AsJson
from taskplane.delivery.waiting_work import find_waiting, waiting_by_folder, waiting_ids_by_branch
from taskplane.operations.backlog import task_json, task_state_name
from taskplane.settings.loading import load_settings
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import Task
from taskplane.util.roots import shown_id
from taskplane.util.text import counted


def title_with_repos(task: Task) -> str:
    """Return the task's title and, in a workspace, the repositories that it works in."""
    if not shown_id(task.repo):
        return task.title
    return f"{task.title}  [{' → '.join(segment.repo for segment in task.segments)}]"


def tasks(as_json: AsJson = False) -> None:
    """List the tasks, and any errors in their files."""
    workspace = current_workspace()
    settings = load_settings(workspace)
    waiting_work = find_waiting(workspace)
    backlog = load_backlog(workspace, settings.config, landed=waiting_by_folder(waiting_work))
    landed = waiting_ids_by_branch(waiting_work, backlog.landed)
    warnings = [*settings.warnings, *backlog.warnings]
    branches = {folder: work.branch for work in landed for folder in work.folders}
    landed_on = {folder.path: branches[folder.path] for folder in backlog.landed}
    if as_json:
        listing = [task_json(task, landed_on.get(task.folder)) for task in backlog.tasks]
        waiting = [work.json(ids) for work, ids in landed.items()]
        say_json({"tasks": listing, "waiting": waiting, "warnings": list(map(str, warnings))})
        return
    if backlog.tasks:
        say(_table(backlog.tasks, landed_on))
    elif not backlog.task_folders:
        say('No tasks yet. Add one with `taskplane new "TITLE" --mission "TEXT"`.')
    for work, ids in landed.items():
        say(work.message_for(ids))
    warn(warnings)


def _table(tasks: Sequence[Task], landed_on: Mapping[str, str]) -> str:
    width = max(len(task.id) for task in tasks)
    rows = [f"{'ID':{width}}  STATE    SIZE  TITLE"]
    for task in tasks:
        state = task_state_name(task, landed_on.get(task.folder))
        waits = f"  (after {', '.join(task.dependencies)})" if task.dependencies and not task.done else ""
        rows.append(f"{task.id:{width}}  {state:7}  {task.size:4}  {title_with_repos(task)}{waits}")
    pending = sum(not task.done for task in tasks)
    return "\n".join([*rows, "", f"{counted(len(tasks), 'task')}, {pending} pending"])

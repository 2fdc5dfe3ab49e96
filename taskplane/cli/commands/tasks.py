"""`taskplane tasks`."""

from collections.abc import Mapping, Sequence

from taskplane.base_branch.merged_detection import orch_branches
from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json, warn
from taskplane.delivery.waiting_work import find_waiting, waiting_by_folder, waiting_ids_by_branch
from taskplane.operations.backlog import task_json, task_state_name
from taskplane.settings.loading import load_settings
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import Task
from taskplane.util.roots import shown_id
from taskplane.util.text import counted


def placed_title(task: Task) -> str:
    """In a workspace, with the repositories that the task visits."""
    if not shown_id(task.repo):
        return task.title
    return f"{task.title}  [{' → '.join(segment.repo for segment in task.segments)}]"


def tasks(as_json: AsJson = False, _directory: Directory = None) -> None:
    """List every task, and whatever is wrong with the task files."""

    workspace = current_workspace()
    settings = load_settings(workspace)
    waiting_work = find_waiting(workspace) if orch_branches(workspace) else []
    backlog = load_backlog(workspace, settings.config, landed=waiting_by_folder(waiting_work))
    landed = waiting_ids_by_branch(waiting_work, backlog.landed)
    warnings = [*settings.warnings, *backlog.warnings]
    branches = {folder: each.branch for each in landed for folder in each.folders}
    homes = {packet.path: branches[packet.path] for packet in backlog.landed}
    if as_json:
        listing = [task_json(task, homes.get(task.folder)) for task in backlog.tasks]
        waiting = [each.json(ids) for each, ids in landed.items()]
        say_json({"tasks": listing, "waiting": waiting, "warnings": list(map(str, warnings))})
        return
    if backlog.tasks:
        say(_table(backlog.tasks, homes))
    elif not backlog.task_folders:
        say("No tasks yet. Add one with `taskplane new TITLE`.")
    for each, ids in landed.items():
        say(each.message_for(ids))
    warn(warnings)


def _table(listed: Sequence[Task], homes: Mapping[str, str]) -> str:
    width = max(len(task.id) for task in listed)
    rows = [f"{'ID':{width}}  STATE    SIZE  TITLE"]
    for task in listed:
        state = task_state_name(task, homes.get(task.folder))
        waits = f"  (after {', '.join(task.dependencies)})" if task.dependencies and not task.done else ""
        rows.append(f"{task.id:{width}}  {state:7}  {task.size:4}  {placed_title(task)}{waits}")
    pending = sum(not task.done for task in listed)
    return "\n".join([*rows, "", f"{counted(len(listed), 'task')}, {pending} pending"])

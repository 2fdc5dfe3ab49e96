"""`taskplane tasks`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json, warn
from taskplane.roots import shown_id
from taskplane.text import counted

if TYPE_CHECKING:
    from taskplane.packets.task import Task


def placed_title(task: "Task") -> str:
    """In a workspace, with the repositories that the task visits."""
    visits = " → ".join(segment.repo for segment in task.segments)
    return f"{task.title}  [{visits}]" if shown_id(task.repo) else task.title


def task_json(task: "Task") -> dict[str, object]:
    names = {step.number: step.name for step in task.steps}
    return {
        "id": task.id,
        "title": task.title,
        "folder": task.folder,
        "size": task.size,
        "reviewLevel": task.review_level,
        "dependencies": list(task.dependencies),
        "fileScope": list(task.file_scope),
        "steps": [{"number": number, "name": name} for number, name in names.items()],
        "agent": task.agent,
        "role": task.role,
        "category": task.category,
        "done": task.done,
        "repoId": shown_id(task.repo),
        "segments": [
            {"segmentId": id, "repoId": repo, "steps": [step.number for step in steps]}
            for id, repo, steps in task.segments
            if shown_id(repo)
        ],
    }


def tasks(as_json: AsJson = False, _directory: Directory = None) -> None:
    """List every task, and whatever is wrong with the task files."""
    from taskplane.packets.backlog import load_backlog
    from taskplane.settings.loading import load_settings

    workspace = current_workspace()
    settings = load_settings(workspace)
    backlog = load_backlog(workspace, settings.config)
    warnings = [*settings.warnings, *backlog.warnings]
    if as_json:
        say_json({"tasks": list(map(task_json, backlog.tasks)), "warnings": list(map(str, warnings))})
        return
    say(_table(backlog.tasks) if backlog.tasks else "No tasks yet. Add one with `taskplane new TITLE`.")
    warn(warnings)


def _table(listed: Sequence["Task"]) -> str:
    width = max(len(task.id) for task in listed)
    rows = [f"{'ID':{width}}  STATE    SIZE  TITLE"]
    for task in listed:
        state = "done" if task.done else "pending"
        waits = f"  (after {', '.join(task.dependencies)})" if task.dependencies and not task.done else ""
        rows.append(f"{task.id:{width}}  {state:7}  {task.size:4}  {placed_title(task)}{waits}")
    pending = sum(not task.done for task in listed)
    return "\n".join([*rows, "", f"{counted(len(listed), 'task')}, {pending} pending"])

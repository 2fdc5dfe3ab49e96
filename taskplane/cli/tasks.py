"""`taskplane tasks` and `taskplane new`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json, warn
from taskplane.errors import UserError
from taskplane.roots import shown_id
from taskplane.text import counted

if TYPE_CHECKING:
    from taskplane.packets.task import Size, Task

_SIZES: "tuple[Size, ...]" = ("S", "M", "L")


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


def new(
    title: Annotated[str, typer.Argument(help="What the task is to achieve.")],
    area: Annotated[str | None, typer.Option(metavar="NAME", help="Its area, if not the first.")] = None,
    size: Annotated[str, typer.Option(metavar="S|M|L", help="How much work it is.")] = "M",
    after: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A task that it waits for. Repeatable.")
    ] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A file, folder or glob that it changes. Repeatable."),
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent that works on it.")] = None,
    repo: Annotated[str | None, typer.Option(metavar="ID", help="In a workspace, its repository.")] = None,
    role: Annotated[str | None, typer.Option(metavar="NAME", help="The role that its worker takes.")] = None,
    category: Annotated[str | None, typer.Option(metavar="NAME", help="What kind of work it is.")] = None,
    template: Annotated[
        str | None, typer.Option(metavar="NAME", help="`exploration` or `implementation`: a fuller form.")
    ] = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Create a task folder with the next free ID."""
    from taskplane.packets.backlog import load_backlog
    from taskplane.packets.creation import Request, create_task
    from taskplane.packets.task import PROMPT_FILE
    from taskplane.settings.loading import load_settings

    workspace = current_workspace()
    settings = load_settings(workspace)
    warn(settings.warnings)
    home = settings.config.task_runner.task_areas[settings.config.area_named(area)]
    request = Request(title, _size(size), after or (), scope or (), agent, repo, role, category, template)
    backlog = load_backlog(workspace, settings.config)
    task = create_task(backlog, request, area_path=home.path, prefix=home.prefix, context=home.context)
    if as_json:
        say_json(task_json(task))
    else:
        say(f"Created {task.folder}/{PROMPT_FILE}")
        say(f"Describe the work there, then run `taskplane orch {task.id}`.")


def _size(text: str) -> "Size":
    for size in _SIZES:
        if size == text.upper():
            return size
    raise UserError(f"{text} is not a size", hint="pass --size S, M or L")


def _table(listed: Sequence["Task"]) -> str:
    width = max(len(task.id) for task in listed)
    rows = [f"{'ID':{width}}  STATE    SIZE  TITLE"]
    for task in listed:
        state = "done" if task.done else "pending"
        waits = f"  (after {', '.join(task.dependencies)})" if task.dependencies and not task.done else ""
        rows.append(f"{task.id:{width}}  {state:7}  {task.size:4}  {placed_title(task)}{waits}")
    pending = sum(not task.done for task in listed)
    return "\n".join([*rows, "", f"{counted(len(listed), 'task')}, {pending} pending"])

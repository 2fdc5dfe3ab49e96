"""`taskplane new`."""

from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json, warn
from taskplane.cli.tasks import task_json
from taskplane.errors import UserError

if TYPE_CHECKING:
    from taskplane.packets.task import Size

_SIZES: "tuple[Size, ...]" = ("S", "M", "L")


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

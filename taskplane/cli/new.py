"""`taskplane new`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json, warn
from taskplane.cli.tasks import task_json
from taskplane.errors import UserError

if TYPE_CHECKING:
    from taskplane.merging.tracker import Issue, Tracker
    from taskplane.packets.creation import Request
    from taskplane.packets.task import Size, Task

_SIZES: "tuple[Size, ...]" = ("S", "M", "L")


def new(
    title: Annotated[
        str | None, typer.Argument(help="What the task is to achieve.", show_default=False)
    ] = None,
    issue: Annotated[
        list[str] | None, typer.Option(metavar="N", help="A GitHub issue to make a task of. Repeatable.")
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Make a task of each open issue that has this label, or all of these."
        ),
    ] = None,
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
    """Create a task folder with the next free ID, or one for each of some GitHub issues."""
    from taskplane.packets.backlog import load_backlog
    from taskplane.packets.creation import Request, create_task
    from taskplane.packets.task import PROMPT_FILE
    from taskplane.settings.loading import load_settings

    if title is None and not (issue or label):
        raise UserError(
            "the task has no title", hint='run `taskplane new "What it achieves"`, or pass --issue N'
        )
    if title is not None and (issue or label):
        raise UserError(
            "a task from an issue takes its title", hint="leave out the title; repeat --issue for several"
        )
    workspace = current_workspace()
    settings = load_settings(workspace)
    warn(settings.warnings)
    home = settings.config.task_runner.task_areas[settings.config.area_named(area)]
    request = Request(
        title or "", _size(size), after or (), scope or (), agent, repo, role, category, template
    )
    backlog = load_backlog(workspace, settings.config)
    create = partial(create_task, backlog, area_path=home.path, prefix=home.prefix, context=home.context)
    if issue or label:
        from taskplane.merging.tracker import Tracker

        tracker = Tracker.of(workspace, backlog, repo, home.path)
        _from_issues(
            tracker, tracker.read(issue or (), label or (), say_aside), request, create, as_json=as_json
        )
        return
    task = create(request)
    if as_json:
        say_json(task_json(task))
    else:
        say(f"Created {task.folder}/{PROMPT_FILE}")
        say(f"Describe the work there, then run `taskplane orch {task.id}`.")


def _from_issues(
    tracker: "Tracker",
    issues: "Sequence[Issue]",
    request: "Request",
    create: "Callable[[Request], Task]",
    *,
    as_json: bool,
) -> None:
    from taskplane.packets.task import PROMPT_FILE

    made, skipped, tell = [], [], say_aside if as_json else say
    for issue in issues:
        if (holder := tracker.task_of(issue)) or not issue.is_open:
            skipped.append(
                {"issue": issue.name, "reason": "exists" if holder else "closed", "taskId": holder}
            )
            tell(
                f"{issue.name} has a task already: {holder}"
                if holder
                else f"{issue.name} is closed, so it gets no task"
            )
        else:
            made.append(create(tracker.request_for(issue, request)))
            tell(f"Created {made[-1].folder}/{PROMPT_FILE} from {issue.name}")
    if as_json:
        say_json({"tasks": list(map(task_json, made)), "skipped": skipped})
    elif made:
        command = " ".join(["taskplane orch", *(task.id for task in made)])
        say(f"Anyone can write an issue, so read what it asks, then run `{command}`.")
    elif not issues:
        say("No open issue has those labels.")
    if any(each["reason"] == "closed" for each in skipped):
        raise typer.Exit(1)


def _size(text: str) -> "Size":
    for size in _SIZES:
        if size == text.upper():
            return size
    raise UserError(f"{text} is not a size", hint="pass --size S, M or L")

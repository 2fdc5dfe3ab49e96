"""`taskplane new`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

import typer

from taskplane.agents.adapters.registry import agent_named
from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json, warn
from taskplane.cli.tasks import task_json
from taskplane.delivery.github.issues import Issue, IssueTracker
from taskplane.settings.loading import load_settings
from taskplane.settings.models.config import Config
from taskplane.tasks.authoring.new_task import Request, create_task
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import PROMPT_FILE, Size, Task
from taskplane.util.errors import Problem, UserError, describe

_SIZES: "tuple[Size, ...]" = ("S", "M", "L")

Title = Annotated[str | None, typer.Argument(metavar="[TITLE]", help="What it is to achieve, in quotes.")]
Issues = Annotated[
    list[str] | None, typer.Option(metavar="N", help="Make a task of this GitHub issue. Repeatable.")
]
Labels = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Make a task of each open issue that has this label, or all of these."),
]
AreaName = Annotated[str | None, typer.Option(metavar="NAME", help="Its task area. Default: the first.")]
SizeName = Annotated[str, typer.Option(metavar="S|M|L", help="How much work it is.")]
After = Annotated[list[str] | None, typer.Option(metavar="ID", help="A task that it waits for. Repeatable.")]
Scope = Annotated[
    list[str] | None, typer.Option(metavar="PATH", help="A file, folder or glob that it changes. Repeatable.")
]
Worker = Annotated[
    str | None, typer.Option(metavar="NAME", help="Its agent, in place of the configured one.")
]
RepoId = Annotated[str | None, typer.Option(metavar="ID", help="In a workspace, its repository.")]
RoleName = Annotated[str | None, typer.Option(metavar="NAME", help="The role that its worker takes.")]
Category = Annotated[
    str | None, typer.Option(metavar="NAME", help="The kind of work, such as `quick`; it chooses the model.")
]
Template = Annotated[
    str | None, typer.Option(metavar="NAME", help="A fuller form: `exploration` or `implementation`.")
]


def new(
    title: Title = None,
    issue: Issues = None,
    label: Labels = None,
    area: AreaName = None,
    size: SizeName = "M",
    after: After = None,
    scope: Scope = None,
    agent: Worker = None,
    repo: RepoId = None,
    role: RoleName = None,
    category: Category = None,
    template: Template = None,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Create a task folder with the next free ID, or one for each of some GitHub issues.

    Describe the work in its PROMPT.md. The folder need not be committed before it runs.
    """

    _check_source(title, has_issues=bool(issue or label))
    workspace = current_workspace()
    settings = load_settings(workspace)
    warn([*settings.warnings, *_agent_warnings(settings.config, agent)])
    home = settings.config.task_runner.task_areas[settings.config.area_named(area)]
    request = Request(
        title or "", _size(size), after or (), scope or (), agent, repo, role, category, template
    )
    backlog = load_backlog(workspace, settings.config)
    create = partial(create_task, backlog, area_path=home.path, prefix=home.prefix, context=home.context)
    if title is not None:
        _announce(create(request), as_json=as_json)
        return

    tracker = IssueTracker.of(workspace, backlog, repo, home.path)
    _from_issues(tracker, tracker.read(issue or (), label or (), say_aside), request, create, as_json=as_json)


def _check_source(title: str | None, *, has_issues: bool) -> None:
    if title is None and not has_issues:
        raise UserError(
            "the task has no title", hint='run `taskplane new "What it achieves"`, or pass --issue N'
        )
    if title is not None and has_issues:
        raise UserError(
            "a task from an issue takes its title", hint="leave out the title; repeat --issue for several"
        )


def _agent_warnings(config: "Config", name: str | None) -> list[Problem]:
    """Not an error, as the config may get that agent later."""

    try:
        if name:
            agent_named(config, name)
    except UserError as error:
        return [Problem(describe(error))]
    return []


def _announce(task: "Task", *, as_json: bool) -> None:

    if as_json:
        say_json(task_json(task))
    else:
        say(f"Created {task.folder}/{PROMPT_FILE}")
        say(f"Describe the work there, then run `taskplane orch {task.id}`.")


def _from_issues(
    tracker: "IssueTracker",
    issues: "Sequence[Issue]",
    request: "Request",
    create: "Callable[[Request], Task]",
    *,
    as_json: bool,
) -> None:

    made, skipped, tell = [], [], say_aside if as_json else say
    for issue in issues:
        if (holder := tracker.task_of(issue)) or not issue.is_open:
            reason = "exists" if holder else "closed"
            skipped.append({"issue": issue.name, "reason": reason, "taskId": holder})
            why = f"has a task already: {holder}" if holder else "is closed, so it gets no task"
            tell(f"{issue.name} {why}")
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

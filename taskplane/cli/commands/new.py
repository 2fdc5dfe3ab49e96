"""`taskplane new`."""

from typing import Annotated

import typer

from taskplane.cli.context import (
    AsJson,
    Directory,
    current_workspace,
    operator,
    say,
    say_aside,
    say_json,
)
from taskplane.operations.backlog import TaskCreator, task_json
from taskplane.tasks.authoring.new_task import NewTaskOptions
from taskplane.tasks.task import PROMPT_FILE, Size
from taskplane.util.errors import UserError

_SIZES: tuple[Size, ...] = ("S", "M", "L")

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
    creator = TaskCreator(current_workspace(), operator(), area, agent)
    request = NewTaskOptions(
        title or "", _size(size), after or (), scope or (), agent, repo, role, category, template
    )
    if title is not None:
        task = creator.create(request)
        if as_json:
            say_json(task_json(task))
        else:
            say(f"Created {task.folder}/{PROMPT_FILE}")
            say(f"Describe the work there, then run `taskplane orch {task.id}`.")
        return
    imported = creator.import_issues(request, issue or (), label or (), say_aside if as_json else say)
    if as_json:
        say_json(imported.json())
    elif imported.tasks:
        command = " ".join(["taskplane orch", *(task.id for task in imported.tasks)])
        say(f"Anyone can write an issue, so read what it asks, then run `{command}`.")
    elif not imported.skipped:
        say("No open issue has those labels.")
    if any(skipped["reason"] == "closed" for skipped in imported.skipped):
        raise typer.Exit(1)


def _check_source(title: str | None, *, has_issues: bool) -> None:
    if title is None and not has_issues:
        raise UserError(
            "the task has no title", hint='run `taskplane new "What it achieves"`, or pass --issue N'
        )
    if title is not None and has_issues:
        raise UserError(
            "a task from an issue takes its title", hint="leave out the title; repeat --issue for several"
        )


def _size(text: str) -> Size:
    for size in _SIZES:
        if size == text.upper():
            return size
    raise UserError(f"{text} is not a size", hint="pass --size S, M or L")

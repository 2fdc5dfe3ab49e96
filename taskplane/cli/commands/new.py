"""`taskplane new`, which creates task folders from a title or from GitHub issues."""

from typing import Annotated, cast, get_args

import typer
from typer import Argument, Option

from taskplane.cli.context import current_workspace, operator, say, say_aside, say_json, say_result
from taskplane.cli.options import AsJson
from taskplane.operations.backlog import TaskCreator, task_json
from taskplane.settings.models.agents import ModelTier
from taskplane.tasks.authoring.new_task import NewTaskOptions
from taskplane.tasks.task import PROMPT_FILE, ReviewLevel, Size
from taskplane.util.errors import UserError

_REVIEW_LEVELS: dict[str, ReviewLevel] = {"final": "final", "none": 0, "0": 0, "1": 1, "2": 2, "3": 3}

Title = Annotated[str | None, Argument(metavar="[TITLE]", help="The task's title, in quotes.")]
Mission = Annotated[
    str, Option(metavar="TEXT", help="What should change, and how to tell that it works.", show_default=False)
]
ReviewName = Annotated[
    str | None,
    Option(
        metavar="LEVEL",
        help="`final` (the default) reviews the finished work once, 1 to 3 review each step, or `none`.",
    ),
]
Issues = Annotated[
    list[str] | None, Option(metavar="N", help="Make a task of this GitHub issue. Repeatable.")
]
Labels = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Make a task of each open issue that has this label, or all of these."),
]
TaskArea = Annotated[str | None, Option(metavar="NAME", help="Its task area. Default: the first.")]
SizeName = Annotated[str, Option(metavar="S|M|L", help="How much work it is.")]
After = Annotated[list[str] | None, Option(metavar="ID", help="A task that it waits for. Repeatable.")]
Scope = Annotated[
    list[str] | None, Option(metavar="PATH", help="A file, folder or glob that it changes. Repeatable.")
]
Worker = Annotated[
    str | None, Option(metavar="NAME", help="The task's agent, instead of the configured one.")
]
RepoId = Annotated[str | None, Option(metavar="ID", help="In a workspace, its repository.")]
RoleName = Annotated[str | None, Option(metavar="NAME", help="The role that its worker takes.")]
Category = Annotated[
    str | None, Option(metavar="NAME", help="The kind of work, such as `quick`; it chooses the model.")
]
Template = Annotated[
    str | None,
    Option(metavar="NAME", help="Start from a longer template: `exploration` or `implementation`."),
]


def new(
    title: Title = None,
    mission: Mission = "",
    review: ReviewName = None,
    issue: Issues = None,
    label: Labels = None,
    area: TaskArea = None,
    size: SizeName = "M",
    after: After = None,
    scope: Scope = None,
    agent: Worker = None,
    repo: RepoId = None,
    role: RoleName = None,
    category: Category = None,
    tier: Annotated[ModelTier | None, Option(help="The model tier, if not that of its category.")] = None,
    template: Template = None,
    as_json: AsJson = False,
) -> None:
    """Create a task, or import GitHub issues as tasks.

    Describe the work with --mission, or in its PROMPT.md. The folder need not be committed before it runs.
    """
    if title is None and not (issue or label):
        raise UserError(
            "the task has no title", hint='run `taskplane new "What it achieves"`, or pass --issue N'
        )
    if title is not None and (issue or label):
        raise UserError(
            "a task from an issue takes its title", hint="leave out the title; repeat --issue for several"
        )
    creator = TaskCreator(current_workspace(), operator(), area, agent)
    if size.upper() not in get_args(Size):
        raise UserError(f"{size} is not a size", hint="pass --size S, M or L")
    if mission and title is None:
        raise UserError("a task from an issue takes its text", hint="leave out --mission")
    request = NewTaskOptions(
        title or "",
        cast(Size, size.upper()),
        after or (),
        scope or (),
        agent,
        repo,
        role,
        category,
        template,
        mission=mission,
        tier=tier,
        review=None if review is None else _review_level(review),
    )
    if title is not None:
        task = creator.create(request)
        first = "Run it with" if mission.strip() else "Describe the work there, then run"
        next_step = f"{first} `taskplane orch {task.id}`."
        say_result(as_json, task_json(task), f"Created {task.folder}/{PROMPT_FILE}\n{next_step}")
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


def _review_level(name: str) -> ReviewLevel:
    if (level := _REVIEW_LEVELS.get(name.lower())) is None:
        raise UserError(f"{name} is not a review level", hint="pass --review final, none, 1, 2 or 3")
    return level

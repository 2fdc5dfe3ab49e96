"""The arguments and options that several commands share."""

from typing import Annotated, Literal

import typer

from taskplane.cli.time_parsing import parse_moment
from taskplane.settings.models.orchestrator import MAX_LANES

TARGETS_HELP = "`all`, area names, folders, PROMPT.md paths or task IDs."
Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and leave the batch running.")]
Lanes = Annotated[
    int | None,
    typer.Option(
        min=1, max=MAX_LANES, metavar="N", help="How many tasks may run at once. Default: `maxLanes`."
    ),
]
AgentName = Annotated[str | None, typer.Option(metavar="NAME", help="The agent for tasks that name none.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="Start from REF, not from HEAD.")]
ScheduleName = Annotated[
    Literal["eager", "waves"] | None,
    typer.Option(
        help="`eager` starts a task once its dependencies have landed; `waves` also awaits the earlier waves."
    ),
]
Until = Annotated[
    int | None,
    typer.Option(
        metavar="TIME", parser=parse_moment, help="Start nothing new after TIME, such as 07:00; then pause."
    ),
]
ClusterAddress = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run the workers on this Ray cluster; `local` for this machine."),
]
AllowRedBase = Annotated[
    bool,
    typer.Option(
        "--allow-red-base",
        help="Run although checks fail on the base. New failures still keep a task from landing.",
    ),
]
NOTHING_PENDING = 'No task is pending. `taskplane new "TITLE"` writes one.'
Targets = Annotated[list[str] | None, typer.Argument(help=f"{TARGETS_HELP} Default: all.")]

"""The arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from taskplane.cli.time_parsing import parse_moment
from taskplane.settings.models.orchestrator import MAX_LANES
from taskplane.settings.sandbox_overrides import SANDBOX_VARIABLE

NOTHING_PENDING = 'No task is pending. `taskplane new "TITLE" --mission "TEXT"` writes one.'
TARGETS_HELP = "`all`, area names, folders, PROMPT.md paths or task IDs."


def flag(name: str, help: str) -> object:
    """Declare a boolean option that has no `--no-` form."""
    return Option(name, help=help)


def _change_directory(folder: Path | None) -> None:
    if folder:
        os.chdir(folder)


def _turn_sandbox_off(is_asked: bool) -> None:
    if is_asked:
        os.environ[SANDBOX_VARIABLE] = "off"


# The callbacks do the work, so a command only has to accept these two options.
Directory = Annotated[
    Path | None,
    Option(
        "-C",
        metavar="DIR",
        help="Run as if started in DIR.",
        exists=True,
        file_okay=False,
        is_eager=True,
        callback=_change_directory,
    ),
]
NoSandbox = Annotated[
    bool,
    Option(
        "--no-sandbox",
        help="Let agents, setup and checks run with all of your rights.",
        callback=_turn_sandbox_off,
    ),
]
AsJson = Annotated[bool, flag("--json", "Print JSON and nothing else.")]
TaskName = Annotated[str, Argument(metavar="TASK", help="The task's ID.")]
Detach = Annotated[bool, flag("--detach", "Return at once, and leave the batch running.")]
Lanes = Annotated[
    int | None,
    Option(min=1, max=MAX_LANES, metavar="N", help="How many tasks may run at once. Default: `maxLanes`."),
]
AgentName = Annotated[str | None, Option(metavar="NAME", help="The agent for tasks that name none.")]
Base = Annotated[str | None, Option(metavar="REF", help="Start from REF, not from HEAD.")]
ScheduleName = Annotated[
    Literal["eager", "waves"] | None,
    Option(help="`eager` starts a task once its dependencies finish; `waves` waits for each wave to land."),
]
Until = Annotated[
    int | None,
    Option(
        metavar="TIME", parser=parse_moment, help="Start nothing new after TIME, such as 07:00; then pause."
    ),
]
ClusterAddress = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run the workers on this Ray cluster; `local` for this machine."),
]
AllowRedBase = Annotated[
    bool,
    flag(
        "--allow-red-base",
        "Run although checks fail on the base. New failures still keep a task from landing.",
    ),
]
Targets = Annotated[list[str] | None, Argument(help=f"{TARGETS_HELP} Default: all.")]

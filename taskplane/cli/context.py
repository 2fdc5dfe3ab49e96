"""What every command shares: its options, its project and its way of printing."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated

import typer

from taskplane.hosts.required_programs import check_git
from taskplane.operations.caller import Caller
from taskplane.operations.engine_client import ACTOR_VARIABLE, REASON_VARIABLE
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem
from taskplane.util.text import printable


def _enter(folder: Path | None) -> None:
    if folder:
        os.chdir(folder)


# Its callback does the work, so a command only has to accept it.
Directory = Annotated[
    Path | None,
    typer.Option(
        "-C",
        metavar="DIR",
        help="Run as if started in DIR.",
        exists=True,
        file_okay=False,
        is_eager=True,
        callback=_enter,
    ),
]
TaskName = Annotated[str, typer.Argument(metavar="TASK", help="The task's ID.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]


def current_workspace(notify: Callable[[str], None] | None = None) -> Workspace:
    check_git()  # An old one fails in obscure ways, even where a command only reads.
    workspace = Workspace.find(Path.cwd())
    workspace.prepare_to_read(notify or say_aside)
    return workspace


def operator() -> Caller:
    """Whoever runs this command. A script may give its name and its reason in the environment."""
    actor, reason = os.environ.get(ACTOR_VARIABLE, ""), os.environ.get(REASON_VARIABLE, "")
    return Caller(Path.cwd(), say_aside, actor, reason)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def say_aside(text: str) -> None:
    """Print to stderr, which stays apart from a command's JSON."""
    print(printable(text), file=sys.stderr, flush=True)


def say_json(document: object) -> None:
    print(json.dumps(document, indent=2), flush=True)


def warn(problems: Iterable[Problem]) -> None:
    for problem in problems:
        say_aside(f"warning: {problem}")

"""What every command needs: its workspace, its caller, and functions that print."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from taskplane.hosts.required_programs import check_git
from taskplane.operations.caller import Caller
from taskplane.operations.engine_client import ACTOR_VARIABLE, REASON_VARIABLE
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import Problem
from taskplane.util.text import printable


def current_workspace(notify: Callable[[str], None] | None = None) -> Workspace:
    check_git()  # An old git fails in obscure ways, even if a command only reads.
    workspace = Workspace.find(Path.cwd())
    workspace.prepare_to_read(notify or say_aside)
    return workspace


def operator() -> Caller:
    """Return who runs this command. A script may give its name and its reason in the environment."""
    actor, reason = os.environ.get(ACTOR_VARIABLE, ""), os.environ.get(REASON_VARIABLE, "")
    return Caller(Path.cwd(), say_aside, actor, reason)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def say_aside(text: str) -> None:
    """Print to stderr, so that the text does not mix with a command's JSON."""
    print(printable(text), file=sys.stderr, flush=True)


def say_json(document: object) -> None:
    print(json.dumps(document, indent=2), flush=True)


def say_result(as_json: bool, document: object, text: str) -> None:
    if as_json:
        say_json(document)
    else:
        say(text)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def warn(problems: Iterable[Problem | str]) -> None:
    for problem in problems:
        say_aside(f"warning: {problem}")

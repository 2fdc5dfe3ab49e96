"""The `taskplane` command.

Each command imports what it needs inside its body, so that `--help` and completion start fast.
"""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from taskplane.cli.context import Directory, say_aside, say_json
from taskplane.cli.version import version
from taskplane.util.errors import UserError

# Each command, and the module of this package that has a function of its name; by the panel of `--help`.
COMMANDS = {
    "Set up": {
        "init": "init.command",
        "doctor": "doctor.command",
        "config": "config",
        "demo": "demo",
        "new": "new",
        "tasks": "tasks",
        "version": "version",
    },
    "Run": {
        "orch": "run",
        "orch-add": "change",
        "orch-plan": "plan",
        "orch-deps": "plan",
        "orch-status": "watch",
        "orch-wait": "run",
        "orch-pause": "run",
        "orch-resume": "run",
        "orch-abort": "run",
    },
    "Watch": {
        "orch-sessions": "attach",
        "attach": "attach",
        "logs": "watch",
        "events": "watch",
        "history": "report",
        "report": "report",
        "dashboard": "dashboard",
    },
    "Recover": {
        "orch-retry": "recover",
        "orch-skip": "recover",
        "orch-reject": "change",
        "orch-steer": "recover",
        "orch-answer": "recover",
        "orch-autonomy": "recover",
        "orch-repair": "repair",
        "clean": "repair",
        "supervisor": "conversation",
        "mcp": "conversation",
    },
    "Deliver": {
        "orch-integrate": "integrate",
        "orch-sync": "change",
    },
    "Plan": {
        "plan": "autopilot",
        "autopilot": "autopilot",
        "diagnostics": "diagnostics",
        "notepad": "notepad",
    },
}
# Between two collections. Imports and backlogs make many objects and next to no garbage.
_NEW_OBJECTS = 200_000


def _print_version(is_asked: bool) -> None:
    if is_asked:
        version()
        raise typer.Exit


def taskplane(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    _directory: Directory = None,
) -> None:
    """Run a backlog of tasks with coding agents in parallel, and get one verified branch back."""


def application(first_word: str = "") -> typer.Typer:
    """With only the command that is named, if one is, as typer would build them all."""
    app = typer.Typer(
        callback=taskplane,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    known = [(panel, name, module) for panel, own in COMMANDS.items() for name, module in own.items()]
    for panel, name, module in [each for each in known if each[1] == first_word] or known:
        command = getattr(import_module(f"taskplane.cli.{module}"), name.replace("-", "_"))
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(command)
    return app


def main() -> None:
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)  # Or Python would take every class apart before it ends.
    # Whatever the locale, a title in another script must not end the command.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        application("".join(sys.argv[1:2]))(prog_name="taskplane")
    except UserError as error:
        _end_with(error)
    except OSError as error:
        if not error.filename:
            raise
        _end_with(UserError(f"{error.filename}: {error.strerror}", hint="mend that, then try again"))


def _end_with(error: UserError) -> NoReturn:
    for line in str(error).splitlines():
        say_aside(line if line.startswith("  ") else f"error: {line}")  # Indented, it is a detail.
    if error.hint:
        say_aside(f"next: {error.hint}")
    if "--json" in sys.argv:
        say_json({"error": str(error), "hint": error.hint})
    sys.exit(error.exit_code)

"""The `taskplane` command."""

import io
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module, metadata
from inspect import Parameter, Signature, signature
from typing import Annotated

import typer
from typer import Option

from taskplane.cli.context import say_aside, say_json, say_result
from taskplane.cli.help import HelpCommand, HelpGroup
from taskplane.cli.options import AsJson, Directory
from taskplane.operations.caller import file_errors_as_user_errors
from taskplane.util.errors import UserError

# For each panel of `--help`: its commands, and the module that defines a function named after each.
COMMANDS = {
    "Set up": {
        "init": "init.command",
        "doctor": "doctor.command",
        "config": "commands.config",
        "demo": "commands.demo",
        "new": "commands.new",
        "tasks": "commands.tasks",
        "version": "app",
    },
    "Run": {
        "orch": "commands.batch",
        "orch-add": "commands.orch_branch",
        "orch-plan": "commands.preview",
        "orch-deps": "commands.preview",
        "orch-status": "commands.status",
        "orch-wait": "commands.batch",
        "orch-pause": "commands.batch",
        "orch-resume": "commands.batch",
        "orch-abort": "commands.batch",
    },
    "Watch": {
        "orch-sessions": "commands.watch",
        "attach": "commands.watch",
        "logs": "commands.status",
        "events": "commands.status",
        "history": "commands.report",
        "report": "commands.report",
        "dashboard": "commands.watch",
    },
    "Recover": {
        "orch-retry": "commands.recover",
        "orch-skip": "commands.recover",
        "orch-reject": "commands.orch_branch",
        "orch-steer": "commands.recover",
        "orch-answer": "commands.recover",
        "orch-autonomy": "commands.recover",
        "orch-repair": "commands.recover",
        "clean": "commands.recover",
        "supervisor": "commands.supervisor",
        "mcp": "commands.supervisor",
    },
    "Deliver": {
        "diff": "commands.review",
        "orch-revise": "commands.review",
        "orch-integrate": "commands.integrate",
        "orch-sync": "commands.orch_branch",
    },
    "Plan": {
        "plan": "commands.projects",
        "autopilot": "commands.projects",
        "diagnostics": "commands.diagnostics",
        "notepad": "commands.notepad",
    },
}


def version(as_json: AsJson = False) -> None:
    """Print the version of Taskplane."""
    number, python = metadata.version("taskplane"), sys.version.split()[0]
    say_result(as_json, {"version": number, "python": python}, f"taskplane {number} (Python {python})")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        version()
        raise typer.Exit


def taskplane(
    _version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    _directory: Directory = None,
) -> None:
    """Run a backlog of tasks with coding agents in parallel, and get one verified branch back.

    \b
    Most work needs five commands, in this order:
      taskplane init                        Set up this repository
      taskplane new TITLE --mission TEXT    Write a task
      taskplane orch all                    Run the tasks
      taskplane report                      Read what happened
      taskplane orch-integrate              Merge the result into your branch

    `taskplane demo` shows a batch with no model, and `taskplane COMMAND --help` explains a command.
    """


def application(first_word: str = "") -> typer.Typer:
    """Build the application. If `first_word` names a command, only that command's module is imported."""
    app = typer.Typer(
        callback=taskplane,
        cls=HelpGroup,
        rich_markup_mode=None,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    entries = {name: (panel, module) for panel, group in COMMANDS.items() for name, module in group.items()}
    for name in [first_word] if first_word in entries else entries:
        panel, module = entries[name]
        command = getattr(import_module(f"taskplane.cli.{module}"), name.replace("-", "_"))
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, cls=HelpGroup, rich_help_panel=panel)
        else:
            app.command(name, cls=HelpCommand, rich_help_panel=panel)(_with_directory_option(command))
    return app


def _with_directory_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add `-C DIR` to the signature from which typer reads a command's options."""

    @wraps(command)
    def run(_directory: Directory = None, **arguments: object) -> None:
        command(**arguments)

    option = Parameter("_directory", Parameter.KEYWORD_ONLY, default=None, annotation=Directory)
    vars(run)["__signature__"] = Signature([*signature(command).parameters.values(), option])
    return run


def main() -> None:
    # A title that the locale cannot encode must not crash the command.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with file_errors_as_user_errors():
            application("".join(sys.argv[1:2]))(prog_name="taskplane")
    except UserError as error:
        for line in str(error).splitlines():
            say_aside(line if line.startswith("  ") else f"error: {line}")  # An indented line is a detail.
        if error.hint:
            say_aside(f"next: {error.hint}")
        if "--json" in sys.argv:
            say_json({"error": str(error), "hint": error.hint})
        sys.exit(error.exit_code)

"""The `taskplane` command."""

import io
import sys
from importlib import import_module, metadata
from typing import Annotated, NoReturn

import typer

from taskplane.cli.context import AsJson, Directory, say, say_aside, say_json
from taskplane.operations.caller import file_errors_as_user_errors
from taskplane.util.errors import UserError

# Each command, and the module of this package that has a function of its name; by the panel of `--help`.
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
        "orch-sessions": "commands.attach",
        "attach": "commands.attach",
        "logs": "commands.status",
        "events": "commands.status",
        "history": "commands.report",
        "report": "commands.report",
        "dashboard": "commands.dashboard",
    },
    "Recover": {
        "orch-retry": "commands.recover",
        "orch-skip": "commands.recover",
        "orch-reject": "commands.orch_branch",
        "orch-steer": "commands.recover",
        "orch-answer": "commands.recover",
        "orch-autonomy": "commands.recover",
        "orch-repair": "commands.repair",
        "clean": "commands.repair",
        "supervisor": "commands.supervisor",
        "mcp": "commands.supervisor",
    },
    "Deliver": {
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


def version(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Print the version of Taskplane."""

    number, python = metadata.version("taskplane"), sys.version.split()[0]
    if as_json:
        say_json({"version": number, "python": python})
    else:
        say(f"taskplane {number} (Python {python})")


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
    """Build the application. If `first_word` names a command, only that command's module is imported."""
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
    # Whatever the locale, a title in another script must not end the command.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with file_errors_as_user_errors():
            application("".join(sys.argv[1:2]))(prog_name="taskplane")
    except UserError as error:
        _end_with(error)


def _end_with(error: UserError) -> NoReturn:
    for line in str(error).splitlines():
        say_aside(line if line.startswith("  ") else f"error: {line}")  # Indented, it is a detail.
    if error.hint:
        say_aside(f"next: {error.hint}")
    if "--json" in sys.argv:
        say_json({"error": str(error), "hint": error.hint})
    sys.exit(error.exit_code)

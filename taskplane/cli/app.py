"""The `taskplane` command.

Each command imports what it needs inside its body, so that `--help` and completion start fast.
"""

import atexit
import gc
import io
import sys
from collections.abc import Callable

import typer

from taskplane.cli import (
    attach,
    autopilot,
    change,
    config,
    conversation,
    dashboard,
    demo,
    diagnostics,
    doctor,
    init,
    integrate,
    new,
    notepad,
    plan,
    recover,
    repair,
    report,
    run,
    tasks,
    watch,
)
from taskplane.cli.context import Directory, say_aside, say_json
from taskplane.errors import UserError

_PANELS: dict[str, list[Callable[..., None]]] = {
    "Set up": [init.init, doctor.doctor, config.config, demo.demo, new.new, tasks.tasks, doctor.version],
    "Run": [
        *(run.orch, change.orch_add, plan.orch_plan, plan.orch_deps, watch.orch_status),
        *(run.orch_wait, run.orch_pause, run.orch_resume, run.orch_abort),
    ],
    "Watch": [
        *(attach.orch_sessions, attach.attach, watch.logs, watch.events),
        *(report.history, report.report, dashboard.dashboard),
    ],
    "Recover": [
        *(recover.orch_retry, recover.orch_skip, change.orch_reject, recover.orch_steer),
        *(recover.orch_answer, recover.orch_autonomy, repair.orch_repair, repair.clean),
        *(conversation.supervisor, conversation.mcp),
    ],
    "Deliver": [integrate.orch_integrate, change.orch_sync],
    "Plan": [autopilot.plan, autopilot.autopilot, diagnostics.diagnostics],
}
# Between two collections. Imports and backlogs make many objects and next to no garbage.
_NEW_OBJECTS = 200_000


def taskplane(_directory: Directory = None) -> None:
    """Run a backlog of tasks with coding agents in parallel, and get one verified branch back."""


def _app(first_word: str) -> typer.Typer:
    """With only the command that is named, if one is, as typer would build them all."""
    app = typer.Typer(
        callback=taskplane,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands = {
        each.__name__.replace("_", "-"): (panel, each) for panel, own in _PANELS.items() for each in own
    }
    for panel, command in [commands[first_word]] if first_word in commands else commands.values():
        app.command(rich_help_panel=panel)(command)
    app.add_typer(notepad.notepad, name="notepad", rich_help_panel="Plan")
    return app


def main() -> None:
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)  # Or Python would take every class apart before it ends.
    # Whatever the locale, a title in another script must not end the command.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        _app("".join(sys.argv[1:2]))(prog_name="taskplane")
    except UserError as error:
        for line in str(error).splitlines():
            say_aside(line if line.startswith("  ") else f"error: {line}")  # Indented, it is a detail.
        if error.hint:
            say_aside(f"next: {error.hint}")
        if "--json" in sys.argv:
            say_json({"error": str(error), "hint": error.hint})
        sys.exit(error.exit_code)

"""The `taskplane` command.

Each command imports what it needs inside its body, so that `--help` and completion start fast.
"""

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

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add(group: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=group)(command)


_add("Set up", init.init, doctor.doctor, config.config, demo.demo, new.new, tasks.tasks, doctor.version)
_add("Run", run.orch, change.orch_add, plan.orch_plan, plan.orch_deps, watch.orch_status)
_add("Run", run.orch_wait, run.orch_pause, run.orch_resume, run.orch_abort)
_add("Watch", attach.orch_sessions, attach.attach, watch.logs, watch.events)
_add("Watch", report.history, report.report)
_add("Watch", dashboard.dashboard)
_add("Recover", recover.orch_retry, recover.orch_skip, change.orch_reject, recover.orch_steer)
_add("Recover", recover.orch_answer, recover.orch_autonomy, repair.orch_repair, repair.clean)
_add("Recover", conversation.supervisor, conversation.mcp)
_add("Deliver", integrate.orch_integrate, change.orch_sync)
_add("Plan", autopilot.plan, autopilot.autopilot, diagnostics.diagnostics)
app.add_typer(notepad.notepad, name="notepad", rich_help_panel="Plan")


@app.callback()
def taskplane(_directory: Directory = None) -> None:
    """Run a backlog of tasks with coding agents in parallel, and get one verified branch back."""


def main() -> None:
    # Whatever the locale, a title in another script must not end the command.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="taskplane")
    except UserError as error:
        for line in str(error).splitlines():
            say_aside(line if line.startswith("  ") else f"error: {line}")  # Indented, it is a detail.
        if error.hint:
            say_aside(f"next: {error.hint}")
        if "--json" in sys.argv:
            say_json({"error": str(error), "hint": error.hint})
        sys.exit(error.exit_code)

"""The `taskplane` command.

Each command imports what it needs inside its body, so that `--help` and completion start fast.
"""

import sys

import typer

from taskplane.cli.context import Directory, say_aside, say_json
from taskplane.errors import UserError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def taskplane(_directory: Directory = None) -> None:
    """Run a backlog of tasks with coding agents in parallel, and get one verified branch back."""


def main() -> None:
    try:
        app(prog_name="taskplane")
    except UserError as error:
        for line in str(error).splitlines():
            say_aside(f"error: {line}")
        if error.hint:
            say_aside(f"next: {error.hint}")
        if "--json" in sys.argv:
            say_json({"error": str(error), "hint": error.hint})
        sys.exit(error.exit_code)

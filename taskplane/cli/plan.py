"""The targets of a command that only looks at tasks."""

from typing import Annotated

import typer

from taskplane.cli.run import TARGETS_HELP

Targets = Annotated[list[str] | None, typer.Argument(help=f"{TARGETS_HELP} Default: all.")]

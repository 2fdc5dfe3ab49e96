"""`taskplane diagnostics`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json, warn
from taskplane.errors import UserError, with_details
from taskplane.git.command import top_level
from taskplane.roots import SOLE_REPOSITORY
from taskplane.settings.workspace import Workspace

if TYPE_CHECKING:
    from taskplane.diagnostics.codebase import Codebase
    from taskplane.diagnostics.findings import Strategy

_STRATEGIES: "tuple[Strategy, ...]" = ("auto", "tsc", "lsp")


def diagnostics(
    folder: Annotated[
        Path | None, typer.Argument(help="Check only this folder.", exists=True, file_okay=False)
    ] = None,
    strategy: Annotated[
        str,
        typer.Option(
            metavar="auto|tsc|lsp", help="`tsc`: the project's type checkers. `lsp`: language servers."
        ),
    ] = "auto",
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """List the errors and warnings in the code, from tsc, mypy, pyright or a language server."""
    from taskplane.diagnostics.diagnosis import diagnose
    from taskplane.settings.loading import load_settings

    if strategy not in _STRATEGIES:
        raise UserError(f"{strategy} is not a strategy", hint="pass --strategy auto, tsc or lsp")
    workspace = current_workspace()
    settings = load_settings(workspace)
    warn(settings.warnings)
    codebases = _codebases(workspace, folder, settings.config.orchestrator.merge.timeout_minutes)
    found = diagnose(codebases, strategy, settings.config.diagnostics.language_servers)
    if not found.tools:
        hint = "set up tsc, mypy or pyright, or add a server under diagnostics.languageServers"
        raise UserError(
            with_details("nothing was checked: no tool for this code was found", found.unchecked), hint=hint
        )
    errors = found.count("error")
    if as_json:
        say_json(
            {
                "success": not errors,
                "errorCount": errors,
                "warningCount": found.count("warning"),
                "summary": found.summary,
                "tools": found.tools,
                "diagnostics": [each.model_dump() for each in found.diagnostics],
                "unchecked": found.unchecked,
            }
        )
    else:
        for gap in found.unchecked:
            say_aside(f"warning: {gap}")
        say("\n".join([*map(str, found.diagnostics), found.summary]))
    raise typer.Exit(1 if errors else 0)


def _codebases(workspace: Workspace, folder: Path | None, minutes: float) -> "list[Codebase]":
    """The checkout that the command runs in, so that a worker sees its own lane; else every repository."""
    from taskplane.diagnostics.codebase import Codebase

    start = (folder or Path.cwd()).resolve()
    if workspace.definition and start == workspace.root:
        return [Codebase(id, root, root, minutes) for id, root in workspace.repositories().items()]
    if not (checkout := top_level(start)):
        raise UserError(f"{start} is not in a git repository", hint="name a folder that is")
    # A project may be one folder of a larger repository.
    within = (
        None
        if workspace.definition
        else workspace.root.relative_to(workspace.repositories()[SOLE_REPOSITORY])
    )
    return [Codebase(SOLE_REPOSITORY, checkout, start if folder else checkout / (within or ""), minutes)]

"""`taskplane diagnostics`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json, warn
from taskplane.diagnostics.codebase import Codebase
from taskplane.diagnostics.diagnosis import diagnose
from taskplane.git.command import top_level
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.discovery import common_git_folder
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError, with_details
from taskplane.util.roots import RepoRoot


def diagnostics(
    folder: Annotated[
        Path | None,
        typer.Argument(help="Check only this folder, as a project of its own.", exists=True, file_okay=False),
    ] = None,
    strategy: Annotated[
        Literal["auto", "tsc", "lsp"],
        typer.Option(
            help="`tsc` runs the project's type checkers, and `lsp` language servers; `auto` chooses."
        ),
    ] = "auto",
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """List the errors and warnings in the code, from tsc, mypy, pyright or a language server."""

    workspace = current_workspace()
    settings = load_settings(workspace)
    warn(settings.warnings)
    codebases = _codebases(workspace, folder, settings.config.orchestrator.merge.timeout_minutes)
    found = diagnose(codebases, strategy, settings.config.diagnostics.language_servers)
    if not found.tools:
        hint = "set up tsc, mypy or pyright, or add a server under diagnostics.languageServers"
        raise UserError(with_details(found.summary, found.unchecked), hint=hint)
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


def _codebases(workspace: Workspace, folder: Path | None, minutes: float) -> list[Codebase]:
    """Every repository of a workspace; but a worker that runs the command means its own lane."""

    repositories, start = workspace.repositories(), (folder or Path.cwd()).resolve()
    top = top_level(start)
    shared = top and common_git_folder(top)
    repo = next(
        (id for id, root in repositories.items() if shared and common_git_folder(root) == shared), None
    )
    in_worktree = repo is not None and top != repositories[repo]
    if workspace.definition and not in_worktree and (not folder or start == workspace.root):
        return [Codebase(id, root, root, minutes) for id, root in repositories.items()]
    if not (top and shared and repo):
        raise UserError(f"{start} is in no repository of this project", hint="name a folder that is")
    if not folder:
        start = top if workspace.definition else workspace.root
    checkout = RepoRoot(shared.parent) if shared.name == ".git" else repositories[repo]
    return [Codebase(repo, checkout, start, minutes)]

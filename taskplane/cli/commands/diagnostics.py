"""`taskplane diagnostics`, which lists what type checkers and language servers find in the code."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from taskplane.cli.context import current_workspace, say, say_json, warn
from taskplane.cli.options import AsJson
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
        Argument(help="Check only this folder, as a project of its own.", exists=True, file_okay=False),
    ] = None,
    strategy: Annotated[
        Literal["auto", "tsc", "lsp"],
        Option(help="`tsc` runs the project's type checkers, and `lsp` language servers; `auto` chooses."),
    ] = "auto",
    as_json: AsJson = False,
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
        counts = {"errorCount": errors, "warningCount": found.count("warning")}
        findings = [diagnostic.model_dump() for diagnostic in found.diagnostics]
        details = {"summary": found.summary, "tools": found.tools, "diagnostics": findings}
        say_json({"success": not errors, **counts, **details, "unchecked": found.unchecked})
    else:
        warn(found.unchecked)
        say("\n".join([*map(str, found.diagnostics), found.summary]))
    raise typer.Exit(1 if errors else 0)


def _codebases(workspace: Workspace, folder: Path | None, minutes: float) -> list[Codebase]:
    """Return what to check: every repository of a workspace, or only the folder or lane that is meant."""
    repositories, start = workspace.repositories(), (folder or Path.cwd()).resolve()
    top = top_level(start)
    git_dir = common_git_folder(top) if top else None
    repo = next(
        (id for id in repositories if git_dir and common_git_folder(repositories[id]) == git_dir), None
    )
    in_worktree = repo is not None and top != repositories[repo]
    if workspace.definition and not in_worktree and (not folder or start == workspace.root):
        return [Codebase(id, root, root, minutes) for id, root in repositories.items()]
    if not (top and git_dir and repo):
        raise UserError(f"{start} is in no repository of this project", hint="name a folder that is")
    if not folder:
        start = top if workspace.definition else workspace.root
    checkout = RepoRoot(git_dir.parent) if git_dir.name == ".git" else repositories[repo]
    return [Codebase(repo, checkout, start, minutes)]

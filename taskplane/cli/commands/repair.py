"""`taskplane orch-repair` and `taskplane clean`."""

from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, operator, say, say_json
from taskplane.operations.repair import clean_up, repair_batch

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")]
_UNCHANGED = "Nothing was changed, as this is a dry run."


def orch_repair(dry_run: DryRun = False, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Check the batch against git and tmux, and mend what does not match."""
    report = repair_batch(current_workspace(), operator(), dry_run=dry_run)
    if as_json:
        say_json(report.json())
    else:
        lines = list(map(str, report.mismatches)) or ["Nothing needs mending."]
        say("\n".join([*lines, *report.notes]))
        if dry_run and report.mismatches:
            say(_UNCHANGED)
    if any(mismatch.resists for mismatch in report.mismatches):
        raise typer.Exit(1)


def clean(
    project: Annotated[
        str | None, typer.Argument(help="Remove only what this project has handed over.")
    ] = None,
    branches: Annotated[
        bool, typer.Option("--branches", help="Also remove the local branches of a project's children.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Remove past batches' worktrees, once saved, and the branches and refs that their base branch has."""
    report = clean_up(current_workspace(), operator(), project, branches=branches, dry_run=dry_run)
    lines = list(map(str, report.lanes))
    if as_json:
        removed, kept = [item.name for item in report.removed], [item.name for item in report.kept]
        say_json({"dryRun": dry_run, "lanes": lines, "removed": removed, "kept": kept})
    else:
        verb = "To be removed" if dry_run else "Removed"
        lines += [f"{verb}, as {item.why}: {_short(item.name)}" for item in report.removed]
        lines += [f"Kept, as {item.why}: {_short(item.name)}" for item in report.kept]
        if lines and dry_run:
            lines.append(_UNCHANGED)
        say("\n".join(lines) or "There is nothing to clean.")
    if any(mismatch.resists for mismatch in report.lanes):
        raise typer.Exit(1)


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/")

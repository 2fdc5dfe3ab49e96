"""`taskplane orch-repair` and `taskplane clean`."""

import posixpath
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_json
from taskplane.cli.session import LOOK_SECONDS, Session
from taskplane.delivery.waiting_work import find_waiting
from taskplane.engine.batch_lock import batch_lock
from taskplane.engine.cleanup import find_remains, sort_refs
from taskplane.engine.consistency_check import (
    Mismatch,
    find_mismatches,
    journal_damage,
    of_remains,
    repair_request,
)
from taskplane.journal.store import Journal
from taskplane.projects.crossrepo.handover.cleanup import Tidied, tidy
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError, describe
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, listed
from taskplane.views.typescript_state import refuse_foreign_batch
from taskplane.worktrees.run_paths import present_repositories

DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")]
_UNCHANGED = "Nothing was changed, as this is a dry run."


def orch_repair(dry_run: DryRun = False, as_json: AsJson = False, _directory: Directory = None) -> None:
    """Check the batch against git and tmux, and mend what does not match."""

    workspace = current_workspace()
    with nullcontext() if dry_run else batch_lock(workspace, "`taskplane orch-repair`"):
        found = [damage if dry_run else damage.mend()] if (damage := journal_damage(workspace)) else []
        is_readable = not found or not (dry_run or found[0].resists)
        if is_readable:
            mismatches = find_mismatches(workspace)
            found += mismatches if dry_run else _mend(mismatches)
    notes = _notes(workspace) if is_readable else []
    if as_json:
        listing = [{"problem": each.problem, "remedy": each.remedy} for each in found]
        say_json({"dryRun": dry_run, "mismatches": listing, "notes": notes})
    else:
        say("\n".join([*(map(str, found) if found else ["Nothing needs mending."]), *notes]))
        if dry_run and found:
            say(_UNCHANGED)
    if any(each.resists for each in found):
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

    workspace, is_general = current_workspace(), project is None
    lock = nullcontext() if dry_run else batch_lock(workspace, "`taskplane clean`")
    with lock, Journal.open(workspace.journal) as journal:
        found = tidy(workspace, journal, project, branches=branches, dry_run=dry_run)
        remains = find_remains(workspace, journal, journal.latest_batch()) if is_general else []
        lanes = [each if dry_run else each.mend() for each in map(of_remains, remains)]
        refs = sort_refs(workspace, journal) if is_general else []
        for repo, repository in present_repositories(workspace).items() if refs and not dry_run else ():
            repository.delete_refs([ref.name for ref in refs if ref.can_go and ref.repo == repo])
    found += (Tidied(f"{ref.name}{in_repo(ref.repo)}", ref.can_go, ref.why) for ref in refs)
    removed, kept = ([each for each in found if each.is_removed is wanted] for wanted in (True, False))
    if as_json:
        names = {"removed": [each.name for each in removed], "kept": [each.name for each in kept]}
        say_json({"dryRun": dry_run, "lanes": list(map(str, lanes)), **names})
    else:
        lines, verb = list(map(str, lanes)), "To be removed" if dry_run else "Removed"
        lines += [f"{verb}, as {each.why}: {_short(each.name)}" for each in removed]
        lines += [f"Kept, as {each.why}: {_short(each.name)}" for each in kept]
        say("\n".join([*lines, *[_UNCHANGED] * dry_run]) if lines else "There is nothing to clean.")
    if any(each.resists for each in lanes):
        raise typer.Exit(1)


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/")


def _mend(mismatches: Sequence["Mismatch"]) -> list["Mismatch"]:

    if request := repair_request(mismatches):
        session = Session.latest()
        session.request(*request)
        while (
            (batch := session.batch()).supervision.repairing
            and not batch.lacks_room
            and session.engine_runs()
        ):
            time.sleep(LOOK_SECONDS)
        if fault := batch.faults.get("Repair"):
            raise UserError(f"the repair failed: {fault}", hint="see `taskplane orch-status`", exit_code=1)
    return [each.mend() for each in mismatches]


def _notes(workspace: Workspace) -> list[str]:
    """What is as it should be, and yet worth knowing."""

    with Journal.open(workspace.journal) as journal:
        batch, known = journal.latest_batch(), journal.batch_ids()
    notes = [f"Batch {batch.id}: {batch.phase}, {counted(len(batch.tasks), 'task')}."] if batch else []
    for each in find_waiting(workspace):
        if each.folders and not each.branch.endswith(tuple(known)):
            names = listed(list(map(posixpath.basename, each.folders)), most=50)
            notes.append(
                f"{each.branch} has {names}; run {each.next_step}, or go on with `taskplane orch all`."
            )
    try:
        refuse_foreign_batch(workspace)
    except UserError as foreign:
        notes.append(describe(foreign))
    return notes

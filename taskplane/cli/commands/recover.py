"""Recovering a batch: retrying, skipping, steering and answering, and repairing and cleaning up after it."""

from typing import Annotated

import typer
from typer import Argument

from taskplane.cli.context import current_workspace, operator, say, say_json, say_result
from taskplane.cli.options import AsJson, TaskName, flag
from taskplane.cli.terminal.status import show_receipt
from taskplane.operations.cleanup import OLD_LOG_DAYS
from taskplane.operations.control import set_autonomy
from taskplane.operations.repair import clean_up, repair_batch
from taskplane.operations.task_control import answer_question, retry_task, skip_task, steer_workers
from taskplane.util.text import counted
from taskplane_supervisor.autonomy import Autonomy

DryRun = Annotated[bool, flag("--dry-run", "Show what would be done, and change nothing.")]
_UNCHANGED = "Nothing was changed, as this is a dry run."
_LEVELS = (
    "`interactive` asks always, `supervised` before risky recovery actions, `autonomous` only when stuck."
)


def orch_retry(
    task: TaskName,
    fresh: Annotated[bool, flag("--fresh", "Start over; the saved work is kept aside.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a failed, held or skipped task again, from its saved work.

    The task gets the edits that you have made to its PROMPT.md since. `orch-wait` then follows it.
    """
    show_receipt(retry_task(current_workspace(), operator(), task, fresh=fresh), as_json)


def orch_skip(task: TaskName, as_json: AsJson = False) -> None:
    """Give up on a task, and let those that depend on it run without it."""
    show_receipt(skip_task(current_workspace(), operator(), task), as_json)


def orch_steer(
    task: Annotated[str, Argument(metavar="TASK|all", help="A task's ID, or `all` for each with work left.")],
    text: Annotated[str, Argument(metavar="TEXT", help="What to tell the worker.")],
    as_json: AsJson = False,
) -> None:
    """Send a message to a task's worker."""
    show_receipt(steer_workers(current_workspace(), operator(), task, text), as_json)


def orch_answer(
    question: Annotated[str, Argument(metavar="ID", help="The question's ID, or its task's.")],
    choice: Annotated[str, Argument(metavar="CHOICE", help="An option's name or number, or an answer.")],
    text: Annotated[str, Argument(metavar="[TEXT]", help="A message for the task's worker.")] = "",
    as_json: AsJson = False,
) -> None:
    """Answer a question that `orch-status` shows."""
    show_receipt(answer_question(current_workspace(), operator(), question, choice, text), as_json)


def orch_autonomy(
    level: Annotated[Autonomy, Argument(metavar="LEVEL", help=_LEVELS)], as_json: AsJson = False
) -> None:
    """Set how much the latest batch does without asking you."""
    show_receipt(set_autonomy(current_workspace(), operator(), level), as_json)


def orch_repair(dry_run: DryRun = False, as_json: AsJson = False) -> None:
    """Check the batch against git and tmux, and fix what does not match."""
    report = repair_batch(current_workspace(), operator(), dry_run=dry_run)
    lines = list(map(str, report.mismatches)) or ["Nothing needs repair."]
    lines += report.notes
    if dry_run and report.mismatches:
        lines.append(_UNCHANGED)
    say_result(as_json, report.json(), "\n".join(lines))
    if any(mismatch.fix_failed for mismatch in report.mismatches):
        raise typer.Exit(1)


def clean(
    project: Annotated[
        str | None, Argument(help="Remove only the review worktrees of this cross-repository project.")
    ] = None,
    branches: Annotated[
        bool, flag("--branches", "Also remove the local branches of a project's children.")
    ] = False,
    logs: Annotated[
        bool,
        flag("--logs", f"Also delete the transcripts and check logs that are over {OLD_LOG_DAYS} days old."),
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Delete old worktrees and merged branches. Unsaved work is saved first."""
    report = clean_up(current_workspace(), operator(), project, branches=branches, logs=logs, dry_run=dry_run)
    lines = list(map(str, report.lanes))
    if as_json:
        removed, kept = [item.name for item in report.removed], [item.name for item in report.kept]
        say_json({"dryRun": dry_run, "lanes": lines, "removed": removed, "kept": kept})
    else:
        verb = "To be removed" if dry_run else "Removed"
        lines += [
            f"{verb}, as {item.why}: {item.name.removeprefix('refs/heads/')}" for item in report.removed
        ]
        lines += [f"Kept, as {item.why}: {item.name.removeprefix('refs/heads/')}" for item in report.kept]
        if lines and dry_run:
            lines.append(_UNCHANGED)
        if report.old_logs:
            runs = counted(len({folder.parent for folder in report.old_logs}), "run")
            lines.append(
                f"The logs of {runs} are over {OLD_LOG_DAYS} days old. `taskplane clean --logs` deletes them."
            )
        say("\n".join(lines) or "There is nothing to clean.")
    if any(mismatch.fix_failed for mismatch in report.lanes):
        raise typer.Exit(1)

"""Starting, following, pausing, resuming and aborting a batch."""

import sys
from typing import Annotated, NoReturn

import typer

from taskplane.cli.commands.integrate import orch_integrate
from taskplane.cli.context import AsJson, Directory, current_workspace, operator, say, say_aside
from taskplane.cli.options import (
    NOTHING_PENDING,
    TARGETS_HELP,
    AgentName,
    AllowRedBase,
    Base,
    ClusterAddress,
    Detach,
    Lanes,
    ScheduleName,
    Until,
)
from taskplane.cli.terminal.follow import follow_run
from taskplane.cli.terminal.status import show_idle, show_receipt, show_status
from taskplane.core.events import Overrides
from taskplane.operations.control import abort_run, pause_run, resume_run
from taskplane.operations.runs import RunReader, current_run
from taskplane.operations.start import start_batch
from taskplane.util.errors import UserError, describe
from taskplane.views.next_steps import awaits_integration, engine_died
from taskplane.views.status import BatchStatus

_EXIT_CODES = {"completed": 0, "paused": 3}


def orch(
    targets: Annotated[list[str] | None, typer.Argument(help=TARGETS_HELP)] = None,
    detach: Detach = False,
    lanes: Lanes = None,
    agent: AgentName = None,
    schedule: ScheduleName = None,
    base: Base = None,
    until: Until = None,
    cluster: ClusterAddress = None,
    allow_red_base: AllowRedBase = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Run tasks as a batch, and follow it until it rests.

    The work lands on a new orch/ branch, and your checkout stays as it is. Ctrl-C stops only the following.
    """
    overrides = Overrides(
        lanes=lanes,
        agent=agent,
        schedule=schedule,
        until=until,
        cluster=cluster,
        allow_red_base=allow_red_base or None,
    )
    receipt = start_batch(current_workspace(), operator(), targets or (), overrides, base)
    if not receipt:
        show_idle(NOTHING_PENDING, as_json)
    elif detach:
        show_receipt(receipt, as_json)
    else:
        follow_and_exit(receipt.run, receipt.mark, as_json)


def orch_wait(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Follow the running batch, and exit with its code.

    If none runs, it shows the last one and returns at once.
    """
    run = current_run(current_workspace())
    follow_and_exit(run, run.mark(), as_json)


def orch_pause(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Start no further agent call. Running calls end in their own time."""
    show_receipt(pause_run(current_workspace(), operator()), as_json)


def orch_resume(
    force: Annotated[
        bool, typer.Option("--force", help="Go on also after an abort, or a failure that stopped it.")
    ] = False,
    until: Until = None,
    allow_red_base: AllowRedBase = False,
    detach: Detach = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Go on with a batch that was paused or stopped, or whose engine died.

    It takes up the config as it is now, and follows the batch as `orch` does.
    """
    receipt = resume_run(
        current_workspace(), operator(), force=force, until=until, allow_red_base=allow_red_base
    )
    if detach and receipt.message:
        show_receipt(receipt, as_json)
    else:
        follow_and_exit(receipt.run, receipt.mark, as_json)


def orch_abort(
    hard: Annotated[
        bool, typer.Option("--hard", help="End the agents at once, with no grace period.")
    ] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """End the batch. Unfinished work is kept on saved/ branches."""
    receipt = abort_run(current_workspace(), operator(), hard=hard)
    follow_run(receipt.run, receipt.mark, quiet=as_json)
    show_status(receipt.run, as_json)


def follow_and_exit(run: RunReader, after: int, as_json: bool) -> NoReturn:
    follow_run(run, after, quiet=as_json)
    show_and_exit(run, as_json)


def show_and_exit(run: RunReader, as_json: bool) -> NoReturn:
    """Print an idle run's status, and exit with its code. If it started autopilot, follow that instead."""
    project = run.fresh_batch().project
    if project and project.ending and project.ending.handed_to:
        follow_and_exit(RunReader(run.workspace, project.ending.handed_to), 0, as_json)
    status = show_status(run, as_json)
    if status.phase == "completed" and not (as_json or status.project):
        _offer_integration(run, status)
    raise typer.Exit(1 if engine_died(status) else _EXIT_CODES.get(status.phase, 1))


def _offer_integration(run: RunReader, status: BatchStatus) -> None:
    is_supervised = run.batch.config.orchestrator.orchestrator.integration == "supervised"
    if not (is_supervised and sys.stdin.isatty() and sys.stdout.isatty() and awaits_integration(status)):
        return
    try:
        if typer.confirm(f"Integrate {status.orch_branch} into {status.base_branch or 'your branch'} now?"):
            orch_integrate(status.orch_branch, merge=True)
    except typer.Abort:
        say()
    except UserError as error:  # The exit code is the batch's.
        say_aside(f"Not integrated: {describe(error)}")

"""Starting, following, pausing, resuming and aborting a batch."""

from typing import Annotated, NoReturn

import typer
from typer import Argument

from taskplane.cli import options
from taskplane.cli.commands.integrate import orch_integrate
from taskplane.cli.context import current_workspace, is_interactive, operator, say, say_aside
from taskplane.cli.options import AsJson, NoSandbox, flag
from taskplane.cli.terminal.follow import follow_run
from taskplane.cli.terminal.status import show_idle, show_receipt, show_status
from taskplane.core.events import Overrides
from taskplane.operations.control import abort_run, pause_run, resume_run
from taskplane.operations.requests import Receipt
from taskplane.operations.runs import RunReader, run_to_follow
from taskplane.operations.start import start_batch
from taskplane.util.errors import UserError, describe
from taskplane.views.next_steps import awaits_integration, engine_died
from taskplane.views.status import BatchStatus

_EXIT_CODES = {"completed": 0, "paused": 3}


def orch(
    targets: Annotated[list[str] | None, Argument(help=options.TARGETS_HELP)] = None,
    detach: options.Detach = False,
    lanes: options.Lanes = None,
    agent: options.AgentName = None,
    schedule: options.ScheduleName = None,
    base: options.Base = None,
    until: options.Until = None,
    cluster: options.ClusterAddress = None,
    allow_red_base: options.AllowRedBase = False,
    _no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Run tasks and show progress until they finish or pause.

    The work lands on a new orch/ branch, and your checkout stays as it is.

    Ctrl-C detaches; the batch keeps running.
    """
    red_base = allow_red_base or None
    overrides = Overrides(
        lanes=lanes, agent=agent, schedule=schedule, until=until, cluster=cluster, allow_red_base=red_base
    )
    receipt = start_batch(current_workspace(), operator(), targets or (), overrides, base)
    if not receipt:
        show_idle(options.NOTHING_PENDING, as_json)
    elif detach:
        show_receipt(receipt, as_json)
    else:
        _follow_and_exit(receipt.run, receipt.mark, as_json)


def orch_wait(as_json: AsJson = False) -> None:
    """Follow the running batch, and exit with its code.

    If none runs, it shows the last one and returns at once.
    """
    run = run_to_follow(current_workspace())
    _follow_and_exit(run, run.mark(), as_json)


def orch_pause(as_json: AsJson = False) -> None:
    """Pause the batch. Running agent calls finish, and no new one starts."""
    show_receipt(pause_run(current_workspace(), operator()), as_json)


def orch_resume(
    force: Annotated[
        bool, flag("--force", "Also resume after an abort, or a failure that stopped it.")
    ] = False,
    until: options.Until = None,
    allow_red_base: options.AllowRedBase = False,
    detach: options.Detach = False,
    _no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Resume a batch that was paused or stopped, or whose engine died.

    It reloads the config, and follows the batch as `orch` does.
    """
    receipt = resume_run(
        current_workspace(), operator(), force=force, until=until, allow_red_base=allow_red_base
    )
    if detach and receipt.message:
        show_receipt(receipt, as_json)
    else:
        _follow_and_exit(receipt.run, receipt.mark, as_json)


def orch_abort(
    hard: Annotated[bool, flag("--hard", "End the agents at once, with no grace period.")] = False,
    as_json: AsJson = False,
) -> None:
    """End the batch. Unfinished work is kept on saved/ branches."""
    follow_until_stopped(abort_run(current_workspace(), operator(), hard=hard), as_json)


def follow_until_stopped(receipt: Receipt, as_json: bool) -> None:
    """Follow an aborted run until it is idle, and print its status without exiting with its code."""
    follow_run(receipt.run, receipt.mark, quiet=as_json)
    show_status(receipt.run, as_json)


def _follow_and_exit(run: RunReader, after: int, as_json: bool) -> NoReturn:
    follow_run(run, after, quiet=as_json)
    show_and_exit(run, as_json)


def show_and_exit(run: RunReader, as_json: bool) -> NoReturn:
    """Print an idle run's status, and exit with its code. If it started autopilot, follow that instead."""
    project = run.fresh_batch().project
    if project and project.ending and project.ending.handed_to:
        _follow_and_exit(RunReader(run.workspace, project.ending.handed_to), 0, as_json)
    status = show_status(run, as_json, every_task=True)
    if status.phase == "completed" and not (as_json or status.project):
        _offer_integration(run, status)
    raise typer.Exit(1 if engine_died(status) else _EXIT_CODES.get(status.phase, 1))


def _offer_integration(run: RunReader, status: BatchStatus) -> None:
    is_supervised = run.batch.config.orchestrator.orchestrator.integration == "supervised"
    if not (is_supervised and is_interactive() and awaits_integration(status)):
        return
    try:
        if typer.confirm(f"Integrate {status.orch_branch} into {status.base_branch or 'your branch'} now?"):
            orch_integrate(status.orch_branch, merge=not run.batch.config.orchestrator.merge.squash)
    except typer.Abort:
        say()
    except UserError as error:  # The command must still exit with the batch's code.
        say_aside(f"Not integrated: {describe(error)}")

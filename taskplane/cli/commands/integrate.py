"""`taskplane orch-integrate`, which delivers a batch's work to a branch or as pull requests."""

import signal
from typing import Annotated

import typer
from typer import Argument, Option

from taskplane.cli.context import current_workspace, operator, say, say_aside, say_json
from taskplane.cli.options import AsJson, NoSandbox, flag
from taskplane.cli.terminal.interrupts import catchable_signals
from taskplane.core.state.batch import BatchState
from taskplane.delivery.integrate.integration import IntegrationMode
from taskplane.delivery.waiting_work import find_waiting
from taskplane.operations import integrate
from taskplane.util.errors import UserError
from taskplane.util.text import listed
from taskplane.views.project_status import project_result


def orch_integrate(
    branch: Annotated[str | None, Argument(help="An orch branch. Default: the latest.")] = None,
    ids: Annotated[
        list[str] | None, Argument(help="With --per-task, the tasks. Default: all that landed.")
    ] = None,
    merge: Annotated[bool, flag("--merge", "Make a merge commit if your branch has moved.")] = False,
    squash: Annotated[
        bool | None,
        Option(
            "--squash/--no-squash",
            help="Make one commit for each task. Default: the setting `squash`.",
            show_default=False,
        ),
    ] = None,
    staged: Annotated[bool, flag("--staged", "Stage the changes, and commit nothing.")] = False,
    pr: Annotated[bool, flag("--pr", "Push the branch, and open a pull request with gh.")] = False,
    per_task: Annotated[
        bool,
        flag("--per-task", "With --pr, open a draft pull request for each task, and check each by itself."),
    ] = False,
    force: Annotated[
        bool, flag("--force", "Integrate into a branch other than the one that the batch began on.")
    ] = False,
    allow_red_base: Annotated[
        bool,
        flag(
            "--allow-red-base", "Integrate although checks fail on your branch. New failures still stop it."
        ),
    ] = False,
    _no_sandbox: NoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Merge a batch's work into your branch, or open a pull request.

    Your branch gets one commit for each task if `merge.squash` is on, as it is after `init`. Otherwise it is
    fast-forwarded. The orch branch is deleted.

    If your branch has moved, the result is checked first. Your uncommitted changes are kept.
    """
    if sum([merge, staged, pr]) > 1:
        raise UserError("--merge, --staged and --pr exclude each other", hint="pass one of them")
    if merge and squash:
        raise UserError(
            "--merge and --squash exclude each other", hint="--squash also follows a moved branch"
        )
    if per_task and not pr:
        raise UserError("--per-task is for pull requests", hint="pass --pr too")
    if not per_task:
        integrate.refuse_task_ids(branch, ids or ())
    for interruption in catchable_signals():
        signal.signal(interruption, signal.default_int_handler)  # Tidy up, as after Ctrl-C.
    workspace, caller = current_workspace(), operator()
    if per_task:
        targets, report = [branch or "", *(ids or ())], say_aside if as_json else say
        proposed = integrate.propose_tasks(
            workspace, caller, targets, report, allow_red_base=allow_red_base, squash=squash
        )
        _show_proposed(proposed, as_json)
        return
    if pr:
        delivered = integrate.propose_branch(
            workspace, caller, branch, allow_red_base=allow_red_base, squash=squash
        )
    else:
        mode: IntegrationMode = "merge" if merge else "fast-forward"
        if staged:
            mode = "staged"
        delivered = integrate.integrate_branch(
            workspace, caller, branch, mode, force=force, allow_red_base=allow_red_base, squash=squash
        )
    _show_delivered(delivered, as_json)
    if not (pr or as_json):
        for other in find_waiting(workspace):
            say(f"You still lack the work of {other.branch}: run {other.next_step}.")


def _show_proposed(proposed: integrate.ProposedTasks, as_json: bool) -> None:
    """Show the result, and exit with 1 if a task's pull request has failed."""
    if as_json:
        say_json(proposed.json())
    else:
        _show_missing(proposed.integration.batch, proposed.missing)
    if any(outcome.error for outcome in proposed.outcomes):
        raise typer.Exit(1)


def _show_delivered(delivered: integrate.DeliveredBranch, as_json: bool) -> None:
    if as_json:
        say_json(delivered.json())
        return
    batch = delivered.integration.batch
    say("\n".join([delivered.message, *delivered.verification.lines()]))
    if batch and (result := project_result(batch)) and not result.is_success:
        validated = "validated" if result.validated else "not validated"
        say(f"The work is {validated}: the project is {result.words}.")
    _show_missing(batch, delivered.integration.task_ids(landed=False))


def _show_missing(batch: BatchState | None, missing: list[str]) -> None:
    if batch and missing:
        statuses = batch.statuses()
        say(f"Not included: {listed([f'{id} ({statuses[id]})' for id in missing], most=50)}.")

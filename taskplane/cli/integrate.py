"""`taskplane orch-integrate`."""

import signal
from typing import Annotated

import typer

from taskplane.base_branch.merged_detection import orch_branches
from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json
from taskplane.cli.session import Session
from taskplane.core.events import BatchIntegrated
from taskplane.delivery.checks import DeliveryVerdict
from taskplane.delivery.integrate.branch_choice import find_branch
from taskplane.delivery.integrate.integration import Integration, IntegrationMode
from taskplane.delivery.orch_history import LandedIndex
from taskplane.delivery.pull_requests.per_batch import BatchPullRequests
from taskplane.delivery.pull_requests.per_task import TaskPullRequests
from taskplane.delivery.waiting_work import find_waiting
from taskplane.engine.batch_lock import batch_lock
from taskplane.engine.client import engine_pid, make_runtime_folder
from taskplane.settings.loading import load_settings
from taskplane.tasks.ids import leading_id
from taskplane.util.errors import UserError
from taskplane.util.roots import labelled, shown_id
from taskplane.util.text import counted, listed
from taskplane.views.project_result import project_result

Outcomes = dict[str, dict[str, str]]  # For JSON, by repository.
Delivered = tuple[Outcomes, str, "DeliveryVerdict"]


def orch_integrate(
    branch: Annotated[str | None, typer.Argument(help="An orch branch. Default: the latest.")] = None,
    ids: Annotated[
        list[str] | None, typer.Argument(help="With --per-task, the tasks. Default: all that landed.")
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Make a merge commit if your branch has moved.")
    ] = False,
    staged: Annotated[bool, typer.Option("--staged", help="Stage the changes, and commit nothing.")] = False,
    pr: Annotated[
        bool, typer.Option("--pr", help="Push the branch, and open a pull request with gh.")
    ] = False,
    per_task: Annotated[
        bool, typer.Option("--per-task", help="With --pr, open a draft for each task, verified alone.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Integrate into a branch other than the one that the batch began on."),
    ] = False,
    allow_red_base: Annotated[
        bool,
        typer.Option(
            "--allow-red-base",
            help="Integrate although checks fail on your branch. New failures still stop it.",
        ),
    ] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Bring a batch's work into your branch, or open a pull request for it.

    By default your branch is fast-forwarded, and the orch branch deleted.

    If yours has moved, --merge verifies the merge first. Your uncommitted changes are never overwritten.
    """

    if merge + staged + pr > 1:
        raise UserError("--merge, --staged and --pr exclude each other", hint="pass one of them")
    if per_task and not pr:
        raise UserError("--per-task is for pull requests", hint="pass --pr too")
    if not per_task and (ids or (branch and leading_id(branch) == branch)):
        hint = "pass those, or run `taskplane orch-integrate` for all that landed"
        raise UserError("only --pr --per-task takes task IDs", hint=hint)
    for interruption in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(interruption, signal.default_int_handler)  # Tidy up, as after Ctrl-C.
    workspace = current_workspace()
    if not workspace.runtime.is_dir() and orch_branches(workspace):
        make_runtime_folder(workspace)  # For the lock and the logs, as no batch has run here.
    with batch_lock(workspace, "`taskplane orch-integrate`"):
        if per_task:
            names = [*filter(None, [branch]), *(ids or ())]
            _propose_each(names, allow_red_base=allow_red_base, as_json=as_json)
        else:
            mode: IntegrationMode = "staged" if staged else "merge" if merge else "fast-forward"
            delivery = _ready_delivery(branch, allow_red_base=allow_red_base)
            _deliver(delivery, None if pr else mode, force=force, as_json=as_json)


def _deliver(delivery: "Integration", mode: "IntegrationMode | None", *, force: bool, as_json: bool) -> None:
    """With no `mode`, as a pull request."""

    landed, missing = delivery.tasks(landed=True), delivery.tasks(landed=False)
    size = f": {counted(len(landed), 'task')}" if landed else ""
    if mode:
        outcomes, words, verification = _integrate(delivery, size, mode, force=force)
    else:
        outcomes, words, verification = _propose(delivery, size)
    result = project_result(delivery.batch) if delivery.batch else None
    if as_json:
        repos = [{"repoId": repo, **outcome} for repo, outcome in outcomes.items() if shown_id(repo)]
        home = outcomes.get(delivery.layout.placement.repo, {})
        facts = {"landed": landed, "missing": missing, "repos": repos, **verification.json()}
        say_json({"branch": delivery.branch, **home, **facts, "result": result and result.model_dump()})
        return
    say("\n".join([words, *verification.lines()]))
    if result and not result.is_success:
        say(f"The work is {'not ' * (not result.validated)}validated: the project is {result.words}.")
    _name_missing(delivery)
    for other in find_waiting(delivery.workspace) if mode else ():
        say(f"You still lack the work of {other.branch}: run {other.next_step}.")


def _name_missing(delivery: "Integration") -> None:
    if (missing := delivery.tasks(landed=False)) and delivery.batch:
        statuses = delivery.batch.statuses()
        say(f"Not included: {listed([f'{id} ({statuses[id]})' for id in missing], most=50)}.")


def _integrate(delivery: "Integration", size: str, mode: "IntegrationMode", *, force: bool) -> Delivered:

    integrated = delivery.integrate(mode, force=force)
    moves = integrated.moves
    into = {repo: move.into for repo, move in moves.items()}
    if delivery.batch and not delivery.batch.integration:
        Session(delivery.workspace, delivery.batch.id).close(BatchIntegrated(into=into))
    delivery.retire({repo: move.merge.shipment.tip for repo, move in moves.items()})
    targets = listed(sorted({*into.values()}))
    words = f"Integrated {delivery.branch} into {targets}{size}."
    if mode == "staged":
        words = f"Staged {delivery.branch} on {targets}{size}. Its commits stay at {delivery.keepsake}."
    elif any(move.merge.rebase for move in moves.values()):
        words += f" The original commits stay at {delivery.keepsake}."
    outcomes, verb = {}, "staged" if mode == "staged" else "integrated"
    for repo in delivery.repositories:
        if move := moves.get(repo):
            outcomes[repo] = {"outcome": verb, "into": move.into}
            is_old = move.merge.head == move.merge.result
            how = f"{move.into} had it already" if is_old else f"{verb}, on {move.into}"
        else:
            outcomes[repo], how = {"outcome": "unchanged"}, "nothing to integrate"
        words += f"\n  {repo}: {how}" if shown_id(repo) else ""
    return outcomes, words, integrated.verification


def _propose(delivery: "Integration", size: str) -> Delivered:

    requests, urls = BatchPullRequests(delivery), {}
    try:
        for repo, url in requests.open():
            urls[repo] = url
    except UserError:
        for repo, url in urls.items():
            say_aside(labelled(repo, url))
        raise
    lines = [
        f"\n  {repo}: {url}" if shown_id(repo) else f" Its pull request is {url}"
        for repo, url in urls.items()
    ]
    outcomes = {repo: {"outcome": "proposed", "url": url} for repo, url in urls.items()}
    return outcomes, f"{delivery.branch} is pushed{size}.{''.join(lines)}", requests.verification


def _propose_each(words: list[str], *, allow_red_base: bool, as_json: bool) -> None:

    names = [name for word in words for name in word.replace(",", " ").split()]
    branches = [name for name in dict.fromkeys(names) if name.startswith("orch/")]
    if len(branches) > 1:
        raise UserError(f"{listed(branches)} are several branches", hint="name one, or only tasks")
    branch, ledger = next(iter(branches), None), LandedIndex(current_workspace())
    chosen = [ledger.named(name, branch) for name in names if name != branch]
    holders = dict.fromkeys(each.line.branch for each in chosen) or [branch]
    *_, delivery = deliveries = [_ready_delivery(each, allow_red_base=allow_red_base) for each in holders]
    for each in deliveries:
        each.shipments()  # It refuses a task that is there in some of its repositories only.
    if not delivery.batch:
        raise UserError(f"no batch here made {delivery.branch}", hint="leave out --per-task")
    outcomes = []
    for outcome in TaskPullRequests(delivery, ledger).open(chosen or ledger.all_of(delivery.batch)):
        outcomes.append(outcome)
        (say_aside if as_json else say)("\n".join(outcome.lines()))
    for remark in () if chosen else ledger.line(delivery.batch.id).left_out():
        say_aside(remark)
    if as_json:
        missing = [] if chosen else delivery.tasks(landed=False)
        say_json({"branch": delivery.branch, "tasks": [o.model_dump() for o in outcomes], "missing": missing})
    elif not chosen:
        _name_missing(delivery)
    if any(each.error for each in outcomes):
        raise typer.Exit(1)


def _ready_delivery(name: str | None, *, allow_red_base: bool) -> "Integration":

    workspace = current_workspace()
    branch, batch = find_branch(workspace, name)
    delivery = Integration(
        workspace, branch, batch, load_settings(workspace).config, say_aside, allow_red_base
    )
    if batch and not batch.rest and not batch.integration:
        go_on = "orch-wait" if engine_pid(workspace) else "orch-resume"
        raise UserError(
            f"batch {batch.id} is not finished",
            hint=f"run `taskplane {go_on}` or `taskplane orch-abort` first",
        )
    if batch and not delivery.tasks(landed=True):
        raise UserError(f"no task landed on {branch}", hint="see `taskplane orch-status`", exit_code=1)
    return delivery

"""`taskplane orch-integrate`."""

import signal
from typing import TYPE_CHECKING, Annotated

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace, say, say_aside, say_json
from taskplane.errors import UserError
from taskplane.roots import labelled, shown_id
from taskplane.text import counted, listed

if TYPE_CHECKING:
    from taskplane.merging.delivery import Delivery, Mode

Outcomes = dict[str, dict[str, str]]  # For JSON, by repository.


def orch_integrate(
    branch: Annotated[
        str | None, typer.Argument(help="An orch branch. Default: the latest.", show_default=False)
    ] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="Make a merge commit if your branch has moved.")
    ] = False,
    staged: Annotated[bool, typer.Option("--staged", help="Stage the changes, and commit nothing.")] = False,
    pr: Annotated[
        bool, typer.Option("--pr", help="Push the branch, and open a pull request with gh.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Allow a branch other than the batch's base.")
    ] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Bring a batch's work into your branch, or open a pull request for it."""
    from taskplane.journal.result import project_result

    if merge + staged + pr > 1:
        raise UserError("--merge, --staged and --pr exclude each other", hint="pass one of them")
    for interruption in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(interruption, signal.default_int_handler)  # Tidy up, as after Ctrl-C.
    delivery = _ready_delivery(branch)
    landed, missing = delivery.tasks(landed=True), delivery.tasks(landed=False)
    size = f": {counted(len(landed), 'task')}" if landed else ""
    if pr:
        outcomes, words = _propose(delivery, size)
    else:
        mode: Mode = "staged" if staged else "merge" if merge else "fast-forward"
        outcomes, words = _integrate(delivery, size, mode, force=force)
    result = project_result(delivery.batch) if delivery.batch else None
    if as_json:
        repos = [{"repoId": repo, **outcome} for repo, outcome in outcomes.items() if shown_id(repo)]
        home = outcomes.get(delivery.layout.placement.repo, {})
        facts = {"landed": landed, "missing": missing, "repos": repos}
        say_json({"branch": delivery.branch, **home, **facts, "result": result and result.model_dump()})
        return
    say(words)
    if result and not result.is_success:
        say(f"The work is {'not ' * (not result.validated)}validated: the project is {result.words}.")
    if missing and delivery.batch:
        statuses = delivery.batch.statuses()
        say(f"Not included: {listed([f'{id} ({statuses[id]})' for id in missing], most=50)}.")


def _integrate(delivery: "Delivery", size: str, mode: "Mode", *, force: bool) -> tuple[Outcomes, str]:
    from taskplane.batch.events import BatchIntegrated
    from taskplane.cli.session import Session

    moves = delivery.integrate(mode, force=force)
    into = {repo: move.into for repo, move in moves.items()}
    if delivery.batch and not delivery.batch.integration:
        Session(delivery.workspace, delivery.batch.id).close(BatchIntegrated(into=into))
    delivery.retire()
    targets = listed(sorted({*into.values()}))
    words = f"Integrated {delivery.branch} into {targets}{size}."
    if mode == "staged":
        words = f"Staged {delivery.branch} on {targets}{size}. Its commits stay at {delivery.keepsake}."
    outcomes, verb = {}, "staged" if mode == "staged" else "integrated"
    for repo in delivery.repositories:
        if move := moves.get(repo):
            outcomes[repo] = {"outcome": verb, "into": move.into}
            how = f"{move.into} had it already" if move.head == move.result else f"{verb}, on {move.into}"
        else:
            outcomes[repo], how = {"outcome": "unchanged"}, "nothing to integrate"
        words += f"\n  {repo}: {how}" if shown_id(repo) else ""
    return outcomes, words


def _propose(delivery: "Delivery", size: str) -> tuple[Outcomes, str]:
    from taskplane.merging.pull_request import open_pull_requests

    urls = {}
    try:
        for repo, url in open_pull_requests(delivery):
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
    return outcomes, f"{delivery.branch} is pushed{size}.{''.join(lines)}"


def _ready_delivery(name: str | None) -> "Delivery":
    from taskplane.engine.client import engine_pid
    from taskplane.merging.delivery import Delivery, find_branch
    from taskplane.settings.loading import load_settings

    workspace = current_workspace()
    branch, batch = find_branch(workspace, name)
    delivery = Delivery(workspace, branch, batch, load_settings(workspace).config, say_aside)
    if batch and not batch.rest and not batch.integration:
        go_on = "orch-wait" if engine_pid(workspace) else "orch-resume"
        raise UserError(
            f"batch {batch.id} is not finished",
            hint=f"run `taskplane {go_on}` or `taskplane orch-abort` first",
        )
    if batch and not delivery.tasks(landed=True):
        raise UserError(f"no task landed on {branch}", hint="see `taskplane orch-status`", exit_code=1)
    return delivery

"""The pull requests of an orch branch."""

from collections.abc import Iterator
from dataclasses import dataclass

from taskplane.errors import UserError
from taskplane.journal.layout import Layout
from taskplane.journal.report.build import batch_report
from taskplane.journal.report.markdown import markdown_within
from taskplane.journal.report.public import public
from taskplane.merging.delivery import Delivery
from taskplane.merging.github import GitHub, Request, as_title, check_gh, framed
from taskplane.merging.landed import Ledger
from taskplane.merging.shipment import Conflict, Shipment, for_each
from taskplane.packets.issues import closing
from taskplane.redaction import redacted
from taskplane.roots import in_repo, labelled
from taskplane.text import counted

_AGAIN = "run `taskplane orch-integrate --pr` again"


@dataclass(frozen=True)
class _Proposal:
    github: GitHub
    base: str
    head: str  # Of the base, as the remote has it if possible.
    result: str


def open_pull_requests(delivery: Delivery) -> Iterator[tuple[str, str]]:
    """Each repository and its URL. Run again, it pushes what is new and renews the open requests."""
    check_gh(delivery.workspace.root, _AGAIN)
    shipments = delivery.shipments()
    proposals = for_each(shipments, lambda each: _propose(delivery, each))
    heads = {repo: each.head for repo, each in proposals.items()}
    delivery.verify_if_moved(shipments, heads, {repo: each.result for repo, each in proposals.items()})
    landed = Ledger(delivery.workspace).brought_by(delivery.batch, heads) if delivery.batch else []
    for each in shipments:
        proposal, origin = proposals[each.repo], each.origin
        if origin:
            for line in proposal.github.extras(proposal.head, origin.base_commit, each.tip, each.repo):
                delivery.tell(line)
        closes = closing(issue for task in landed for issue in task.closes(each.repo))
        try:
            yield each.repo, _open(delivery, proposal, closes)
        except UserError as error:
            raise UserError(labelled(each.repo, str(error)), hint=error.hint, exit_code=1) from None


def _propose(delivery: Delivery, shipment: Shipment) -> _Proposal:
    repository = shipment.repository
    base = shipment.base_branch or repository.current_branch()
    if base is None or base == shipment.branch:
        raise UserError("the pull request has no base branch", hint=f"switch to that branch, then {_AGAIN}")
    github = GitHub.of(repository, base, _AGAIN, may_prompt=True)
    head = github.fetch(base) or repository.branch_tip(base) or shipment.tip
    try:
        return _Proposal(github, base, head, shipment.combined_with(head, delivery.config, sign=False))
    except Conflict as conflict:
        delivery.tell(f"The pull request{in_repo(shipment.repo)} will show a conflict in {conflict.files}.")
        return _Proposal(github, base, head, shipment.tip)


def _open(delivery: Delivery, proposal: _Proposal, closes: str) -> str:
    github, branch = proposal.github, delivery.branch
    github.push(branch)
    title, body = _titles(delivery)[0], _body(delivery, closes)
    try:
        return github.open(branch, proposal.base, title, body)
    except UserError:
        if not ((request := github.find(branch)) and request.is_open):
            raise
    _renew(delivery, github, request, closes)
    return request.url


def _renew(delivery: Delivery, github: GitHub, request: Request, closes: str) -> None:
    (title, ours), body = _titles(delivery), _body(delivery, closes, request.body)
    try:
        github.edit(request, body, title=title if request.title in ours else None)
    except UserError as error:
        delivery.tell(f"The pull request's text is out of date, as {error}")


def _titles(delivery: Delivery) -> tuple[str, set[str]]:
    """The title, and all that an earlier run may have given."""
    if not (batch := delivery.batch):
        return delivery.branch, set()
    landed = delivery.tasks(landed=True)
    own = {id: as_title(f"{id}: {redacted(state.task.title)}") for id, state in batch.tasks.items()}
    sizes = [f"{counted(count, 'task')} of batch {batch.id}" for count in range(len(batch.tasks) + 1)]
    return own[landed[0]] if len(landed) == 1 else sizes[len(landed)], {*own.values(), *sizes}


def _body(delivery: Delivery, closes: str, old: str = "") -> str:
    if not (batch := delivery.batch):
        return old or "The work of a Taskplane batch.\n"
    report = batch_report(delivery.workspace, batch.id, lambda: None)  # Only a batch at rest is delivered.
    report = public(report, Layout.of(delivery.workspace, batch))
    return framed(old, lambda room: closes + markdown_within(report, room - len(closes.encode())))

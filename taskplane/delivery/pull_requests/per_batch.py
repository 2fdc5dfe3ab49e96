"""The pull requests of an orch branch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from taskplane.base_branch.dropped_commits import DroppedCommits, find_dropped
from taskplane.base_branch.rebase import plan_rebase
from taskplane.delivery.github.client import GitHub, PullRequest, as_title, check_gh, check_related, framed
from taskplane.delivery.integrate.integration import Integration
from taskplane.delivery.integrate.repo_integration import (
    IntegrationConflict,
    RepoIntegration,
    RepoMerge,
    for_each,
)
from taskplane.delivery.orch_history import LandedIndex
from taskplane.tasks.authoring.github_issues import closing
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import counted
from taskplane.views.report.build import batch_report
from taskplane.views.report.markdown import markdown_within
from taskplane.views.report.public import public
from taskplane.worktrees.run_paths import RunPaths

_AGAIN = "run `taskplane orch-integrate --pr` again"


@dataclass(frozen=True)
class _Proposal:
    github: GitHub
    base: str
    merge: RepoMerge  # With the base, as the remote has it if possible.
    start: str | None  # What the batch's work builds on.
    commit: str  # What is pushed.


class BatchPullRequests:
    """Making one checks the work. Nothing is pushed until `open`."""

    def __init__(self, delivery: Integration) -> None:
        check_gh(delivery.workspace.root, _AGAIN)
        self._delivery = delivery
        self._proposals = for_each(delivery.shipments(), lambda each: _propose(delivery, each))
        self.verification = delivery.verify({repo: each.merge for repo, each in self._proposals.items()})

    def open(self) -> Iterator[tuple[str, str]]:
        """Each repository and its URL. Run again, it pushes what is new and renews the open requests."""
        delivery, heads = self._delivery, {repo: each.merge.head for repo, each in self._proposals.items()}
        landed = LandedIndex(delivery.workspace).brought_by(delivery.batch, heads) if delivery.batch else []
        warning = " ".join(self.verification.lines()) if self.verification.reasons else ""
        for repo, proposal in self._proposals.items():
            if proposal.start:
                for line in proposal.github.extras(heads[repo], proposal.start, proposal.commit, repo):
                    delivery.tell(line)
            closes = closing(issue for task in landed for issue in task.closes(repo))
            try:
                yield (
                    repo,
                    _open(delivery, proposal, closes + (f"{redacted(warning)}\n\n" if warning else "")),
                )
            except UserError as error:
                raise UserError(labelled(repo, str(error)), hint=error.hint, exit_code=1) from None


def _propose(delivery: Integration, shipment: RepoIntegration) -> _Proposal:
    repository = shipment.repository
    base = shipment.base_branch or repository.current_branch()
    if base is None or base == shipment.branch:
        raise UserError("the pull request has no base branch", hint=f"switch to that branch, then {_AGAIN}")
    github = GitHub.of(repository, base, _AGAIN, may_prompt=True)
    head = github.fetch(base) or repository.branch_tip(base) or shipment.tip
    # The fetch may have shown that the remote's branch was rewritten.
    shipment = replace(shipment, dropped=_dropped_in(delivery, shipment, base, shipment.tip))
    start, pushed = repository.resolve(shipment.origin.base_commit) if shipment.origin else None, shipment
    if shipment.dropped.commits:
        start = shipment.dropped.clean_bases(repository.branch_tip(base) or head, head)[0]
        copy = _copy_to_push(delivery, shipment, github, base, start)
        pushed = replace(shipment, tip=copy, dropped=replace(shipment.dropped, tip=copy, commits=frozenset()))
    check_related(repository, pushed.tip, head, base, _AGAIN)
    try:
        result = pushed.merged_with(head, delivery.config, sign=False).result
    except IntegrationConflict as conflict:
        delivery.tell(f"The pull request{in_repo(shipment.repo)} will show a conflict in {conflict.files}.")
        result = pushed.tip
    rebase = plan_rebase(shipment.dropped, start) if start else None
    return _Proposal(github, base, RepoMerge(shipment, head, result, rebase), start, pushed.tip)


def _dropped_in(delivery: Integration, shipment: RepoIntegration, base: str, tip: str) -> DroppedCommits:
    return find_dropped(delivery.workspace, shipment.repo, shipment.repository, tip, base, delivery.batch)


def _copy_to_push(
    delivery: Integration, shipment: RepoIntegration, github: GitHub, base: str, new_base: str
) -> str:
    """The work without the dropped commits. It builds on a copy that was pushed, so it needs no force."""
    config, branch = delivery.config, shipment.branch
    earlier = github.fetch(branch)
    if not earlier or not _dropped_in(delivery, shipment, base, earlier).commits:
        return shipment.merged_with(earlier or new_base, config, sign=config.may_sign).result
    copy = shipment.merged_with(new_base, config, sign=config.may_sign).result
    push = f"git push --force-with-lease {github.remote} {copy[:12]}:refs/heads/{branch}"
    raise UserError(
        f"{branch} was pushed to {github.remote} with commits that have since been dropped from {base}",
        hint=f"delete it there, or replace it with `{push}`; then {_AGAIN}",
        exit_code=1,
    )


def _open(delivery: Integration, proposal: _Proposal, preface: str) -> str:
    github, branch = proposal.github, delivery.branch
    github.push(branch, proposal.commit)
    title, body = _titles(delivery)[0], _body(delivery, preface)
    try:
        return github.open(branch, proposal.base, title, body)
    except UserError:
        if not ((request := github.find(branch)) and request.is_open):
            raise
    _renew(delivery, github, request, preface)
    return request.url


def _renew(delivery: Integration, github: GitHub, request: PullRequest, preface: str) -> None:
    (title, ours), body = _titles(delivery), _body(delivery, preface, request.body)
    try:
        github.edit(request, body, title=title if request.title in ours else None)
    except UserError as error:
        delivery.tell(f"The pull request's text is out of date, as {error}")


def _titles(delivery: Integration) -> tuple[str, set[str]]:
    """The title, and all that an earlier run may have given."""
    if not (batch := delivery.batch):
        return delivery.branch, set()
    landed = delivery.tasks(landed=True)
    own = {id: as_title(f"{id}: {redacted(state.task.title)}") for id, state in batch.tasks.items()}
    sizes = [f"{counted(count, 'task')} of batch {batch.id}" for count in range(len(batch.tasks) + 1)]
    return own[landed[0]] if len(landed) == 1 else sizes[len(landed)], {*own.values(), *sizes}


def _body(delivery: Integration, preface: str, old: str = "") -> str:
    if not (batch := delivery.batch):
        return old or f"{preface}The work of a Taskplane batch.\n"
    report = batch_report(delivery.workspace, batch.id, lambda: None)  # Only a batch at rest is delivered.
    report = public(report, RunPaths.of(delivery.workspace, batch))
    return framed(old, lambda room: preface + markdown_within(report, room - len(preface.encode())))

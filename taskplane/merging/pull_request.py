"""Pushing an orch branch and opening its pull request. Nothing else in Taskplane pushes."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taskplane.errors import UserError
from taskplane.git.command import GitError, git, worktree_environment
from taskplane.git.repository import Repository
from taskplane.journal.layout import Layout
from taskplane.journal.report.build import batch_report
from taskplane.journal.report.markdown import markdown_within
from taskplane.journal.report.public import public
from taskplane.merging.delivery import Delivery
from taskplane.merging.shipment import Conflict, Shipment, for_each
from taskplane.redaction import redacted
from taskplane.roots import in_repo, labelled
from taskplane.text import counted

_AGAIN = "run `taskplane orch-integrate --pr` again"
_GH_SECONDS = 120
_BODY_SIZE = 65_536  # GitHub refuses more characters. Counting bytes errs on the safe side.
_BEGIN, _END = "<!-- taskplane report -->", "<!-- end of taskplane report -->"


@dataclass(frozen=True)
class _Proposal:
    remote: str
    base: str
    head: str  # Of the base, as the remote has it if possible.
    result: str


def open_pull_requests(delivery: Delivery) -> Iterator[tuple[str, str]]:
    """Each repository and its URL. Run again, it pushes what is new and renews the open requests."""
    if not shutil.which("gh"):
        raise UserError(
            "gh is not installed", hint=f"install GitHub's CLI, run `gh auth login`, then {_AGAIN}"
        )
    shipments = delivery.shipments()
    proposals = for_each(shipments, lambda each: _propose(delivery, each))
    heads = {repo: each.head for repo, each in proposals.items()}
    delivery.verify_if_moved(shipments, heads, {repo: each.result for repo, each in proposals.items()})
    for each in shipments:
        _mention_extras(delivery, each, heads[each.repo])
        try:
            yield each.repo, _open(delivery, each.repository, proposals[each.repo])
        except UserError as error:
            raise UserError(labelled(each.repo, str(error)), hint=error.hint, exit_code=1) from None


def _propose(delivery: Delivery, shipment: Shipment) -> _Proposal:
    repository = shipment.repository
    base = shipment.base_branch or repository.current_branch()
    if base is None or base == shipment.branch:
        raise UserError("the pull request has no base branch", hint=f"switch to that branch, then {_AGAIN}")
    remote = _remote(repository, base)
    with suppress(GitError):  # The push says what is wrong with the remote, if anything is.
        git(repository.root, "fetch", "-q", "--no-tags", remote, f"refs/heads/{base}", may_prompt=True)
    head = repository.resolve(f"refs/remotes/{remote}/{base}") or repository.branch_tip(base) or shipment.tip
    try:
        return _Proposal(remote, base, head, shipment.combined_with(head, delivery.config, sign=False))
    except Conflict as conflict:
        delivery.tell(f"The pull request{in_repo(shipment.repo)} will show a conflict in {conflict.files}.")
        return _Proposal(remote, base, head, shipment.tip)


def _open(delivery: Delivery, repository: Repository, proposal: _Proposal) -> str:
    branch, remote, base = delivery.branch, proposal.remote, proposal.base
    try:
        git(repository.root, "push", remote, f"refs/heads/{branch}:refs/heads/{branch}", may_prompt=True)
    except GitError as error:
        raise UserError(str(error), hint=f"mend that, then {_AGAIN}", exit_code=1) from None
    title, _ = _titles(delivery)
    create = ["create", "--base", base, "--head", branch, "--title", title, "--body-file", "-"]
    created = _gh(repository.root, create, _body(delivery))
    if created.returncode == 0:
        return created.stdout.strip().rpartition("\n")[2]
    found = _gh(repository.root, ["view", branch, "--json", "state,url,title,body"])
    if found.returncode == 0 and (request := json.loads(found.stdout))["state"] == "OPEN":
        _renew(delivery, repository, request.get("title", ""), request.get("body", ""))
        return str(request["url"])
    message = f"{branch} is pushed, but gh opened no pull request: {created.stderr.strip()}"
    raise UserError(message, hint=f"mend that, then {_AGAIN}", exit_code=1)


def _renew(delivery: Delivery, repository: Repository, old_title: str, old_body: str) -> None:
    (title, ours), body = _titles(delivery), _body(delivery, old_body)
    retitle = ["--title", title] if old_title in ours - {title} else []
    if retitle or body != old_body:
        edited = _gh(repository.root, ["edit", delivery.branch, *retitle, "--body-file", "-"], body)
        if edited.returncode:
            delivery.tell(f"The pull request's text is out of date, as gh failed: {edited.stderr.strip()}")


def _remote(repository: Repository, base: str) -> str:
    remotes = git(repository.root, "remote").stdout.split()
    keys = (f"branch.{base}.pushRemote", "remote.pushDefault", f"branch.{base}.remote")
    choices = [*map(repository.setting, keys), "origin", *(remotes if len(remotes) == 1 else ())]
    if remote := next((name for name in choices if name in remotes), None):
        return remote
    raise UserError("there is no remote to push to", hint=f"run `git remote add origin URL`, then {_AGAIN}")


def _mention_extras(delivery: Delivery, shipment: Shipment, target: str) -> None:
    repository, where = shipment.repository, in_repo(shipment.repo)
    if origin := shipment.origin:
        if unpushed := git(repository.root, "rev-list", f"{target}..{origin.base_commit}").stdout.split():
            older = counted(len(unpushed), "commit")
            delivery.tell(f"The pull request{where} also holds {older} from before the batch.")
        changes = git(repository.root, "diff-tree", "-r", origin.base_commit, delivery.branch, "--").stdout
        if moved := re.findall(r"^:\d+ 160000 .*?\t(.*)", changes, re.MULTILINE):
            delivery.tell(f"Push the new commits of these submodules{where} yourself: {', '.join(moved)}.")


def _gh(folder: Path, arguments: list[str], stdin: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["gh", "pr", *arguments],
            cwd=folder,
            env=worktree_environment(os.environ),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_GH_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"gh gave no answer in {_GH_SECONDS} s", hint=_AGAIN, exit_code=1) from None


def _titles(delivery: Delivery) -> tuple[str, set[str]]:
    """The title, and all that an earlier run may have given."""
    if not (batch := delivery.batch):
        return delivery.branch, set()
    landed = delivery.tasks(landed=True)
    own = {id: f"{id}: {redacted(state.task.title)}"[:250] for id, state in batch.tasks.items()}
    sizes = [f"{counted(count, 'task')} of batch {batch.id}" for count in range(len(batch.tasks) + 1)]
    return own[landed[0]] if len(landed) == 1 else sizes[len(landed)], {*own.values(), *sizes}


def _body(delivery: Delivery, old: str = "") -> str:
    """The batch's report. What people have written around it in the `old` body stays."""
    if not (batch := delivery.batch):
        return old or "The work of a Taskplane batch.\n"
    before, _, rest = old.partition(_BEGIN)
    before, after = before.rstrip(), rest.rpartition(_END)[2] if _END in rest else ""
    before, after = (f"{before}\n\n" if before else "") + f"{_BEGIN}\n\n", f"\n{_END}{after}"
    report = batch_report(delivery.workspace, batch.id, lambda: None)  # Only a batch at rest is delivered.
    room = _BODY_SIZE - len(f"{before}{after}".encode())
    return before + markdown_within(public(report, Layout.of(delivery.workspace, batch)), room) + after

"""An orch branch on its way to the operator: whether it may go, and how it gets there.

Whoever uses a `Integration` holds the batch lock.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from taskplane.base_branch.dropped_commits import find_dropped
from taskplane.base_branch.merged_detection import batch_id_of, batch_of, find_merged, is_in, orch_branches
from taskplane.base_branch.rebase import commit_or_copy, plan_rebase
from taskplane.core.events import BatchIntegrated, Commits, IntegrationDeclined
from taskplane.core.models.check_results import failures
from taskplane.core.ref_names import RefNames
from taskplane.core.request_validation import check_none_rejected
from taskplane.core.state.batch import BatchState
from taskplane.delivery.checks import DeliveryChecks, DeliveryVerdict
from taskplane.delivery.integrate.repo_integration import RepoIntegration, RepoMerge, for_each
from taskplane.delivery.waiting_work import find_waiting
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.repository import Repository
from taskplane.merge_queue.audit import BranchAudit
from taskplane.merge_queue.operator_merges import check_lacks_rejected
from taskplane.merge_queue.staging import locate
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.util.errors import UserError, describe, with_details
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.views.next_steps import way_to_pull
from taskplane.worktrees.run_paths import RunPaths

IntegrationMode = Literal["fast-forward", "merge", "staged"]


@dataclass(frozen=True)
class BranchMove:
    """What integration does to the operator's branch in one repository."""

    into: str
    merge: RepoMerge
    local: LocalFiles


@dataclass(frozen=True)
class IntegrationResult:
    moves: dict[str, BranchMove]
    verification: DeliveryVerdict


@dataclass(frozen=True)
class Integration:
    workspace: Workspace
    branch: str
    batch: BatchState | None  # None for a branch that this journal did not make.
    config: Config
    tell: Callable[[str], None] = lambda _: None
    allow_red_base: bool = False

    @cached_property
    def layout(self) -> RunPaths:
        placement = self.batch.start.placement if self.batch else locate(self.workspace)[1]
        names = RefNames("integrate", self.branch.removeprefix("orch/"))
        return RunPaths(self.workspace, names, self.config, placement)

    @cached_property
    def repositories(self) -> dict[str, Repository]:
        """That of the task folders comes last: it must not say that a task is done before its work is in."""
        found, home = self.layout.repositories, self.layout.placement.repo
        return {id: found[id] for id in sorted(found, key=lambda id: id == home)}

    @cached_property
    def checks(self) -> DeliveryChecks:
        """What the batch was allowed, its delivery is too."""
        self.config.check_not_blank()
        is_allowed = self.allow_red_base or (self.batch and self.batch.allow_red_base)
        config = self.config.allowing_red_base() if is_allowed else self.config
        return DeliveryChecks(self.layout, self.batch, config, self.tell)

    @property
    def keepsake(self) -> str:
        """The ref that keeps the branch's commits until the operator's branch has them."""
        return f"{self.batch.names.pins}/result" if self.batch else f"refs/taskplane/{self.branch}"

    def tasks(self, *, landed: bool) -> list[str]:
        states = self.batch.tasks.items() if self.batch else ()
        return [id for id, state in states if (state.stage == "succeeded") == landed]

    def shipments(self) -> list[RepoIntegration]:
        """Of the repositories in which anything landed."""
        shipments = list(filter(None, map(self._shipment, self.repositories)))
        self._check_whole()
        return shipments

    def integrate(self, mode: IntegrationMode, *, force: bool) -> IntegrationResult:
        """Every repository is checked before any moves. The orch branch stays until `retire`."""
        shipments = self.shipments()
        merged = None if force else find_merged(self.workspace, self.branch, self.batch)
        if merged and not merged.is_pulled:
            raise UserError(f"{self.branch} is {merged}", hint=f"run {way_to_pull(merged)}", exit_code=1)
        moves = for_each(shipments, lambda each: self._plan(each, mode, force=force))
        below = self._waiting_below()
        verification = self.verify({repo: move.merge for repo, move in moves.items()})
        # The operator may have worked on meanwhile.
        moves = for_each(shipments, lambda each: _replan(moves[each.repo]))
        for count, (repo, move) in enumerate(moves.items()):
            try:
                checkout = Checkout(self.repositories[repo])
                checkout.advance(move.merge.head, move.merge.result, move.local, commit=mode != "staged")
            except (UserError, OSError) as error:
                if not self.layout.placement.is_workspace:
                    raise
                raise _half_done(list(moves), count, error) from None
        for branch in below:
            self.tell(f"It was built on {branch}, whose work comes with it.")
        return IntegrationResult(moves, verification)

    def verify(self, merges: dict[str, RepoMerge]) -> DeliveryVerdict:
        """Raises unless the results may be delivered, and the orch branch has not moved meanwhile."""
        shipments = [each.shipment for each in merges.values()]
        if any(each.result not in (each.head, each.shipment.tip) for each in merges.values()):
            heads = {repo: each.head for repo, each in merges.items()}
            check_lacks_rejected(self.layout, "the base", heads, {each.repo: each.tip for each in shipments})
        for note in filter(None, map(RepoMerge.rebase_note, merges.values())):
            self.tell(note)
        verification = self.checks.verify(merges)
        for_each(shipments, RepoIntegration.check_unmoved)
        return verification

    def retire(self, delivered: Commits) -> None:
        """Delete the branch, and those of the earlier batches that it holds whole."""
        for branch in self._earlier_branches():
            earlier = replace(self, branch=branch, batch=batch_of(self.workspace, batch_id_of(branch)))
            tips = earlier._tips()
            has_ended = earlier.batch and not earlier.batch.is_unfinished and earlier.tasks(landed=True)
            if has_ended and self._holds(tips, self._tips() | delivered):
                earlier._retire_alone(tips)
        self._retire_alone(delivered)

    def _tips(self) -> Commits:
        present = {repo: each for repo, each in self.repositories.items() if each.exists()}
        return {repo: tip for repo, each in present.items() if (tip := each.branch_tip(self.branch))}

    def _earlier_branches(self) -> list[str]:
        names = orch_branches(self.workspace)
        return names[: names.index(self.branch)] if self.branch in names else []

    def _holds(self, tips: Commits, own: Commits) -> bool:
        return all(
            repo in self.repositories and commit_or_copy(self.repositories[repo], own.get(repo, "HEAD"), tip)
            for repo, tip in tips.items()
        )

    def _waiting_below(self) -> list[str]:
        """The other branches with tasks that this one would bring along."""
        if not (earlier := self._earlier_branches()):
            return []
        repository, placement = locate(self.workspace)
        tip = repository.branch_tip(self.branch)
        done = done_folders(repository, tip) if tip else set()
        return [
            each.branch
            for each in find_waiting(self.workspace)
            if each.branch in earlier and done & {*map(placement.from_repo, each.folders)}
        ]

    def _retire_alone(self, delivered: Commits) -> None:
        """A branch that has gained a commit since it was delivered stays, in every repository."""
        tips = self._tips()
        if any(tip != delivered.get(repo) and not self._is_empty(repo, tip) for repo, tip in tips.items()):
            self.tell(
                f"{self.branch} has gained commits meanwhile, so it stays. "
                f"`taskplane orch-integrate {self.branch}` checks and integrates them."
            )
            return
        for repo, repository in ((id, each) for id, each in self.repositories.items() if each.exists()):
            if tip := tips.get(repo):
                repository.set_ref(self.keepsake, tip)
                repository.delete_branch(self.branch, only_at=tip)
            pins = self.batch.names.pins if self.batch else self.keepsake
            repository.delete_refs(repository.refs(pins, merged_into="HEAD"))

    def integrate_if_green(self) -> BatchIntegrated | IntegrationDeclined:
        """For `integration: auto`. Safe to repeat."""
        batch = self.batch
        assert batch
        try:
            if doubtful := [id for id, state in batch.tasks.items() if not state.verified]:
                raise UserError(f"{listed(doubtful)} did not land verified")
            if failures(batch.queue.baseline):
                raise UserError("tests that failed on the base still fail")
            if below := self._waiting_below():
                raise UserError(f"it builds on {listed(below)}, which is not integrated")
            shipments = self.shipments()
            into = for_each(shipments, lambda each: each.target(force=False))
            for each in shipments:
                if not each.has_files(each.tip, batch.checked_tips[each.repo]):
                    raise UserError(
                        f"{self.branch}{in_repo(each.repo)} has moved since it was verified",
                        hint="`taskplane orch-integrate` checks it first",
                    )
            if not all(each.repository.contains("HEAD", each.tip) for each in shipments):
                self.integrate("fast-forward", force=False)
            self.retire({each.repo: each.tip for each in shipments})
        except (UserError, OSError) as error:
            return IntegrationDeclined(reason=describe(error))
        return BatchIntegrated(into=into)

    def _check_whole(self) -> None:
        """No task is delivered in some of its repositories only."""
        if not (batch := self.batch) or batch.integration:
            return
        check_none_rejected(batch)
        if intent := batch.queue.intent:
            message = f"{listed(intent.task_ids)} landed in some repositories only"
            raise UserError(message, hint="run `taskplane orch-resume`, which finishes that", exit_code=1)
        if split := BranchAudit(RunPaths.of(self.workspace, batch), batch).split_tasks():
            raise UserError(
                f"{listed(split)} is on {self.branch} in some of its repositories only",
                hint="run `taskplane orch-repair` and land it again, or revert it in the others too",
                exit_code=1,
            )

    def _shipment(self, repo: str) -> RepoIntegration | None:
        repository, batch = self.repositories[repo], self.batch
        origin, known = (batch.start.origins[repo], batch.tips.get(repo)) if batch else (None, None)
        is_idle = origin is not None and known in (None, origin.base_commit)
        if not repository.exists():
            if is_idle:
                return None
            raise UserError(f"the repository {repo} is missing from {repository.root}", hint="put it back")
        if not (tip := repository.branch_tip(self.branch)):
            if is_idle or not known:
                return None
            restore = f"run `{shlex.join(['git', '-C', str(repository.root), 'branch', self.branch, known])}`"
            if not (repository.resolve(self.keepsake) or repository.contains("HEAD", known)):
                raise UserError(f"{self.branch}{in_repo(repo)} is gone", hint=restore)
            tip = repository.resolve(self.keepsake) or known  # An earlier run got this far.
        if self._is_empty(repo, tip):
            return None
        dropped = find_dropped(self.workspace, repo, repository, tip, None, batch)
        return RepoIntegration(repo, repository, self.branch, tip, origin, dropped)

    def _is_empty(self, repo: str, tip: str) -> bool:
        """Whether the branch has nothing for a repository other than that of the task folders."""
        repository, origin = self.repositories[repo], self.batch and self.batch.start.origins[repo]
        if repo == self.layout.placement.repo or (origin and tip != origin.base_commit):
            return False
        if origin and tip == origin.base_tips.get(f"refs/heads/{origin.base_branch}"):
            return True  # Even if that branch has been rewritten since.
        # Untouched, it may still hold what an earlier batch landed, if that was this one's base.
        base = (origin and origin.base_branch and repository.branch_tip(origin.base_branch)) or "HEAD"
        return repository.contains(base, tip)

    def _plan(self, shipment: RepoIntegration, mode: IntegrationMode, *, force: bool) -> BranchMove:
        repository, into = shipment.repository, shipment.target(force=force)
        head = repository.commit("HEAD")
        rebase = plan_rebase(shipment.dropped, head)
        has_moved = repository.fork(head, shipment.tip) not in (head, shipment.tip)
        has_copies = rebase and shipment.tip in rebase.left_out
        if has_copies or (has_moved and is_in(self.workspace, shipment.repo, repository, head, shipment.tip)):
            return BranchMove(into, RepoMerge(shipment, head, head), shipment.local_files(head, head))
        if mode == "fast-forward" and (has_moved or rebase):
            what = "was rewritten after" if rebase else "has moved since"
            raise UserError(
                f"{into} {what} the batch began, so it cannot fast-forward",
                hint="run `taskplane orch-integrate --merge`",
                exit_code=1,
            )
        merge = shipment.merged_with(head, self.config, sign=mode == "merge" and self.config.may_sign)
        return BranchMove(into, merge, shipment.local_files(head, merge.result))


def _replan(move: BranchMove) -> BranchMove:
    merge, repository = move.merge, move.merge.shipment.repository
    if (repository.current_branch(), repository.commit("HEAD")) != (move.into, merge.head):
        raise UserError("your branch moved meanwhile; nothing was changed", hint="try again", exit_code=1)
    return replace(move, local=merge.shipment.local_files(merge.head, merge.result))


def _half_done(repos: Sequence[str], count: int, error: UserError | OSError) -> UserError:
    lines = [
        *(f"{repo}: integrated" for repo in repos[:count]),
        f"{repos[count]}: {describe(error)}",
        *(f"{repo}: waits" for repo in repos[count + 1 :]),
    ]
    hint = "mend that, and run the same command again, which finishes the job"
    return UserError(with_details("the integration is not complete", lines), hint=hint, exit_code=1)

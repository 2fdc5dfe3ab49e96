"""Deciding whether an orch branch may be integrated, merging it, and deleting it afterwards.

Whoever uses an `Integration` holds the batch lock.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from taskplane.base_branch.dropped_commits import find_dropped
from taskplane.base_branch.merged_detection import (
    batch_id_of,
    find_batch,
    find_merged,
    is_work_merged,
    orch_branches,
)
from taskplane.base_branch.rebase import commit_or_copy, plan_rebase
from taskplane.core.events import BatchIntegrated, Commits, IntegrationDeclined
from taskplane.core.models.check_results import failures
from taskplane.core.ref_names import RefNames
from taskplane.core.request_validation import check_no_open_feedback
from taskplane.core.state.batch import BatchState
from taskplane.delivery.checks import DeliveryChecks, DeliveryVerdict
from taskplane.delivery.integrate.repo_integration import RepoIntegration, RepoMerge, map_repos
from taskplane.delivery.integrate.task_records import write_task_records
from taskplane.delivery.squash import Squasher
from taskplane.delivery.waiting_work import find_waiting
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.repository import Repository
from taskplane.merge_queue.branch_repair import BranchAudit
from taskplane.merge_queue.operator_merges import check_lacks_rejected
from taskplane.merge_queue.staging import locate_tasks_repo
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.util.errors import UserError, describe, with_details
from taskplane.util.roots import in_repo, labelled
from taskplane.util.text import listed
from taskplane.views.next_steps import pull_hint
from taskplane.worktrees.run_paths import RunPaths

IntegrationMode = Literal["fast-forward", "merge", "staged"]


@dataclass(frozen=True)
class BranchMove:
    """What integration does to the operator's branch in one repository."""

    into: str
    merge: RepoMerge
    target: str  # The merge's result, or the last of the squashed commits.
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
    squash: bool = False

    @cached_property
    def paths(self) -> RunPaths:
        repo_layout = self.batch.start.placement if self.batch else locate_tasks_repo(self.workspace)[1]
        ref_names = RefNames("integrate", self.branch.removeprefix("orch/"))
        return RunPaths(self.workspace, ref_names, self.config, repo_layout)

    @cached_property
    def repositories(self) -> dict[str, Repository]:
        """The repositories, the one with the task folders last: no task may look done before its code."""
        found, home = self.paths.repositories, self.paths.repo_layout.repo
        return {id: found[id] for id in sorted(found, key=lambda id: id == home)}

    @cached_property
    def checks(self) -> DeliveryChecks:
        """The checks for the delivery. They allow a red base if the batch was allowed one."""
        self.config.refuse_blank_checks()
        is_allowed = self.allow_red_base or (self.batch and self.batch.allow_red_base)
        config = self.config.with_red_base_allowed() if is_allowed else self.config
        return DeliveryChecks(self.paths, self.batch, config, self.tell)

    @property
    def backup_ref(self) -> str:
        """The ref that keeps the branch's commits until the operator's branch has them."""
        return f"{self.batch.names.pins}/result" if self.batch else f"refs/taskplane/{self.branch}"

    def task_ids(self, *, landed: bool) -> list[str]:
        states = self.batch.tasks.items() if self.batch else ()
        return [id for id, state in states if state.has_landed == landed]

    def repo_parts(self) -> list[RepoIntegration]:
        """Return the orch branch's part in each repository in which anything landed."""
        parts = list(filter(None, map(self._part_in, self.repositories)))
        self._check_no_partial_tasks()
        return parts

    def integrate(self, mode: IntegrationMode, *, force: bool) -> IntegrationResult:
        """Move the operator's branches, after checking every repository. The orch branch is kept."""
        parts = self.repo_parts()
        merged = None if force else find_merged(self.workspace, self.branch, self.batch)
        if merged and not merged.is_pulled:
            raise UserError(f"{self.branch} is {merged}", hint=f"run {pull_hint(merged)}", exit_code=1)
        moves = map_repos(parts, lambda part: self._plan(part, mode, force=force))
        below = self._waiting_ancestors()
        verification = self.verify({repo: move.merge for repo, move in moves.items()})
        # The operator may have kept working while the checks ran.
        moves = map_repos(parts, lambda part: _replan(moves[part.repo]))
        for count, (repo, move) in enumerate(moves.items()):
            try:
                checkout = Checkout(self.repositories[repo])
                checkout.advance(move.merge.head, move.target, move.local, commit=mode != "staged")
                if kept := write_task_records(checkout.repository, move.merge.head, move.merge.part.tip):
                    self.tell(f"Your edits to {listed(kept)} stay. The batch's are at {self.backup_ref}.")
            except (UserError, OSError) as error:
                if not self.paths.repo_layout.is_workspace:
                    raise
                raise _partial_failure(list(moves), count, error) from None
        for branch in below:
            if self._contains_tips(replace(self, branch=branch)._tips(), self._tips()):
                self.tell(f"It was built on {branch}, whose work comes with it.")
            else:
                self.tell(
                    f"It was built on {branch}, which has changed since, as by a revision. "
                    f"To get that change too, run `taskplane orch-integrate {branch}`."
                )
        return IntegrationResult(moves, verification)

    def squashes(self, part: RepoIntegration, head: str) -> bool:
        """Ignored tasks' files are in the orch branch's own commits, so those cannot be delivered."""
        return self.squash or part.has_ignored_records(head)

    def squashed(self, part: RepoIntegration, head: str, result: str, *, sign: bool) -> str:
        """Return the last of the tasks' commits that lead from `head` to the files of `result`."""
        squasher = Squasher(self.paths, part.repo, self.config, head, sign=sign)
        branch = squasher.squash(part.tip, result, part.dropped.commits)
        if not self.squash:
            self.tell("Git ignores the task folders, so each task gets one commit without them.")
        for remark in branch.remarks:
            self.tell(labelled(part.repo, remark))
        return branch.tip

    def verify(self, merges: dict[str, RepoMerge]) -> DeliveryVerdict:
        """Check the merge results. Raise if they may not be delivered, or if the orch branch has moved."""
        parts = [merge.part for merge in merges.values()]
        if any(merge.result not in (merge.head, merge.part.tip) for merge in merges.values()):
            heads = {repo: merge.head for repo, merge in merges.items()}
            check_lacks_rejected(self.paths, "the base", heads, {part.repo: part.tip for part in parts})
        for note in filter(None, map(RepoMerge.rebase_note, merges.values())):
            self.tell(note)
        verification = self.checks.verify(merges)
        map_repos(parts, RepoIntegration.check_unmoved)
        return verification

    def delete_delivered_branches(self, delivered: Commits) -> None:
        """Delete the orch branch, and the branches of the earlier batches that it fully contains."""
        for branch in self._earlier_branches():
            earlier = replace(self, branch=branch, batch=find_batch(self.workspace, batch_id_of(branch)))
            tips = earlier._tips()
            has_ended = earlier.batch and not earlier.batch.is_unfinished and earlier.task_ids(landed=True)
            if has_ended and self._contains_tips(tips, self._tips() | delivered):
                earlier._delete_own_branch(tips)
        self._delete_own_branch(delivered)

    def _tips(self) -> Commits:
        present = (repo for repo, repository in self.repositories.items() if repository.exists())
        return {repo: tip for repo in present if (tip := self.repositories[repo].branch_tip(self.branch))}

    def _earlier_branches(self) -> list[str]:
        names = orch_branches(self.workspace)
        return names[: names.index(self.branch)] if self.branch in names else []

    def _contains_tips(self, tips: Commits, own: Commits) -> bool:
        return all(
            repo in self.repositories and commit_or_copy(self.repositories[repo], own.get(repo, "HEAD"), tip)
            for repo, tip in tips.items()
        )

    def _waiting_ancestors(self) -> list[str]:
        """List the earlier orch branches whose waiting tasks this branch would bring along."""
        if not (earlier := self._earlier_branches()):
            return []
        repository, repo_layout = locate_tasks_repo(self.workspace)
        tip = repository.branch_tip(self.branch)
        done = done_folders(repository, tip) if tip else set()
        waiting = (work for work in find_waiting(self.workspace) if work.branch in earlier)
        return [work.branch for work in waiting if done & {*map(repo_layout.from_repo, work.folders)}]

    def _delete_own_branch(self, delivered: Commits) -> None:
        """Delete the orch branch in every repository, or in none if it has gained a commit since delivery."""
        tips = self._tips()
        if any(tip != delivered.get(repo) and not self._is_empty(repo, tip) for repo, tip in tips.items()):
            self.tell(
                f"{self.branch} has gained commits meanwhile, so it stays. "
                f"`taskplane orch-integrate {self.branch}` checks and integrates them."
            )
            return
        for repo, repository in self.repositories.items():
            if not repository.exists():
                continue
            if tip := tips.get(repo):
                repository.set_ref(self.backup_ref, tip)
                repository.delete_branch(self.branch, only_at=tip)
            pins = self.batch.names.pins if self.batch else self.backup_ref
            repository.delete_refs(repository.refs(pins, merged_into="HEAD"))

    def integrate_if_green(self) -> BatchIntegrated | IntegrationDeclined:
        """Fast-forward for `integration: auto`, if every task landed verified. This is safe to repeat."""
        batch = self.batch
        assert batch
        try:
            if unverified := [id for id, state in batch.tasks.items() if not state.verified]:
                raise UserError(f"{listed(unverified)} did not land verified")
            if failures(batch.queue.baseline):
                raise UserError("tests that failed on the base still fail")
            if below := self._waiting_ancestors():
                raise UserError(f"it builds on {listed(below)}, which is not integrated")
            parts = self.repo_parts()
            into = map_repos(parts, lambda part: part.target(force=False))
            for part in parts:
                if not part.same_files(part.tip, batch.checked_tips[part.repo]):
                    raise UserError(
                        f"{self.branch}{in_repo(part.repo)} has moved since it was verified",
                        hint="`taskplane orch-integrate` checks it first",
                    )
            if self._needs_new_checks(parts):
                hint = "`taskplane orch-integrate` checks the result first"
                raise UserError("your branch has moved since the batch began", hint=hint)
            if not all(part.repository.contains("HEAD", part.tip) for part in parts):
                self.integrate("fast-forward", force=False)
            self.delete_delivered_branches({part.repo: part.tip for part in parts})
        except (UserError, OSError) as error:
            return IntegrationDeclined(reason=describe(error))
        return BatchIntegrated(into=into)

    def _needs_new_checks(self, parts: Sequence[RepoIntegration]) -> bool:
        """Whether squashing would merge with a branch that has moved, which a fast-forward refuses."""
        for part in parts:
            repository, head = part.repository, part.repository.commit("HEAD")
            has_moved = self.squashes(part, head) and not repository.contains(part.tip, head)
            if has_moved and not is_work_merged(self.workspace, part.repo, repository, head, part.tip):
                return True
        return False

    def _check_no_partial_tasks(self) -> None:
        """Refuse to deliver a task that is in only some of its repositories."""
        if not (batch := self.batch) or batch.integration:
            return
        check_no_open_feedback(batch)
        if intent := batch.queue.intent:
            message = f"{listed(intent.task_ids)} landed in some repositories only"
            raise UserError(message, hint="run `taskplane orch-resume`, which finishes that", exit_code=1)
        if split := BranchAudit(RunPaths.of(self.workspace, batch), batch).split_tasks():
            message = f"{listed(split)} is on {self.branch} in some of its repositories only"
            hint = "run `taskplane orch-repair` and land it again, or revert it in the others too"
            raise UserError(message, hint=hint, exit_code=1)

    def _part_in(self, repo: str) -> RepoIntegration | None:
        repository, batch = self.repositories[repo], self.batch
        origin, known = (batch.start.origins[repo], batch.tips.get(repo)) if batch else (None, None)
        is_untouched = origin is not None and known in (None, origin.base_commit)
        if not repository.exists():
            if is_untouched:
                return None
            raise UserError(f"the repository {repo} is missing from {repository.root}", hint="put it back")
        if not (tip := repository.branch_tip(self.branch)):
            if is_untouched or not known:
                return None
            restore = f"run `{shlex.join(['git', '-C', str(repository.root), 'branch', self.branch, known])}`"
            if not (repository.resolve(self.backup_ref) or repository.contains("HEAD", known)):
                raise UserError(f"{self.branch}{in_repo(repo)} is gone", hint=restore)
            tip = repository.resolve(self.backup_ref) or known  # An earlier run got this far.
        if self._is_empty(repo, tip):
            return None
        dropped = find_dropped(self.workspace, repo, repository, tip, None, batch)
        return RepoIntegration(repo, repository, self.branch, tip, origin, dropped)

    def _is_empty(self, repo: str, tip: str) -> bool:
        """Whether the branch has nothing for a repository other than that of the task folders."""
        repository, origin = self.repositories[repo], self.batch.start.origins[repo] if self.batch else None
        if repo == self.paths.repo_layout.repo or (origin and tip != origin.base_commit):
            return False
        if origin and tip == origin.base_tips.get(f"refs/heads/{origin.base_branch}"):
            return True  # This holds even if the base branch has been rewritten since.
        # An untouched branch may still hold the work of an earlier batch that this batch was built on.
        base = repository.branch_tip(origin.base_branch) if origin and origin.base_branch else None
        return repository.contains(base or "HEAD", tip)

    def _plan(self, part: RepoIntegration, mode: IntegrationMode, *, force: bool) -> BranchMove:
        repository, into = part.repository, part.target(force=force)
        head = repository.commit("HEAD")
        rebase = plan_rebase(part.dropped, head)
        has_moved = repository.find_merge_base(head, part.tip) not in (head, part.tip)
        has_copies = rebase and part.tip in rebase.left_out
        if has_copies or (
            has_moved and is_work_merged(self.workspace, part.repo, repository, head, part.tip)
        ):
            return BranchMove(into, RepoMerge(part, head, head), head, part.local_files(head, head))
        if self.squashes(part, head):
            merge, sign = part.merged_with(head, self.config, sign=False), self.config.may_sign
            target = self.squashed(part, head, merge.result, sign=sign and mode != "staged")
            return BranchMove(into, merge, target, part.local_files(head, target))
        if mode == "fast-forward" and (has_moved or rebase):
            what = "was rewritten after" if rebase else "has moved since"
            message = f"{into} {what} the batch began, so it cannot fast-forward"
            hint = "run `taskplane orch-integrate --merge`"
            raise UserError(message, hint=hint, exit_code=1)
        merge = part.merged_with(head, self.config, sign=mode == "merge" and self.config.may_sign)
        return BranchMove(into, merge, merge.result, part.local_files(head, merge.result))


def _replan(move: BranchMove) -> BranchMove:
    merge, repository = move.merge, move.merge.part.repository
    if (repository.current_branch(), repository.commit("HEAD")) != (move.into, merge.head):
        raise UserError("your branch moved meanwhile; nothing was changed", hint="try again", exit_code=1)
    return replace(move, local=merge.part.local_files(merge.head, move.target))


def _partial_failure(repos: Sequence[str], count: int, error: UserError | OSError) -> UserError:
    lines = [
        *(f"{repo}: integrated" for repo in repos[:count]),
        f"{repos[count]}: {describe(error)}",
        *(f"{repo}: waits" for repo in repos[count + 1 :]),
    ]
    hint = "fix that, and run the same command again, which finishes the job"
    return UserError(with_details("the integration is not complete", lines), hint=hint, exit_code=1)

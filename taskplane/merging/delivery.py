"""An orch branch on its way to the operator: whether it may go, and what is checked first."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from taskplane.batch.checks import Judgement, failures
from taskplane.batch.events import BatchIntegrated, Commits, IntegrationDeclined
from taskplane.batch.names import Names
from taskplane.batch.repos import Checks, as_used, check_needs, checks_for, unchecked, with_needs
from taskplane.batch.requests import check_none_rejected
from taskplane.batch.state import Batch
from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import CheckJob
from taskplane.errors import UserError, describe, with_details
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.repository import Repository
from taskplane.journal.layout import Layout
from taskplane.journal.needs import way_to_pull
from taskplane.journal.standing import Merged, batch_id_of, batch_of, find_merged, is_in
from taskplane.journal.store import Journal
from taskplane.merging.audit import Audit
from taskplane.merging.errands import check_lacks_rejected
from taskplane.merging.orch_branches import orch_branches
from taskplane.merging.shipment import Shipment, for_each
from taskplane.merging.staging import locate
from taskplane.merging.waiting import find_waiting
from taskplane.packets.committed import done_folders
from taskplane.roots import in_repo
from taskplane.settings.config import Config
from taskplane.settings.workspace import Workspace
from taskplane.text import listed

Mode = Literal["fast-forward", "merge", "staged"]


@dataclass(frozen=True)
class Move:
    """What integration does to the operator's branch in one repository."""

    into: str
    head: str
    result: str
    local: LocalFiles


@dataclass(frozen=True)
class Delivery:
    workspace: Workspace
    branch: str
    batch: Batch | None  # None for a branch that this journal did not make.
    config: Config
    tell: Callable[[str], None] = lambda _: None

    @cached_property
    def layout(self) -> Layout:
        placement = self.batch.start.placement if self.batch else locate(self.workspace)[1]
        names = Names("integrate", self.branch.removeprefix("orch/"))
        return Layout(self.workspace, names, self.config, placement)

    @cached_property
    def repositories(self) -> dict[str, Repository]:
        """That of the task folders comes last: it must not say that a task is done before its work is in."""
        found, home = self.layout.repositories, self.layout.placement.repo
        return {id: found[id] for id in sorted(found, key=lambda id: id == home)}

    @cached_property
    def check_config(self) -> Config:
        """What the batch was allowed, its delivery is too."""
        self.config.check_not_blank()
        return self.config.allowing_red_base() if self.batch and self.batch.allow_red_base else self.config

    @property
    def keepsake(self) -> str:
        """The ref that keeps the branch's commits until the operator's branch has them."""
        return f"{self.batch.names.pins}/result" if self.batch else f"refs/taskplane/{self.branch}"

    def tasks(self, *, landed: bool) -> list[str]:
        states = self.batch.tasks.items() if self.batch else ()
        return [id for id, state in states if (state.stage == "succeeded") == landed]

    def shipments(self) -> list[Shipment]:
        """Of the repositories in which anything landed."""
        shipments = list(filter(None, map(self._shipment, self.repositories)))
        self._check_whole()
        return shipments

    def integrate(self, mode: Mode, *, force: bool) -> dict[str, Move]:
        """Every repository is checked before any moves. The orch branch stays until `retire`."""
        shipments = self.shipments()
        merged = None if force else find_merged(self.workspace, self.branch, self.batch)
        if merged and not merged.is_pulled:
            raise UserError(f"{self.branch} is {merged}", hint=f"run {way_to_pull(merged)}", exit_code=1)
        moves = for_each(shipments, lambda each: self._plan(each, mode, force=force))
        below = self._waiting_below()
        heads = {id: move.head for id, move in moves.items()}
        results = {id: move.result for id, move in moves.items()}
        if self.verify_if_moved(shipments, heads, results):
            # The operator may have worked on meanwhile.
            moves = for_each(shipments, lambda each: self._replan(each, moves[each.repo]))
        for count, (repo, move) in enumerate(moves.items()):
            try:
                checkout = Checkout(self.repositories[repo])
                checkout.advance(move.head, move.result, move.local, commit=mode != "staged")
            except (UserError, OSError) as error:
                if not self.layout.placement.is_workspace:
                    raise
                raise _half_done(list(moves), count, error) from None
        for branch in below:
            self.tell(f"It was built on {branch}, whose work comes with it.")
        return moves

    def retire(self) -> None:
        """With the branches of the earlier batches that it holds whole."""
        for branch in filter(self._holds, self._earlier_branches()):
            earlier = replace(self, branch=branch, batch=batch_of(self.workspace, batch_id_of(branch)))
            if earlier.batch and not earlier.batch.is_unfinished and earlier.tasks(landed=True):
                earlier._retire_alone()
        self._retire_alone()

    def _earlier_branches(self) -> list[str]:
        names = orch_branches(self.workspace)
        return names[: names.index(self.branch)] if self.branch in names else []

    def _holds(self, branch: str) -> bool:
        tips = (
            (each, tip, each.branch_tip(self.branch))
            for each in self.repositories.values()
            if each.exists() and (tip := each.branch_tip(branch))
        )
        return all(each.contains(own or "HEAD", tip) for each, tip, own in tips)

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

    def _retire_alone(self) -> None:
        for repository in (each for each in self.repositories.values() if each.exists()):
            if tip := repository.branch_tip(self.branch):
                repository.set_ref(self.keepsake, tip)
                repository.delete_branch(self.branch)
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
            if not all(each.repository.contains("HEAD", batch.tips[each.repo]) for each in shipments):
                for each in (each for each in shipments if each.tip != batch.tips[each.repo]):
                    raise UserError(f"{self.branch}{in_repo(each.repo)} has moved since it was verified")
                self.integrate("fast-forward", force=False)
            self.retire()
        except (UserError, OSError) as error:
            return IntegrationDeclined(reason=describe(error))
        return BatchIntegrated(into=into)

    def verify_if_moved(self, shipments: Sequence[Shipment], heads: Commits, results: Commits) -> bool:
        """Whether a base has moved. Raises if the merge has a failure that the operator's branch has not."""
        moved = {
            each.repo: each for each in shipments if results[each.repo] not in (heads[each.repo], each.tip)
        }
        if not moved:
            return False
        check_lacks_rejected(self.layout, "the base", heads, {each.repo: each.tip for each in shipments})
        placement, base = self.layout.placement, f"The base has moved{in_repo(listed(list(moved)))}"
        worked_in = self.batch.worked_in if self.batch else heads.keys()
        config = as_used(self.check_config, placement, worked_in)
        check_needs(config, placement)
        checks = checks_for(config, placement, moved)
        if moved.keys().isdisjoint(with_needs(config, [placement.repo])):
            checks.pop(placement.repo, None)
        for repo in unchecked(config, (repo for repo in moved if repo in worked_in)):
            self.tell(f"The base has moved{in_repo(repo)}, and no check is set, so the merge is unverified.")
        if not checks:
            return True
        self.tell(f"{base}, so the merge is verified first.")
        others = {
            id: self.repositories[id].commit("HEAD") for id in with_needs(config, checks) if id not in heads
        }
        judgement = self._judge(others | heads, others | results, checks, config)
        if not judgement.lands:
            tail = judgement.output.splitlines()[-20:]
            red = moved.get(judgement.repo, next(iter(moved.values())))
            raise UserError(
                with_details(f"merged with your branch, {judgement.reason}; nothing was changed", tail),
                hint=red.by_hand(heads[red.repo]),
                exit_code=1,
            )
        if judgement.kind != "verified":
            self.tell(f"The merge is unverified: {judgement.reason}.")
        return True

    def _judge(self, heads: Commits, results: Commits, checks: Checks, config: Config) -> Judgement:
        room = CleanRoom(self.layout, "integrate")
        try:
            return CheckJob(results, checks, config, base=heads).run(room).judgement
        finally:
            self.tidy_up(room, config)

    def tidy_up(self, room: CleanRoom, config: Config) -> None:
        try:
            room.dismantle(config)
        except UserError as error:
            self.tell(str(error))
        self.layout.remove_empty_folders()

    def _check_whole(self) -> None:
        """No task is delivered in some of its repositories only."""
        if not (batch := self.batch) or batch.integration:
            return
        check_none_rejected(batch)
        if intent := batch.queue.intent:
            message = f"{listed(intent.task_ids)} landed in some repositories only"
            raise UserError(message, hint="run `taskplane orch-resume`, which finishes that", exit_code=1)
        if split := Audit(Layout.of(self.workspace, batch), batch).split_tasks():
            raise UserError(
                f"{listed(split)} is on {self.branch} in some of its repositories only",
                hint="run `taskplane orch-repair` and land it again, or revert it in the others too",
                exit_code=1,
            )

    def _shipment(self, repo: str) -> Shipment | None:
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
        # Untouched, it may still hold what an earlier batch landed, if that was this one's base.
        base = (origin and origin.base_branch and repository.branch_tip(origin.base_branch)) or "HEAD"
        is_untouched = origin is None or tip == origin.base_commit
        if is_untouched and repo != self.layout.placement.repo and repository.contains(base, tip):
            return None
        return Shipment(repo, repository, self.branch, tip, origin)

    def _plan(self, shipment: Shipment, mode: Mode, *, force: bool) -> Move:
        repository, into = shipment.repository, shipment.target(force=force)
        head = repository.commit("HEAD")
        has_moved = repository.merge_base(head, shipment.tip) not in (head, shipment.tip)
        if has_moved and is_in(self.workspace, shipment.repo, repository, head, shipment.tip):
            return Move(into, head, head, shipment.local_files(head, head))
        if mode == "fast-forward" and has_moved:
            raise UserError(
                f"{into} has moved since the batch began, so it cannot fast-forward",
                hint="run `taskplane orch-integrate --merge`",
                exit_code=1,
            )
        result = shipment.combined_with(head, self.config, sign=mode == "merge" and self.config.may_sign)
        return Move(into, head, result, shipment.local_files(head, result))

    def _replan(self, shipment: Shipment, move: Move) -> Move:
        if shipment.repository.commit("HEAD") != move.head:
            raise UserError("your branch moved meanwhile; nothing was changed", hint="try again", exit_code=1)
        return replace(move, local=shipment.local_files(move.head, move.result))


def _half_done(repos: Sequence[str], count: int, error: UserError | OSError) -> UserError:
    lines = [
        *(f"{repo}: integrated" for repo in repos[:count]),
        f"{repos[count]}: {describe(error)}",
        *(f"{repo}: waits" for repo in repos[count + 1 :]),
    ]
    hint = "mend that, and run the same command again, which finishes the job"
    return UserError(with_details("the integration is not complete", lines), hint=hint, exit_code=1)


def find_branch(workspace: Workspace, branch: str | None) -> tuple[str, Batch | None]:
    """By default, that of the latest batch that has or may get something to integrate."""
    existing = locate(workspace)[0].branches("orch/")
    with Journal.open(workspace.journal) as journal:
        ids = [id for id in journal.batch_ids() if id in map(batch_id_of, existing)]
        known = {batch.names.orch_branch: batch for batch in map(journal.batch, ids)}
        latest_id = next(reversed(journal.batch_ids()), None)
    batches = {name: batch for name, batch in known.items() if name in existing}
    branch = branch or _default_branch(workspace, existing, batches, latest_id)
    if branch not in existing:
        raise _no_branch(f"there is no orch branch named {branch}", existing)
    return branch, batches.get(branch)


def _default_branch(
    workspace: Workspace, existing: Sequence[str], batches: Mapping[str, Batch], latest_id: str | None
) -> str:
    useful = [
        name for name, each in batches.items() if not each.rest or "succeeded" in each.statuses().values()
    ]
    merged: dict[str, Merged] = {}

    def waits(name: str) -> bool:
        batch = batches.get(name)
        # An integration that was cut short is finished by the same command.
        is_due = batch and (not batch.rest or batch.integration)
        if not is_due and (found := find_merged(workspace, name, batch)):
            merged[name] = found
        return name not in merged

    if latest := next(filter(waits, reversed(useful)), None):
        return latest
    unknown = [name for name in existing if name not in batches and waits(name)]
    if len(unknown) == 1:
        return unknown[0]
    if merged and not unknown:
        lines = (f"{name} is {found}" for name, found in merged.items())
        pulls = (way_to_pull(found) for found in merged.values() if not found.is_pulled)
        hint = next(pulls, "`taskplane clean`")
        raise UserError(with_details("no batch waits for integration", lines), hint=f"run {hint}")
    if not unknown and (fruitless := [name for name, each in batches.items() if each.id == latest_id]):
        return fruitless[0]
    raise _no_branch("no batch waits for integration", unknown)


def _no_branch(message: str, others: Sequence[str]) -> UserError:
    return UserError(
        message, hint=f"name one of: {', '.join(others)}" if others else "see `taskplane orch-status`"
    )

"""Checking what an integration or a pull request delivers, unless the merge queue has checked it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import Checked, CheckJob
from taskplane.core.check_selection import Checks, as_used, check_needs, checks_for, unchecked, with_needs
from taskplane.core.events import Commits
from taskplane.core.models.check_results import CheckResults, Judgement, failures, repos_of
from taskplane.core.state.batch import BatchState
from taskplane.delivery.integrate.repo_integration import RepoMerge
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError, with_details
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths

_OUTPUT_LINES = 20
RED_BASE_FLAG = "--allow-red-base"


@dataclass(frozen=True)
class DeliveryVerdict:
    """What is known of the delivered tree."""

    reasons: tuple[str, ...]  # Why it is unverified. With none, every check passed on it.
    unverified_tasks: tuple[str, ...]  # They landed unverified, whatever is known of the tree by now.

    def json(self) -> dict[str, object]:
        return {
            "verified": not self.reasons,
            "unverifiedReasons": self.reasons,
            "unverifiedTasks": self.unverified_tasks,
        }

    def lines(self) -> Iterator[str]:
        if self.reasons:
            yield f"The work is unverified: {'; '.join(self.reasons)}."
        if self.unverified_tasks:
            since = "" if self.reasons else ", but every check passes on the result"
            yield f"{listed(self.unverified_tasks, most=50)} landed unverified{since}."


@dataclass(frozen=True)
class DeliveryChecks:
    layout: RunPaths
    batch: BatchState | None
    config: Config
    tell: Callable[[str], None]

    def verify(self, merges: dict[str, RepoMerge]) -> DeliveryVerdict:
        """Raises if the results may not be delivered."""
        placement, batch = self.layout.placement, self.batch
        causes = {repo: cause for repo, merge in merges.items() if (cause := self._why_to_check(merge))}
        worked_in = {*batch.worked_in, *(causes.keys() - {placement.repo})} if batch else merges.keys()
        config = as_used(self.config, placement, worked_in)
        known = [each for each in self._last_results if each.repo not in causes]
        bare = unchecked(
            config, (repo for repo in merges if repo in worked_in and repo not in repos_of(known))
        )
        reasons = [f"no check is set{in_repo(listed(bare))}"] if bare else []
        if config.requires_checks and not causes.keys().isdisjoint(bare):
            message = f"{reasons[0]}, and verification.requireChecks is on; nothing was changed"
            raise UserError(message, hint="set a check, or turn that off", exit_code=1)
        checks = checks_for(config, placement, causes)
        if causes.keys().isdisjoint(with_needs(config, [placement.repo])):
            checks.pop(placement.repo, None)
        if checks and (judgement := self._run(merges, causes, checks, config)).kind != "verified":
            reasons.append(judgement.reason)
        if not batch:
            if reasons or not checks:
                reasons.append("no batch here made the branch, so there is no record of checks")
            return DeliveryVerdict(tuple(reasons), ())
        reasons += failures(batch.configured_failures([each for each in known if each.repo not in checks]))
        had_it = (each for repo, each in merges.items() if repo in worked_in and each.result == each.head)
        if unseen := [each.shipment.repo for each in had_it if not self._is_checked(each, each.shipment.tip)]:
            reasons.append(f"your branch{in_repo(listed(unseen))} had it already, with unchecked commits")
        landed = {id: state for id, state in batch.tasks.items() if state.stage == "succeeded"}
        return DeliveryVerdict(
            tuple(reasons), tuple(id for id, state in landed.items() if not state.verified)
        )

    def _run(
        self, merges: dict[str, RepoMerge], causes: dict[str, str], checks: Checks, config: Config
    ) -> Judgement:
        """Against the operator's branches. Raises unless the judgement lets the work through."""
        check_needs(config, self.layout.placement)
        for repo, cause in causes.items():
            self.tell(f"{cause}{in_repo(repo)}, so the result is verified first.")
        heads = self._heads(merges, with_needs(config, checks))
        results = heads | {repo: merge.result for repo, merge in merges.items()}
        with self.room(config) as room:
            checked = CheckJob(results, checks, config, base=heads).run(room)
        if not (judgement := checked.judgement).lands:
            repo = judgement.repo if judgement.repo in causes else next(iter(causes))
            raise self._refusal(checked, merges[repo])
        return judgement

    @contextmanager
    def room(self, config: Config) -> Iterator[CleanRoom]:
        """The caller holds the batch lock, so nobody else uses it."""
        room = CleanRoom(self.layout, "integrate")
        try:
            yield room
        finally:
            try:
                room.dismantle(config)
            except UserError as error:
                self.tell(str(error))
            self.layout.remove_empty_folders()

    def failing_lines(self, checked: Checked) -> list[str]:
        """The end of the failing check's output, and where the rest is."""
        judgement = checked.judgement
        failed = (each for each in checked.results if each.status != "passed" and each.repo == judgement.repo)
        logs = dict.fromkeys(f"Full output: {self.layout.logs / each.log}" for each in failed if each.log)
        return [*judgement.output.splitlines()[-_OUTPUT_LINES:], *logs]

    def _why_to_check(self, merge: RepoMerge) -> str | None:
        """None if it brings nothing, or exactly the files that the merge queue has checked."""
        shipment, batch = merge.shipment, self.batch
        if merge.result == merge.head:
            return None
        if not batch:
            return f"No batch here made {shipment.branch}"
        if self._is_checked(merge, merge.result):
            repo = shipment.repo
            has_checks = repo in batch.worked_in and self.config.checks_in(repo)
            is_recorded = repo in repos_of(self._last_results)
            return "There is no record of these checks" if has_checks and not is_recorded else None
        if self._is_checked(merge, shipment.tip):
            return "The base has moved"
        return f"{shipment.branch} has commits that have not passed the checks"

    def _is_checked(self, merge: RepoMerge, commit: str) -> bool:
        shipment = merge.shipment
        return self.batch is not None and shipment.has_files(commit, self.batch.checked_tips[shipment.repo])

    @cached_property
    def _last_results(self) -> CheckResults:
        """The queue's, without those on a late commit that failed."""
        if not (batch := self.batch):
            return ()
        return [
            each
            for each in batch.tip_results or ()
            if batch.tips.get(each.repo) == batch.checked_tips[each.repo]
        ]

    def _heads(self, merges: dict[str, RepoMerge], needed: Collection[str]) -> Commits:
        repositories = self.layout.repositories
        others = {repo: repositories[repo].commit("HEAD") for repo in needed if repo not in merges}
        return others | {repo: merge.head for repo, merge in merges.items()}

    def _refusal(self, checked: Checked, red: RepoMerge) -> UserError:
        judgement, shipment = checked.judgement, red.shipment
        where = f"on {shipment.branch}" if red.result == shipment.tip else "merged with your branch"
        if RED_BASE_FLAG in judgement.reason:
            hint = f"your branch fails that check too: fix it there, or run the command with {RED_BASE_FLAG}"
        elif judgement.kind == "inconclusive":
            hint = "fix the checks or their setup, then run the command again"
        else:
            hint = red.how_to_fix()
        message = with_details(
            f"{where}, {judgement.reason}; nothing was changed", self.failing_lines(checked)
        )
        return UserError(message, hint=hint, exit_code=1)

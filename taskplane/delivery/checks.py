"""Checking what an integration or a pull request delivers, unless the merge queue has checked it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from taskplane.checks.clean_room import CleanRoom
from taskplane.checks.job import CheckJob, CheckJobResult
from taskplane.core.check_selection import (
    Checks,
    check_needs,
    checks_for,
    config_in_use,
    unchecked_repos,
    with_needs,
)
from taskplane.core.models.check_results import CheckResults, Judgement, failures, repos_of
from taskplane.core.state.batch import BatchState
from taskplane.delivery.integrate.repo_integration import RepoMerge
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError, with_details
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths

_OUTPUT_LINES = 20


@dataclass(frozen=True)
class DeliveryVerdict:
    """Whether the delivered work is verified, and if not, why."""

    reasons: tuple[str, ...]  # Why the work is unverified. Empty if every check passed on it.
    unverified_tasks: tuple[str, ...]  # The tasks that landed unverified, even if the checks pass now.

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
    paths: RunPaths
    batch: BatchState | None
    config: Config
    tell: Callable[[str], None]

    def verify(self, merges: dict[str, RepoMerge]) -> DeliveryVerdict:
        """Check what the merge queue has not checked. Raise if the results may not be delivered."""
        repo_layout, batch = self.paths.repo_layout, self.batch
        causes = {repo: cause for repo, merge in merges.items() if (cause := self._why_to_check(merge))}
        worked_in = {*batch.worked_in, *(causes.keys() - {repo_layout.repo})} if batch else merges.keys()
        config = config_in_use(self.config, repo_layout, worked_in)
        known = [result for result in self._queue_results if result.repo not in causes]
        without_results = (repo for repo in merges if repo in worked_in and repo not in repos_of(known))
        without_checks = unchecked_repos(config, without_results)
        reasons = [f"no check is set{in_repo(listed(without_checks))}"] if without_checks else []
        if config.requires_checks and not causes.keys().isdisjoint(without_checks):
            message = f"{reasons[0]}, and verification.requireChecks is on; nothing was changed"
            raise UserError(message, hint="set a check, or turn that off", exit_code=1)
        checks = checks_for(config, repo_layout, causes)
        if causes.keys().isdisjoint(with_needs(config, [repo_layout.repo])):
            checks.pop(repo_layout.repo, None)
        if checks and (judgement := self._run(merges, causes, checks, config)).kind != "verified":
            reasons.append(judgement.reason)
        if not batch:
            if reasons or not checks:
                reasons.append("no batch here made the branch, so there is no record of checks")
            return DeliveryVerdict(tuple(reasons), ())
        not_rerun = [result for result in known if result.repo not in checks]
        reasons += failures(batch.configured_failures(not_rerun))
        merged = [repo for repo, merge in merges.items() if repo in worked_in and merge.result == merge.head]
        if unseen := [repo for repo in merged if not self._is_checked(merges[repo], merges[repo].part.tip)]:
            reasons.append(f"your branch{in_repo(listed(unseen))} had it already, with unchecked commits")
        landed = (id for id, task in batch.tasks.items() if task.stage == "succeeded")
        return DeliveryVerdict(tuple(reasons), tuple(id for id in landed if not batch.tasks[id].verified))

    def _run(
        self, merges: dict[str, RepoMerge], causes: dict[str, str], checks: Checks, config: Config
    ) -> Judgement:
        """Run the checks with the operator's branches as the base. Raise if the work may not be delivered."""
        check_needs(config, self.paths.repo_layout)
        for repo, cause in causes.items():
            self.tell(f"{cause}{in_repo(repo)}, so the result is verified first.")
        heads = {repo: merge.head for repo, merge in merges.items()}
        for repo in with_needs(config, checks):
            if repo not in heads:
                heads[repo] = self.paths.repositories[repo].commit("HEAD")
        results = heads | {repo: merge.result for repo, merge in merges.items()}
        with self.clean_room(config) as room:
            checked = CheckJob(results, checks, config, base=heads).run(room)
        if (judgement := checked.judgement).lands:
            return judgement
        failed = merges[judgement.repo if judgement.repo in causes else next(iter(causes))]
        branch, tip = failed.part.branch, failed.part.tip
        if judgement.needs_red_base:
            hint = "your branch fails that check too: fix it there, or run the command with --allow-red-base"
        elif judgement.kind == "inconclusive":
            hint = "fix the checks or their setup, then run the command again"
        else:
            hint = failed.how_to_fix()
        where = f"on {branch}" if failed.result == tip else "merged with your branch"
        message = f"{where}, {judgement.reason}; nothing was changed"
        raise UserError(with_details(message, self.failure_output(checked)), hint=hint, exit_code=1)

    @contextmanager
    def clean_room(self, config: Config) -> Iterator[CleanRoom]:
        """Provide the worktrees to check in. The caller holds the batch lock, so nobody else uses them."""
        room = CleanRoom(self.paths, "integrate")
        try:
            yield room
        finally:
            try:
                room.dismantle(config)
            except UserError as error:
                self.tell(str(error))
            self.paths.remove_empty_folders()

    def failure_output(self, checked: CheckJobResult) -> list[str]:
        """Return the last lines of the failing check's output, and the paths of the full logs."""
        judgement = checked.judgement
        failed = (run for run in checked.results if run.status != "passed" and run.repo == judgement.repo)
        logs = dict.fromkeys(f"Full output: {self.paths.logs / run.log}" for run in failed if run.log)
        return [*judgement.output.splitlines()[-_OUTPUT_LINES:], *logs]

    def _why_to_check(self, merge: RepoMerge) -> str | None:
        """Say why the result needs checking, or None if it brings nothing or the queue has checked it."""
        part, batch = merge.part, self.batch
        if merge.result == merge.head:
            return None
        if not batch:
            return f"No batch here made {part.branch}"
        if self._is_checked(merge, merge.result):
            repo = part.repo
            has_checks = repo in batch.worked_in and self.config.checks_in(repo)
            is_recorded = repo in repos_of(self._queue_results)
            return "There is no record of these checks" if has_checks and not is_recorded else None
        if self._is_checked(merge, part.tip):
            return "The base has moved"
        return f"{part.branch} has commits that have not passed the checks"

    def _is_checked(self, merge: RepoMerge, commit: str) -> bool:
        part = merge.part
        return self.batch is not None and part.same_files(commit, self.batch.checked_tips[part.repo])

    @cached_property
    def _queue_results(self) -> CheckResults:
        """The merge queue's last results, except where the branch has moved past its last checked commit."""
        if not (batch := self.batch):
            return ()
        unmoved = {repo for repo, tip in batch.checked_tips.items() if batch.tips.get(repo) == tip}
        return [result for result in batch.tip_results or () if result.repo in unmoved]

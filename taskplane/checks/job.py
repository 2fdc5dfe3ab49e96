"""Running checks on commits and judging the results. Every verification in Taskplane is a `CheckJob`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from taskplane.checks.commands import run_check
from taskplane.core.check_selection import Checks, with_needs
from taskplane.core.events import Commits
from taskplane.core.models.check_results import CheckResult, CheckResults, Judgement, by_repo, judge
from taskplane.settings.models.config import Config
from taskplane.worktrees.shell import WorktreeShell

BaselineCache = dict[tuple[str, ...], CheckResults]


class CheckLocation(Protocol):
    """Where checks run."""

    def prepare(self, repo: str, commits: Commits, config: Config) -> CheckResult | None:
        """Get ready to check `repo` at `commits`. Returns the step that failed, if one did."""

    def site(self, repo: str) -> WorktreeShell: ...

    def log(self, commit: str) -> Path: ...


@dataclass(frozen=True)
class Checked:
    results: tuple[CheckResult, ...]
    judgement: Judgement


@dataclass(frozen=True)
class CheckJob:
    commits: Commits
    checks: Checks
    config: Config
    # What the commits build on. Without it and without a baseline, every failure is new.
    base: Commits | None = None
    # The results on the base, if they are known. A run then stops at the first new failure.
    baseline: CheckResults | None = None
    rerun_failures: bool = True
    variables: Mapping[str, str] = field(default_factory=dict)
    announce: Callable[[str], None] = lambda _command: None

    def run(self, room: CheckLocation, cache: BaselineCache | None = None) -> Checked:
        """A repository that fails does not keep the others from being checked."""
        results = tuple(result for repo in self.checks for result in self._check_repo(room, repo))
        baseline = self.baseline
        if baseline is None:
            baseline = self._check_base(room, results, {} if cache is None else cache)
        return Checked(results, judge(results, baseline, strict=self.config.is_strict))

    def _check_repo(self, room: CheckLocation, repo: str) -> list[CheckResult]:
        """A new failure is tried again. The last round counts, and what failed only before it is flaky."""
        earlier, results = list[CheckResult](), self._round(room, repo)
        for _ in range(self.config.orchestrator.verification.flaky_reruns if self.rerun_failures else 0):
            if not any(each.status == "failed" and not self._judge(each).lands for each in results):
                break
            earlier, results = [*earlier, *results], self._round(room, repo)
        return [self._with_base_state(room, _with_flaky(result, earlier)) for result in results]

    def _round(self, room: CheckLocation, repo: str) -> list[CheckResult]:
        if failure := room.prepare(repo, self.commits, self.config):
            return [failure]
        results, log = [], room.log(self.commits[repo])
        for command in self.checks[repo]:
            self.announce(command)
            results.append(run_check(room.site(repo), command, self.config, log, self.variables))
            if self.baseline is not None and not self._judge(results[-1]).lands:
                break
        return results

    def _judge(self, result: CheckResult) -> Judgement:
        return judge([result], self.baseline or (), strict=False)

    def _with_base_state(self, room: CheckLocation, result: CheckResult) -> CheckResult:
        """A command that worked on the baseline and no longer starts may mean a broken machine."""
        is_new = result.status == "broken" and self._judge(result).kind == "red"
        if not (is_new and self.base and self.baseline is not None):
            return result
        again = replace(self, commits=self.base, baseline=None)._round(room, result.repo)
        return result.model_copy(update={"broken_below": any(each.status == "broken" for each in again)})

    def _check_base(self, room: CheckLocation, results: CheckResults, cache: BaselineCache) -> CheckResults:
        """Only the repositories that fail need a baseline."""
        baseline = list[CheckResult]()
        for repo, failed in by_repo(results).items():
            if failed and self.base:
                key = (repo, *self.checks[repo], *(self.base[id] for id in with_needs(self.config, [repo])))
                if key not in cache:
                    cache[key] = replace(self, commits=self.base, base=None)._check_repo(room, repo)
                baseline += cache[key]
        return baseline


def _with_flaky(result: CheckResult, earlier: CheckResults) -> CheckResult:
    failures = [each for each in earlier if each.command == result.command and each.status == "failed"]
    if result.status == "passed":
        flaky = {name for each in failures for name in each.failed_tests or [each.command]}
    elif result.failed_tests and not result.cut_short:
        flaky = {name for each in failures for name in each.failed_tests} - set(result.failed_tests)
    else:
        return result
    return result.model_copy(update={"flaky": tuple(sorted(flaky))})

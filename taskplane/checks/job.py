"""Running checks on commits and comparing them with a baseline. Every verification is a `CheckJob`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from taskplane.checks.commands import log_heading, run_check
from taskplane.core.check_selection import Checks, with_needs
from taskplane.core.events import Commits
from taskplane.core.models.check_results import (
    CheckResult,
    CheckResults,
    Judgement,
    evaluate,
    failures_by_repo,
)
from taskplane.settings.models.config import Config
from taskplane.worktrees.shell import WorktreeShell

BaselineCache = dict[tuple[str, ...], CheckResults]


class CheckLocation(Protocol):
    """A place where checks run: a clean room or a lane."""

    def prepare(self, repo: str, commits: Commits, config: Config) -> CheckResult | None:
        """Get ready to check `repo` at `commits`. Return the step that failed, if one did."""

    def shell(self, repo: str) -> WorktreeShell: ...

    def log(self, commit: str) -> Path: ...


@dataclass(frozen=True)
class CheckJobResult:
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

    def run(self, location: CheckLocation, cache: BaselineCache | None = None) -> CheckJobResult:
        """Run the checks of every repository, even after one has failed, and assess the results."""
        results = tuple(result for repo in self.checks for result in self._check_repo(location, repo))
        baseline = self.baseline
        if baseline is None:
            baseline = self._check_base(location, results, {} if cache is None else cache)
        return CheckJobResult(results, evaluate(results, baseline, strict=self.config.is_strict))

    def _check_repo(self, location: CheckLocation, repo: str) -> list[CheckResult]:
        """Run the checks, and rerun them after a new failure. What fails only in earlier rounds is flaky."""
        earlier, results = list[CheckResult](), self._run_round(location, repo)
        reruns = self.config.orchestrator.verification.flaky_reruns if self.rerun_failures else 0
        for number in range(1, reruns + 1):
            if not any(result.status == "failed" and not self._assess(result).lands for result in results):
                break
            log_heading(location.log(self.commits[repo]), f"Rerun {number}, in case the failure is flaky")
            earlier, results = [*earlier, *results], self._run_round(location, repo)
        return [self._with_base_status(location, _with_flaky(result, earlier)) for result in results]

    def _run_round(self, location: CheckLocation, repo: str) -> list[CheckResult]:
        if failure := location.prepare(repo, self.commits, self.config):
            return [failure]
        results, log = [], location.log(self.commits[repo])
        for command in self.checks[repo]:
            self.announce(command)
            results.append(run_check(location.shell(repo), command, self.config, log, self.variables))
            if self.baseline is not None and not self._assess(results[-1]).lands:
                break
        return results

    def _assess(self, result: CheckResult) -> Judgement:
        return evaluate([result], self.baseline or (), strict=False)

    def _with_base_status(self, location: CheckLocation, result: CheckResult) -> CheckResult:
        """If a command no longer starts, try it on the base too, since the machine itself may be broken."""
        is_newly_broken = result.status == "broken" and self._assess(result).kind == "red"
        if not (is_newly_broken and self.base and self.baseline is not None):
            return result
        on_base = replace(self, commits=self.base, baseline=None)._run_round(location, result.repo)
        return result.model_copy(update={"broken_below": any(run.status == "broken" for run in on_base)})

    def _check_base(
        self, location: CheckLocation, results: CheckResults, cache: BaselineCache
    ) -> CheckResults:
        """Return the results on the base, for only those repositories that have failures."""
        baseline = list[CheckResult]()
        for repo, failed in failures_by_repo(results).items():
            if failed and self.base:
                commits = (self.base[needed] for needed in with_needs(self.config, [repo]))
                key = (repo, *self.checks[repo], *commits)
                if key not in cache:
                    cache[key] = replace(self, commits=self.base, base=None)._check_repo(location, repo)
                baseline += cache[key]
        return baseline


def _with_flaky(result: CheckResult, earlier: CheckResults) -> CheckResult:
    failures = [run for run in earlier if run.command == result.command and run.status == "failed"]
    result = result.model_copy(update={"reruns": sum(run.command == result.command for run in earlier)})
    if result.status == "passed":
        flaky = {name for run in failures for name in run.failed_tests or [run.command]}
    elif result.failed_tests and not result.cut_short:
        flaky = {name for run in failures for name in run.failed_tests} - set(result.failed_tests)
    else:
        return result
    return result.model_copy(update={"flaky": tuple(sorted(flaky))})

"""Running the project's checks on a commit, in a worktree kept for that."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from taskplane.batch.checks import CheckResult, Results, judge
from taskplane.batch.events import Commits, Placement
from taskplane.errors import UserError
from taskplane.journal.layout import Layout
from taskplane.lanes.ports import reserve_ports
from taskplane.lanes.site import Site
from taskplane.merging.junit import read_reports
from taskplane.processes import end_processes
from taskplane.settings.config import Config

# The flags of test runners, and what pytest says when its config has one.
_STOPS_EARLY = re.compile(r"--(exitfirst|maxfail|bail|fail-fast)\b|-failfast\b|stopping after \d+ failures?")


class Verifier:
    def __init__(
        self, layout: Layout, placement: Placement, name: str, poll: Callable[[], None] = lambda: None
    ) -> None:
        self._layout, self._placement, self._name, self._poll = layout, placement, name, poll
        self._worktrees, self._slot = layout.worktrees(name), layout.slot(name)
        self._ports = ExitStack()
        self._site: Site | None = None
        # What a red tree built, and git ignores, could fail the next tree or pass its own second run.
        self._tainted = True

    def check_out(self, repo: str, commit: str) -> Path:
        self._open()
        self._worktrees[repo].reset(commit)
        return self._worktrees[repo].path

    def verify(
        self, commits: Commits, config: Config, baseline: Results | None = None
    ) -> tuple[CheckResult, ...]:
        """A new failure is tried again. The last round counts, and what failed only before it is flaky."""
        rounds = [self._round(commits, config, baseline)]
        for _ in range(config.orchestrator.verification.flaky_reruns):
            if not any(each.status == "failed" and _blocks(each, baseline) for each in rounds[-1]):
                break
            rounds.append(self._round(commits, config, baseline))
        return tuple(
            _with_flaky(result, [each for round in rounds[:-1] for each in round]) for result in rounds[-1]
        )

    def verify_change(
        self, commits: Commits, below: Commits, config: Config, baseline: Results
    ) -> tuple[CheckResult, ...]:
        """A command that stops working may mean a broken machine, so it is tried on the commits `below`."""
        *earlier, last = self.verify(commits, config, baseline)
        if last.status == "broken" and judge([last], baseline, strict=False).kind == "red":
            again = self._round(below, config, None)
            last = last.model_copy(update={"broken_below": any(each.status == "broken" for each in again)})
        return (*earlier, last)

    def stop(self) -> None:
        end_processes(self._slot)
        self._ports.close()
        self._site = None

    def dismantle(self, config: Config) -> None:
        try:
            self._new_site(None).tear_down(config, self._layout.logs / f"{self._name}.teardown.log")
        finally:
            self.stop()
            for worktree in self._worktrees.values():
                worktree.remove()

    def _new_site(self, port: int | None) -> Site:
        poll = self._poll if port else lambda: None  # Teardown is not cut short.
        return Site(self._worktrees[self._placement.repo], self._placement.path, self._slot, port, poll)

    def _open(self) -> Site:
        if self._site is None:
            if any(worktree.exists() for worktree in self._worktrees.values()):
                end_processes(self._slot)  # A killed engine leaves its check running.
            self._site = self._new_site(self._ports.enter_context(reserve_ports(self._slot)))
        return self._site

    def _round(self, commits: Commits, config: Config, baseline: Results | None) -> list[CheckResult]:
        """Against a `baseline`, it stops at the first check that keeps the commits from landing."""
        site, log = self._open(), self._layout.logs / f"checks.{commits[self._placement.repo][:12]}.log"
        if failure := self._prepare(site, commits, config, log):
            return [failure]
        results = []
        for command in config.verify_commands:
            results.append(self._check(site, command, config, log))
            if baseline is not None and _blocks(results[-1], baseline):
                break
        self._tainted = any(_blocks(result, baseline) for result in results)
        return results

    def _prepare(self, site: Site, commits: Commits, config: Config, log: Path) -> CheckResult | None:
        broken = partial(CheckResult, status="broken", is_setup=True)
        try:
            if self._tainted:
                site.wipe()
            self._tainted = True  # Until the round ends well.
            for repo, commit in commits.items():
                self.check_out(repo, commit)
            run = site.prepare(config, config.orchestrator.worktrees.before_verify, log)
        except UserError as error:
            return broken(command="git checkout", how="failed", output=str(error))
        return broken(command=run.command, how=f"{run.how} in setup", output=run.output) if run else None

    def _check(self, site: Site, command: str, config: Config, log: Path) -> CheckResult:
        started = site.worktree.git_dir / "taskplane-check"  # File times come from a clock of their own.
        started.touch()
        run = site.run(command, "check", config, log)
        site.end("check")
        if run.code == 0:
            return CheckResult(command=command, status="passed")
        if run.says_nothing:
            return CheckResult(command=command, status="broken", how=run.how, output=run.output)
        report = read_reports(site.worktree.path, command, started.stat().st_mtime_ns)
        return CheckResult(
            command=command,
            status="failed",
            how=run.how,
            failed_tests=report.failed,
            test_count=report.count,
            cut_short=report.nothing_ran or bool(_STOPS_EARLY.search(f"{command}\n{run.output}")),
            output=run.output,
        )


def _blocks(result: CheckResult, baseline: Results | None) -> bool:
    return not judge([result], baseline or (), strict=False).lands


def _with_flaky(result: CheckResult, earlier: Results) -> CheckResult:
    failures = [each for each in earlier if each.command == result.command and each.status == "failed"]
    if result.status == "passed":
        flaky = {name for each in failures for name in each.failed_tests or [each.command]}
    elif result.failed_tests and not result.cut_short:
        flaky = {name for each in failures for name in each.failed_tests} - set(result.failed_tests)
    else:
        return result
    return result.model_copy(update={"flaky": tuple(sorted(flaky))})

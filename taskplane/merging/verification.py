"""Running the project's checks on a commit, in a worktree kept for that."""

from collections.abc import Callable
from contextlib import ExitStack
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


class Verifier:
    def __init__(
        self, layout: Layout, placement: Placement, name: str, poll: Callable[[], None] = lambda: None
    ) -> None:
        self._layout, self._placement, self._name, self._poll = layout, placement, name, poll
        self._worktrees, self._slot = layout.worktrees(name), layout.slot(name)
        self._ports = ExitStack()
        self._site: Site | None = None

    def check_out(self, repo: str, commit: str) -> Path:
        self._open()
        self._worktrees[repo].reset(commit)
        return self._worktrees[repo].path

    def verify(self, commits: Commits, config: Config, baseline: Results | None) -> tuple[CheckResult, ...]:
        """Against a `baseline`, it stops at the first check that keeps the commits from landing."""
        site, log = self._open(), self._layout.logs / f"checks.{commits[self._placement.repo][:12]}.log"
        try:
            for repo, commit in commits.items():
                self.check_out(repo, commit)
            failure = site.prepare(config, config.orchestrator.worktrees.before_verify, log)
        except UserError as error:
            return (
                CheckResult(
                    command="git checkout", status="broken", how="failed", output=str(error), is_setup=True
                ),
            )
        if failure:
            how = f"{failure.how} in setup"
            return (
                CheckResult(
                    command=failure.command, status="broken", how=how, output=failure.output, is_setup=True
                ),
            )
        results = []
        for command in config.verify_commands:
            results.append(self._check_patiently(site, command, config, baseline or (), log))
            if baseline is not None and not judge(results, baseline, strict=False).lands:
                break
        return tuple(results)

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

    def _check_patiently(
        self, site: Site, command: str, config: Config, baseline: Results, log: Path
    ) -> CheckResult:
        """A new failure is tried again. The last run counts, and what failed only before it is flaky."""
        result, suspects = self._check(site, command, config, log), set[str]()
        for _ in range(config.orchestrator.verification.flaky_reruns):
            if result.status != "failed" or judge([result], baseline, strict=False).lands:
                break
            suspects.update(result.failed_tests or [command])
            result = self._check(site, command, config, log)
        if result.status != "passed":
            suspects = suspects - {command, *result.failed_tests} if result.failed_tests else set()
        return result.model_copy(update={"flaky": tuple(sorted(suspects))})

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
            output=run.output,
        )

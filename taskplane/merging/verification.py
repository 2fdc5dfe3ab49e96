"""Running the project's checks on a commit, in a worktree kept for that."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from taskplane.batch.checks import CheckResult, Results, judge
from taskplane.batch.events import Commits
from taskplane.batch.repos import Checks, with_needs
from taskplane.checks.junit import read_reports
from taskplane.diagnostics.codebase import Codebase
from taskplane.errors import UserError
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.journal.layout import Layout
from taskplane.processes import OWNER_VARIABLE, end_processes
from taskplane.settings.config import Config
from taskplane.worktrees.ports import reserve_ports
from taskplane.worktrees.site import CommandRun, Site
from taskplane.worktrees.sites import Sites

# The flags of test runners, and what pytest says when its config has one.
_STOPS_EARLY = re.compile(r"--(exitfirst|maxfail|bail|fail-fast)\b|-failfast\b|stopping after \d+ failures?")


@dataclass(frozen=True)
class _Checking:
    """One repository's checks on one state of the workspace."""

    repo: str
    commands: Sequence[str]
    commits: Commits
    config: Config


class Verifier:
    def __init__(self, layout: Layout, name: str, poll: Callable[[], None] = lambda: None) -> None:
        self._layout, self._name, self._poll = layout, name, poll
        self._worktrees, self._slot = layout.worktrees(name), layout.slot(name)
        self._ports = ExitStack()
        self._sites: Sites | None = None
        # What a red tree built, and git ignores, could fail the next tree or pass its own second run.
        self._untainted: set[str] = set()

    def check_out(self, repo: str, commit: str) -> Path:
        self._open()
        self._worktrees[repo].start(commit)
        return self._worktrees[repo].path

    def merge(self, repo: str, ours: str, theirs: str, union_files: Sequence[str]) -> MergedTree:
        """By the attributes and merge drivers of `ours`. The tree is then in the user's repository."""
        merged = merge_trees(self.check_out(repo, ours), ours, theirs, union_files)
        private = self._worktrees[repo].repository
        private.publish({private.start_pin: private.commit_tree(merged.tree, [ours], "Merge\n", sign=False)})
        return merged

    def verify(
        self, commits: Commits, checks: Checks, config: Config, baseline: Results | None = None
    ) -> tuple[CheckResult, ...]:
        """A repository that fails does not keep the others from being checked."""
        return tuple(
            result
            for repo, commands in checks.items()
            for result in self._verify(_Checking(repo, commands, commits, config), baseline)
        )

    def verify_change(
        self, commits: Commits, below: Commits, checks: Checks, config: Config, baseline: Results
    ) -> tuple[CheckResult, ...]:
        """A command that stops working may mean a broken machine, so it is tried on the commits `below`."""
        results = []
        for result in self.verify(commits, checks, config, baseline):
            is_new = result.status == "broken" and judge([result], baseline, strict=False).kind == "red"
            checking = _Checking(result.repo, checks[result.repo], below, config)
            broken_below = is_new and any(each.status == "broken" for each in self._round(checking, None))
            results.append(result.model_copy(update={"broken_below": broken_below}))
        return tuple(results)

    def run(
        self, command: str, repo: str, commits: Commits, config: Config, variables: Mapping[str, str]
    ) -> CommandRun:
        """A command that is no check, in `repo`, with the others checked out beside it. Nothing is set up."""
        sites = self._open()
        sites.offer(commits)
        for each, commit in commits.items():
            self.check_out(each, commit)
        self._untainted.clear()
        try:
            return sites[repo].run(command, "check", config, self._layout.logs / "extensions.log", variables)
        finally:
            sites[repo].end("check")

    def codebase(self, repo: str, config: Config) -> Codebase:
        """The tree that was last verified there, for diagnostics."""
        site, minutes = self._open()[repo], config.orchestrator.merge.timeout_minutes
        environment = {**site.environment(), OWNER_VARIABLE: self._slot}
        return Codebase(repo, site.worktree.checkout, site.workdir, minutes, environment, self._poll)

    def stop(self) -> None:
        end_processes(self._slot)
        self._ports.close()
        self._sites = None

    def dismantle(self, config: Config) -> None:
        try:
            self._locate()
            self._new_sites(None).tear_down(config, self._layout.logs / f"{self._name}.teardown.log")
        finally:
            self.stop()
            for worktree in self._worktrees.values():
                worktree.remove()

    def _locate(self) -> None:
        for worktree in self._worktrees.values():
            worktree.locate()

    def _new_sites(self, port: int | None) -> Sites:
        layout, poll = self._layout, self._poll if port else lambda: None  # Teardown is not cut short.
        folder = layout.folder / self._name
        return Sites(self._worktrees, layout.placement, layout.workspace.root, folder, port, poll)

    def _open(self) -> Sites:
        if self._sites is None:
            self._locate()
            if any(worktree.exists() for worktree in self._worktrees.values()):
                end_processes(self._slot)  # A killed engine leaves its check running.
            self._sites = self._new_sites(self._ports.enter_context(reserve_ports(self._slot)))
        return self._sites

    def _verify(self, checking: _Checking, baseline: Results | None) -> list[CheckResult]:
        """A new failure is tried again. The last round counts, and what failed only before it is flaky."""
        rounds = [self._round(checking, baseline)]
        for _ in range(checking.config.orchestrator.verification.flaky_reruns):
            if not any(each.status == "failed" and _blocks(each, baseline) for each in rounds[-1]):
                break
            rounds.append(self._round(checking, baseline))
        return [
            _with_flaky(result, [each for round in rounds[:-1] for each in round]) for result in rounds[-1]
        ]

    def _round(self, checking: _Checking, baseline: Results | None) -> list[CheckResult]:
        """Against a `baseline`, it stops at the first check that keeps the commits from landing."""
        sites, log = self._open(), self._layout.logs / f"checks.{checking.commits[checking.repo][:12]}.log"
        repos = with_needs(checking.config, [checking.repo])
        if failure := self._prepare(sites, repos, checking, log):
            return [failure]
        results = []
        for command in checking.commands:
            results.append(self._check(sites[checking.repo], command, checking.config, log))
            if baseline is not None and _blocks(results[-1], baseline):
                break
        if not any(_blocks(result, baseline) for result in results):
            self._untainted.update(repos)
        return results

    def _prepare(
        self, sites: Sites, repos: Sequence[str], checking: _Checking, log: Path
    ) -> CheckResult | None:
        broken = partial(CheckResult, repo=checking.repo, status="broken", is_setup=True)
        config = checking.config
        try:
            sites.offer(repos)
            for repo in repos:
                if repo not in self._untainted:
                    sites[repo].wipe()
                self._untainted.discard(repo)  # Until the round ends well.
                self.check_out(repo, checking.commits[repo])
            for repo in repos:
                if run := sites[repo].prepare(config, config.worktrees_in(repo).before_verify, log):
                    whose = "" if repo == checking.repo else f" of {repo}"
                    return broken(command=run.command, how=f"{run.how} in setup{whose}", output=run.output)
        except UserError as error:
            return broken(command="git checkout", how="failed", output=str(error))
        return None

    def _check(self, site: Site, command: str, config: Config, log: Path) -> CheckResult:
        started = site.worktree.git_dir / "taskplane-check"  # File times come from a clock of their own.
        started.touch()
        run = site.run(command, "check", config, log)
        site.end("check")
        if (result := run.result(site.repo)).status != "failed":
            return result
        report = read_reports(site.worktree.path, command, started.stat().st_mtime_ns)
        cut_short = report.nothing_ran or bool(_STOPS_EARLY.search(f"{command}\n{run.output}"))
        return result.model_copy(
            update={"failed_tests": report.failed, "test_count": report.count, "cut_short": cut_short}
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

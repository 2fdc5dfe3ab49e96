"""The part of a child's acceptance test that Taskplane does itself, before any model is asked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from taskplane.checks.job import CheckJob
from taskplane.core.events import Commits, TrialBegan
from taskplane.core.models.check_results import CheckResult
from taskplane.core.models.reviews import ReviewFinding
from taskplane.git.changes import is_clean_at
from taskplane.runner.attempt_context import AttemptContext
from taskplane.runner.job import WorkerJob
from taskplane.settings.models.config import Config
from taskplane.worktrees.shell import CommandRun, WorktreeShell

_SHOWN_LINES = 40


@dataclass(frozen=True)
class AcceptanceRun:
    results: tuple[CheckResult, ...] = ()
    findings: tuple[ReviewFinding, ...] = ()


@dataclass(frozen=True)
class _LaneAsRoom:
    """It is set up already, and gives the worker a quick answer. The merge queue has the last word."""

    bench: AttemptContext[WorkerJob]

    def prepare(self, repo: str, commits: Commits, config: Config) -> None:
        pass

    def shell(self, repo: str) -> WorktreeShell:
        return self.bench.sites[repo]

    def log(self, commit: str) -> Path:
        return self.bench.lane.checks_log(self.bench.job.id)


def try_out(bench: AttemptContext[WorkerJob], commits: Commits) -> AcceptanceRun:
    """Where a red base is allowed, a command that fails there too is left to the tester."""
    child = bench.job.project.child
    assert child
    root = bench.trees[child.repo].worktree.path
    faults = [
        f"The plan has the contract {contract} tested in {file}, and there is no such file."
        for contract, file in bench.job.project.contract_tests.items()
        if not (root / file).is_file()
    ]
    as_failed = (CheckResult(repo=child.repo, command=each, status="failed") for each in child.commands)
    job = CheckJob(
        commits,
        {child.repo: child.commands},
        bench.job.config,
        baseline=[each for each in as_failed if each.name in bench.orders().red_before],
        rerun_failures=False,
        variables=bench.variables,
        announce=lambda command: bench.transcript.step(f"Running {command}"),
    )
    with leaving_no_trace(bench, commits):
        checked = job.run(_LaneAsRoom(bench))
    if not (judgement := checked.judgement).lands:
        faults.append("\n".join([f"{judgement.reason}.", *judgement.output.splitlines()[-_SHOWN_LINES:]]))
    findings = (ReviewFinding(severity="CRITICAL", confidence="HIGH", text=fault) for fault in faults)
    return AcceptanceRun(checked.results, tuple(findings))


def run_command(
    bench: AttemptContext[WorkerJob], repo: str, command: str, variables: Mapping[str, str] | None = None
) -> CommandRun:
    site, log = bench.sites[repo], bench.lane.checks_log(bench.job.id)
    try:
        return site.run(command, "check", bench.job.config, log, {**bench.variables, **(variables or {})})
    finally:
        site.end_background_processes("check")


@contextmanager
def leaving_no_trace(bench: AttemptContext[WorkerJob], commits: Commits) -> Iterator[None]:
    bench.report(TrialBegan, judged=commits)
    yield
    for repo, tree in bench.trees.items():
        if not is_clean_at(tree.worktree, commits[repo]):
            tree.worktree.reset(commits[repo], tree.branch)

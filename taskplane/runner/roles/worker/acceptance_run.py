"""The part of a child's acceptance test that Taskplane does itself, before any model is asked."""

from collections.abc import Iterator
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
from taskplane.worktrees.shell import WorktreeShell

_SHOWN_LINES = 40

Results = tuple[CheckResult, ...]
ReviewFindings = tuple[ReviewFinding, ...]


@dataclass(frozen=True)
class _LaneCheckRoom:
    """Runs checks in the lane, which is already set up, for quick feedback. The merge queue decides."""

    ctx: AttemptContext[WorkerJob]

    def prepare(self, repo: str, commits: Commits, config: Config) -> None:
        pass

    def shell(self, repo: str) -> WorktreeShell:
        return self.ctx.shells[repo]

    def log(self, commit: str) -> Path:
        return self.ctx.lane.checks_log(self.ctx.job.id)


def run_acceptance_commands(
    ctx: AttemptContext[WorkerJob], commits: Commits
) -> tuple[Results, ReviewFindings]:
    """Run a child's commands. One that also fails on an allowed red base is left to the tester."""
    child = ctx.job.project.child
    assert child
    root = ctx.repos[child.repo].worktree.path
    problems = [
        f"The plan has the contract {contract} tested in {file}, and there is no such file."
        for contract, file in ctx.job.project.contract_tests.items()
        if not (root / file).is_file()
    ]
    failures = (CheckResult(repo=child.repo, command=command, status="failed") for command in child.commands)
    job = CheckJob(
        commits,
        {child.repo: child.commands},
        ctx.job.config,
        baseline=[failure for failure in failures if failure.name in ctx.live_settings().red_before],
        rerun_failures=False,
        variables=ctx.variables,
        announce=lambda command: ctx.transcript.step(f"Running {command}"),
    )
    with discarding_changes(ctx, commits):
        checked = job.run(_LaneCheckRoom(ctx))
    if not (judgement := checked.judgement).lands:
        problems.append("\n".join([f"{judgement.reason}.", *judgement.output.splitlines()[-_SHOWN_LINES:]]))
    findings = (ReviewFinding(severity="CRITICAL", confidence="HIGH", text=text) for text in problems)
    return checked.results, tuple(findings)


@contextmanager
def discarding_changes(ctx: AttemptContext[WorkerJob], commits: Commits) -> Iterator[None]:
    """Reset the worktrees to `commits` after the block, if it changed them."""
    ctx.report(TrialBegan, judged=commits)
    yield
    for repo_id, repo in ctx.repos.items():
        if not is_clean_at(repo.worktree, commits[repo_id]):
            repo.worktree.reset(commits[repo_id], repo.branch)

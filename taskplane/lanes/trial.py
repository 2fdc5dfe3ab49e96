"""The part of a child's acceptance test that code does, before any model is asked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from taskplane.batch.checks import CheckResult
from taskplane.batch.events import Commits, TrialBegan
from taskplane.batch.verdicts import Finding
from taskplane.git.changes import is_exactly
from taskplane.lanes.bench import Bench
from taskplane.worktrees.site import CommandRun

_SHOWN_LINES = 40


@dataclass(frozen=True)
class Trial:
    results: tuple[CheckResult, ...] = ()
    findings: tuple[Finding, ...] = ()


def try_out(bench: Bench, commits: Commits) -> Trial:
    """A command that fails without the work too is left to the tester, who can read why."""
    child = bench.job.child
    assert child
    root, results = bench.trees[child.repo].worktree.path, list[CheckResult]()
    faults = [
        f"The plan has the contract {contract} tested in {file}, and there is no such file."
        for contract, file in bench.job.contract_tests.items()
        if not (root / file).is_file()
    ]
    with leaving_no_trace(bench, commits):
        for command in child.commands:
            bench.transcript.step(f"Running {command}")
            results.append(result := run_command(bench, child.repo, command).result(child.repo))
            is_excused = result.status == "failed" and result.name in bench.orders().red_before
            if result.status != "passed" and not is_excused:
                faults.append("\n".join([f"{result}.", *result.output.splitlines()[-_SHOWN_LINES:]]))
                break
    findings = (Finding(severity="CRITICAL", confidence="HIGH", text=fault) for fault in faults)
    return Trial(tuple(results), tuple(findings))


def run_command(
    bench: Bench, repo: str, command: str, variables: Mapping[str, str] | None = None
) -> CommandRun:
    site, log = bench.sites[repo], bench.lane.checks_log(bench.job.task.id)
    try:
        return site.run(command, "check", bench.job.config, log, {**bench.variables, **(variables or {})})
    finally:
        site.end("check")


@contextmanager
def leaving_no_trace(bench: Bench, commits: Commits) -> Iterator[None]:
    bench.report(TrialBegan, judged=commits)
    yield
    for repo, tree in bench.trees.items():
        if not is_exactly(tree.worktree, commits[repo]):
            tree.worktree.reset(commits[repo], tree.branch)

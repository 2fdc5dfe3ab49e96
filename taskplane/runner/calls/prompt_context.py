"""What every role is told of the project: its checks, its standards and its repositories."""

from dataclasses import dataclass
from pathlib import Path

from taskplane.runner.attempt_context import AttemptContext


@dataclass(frozen=True)
class RepoContext:
    """A repository of the workspace, as a task sees it."""

    id: str
    folder: Path | None  # Of its worktree, if the task has one.
    is_worked_in: bool
    has_task_folder: bool
    checks: tuple[str, ...]


def project_facts(bench: AttemptContext, repo: str) -> dict[str, object]:
    job = bench.job
    settings, checks, standards = job.config.task_runner, job.config.checks_in(repo), job.standards
    shared = job.config.test_commands_in(repo)
    contexts = (_locate(bench, area.context) for area in job.areas.values() if area.context)
    return {
        "repo": repo,
        "members": [_member(bench, id) for id in job.tips] if job.placement.is_workspace else [],
        "checks": checks,
        "other_commands": {name: run for name, run in shared.items() if run not in checks},
        "known_failures": job.known_failures,
        "background": next((file for file in contexts if (bench.sites[repo].workdir / file).is_file()), None),
        "standards": standards.model_copy(update={"docs": [_locate(bench, doc) for doc in standards.docs]}),
        "reference_docs": {topic: _locate(bench, file) for topic, file in settings.reference_docs.items()},
        "spec": job.project.spec,
        "child": job.project.child,
        "contracts": bench.orders().contracts,
        "contract_tests": job.project.contract_tests,
        "settled": job.project.settled,
        "never_load": settings.never_load,
    }


def _member(bench: AttemptContext, id: str) -> RepoContext:
    job, is_worked_in = bench.job, id in bench.job.subject.repos
    return RepoContext(
        id,
        bench.sites[id].worktree.path if id in bench.offered else None,
        is_worked_in,
        has_task_folder=id == job.placement.repo,
        checks=job.config.checks_in(id) if is_worked_in else (),
    )


def _locate(bench: AttemptContext, path: str) -> str:
    """In a workspace, a path from its root leads nowhere from a worktree. Any other is the repository's."""
    if bench.job.placement.is_workspace and (file := bench.lane.root / path).exists():
        return bench.whereabouts.redirect(str(file))
    return path

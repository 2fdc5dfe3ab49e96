"""The tasks that fix what QA and validation find."""

from collections.abc import Iterable
from dataclasses import dataclass

from taskplane.agents.prompts import render_document
from taskplane.core.events import TasksAdded
from taskplane.core.projects.plan_answers import DraftStep, DraftTask
from taskplane.core.projects.request import Purpose
from taskplane.projects.add_tasks import add_tasks, read_tasks
from taskplane.projects.plans.task_folders import write_folders
from taskplane.projects.steps import ProjectRun

_TITLES = {
    "qa": "Fix what QA found",
    "tests": "Close the gaps in the tests",
    "repair": "Fix what validation found",
    "rework": "Rework what validation rejected",
}
_DONE_WHEN = {
    "qa": "Each failure is fixed at its cause",
    "tests": "Each gap has a test that failed first or can fail, and the tests pass",
    "repair": "Each finding is fixed",
    "rework": "The design answers each finding, and the spec is still met",
}


@dataclass(frozen=True)
class QaFailure:
    text: str
    fingerprints: frozenset[str] = frozenset()  # Two failures that share a fingerprint count as the same.
    output: str = ""
    repo: str | None = None


def run_fix_tasks(run: ProjectRun, step: str, purpose: Purpose, failures: Iterable[QaFailure]) -> None:
    """Add a task for each repository that has failures, and return once the tasks have landed."""

    def add(key: str) -> TasksAdded:
        by_repo: dict[str | None, list[QaFailure]] = {}
        for failure in failures:
            by_repo.setdefault(failure.repo, []).append(failure)
        drafts = [_draft(run, purpose, own, repo) for repo, own in by_repo.items()]
        folders = [task.folder for task in write_folders(run, step, drafts)]
        tasks = [task.model_copy(update={"reads": tuple(run.worked_in)}) for task in read_tasks(run, folders)]
        return add_tasks(run, key, purpose, tasks, {})

    run.once(f"{step}/tasks", TasksAdded, add)


def _draft(run: ProjectRun, purpose: Purpose, failures: list[QaFailure], repo: str | None) -> DraftTask:
    title, done = _TITLES[purpose], _DONE_WHEN[purpose]
    other_repos = [] if repo else run.worked_in[1:]
    return DraftTask(
        key=repo or purpose,
        title=title,
        mission=render_document("fix", purpose=purpose, failures=failures, other_repos=other_repos),
        size="L" if purpose == "rework" else "S",
        steps=(DraftStep(name=title, items=(done,)),),
        review_level=0,  # QA and validation look at it next.
        repo=repo or run.worked_in[0],
    )

"""How long a worker may continue without finishing its steps."""

from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.guards.file_scope import work_paths
from taskplane.runner.job import WorkerJob
from taskplane.tasks.status_file.progress import Progress
from taskplane.tasks.task import Step
from taskplane.util.roots import qualified
from taskplane.util.text import counted


class ProgressLimit:
    def __init__(self, ctx: AttemptContext[WorkerJob], progress: Progress) -> None:
        self._ctx, self._limits = ctx, ctx.job.config.task_runner.context
        self._heads = {repo_id: repo.start for repo_id, repo in ctx.repos.items()}
        self._most_ticked = progress.ticked
        self._calls = self._calls_before = self._idle_calls = self._refusals = 0

    def next_call(self, step: Step) -> int:
        """Return the next call's number, or abort the attempt if there have been too many."""
        moves = len(self._ctx.job.task.segments) - 1  # Each further segment takes a call of its own.
        if (calls := self._calls - self._calls_before) >= self._limits.max_worker_iterations + moves:
            reason = f"step {step.number} is unfinished after {counted(calls, 'call')} (maxWorkerIterations)"
            raise AttemptAborted("no_progress", reason)
        self._calls += 1
        return self._calls

    def reset(self) -> None:
        """Restart the counts after a review, which has limits of its own."""
        self._calls_before, self._idle_calls, self._heads = self._calls, 0, self._ctx.heads()

    def count_refusal(self, why: str) -> None:
        """Count a call whose work cannot be committed, and give up if there were too many in a row."""
        self._refusals += 1
        if self._refusals >= self._limits.no_progress_limit:
            calls = counted(self._refusals, "call")
            reason = f"its work was still refused after {calls} (noProgressLimit): {why}"
            raise AttemptAborted("no_progress", reason)

    def checkpoint(self, progress: Progress, why: str = "") -> None:
        """Commit what a call left unfinished, and give up if too many calls have made no progress."""
        ctx, self._refusals = self._ctx, 0
        ctx.commit(f"checkpoint after call {self._calls}")
        before, self._heads = self._heads, ctx.heads()
        changed = [
            qualified(repo_id, path)
            for repo_id, repo in ctx.repos.items()
            for path in repo.repository.changed_paths(before[repo_id], self._heads[repo_id])
        ]
        moved = progress.ticked > self._most_ticked or work_paths(ctx.job, changed)
        self._idle_calls = 0 if moved else self._idle_calls + 1
        self._most_ticked = max(self._most_ticked, progress.ticked)
        if self._idle_calls >= self._limits.no_progress_limit:
            headline = f"no progress in {counted(self._idle_calls, 'call')} (noProgressLimit)"
            raise AttemptAborted("no_progress", f"{headline}: {why}" if why else headline)

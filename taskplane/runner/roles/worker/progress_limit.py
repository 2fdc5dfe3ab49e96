"""How long a worker may go on without finishing its steps."""

from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.guards.file_scope import beyond_folder
from taskplane.runner.job import WorkerJob
from taskplane.tasks.status_file.progress import Progress
from taskplane.tasks.task import Step
from taskplane.util.roots import qualified
from taskplane.util.text import counted


class ProgressLimit:
    def __init__(self, bench: AttemptContext[WorkerJob], progress: Progress) -> None:
        self._bench, self._limits = bench, bench.job.config.task_runner.context
        self._heads = {repo: tree.start for repo, tree in bench.trees.items()}
        self._most_ticked = progress.ticked
        self._calls = self._calls_before = self._idle_calls = self._refusals = 0

    def next_call(self, step: Step) -> int:
        """Its number."""
        moves = len(self._bench.job.task.segments) - 1  # Each takes a call of its own.
        if (calls := self._calls - self._calls_before) >= self._limits.max_worker_iterations + moves:
            raise AttemptAborted(
                "no_progress",
                f"step {step.number} is unfinished after {counted(calls, 'call')} (maxWorkerIterations)",
            )
        self._calls += 1
        return self._calls

    def renew(self) -> None:
        """After a review, which has limits of its own."""
        self._calls_before, self._idle_calls, self._heads = self._calls, 0, self._bench.heads()

    def refuse(self, why: str) -> None:
        """Count a call whose work cannot be committed, and give up if there were too many in a row."""
        self._refusals += 1
        if self._refusals >= self._limits.no_progress_limit:
            calls = counted(self._refusals, "call")
            raise AttemptAborted(
                "no_progress", f"its work was still refused after {calls} (noProgressLimit): {why}"
            )

    def spend(self, progress: Progress, why: str = "") -> None:
        """Commit what a call left unfinished, and give up if too many have got nowhere."""
        bench, self._refusals = self._bench, 0
        bench.commit(f"checkpoint after call {self._calls}")
        before, self._heads = self._heads, bench.heads()
        changed = [
            qualified(repo, path)
            for repo, tree in bench.trees.items()
            for path in tree.repository.changed_paths(before[repo], self._heads[repo])
        ]
        moved = progress.ticked > self._most_ticked or beyond_folder(bench.job, changed)
        self._idle_calls = 0 if moved else self._idle_calls + 1
        self._most_ticked = max(self._most_ticked, progress.ticked)
        if self._idle_calls >= self._limits.no_progress_limit:
            headline = f"no progress in {counted(self._idle_calls, 'call')} (noProgressLimit)"
            raise AttemptAborted("no_progress", f"{headline}: {why}" if why else headline)

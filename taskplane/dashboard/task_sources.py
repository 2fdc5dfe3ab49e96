"""Where a task's files are now: in its lane while its worker runs, and otherwise in git.

For a lane on a cluster node, git has the latest checkpoint.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.dashboard.previews import Preview, file_preview, preview
from taskplane.git.comparison import Comparison
from taskplane.git.diffs import file_at
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.util.errors import UserError
from taskplane.util.redaction import learn_secrets
from taskplane.views.task_change import TaskCommits
from taskplane.worktrees.run_paths import RunPaths


class TaskSources:
    """It copies what it needs from the batch, so that git runs without the cache's lock."""

    def __init__(self, batch: BatchState, paths: RunPaths, state: TaskState) -> None:
        attempt, is_in_lane = state.last_attempt, state.id in batch.lanes.values()
        self.commits = TaskCommits.of(batch, paths, state)
        self.node = attempt.node if is_in_lane else None
        is_working = is_in_lane and attempt.role == "worker" and attempt.has_begun and not self.node
        self._lane = attempt.lane if is_working else None
        self._paths, self._saved, self._pin = paths, state.work, paths.names.pin(state.id, attempt.number)
        self._has_landed = state.has_landed
        edits = state.handoff.revision if state.stage == "pending" else None
        self._edited_tree = edits.tree if edits else None
        home, into = paths.repo_layout.repo, batch.integration.into if batch.integration else {}
        # Only for a task that this batch landed, or it could hold the files of a later batch.
        self._integrated_into = into.get(home) if state.stage == "succeeded" else None

    def record(self, name: str) -> Preview | None:
        """Return a file of the task's folder."""
        home, path = self._paths.repo_layout.repo, f"{self.commits.folder}/{name}"
        if (worktree := self._worktree(home)) and (found := file_preview(worktree.path, path)):
            return found
        trees = [self._edited_tree, self._work(home), self.commits.tips[home], self._integrated_into]
        for tree in filter(None, trees):
            if (content := file_at(self._paths.repositories[home], tree, path)) is not None:
                return preview(content)
        return None

    @contextmanager
    def comparisons(self, repo: str) -> Iterator[list[Comparison]]:
        """Yield what has landed, and then what a worker has changed since."""
        landed = self.commits.landed(repo)
        with ExitStack() as stack:
            in_progress = None
            if worktree := self._worktree(repo):
                with suppress(UserError, OSError):  # The lane may be in the middle of a reset.
                    in_progress = [
                        stack.enter_context(Comparison.of_worktree(worktree, self.commits.tips[repo]))
                    ]
            if in_progress is None and not self._has_landed:
                in_progress = self.commits.unlanded(repo, self._work(repo))
            yield [*landed, *(in_progress or [])]

    def _worktree(self, repo: str) -> PrivateWorktree | None:
        if not (self._lane and (worktree := self._paths.lane_worktrees(self._lane)[repo]).exists()):
            return None
        learn_secrets(worktree.path / path for path in worktree.supplied.copied_files())
        return worktree

    def _work(self, repo: str) -> str | None:
        checkpoint = self.node and self._paths.repositories[repo].resolve(self._pin)
        return checkpoint or self._saved.get(repo)

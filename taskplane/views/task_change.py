"""A task's whole change, as the commits to compare."""

from collections.abc import Sequence
from dataclasses import dataclass

from taskplane.base_branch.dropped_prerequisites import outdated_base
from taskplane.core.events import Commits, EarlyBase
from taskplane.core.ref_names import TASK_TRAILER
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.git.comparison import Comparison
from taskplane.git.merge import pick
from taskplane.git.repository import Repository
from taskplane.tasks.task import context_file_of
from taskplane.util.errors import UserError
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class TaskCommits:
    """It copies what it needs from the batch, so that git can run while the batch changes."""

    id: str
    paths: RunPaths
    folder: str
    repos: tuple[str, ...]
    tips: Commits
    early_bases: Sequence[EarlyBase]
    landed_merges: Sequence[Commits]
    integrated_commits: dict[str, str]  # For each repository, the range of commits that has the batch.

    @classmethod
    def of(cls, batch: BatchState, paths: RunPaths, state: TaskState) -> "TaskCommits":
        layout, into = paths.repo_layout, batch.integration.into if batch.integration else {}
        return cls(
            id=state.id,
            paths=paths,
            folder=layout.folder_of(state.task),
            repos=layout.with_task_repo(state.subject.repos),
            tips=state.early.bases[-1].commits if state.early.builds_on else batch.bases | batch.tips,
            early_bases=tuple(state.early.bases),
            landed_merges=state.landed_merges,
            integrated_commits={
                repo: f"{batch.start.origins[repo].base_commit}..{branch}" for repo, branch in into.items()
            },
        )

    def records(self, repo: str) -> list[str]:
        """The task's own files, which are no part of its change."""
        return [self.folder, context_file_of(self.folder)] if repo == self.paths.repo_layout.repo else []

    def landed(self, repo: str) -> list[Comparison]:
        repository = self.paths.repositories[repo]
        merges = [landing[repo] for landing in self.landed_merges if repo in landing]
        if not all(map(repository.resolve, merges)):
            merges = [self._squashed_commit(repo)]
        return [Comparison.between(repository, *pair) for pair in _folded_merges(repository, merges)]

    def unlanded(self, repo: str, work: str | None) -> list[Comparison]:
        repository = self.paths.repositories[repo]
        if not work:
            return []
        if not (repository.resolve(work) and repository.resolve(self.tips[repo])):
            raise self._gone()
        start = outdated_base(repository, repo, work, self.early_bases, self.tips[repo]) or self.tips[repo]
        return [Comparison.between(repository, start, work)]

    def _squashed_commit(self, repo: str) -> str:
        repository, commits = self.paths.repositories[repo], self.integrated_commits.get(repo)
        if commits and all(map(repository.resolve, commits.split(".."))):
            for commit, id in reversed(repository.commits_with_trailer(TASK_TRAILER, commits)):
                if id == self.id:
                    return commit
        raise self._gone()

    def _gone(self) -> UserError:
        message = f"git no longer has the commits of {self.id}, as the batch's branches were deleted"
        return UserError(message, hint="if its work was merged, find it with `git log`")


def _folded_merges(repository: Repository, merges: Sequence[str]) -> list[tuple[str, str]]:
    """Fold a task's merge and those of its revisions into one pair of commits, old and new.

    A revision that changes another task's lines cannot be folded in, and begins a pair of its own.
    """
    pairs: list[tuple[str, str]] = []
    for merge in merges:
        if pairs:
            old, new = pairs[-1]
            folded = pick(repository, new, merge, repository.changed_paths(f"{merge}^", merge))
            if not folded.conflicts:
                pairs[-1] = old, repository.commit_tree(folded.tree, [old], "Scratch\n", sign=False)
                continue
        pairs.append((f"{merge}^", merge))
    return pairs

"""One repository's part in an attempt."""

from taskplane.git.changes import changes_since, fork_point
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.strays import keep_strays
from taskplane.lanes.inspection.work import Findings, Work
from taskplane.lanes.job import Job
from taskplane.lanes.lane import Lane
from taskplane.roots import qualified
from taskplane.worktrees.site import Site


class Tree:
    def __init__(self, lane: Lane, job: Job, site: Site) -> None:
        self.repo, self.site, self.worktree = site.repo, site, site.worktree
        self.repository = site.worktree.repository
        self.tip, self.saved = job.tips[site.repo], job.saved.get(site.repo)
        self.start = self.tip  # The commit that the worktree was last reset to.
        self.branch = lane.branch if site.repo in job.repos else None
        self._lane, self._job, self._has_started = lane, job, False

    def reset(self, commit: str) -> None:
        """The first time, `commit` must be one of the user's repository."""
        keep_strays(self.worktree, self._lane.strays)
        if self._has_started:
            self.worktree.reset(commit, self.branch)
        else:
            self.worktree.start(commit, self.branch, {self._job.orch_branch: self.tip})
        self.start, self._has_started = commit, True

    def work(self, findings: Findings) -> Work:
        return Work(self._job, self.repo, self.worktree, self._lane.branch, self.start, findings)

    def merge(self, ours: str, theirs: str) -> MergedTree:
        return merge_trees(self.worktree.path, ours, theirs, self._job.config.orchestrator.merge.union_files)

    def fork(self) -> str:
        return fork_point(self.worktree, self.tip)

    def changes_since(self, base: str) -> dict[str, str]:
        """By their qualified paths."""
        return {qualified(self.repo, path): kind for path, kind in changes_since(self.worktree, base).items()}

"""What the branches of a batch's tasks stand on in one repository, and where they go."""

import posixpath
from dataclasses import dataclass, replace
from functools import cached_property

from taskplane.base_branch.dropped_commits import DroppedCommits, find_dropped
from taskplane.delivery.branch_extractor import BranchExtractor, TaskChange
from taskplane.delivery.github.client import GitHub, check_related
from taskplane.delivery.orch_history import LandedTask, OrchHistory
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.task import CONTEXT_FILE, PROMPT_FILE
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo

AGAIN = "run the same command again"


@dataclass(frozen=True)
class PullRequestBase:
    line: OrchHistory
    repo: str
    config: Config

    @property
    def repository(self) -> Repository:
        return self.line.layout.repositories[self.repo]

    @cached_property
    def base_branch(self) -> str:
        base = self.line.batch.start.origins[self.repo].base_branch or self.repository.current_branch()
        if base is None or base.startswith("orch/"):
            message = f"the pull requests{in_repo(self.repo)} have no base branch"
            raise UserError(message, hint=f"switch to that branch, then {AGAIN}")
        return base

    @cached_property
    def github(self) -> GitHub:
        return GitHub.of(self.repository, self.base_branch, AGAIN, may_prompt=True)

    @cached_property
    def head(self) -> str:
        """Of the base branch, as the remote has it if possible."""
        return self.github.fetch(self.base_branch) or self._local_head

    @cached_property
    def grounds(self) -> list[str]:
        """As much of the base branch as the orch branch holds: so with a sync, and no earlier batch.

        Commits that are not pushed are left out if they only add tasks.
        """
        repository, tip = self.repository, self.line.tips[self.repo]
        if not any(self.repo in each.changes for each in self.line.landed.values()):
            return [tip]  # It may have no remote.
        if self._dropped.commits:
            # Their merge base lies below the rewritten commits, so it lacks what the tasks built on.
            bases = self._dropped.clean_bases(self._local_head, self.head)
            pushed, local = bases[-1], bases[0]
            check_related(repository, pushed, self.head, self.base_branch, AGAIN)
        else:
            pushed, local = (repository.merge_base(each, tip) for each in (self.head, self._local_head))
        fork = repository.merge_base(pushed, local)
        if all(path.startswith(self._areas) for path in repository.changed_paths(fork, local)):
            return [pushed]
        return [local] if fork == pushed else [pushed, local]

    def dropped_in(self, tip: str) -> DroppedCommits:
        line = self.line
        return find_dropped(
            line.layout.workspace, self.repo, self.repository, tip, self.base_branch, line.batch
        )

    def holds(self, commit: str) -> bool:
        return any(self.repository.contains(each, commit) for each in self.grounds)

    def changes_of(self, landed: LandedTask) -> list[TaskChange]:
        """Without its notes in a CONTEXT.md that was never committed."""
        context = posixpath.join(posixpath.dirname(landed.folder), CONTEXT_FILE)
        is_lacking = self.repo == self.line.home and context not in self._files
        changes = (
            each.within(lambda path: not is_lacking or path != context) for each in landed.changes[self.repo]
        )
        return [replace(each, outdated=self._outdated(each)) for each in changes]

    def _outdated(self, change: TaskChange) -> frozenset[str]:
        """The files of a task's folder that are as the old base had them, if the new base has the folder."""
        if not (self._dropped.commits and posixpath.join(change.folder, PROMPT_FILE) in self._files):
            return frozenset()
        old = self.repository.blobs(self.line.batch.start.origins[self.repo].base_commit).items()
        return frozenset(path for path, _ in old & self.repository.blobs(change.commit).items())

    @cached_property
    def _dropped(self) -> DroppedCommits:
        return self.dropped_in(self.line.tips[self.repo])

    def cutter(self, landed: LandedTask) -> BranchExtractor:
        line, repository, ground = self.line, self.repository, self.grounds[0]
        shared = {
            path
            for start in {line.start(self.repo), line.batch.bases[self.repo]}
            for path in repository.changed_paths(repository.fork(ground, start) or ground, start)
        }
        shared.update(
            path for each in line.changes[self.repo] if each.task_id != landed.id for path in each.paths
        )
        own = {path for each in landed.changes.get(self.repo, ()) for path in each.paths}
        tip = line.tips[self.repo]
        return BranchExtractor(
            repository, line.batch.id, landed.branch, ground, tip, self.config, own - shared
        )

    def has_work_of(self, landed: LandedTask) -> bool:
        """Whether the base branch has the task's `.DONE`, be it that of work which was rejected since."""
        return landed.done_file in self._head_files

    def merge_of(self, landed: LandedTask) -> str | None:
        """The commit by which the base branch got the task's `.DONE`, in whatever way that was merged."""
        done = self._head_files.get(landed.done_file)
        if not done or done != self.repository.blobs(landed.changes[self.repo][-1].commit).get(
            landed.done_file
        ):
            return None
        return self.repository.last_change(self.head, landed.done_file)

    @cached_property
    def _local_head(self) -> str:
        return (
            self.repository.branch_tip(self.base_branch)
            or self.line.batch.start.origins[self.repo].base_commit
        )

    @property
    def _areas(self) -> tuple[str, ...]:
        folders = self.line.folders if self.repo == self.line.home else ()
        return tuple({f"{posixpath.dirname(each.rstrip('/'))}/" for each in folders})

    @cached_property
    def _files(self) -> dict[str, str]:
        return self.repository.blobs(self.grounds[0])

    @cached_property
    def _head_files(self) -> dict[str, str]:
        return self.repository.blobs(self.head)

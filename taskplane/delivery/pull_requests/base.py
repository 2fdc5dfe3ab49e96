"""The base branch of a batch's per-task pull requests in one repository, and the commits they build on."""

import posixpath
from dataclasses import dataclass, replace
from functools import cached_property

from taskplane.base_branch.dropped_commits import DroppedCommits, find_dropped
from taskplane.core.events import RepoOrigin
from taskplane.delivery.branch_extractor import BranchExtractor, TaskChange
from taskplane.delivery.commit_messages import CommitMessages
from taskplane.delivery.github.client import RETRY, GitHub
from taskplane.delivery.orch_history import LandedTask, OrchHistory
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.task import PROMPT_FILE, context_file_of
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.views.report.public import text_sanitizer


@dataclass(frozen=True)
class PullRequestBase:
    history: OrchHistory
    repo: str
    config: Config
    squash: bool

    @property
    def repository(self) -> Repository:
        return self.history.paths.repositories[self.repo]

    @cached_property
    def base_branch(self) -> str:
        base = self._origin.base_branch or self.repository.current_branch()
        if base is None or base.startswith("orch/"):
            message = f"the pull requests{in_repo(self.repo)} have no base branch"
            raise UserError(message, hint=f"switch to that branch, then {RETRY}")
        return base

    @cached_property
    def github(self) -> GitHub:
        return GitHub.of(self.repository, self.base_branch, RETRY, may_prompt=True)

    @cached_property
    def head(self) -> str:
        """The tip of the base branch, as the remote has it if possible."""
        return self.github.fetch(self.base_branch) or self._local_head

    @cached_property
    def commits(self) -> list[str]:
        """The commits that a task's branch builds on: as much of the base branch as the orch branch has.

        That includes syncs, but not earlier batches. Unpushed commits are left out if they only add tasks.
        """
        repository, tip = self.repository, self.history.tips[self.repo]
        if not any(self.repo in task.changes for task in self.history.landed.values()):
            return [tip]  # No task changed this repository, and it may have no remote.
        if self._dropped.commits:
            # The merge base lies below the rewritten commits, so it lacks what the tasks built on.
            bases = self._dropped.clean_bases(self._local_head, self.head)
            pushed, local = bases[-1], bases[0]
            self.github.check_shared_history(pushed, self.head, self.base_branch)
        else:
            pushed, local = (repository.merge_base(head, tip) for head in (self.head, self._local_head))
        fork = repository.merge_base(pushed, local)
        folders = self.history.folders if self.repo == self.history.home else ()
        areas = tuple({f"{posixpath.dirname(folder.rstrip('/'))}/" for folder in folders})
        if all(path.startswith(areas) for path in repository.changed_paths(fork, local)):
            return [pushed]
        return [local] if fork == pushed else [pushed, local]

    def dropped_in(self, tip: str) -> DroppedCommits:
        workspace, batch = self.history.paths.workspace, self.history.batch
        return find_dropped(workspace, self.repo, self.repository, tip, self.base_branch, batch)

    def contains(self, commit: str) -> bool:
        return any(self.repository.contains(base, commit) for base in self.commits)

    def changes_of(self, landed: LandedTask) -> list[TaskChange]:
        """Return the task's changes, without its notes in a CONTEXT.md that the base branch does not have."""
        changes = landed.changes[self.repo]
        context = context_file_of(landed.folder)
        if self.repo == self.history.home and context not in self._files:
            changes = [change.within(lambda path: path != context) for change in changes]
        if self.squash:
            changes = [replace(change, message=self.message_of(landed)) for change in changes]
        return [replace(change, outdated=self._outdated_files(change)) for change in changes]

    def message_of(self, landed: LandedTask) -> str:
        paths = {path for change in landed.changes[self.repo] for path in change.paths}
        summary = self.history.batch.tasks[landed.id].whole_summary
        return self._messages.write(landed.id, landed.task.title, summary, paths)

    @cached_property
    def _messages(self) -> CommitMessages:
        template, clean = self.config.orchestrator.merge.commit_subject, text_sanitizer(self.history.paths)
        return CommitMessages(self.repository, self.commits[0], template, clean)

    def _outdated_files(self, change: TaskChange) -> frozenset[str]:
        """Return the files that the task left as the old base had them, if the new base has its folder."""
        if not (self._dropped.commits and posixpath.join(change.folder, PROMPT_FILE) in self._files):
            return frozenset()
        old = self.repository.blobs(self._origin.base_commit).items()
        return frozenset(path for path, _ in old & self.repository.blobs(change.commit).items())

    @cached_property
    def _dropped(self) -> DroppedCommits:
        return self.dropped_in(self.history.tips[self.repo])

    def extractor(self, landed: LandedTask) -> BranchExtractor:
        history, repository, base = self.history, self.repository, self.commits[0]
        own_paths = {path for change in landed.changes.get(self.repo, ()) for path in change.paths}
        for start in {history.start(self.repo), history.batch.bases[self.repo]}:
            fork = repository.find_merge_base(base, start) or base
            own_paths.difference_update(repository.changed_paths(fork, start))
        for change in history.changes[self.repo]:
            if change.task_id != landed.id:
                own_paths.difference_update(change.paths)
        tip = history.tips[self.repo]
        return BranchExtractor(
            repository, history.batch.id, landed.branch, base, tip, self.config, own_paths, self.squash
        )

    def has_work_of(self, landed: LandedTask) -> bool:
        """Whether the base branch has a `.DONE` for the task, even one from work that was rejected since."""
        return landed.done_file in self._head_files

    def merge_of(self, landed: LandedTask) -> str | None:
        """Return the commit that gave the base branch the task's current `.DONE`, however it was merged."""
        path, changes = landed.done_file, landed.changes.get(self.repo)
        done = self._head_files.get(path)
        if not (done and changes) or done != self.repository.blobs(changes[-1].commit).get(path):
            return None
        return self.repository.last_change(self.head, path)

    @cached_property
    def _local_head(self) -> str:
        return self.repository.branch_tip(self.base_branch) or self._origin.base_commit

    @property
    def _origin(self) -> RepoOrigin:
        return self.history.batch.start.origins[self.repo]

    @cached_property
    def _files(self) -> dict[str, str]:
        return self.repository.blobs(self.commits[0])

    @cached_property
    def _head_files(self) -> dict[str, str]:
        return self.repository.blobs(self.head)

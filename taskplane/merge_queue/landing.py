"""Moving the orch branches of all repositories together. The journal's intent makes this safe to repeat."""

from collections.abc import Mapping
from contextlib import suppress

from taskplane.core import events as e
from taskplane.git.command import GitError
from taskplane.merge_queue.branches import Branches
from taskplane.util.errors import UserError, describe
from taskplane.util.roots import labelled
from taskplane.worktrees.run_paths import RunPaths


class HalfLanded(UserError):
    """Some branches have moved, and could not be moved back."""


class Landing:
    def __init__(self, paths: RunPaths, intent: e.StackAccepted, tips: e.Commits) -> None:
        self._repositories, self._branch = paths.repositories, paths.names.orch_branch
        self._branches, self._intent, self._tips = Branches(paths), intent, tips
        # The task folders go last: no branch may say that a task is done while another lacks its work.
        last = paths.repo_layout.repo
        self._order = [*(repo for repo in tips if repo != last and intent.commits[repo] != tips[repo]), last]

    def run(self, works: Mapping[str, e.Commits]) -> e.StackLanded | None:
        """Move every branch. If someone else has moved one, roll back and return None."""
        intent = self._intent
        for repo in self._order:
            try:
                is_there = self._move(repo)
            except (UserError, OSError) as error:
                reason = labelled(repo, describe(error))
                self._roll_back(reason)
                raise UserError(reason) from None
            if not is_there:
                self._roll_back(labelled(repo, f"someone else has moved {self._branch}"))
                return None
        for task_id, work in works.items():
            with suppress(GitError, OSError):  # The work has landed, whatever becomes of the tidying up.
                self._branches.retire_saved(task_id, work)
        return e.StackLanded(
            task_ids=intent.task_ids, commits=intent.commits, verified=intent.verified, reason=intent.reason
        )

    def _move(self, repo: str) -> bool:
        repository, commit = self._repositories[repo], self._intent.commits[repo]
        try:
            repository.move_branch(self._branch, commit, self._tips[repo])
        except GitError:
            if (tip := self._branches.tip(repo)) == self._tips[repo]:
                raise
            return repository.contains(tip, commit)  # If so, an earlier engine moved it.
        return True

    def _roll_back(self, reason: str) -> None:
        """Check every branch in git, as an earlier engine may have got further than this one."""
        if len(self._order) == 1:
            return
        for repo in reversed(self._order):
            repository, commit = self._repositories[repo], self._intent.commits[repo]
            try:
                if repository.branch_tip(self._branch) == commit:
                    repository.move_branch(self._branch, self._tips[repo], commit)
            except (UserError, OSError) as error:
                also = labelled(repo, describe(error))
                raise HalfLanded(reason if also == reason else f"{reason}\n{also}") from None

"""A batch's orch and saved branches. Each change is safe to repeat."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from taskplane.core import events as e
from taskplane.core.actions import QueuedWork
from taskplane.core.ref_names import TASK_TRAILER
from taskplane.git.commits import REFUSED_TRAILER
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo, unqualified
from taskplane.worktrees.run_paths import RunPaths


class Branches:
    def __init__(self, paths: RunPaths) -> None:
        self._names, self._repositories = paths.names, paths.repositories

    def create(self, origins: Mapping[str, e.RepoOrigin]) -> e.BranchesMoved:
        for repo, origin in origins.items():
            if not self._repositories[repo].branch_tip(self._names.orch_branch):
                self._repositories[repo].move_branch(self._names.orch_branch, origin.staged_commit, None)
        return e.BranchesMoved(tips={repo: self.tip(repo) for repo in origins})

    def save(self, task_id: str, work: e.Commits) -> e.WorkSaved:
        branch, tips = self._names.saved_branch(task_id), dict(work)
        for repo, commit in work.items():
            repository = self._repositories[repo]
            earlier = repository.branch_tip(branch)
            if earlier and repository.contains(earlier, commit):
                tips[repo] = earlier
                continue
            if earlier and repository.trailers(REFUSED_TRAILER, f"{commit}..{earlier}"):
                # The user may land this branch, so a secret or a large file stays only under a pin.
                repository.set_own_refs({self._names.pin(task_id, f"saved-{earlier[:12]}"): earlier})
            elif earlier and not repository.contains(commit, earlier):
                # The branch only gains history: this attempt's files, with both attempts as parents.
                message = f"{task_id}: a later attempt replaces this work\n"
                tree = repository.tree_of(commit)
                tips[repo] = repository.commit_tree(tree, [commit, earlier], message, sign=False)
            repository.move_branch(branch, tips[repo], earlier)
        return e.WorkSaved(task_id=task_id, branch=branch, work=work, tips=tips)

    def with_added_commits(self, queued: QueuedWork) -> QueuedWork:
        """Include what the operator has committed to the work's saved branch."""
        if not (saved := queued.saved):
            return queued
        tips = {repo: self._repositories[repo].branch_tip(saved.branch) for repo in queued.work}
        added = {repo: tip for repo, tip in tips.items() if tip and tip != saved.tips[repo]}
        return replace(queued, work=queued.work | added)

    def tasks_that_changed(self, work: e.Commits, tips: e.Commits, files: Sequence[str]) -> list[str]:
        """Return the tasks that changed `files` since `work` began, the latest first."""
        found = []
        for repo, commit in work.items():
            if own := unqualified(repo, files):
                found += self._repositories[repo].trailers(TASK_TRAILER, f"{commit}..{tips[repo]}", own)
        return list(dict.fromkeys(found))

    def tip(self, repo: str) -> str:
        branch = self._names.orch_branch
        if tip := self._repositories[repo].branch_tip(branch):
            return tip
        raise UserError(f"the branch {branch}{in_repo(repo)} is gone", hint="run `taskplane orch-repair`")

    def retire_saved(self, task_id: str, repos: Iterable[str]) -> None:
        """Replace a saved branch with a pin. Git is asked, as a killed engine may not have journaled it."""
        branch, pin = self._names.saved_branch(task_id), self._names.pin(task_id, "saved")
        for repository in (self._repositories[repo] for repo in repos):
            if repository.may_have_branch(branch) and (tip := repository.branch_tip(branch)):
                repository.set_own_refs({pin: tip})
                repository.delete_branch(branch)

"""A batch's orch and saved branches. Each change is safe to repeat."""

from taskplane.batch import events as e
from taskplane.batch.state import TaskState
from taskplane.errors import UserError
from taskplane.git.repository import Repository
from taskplane.journal.layout import Layout
from taskplane.packets.task import Task


class Branches:
    def __init__(self, layout: Layout) -> None:
        self._names = layout.names
        self._repositories = layout.repositories

    def create(self, origins: dict[str, e.Origin]) -> e.BranchesMoved:
        for repo, origin in origins.items():
            if not self._repositories[repo].branch_tip(self._names.orch_branch):
                self._repositories[repo].move_branch(self._names.orch_branch, origin.staged_commit, None)
        return e.BranchesMoved(tips={repo: self._tip(repo) for repo in origins})

    def merge(self, state: TaskState, tips: e.Commits) -> e.Commits | e.MergeRefused:
        """The task's merge commits, made in memory; no branch moves."""
        merges = {}
        for repo, work in state.work.items():
            repository = self._repositories[repo]
            merged = repository.merge_tree(tips[repo], work)
            if merged.conflicts:
                reason = f"conflicts with {self._names.orch_branch} in {', '.join(merged.conflicts)}"
                return e.MergeRefused(task_id=state.task.id, attempt=state.attempt, reason=reason)
            merges[repo] = repository.commit_tree(merged.tree, [tips[repo], work], self._message(state))
        return merges

    def land(
        self, intent: e.MergeAccepted, tips: e.Commits, state: TaskState
    ) -> e.TaskLanded | e.BranchesMoved:
        for repo, commit in intent.commits.items():
            repository, tip = self._repositories[repo], self._tip(repo)
            if tip == tips[repo]:
                repository.move_branch(self._names.orch_branch, commit, tip)
            elif not repository.contains(tip, commit):
                return e.BranchesMoved(tips=tips | {repo: tip})
            if state.saved_branch:
                self._retire_saved(repository, state.task)
        return e.TaskLanded(
            task_id=intent.task_id, attempt=intent.attempt, commits=intent.commits, verified=intent.verified
        )

    def save(self, state: TaskState) -> e.WorkSaved:
        branch = self._names.saved_branch(state.task.id)
        for repo, work in state.work.items():
            repository = self._repositories[repo]
            earlier = repository.branch_tip(branch)
            if earlier and repository.contains(earlier, work):
                continue
            if earlier and not repository.contains(work, earlier):
                # The branch only gains history: this attempt's files, with both attempts as parents.
                message = f"{state.task.id}: attempt {state.attempt} replaces earlier work"
                work = repository.commit_tree(repository.tree_of(work), [work, earlier], message)
            repository.move_branch(branch, work, earlier)
        return e.WorkSaved(task_id=state.task.id, attempt=state.attempt, branch=branch)

    def saved_work(self, state: TaskState) -> e.Commits:
        """From the branch, as the operator may have added to it."""
        branch = self._names.saved_branch(state.task.id)
        return {
            repo: self._repositories[repo].branch_tip(branch) or work for repo, work in state.work.items()
        }

    def _tip(self, repo: str) -> str:
        if tip := self._repositories[repo].branch_tip(self._names.orch_branch):
            return tip
        raise UserError(f"the branch {self._names.orch_branch} is gone", hint="restore it from `git reflog`")

    def _message(self, state: TaskState) -> str:
        task = state.task
        # Scripts count an ID's subjects to see that it landed once.
        subject = f"Merge {task.id}: {task.title.replace(task.id, 'this task')}"
        trailers = f"Taskplane-Batch: {self._names.batch_id}\nTaskplane-Task: {task.id}"
        return f"{subject}\n\n{trailers}\nTaskplane-Attempt: {state.attempt}\n"

    def _retire_saved(self, repository: Repository, task: Task) -> None:
        branch = self._names.saved_branch(task.id)
        if tip := repository.branch_tip(branch):
            repository.set_ref(self._names.pin(task.id, "saved"), tip)
            repository.delete_branch(branch)

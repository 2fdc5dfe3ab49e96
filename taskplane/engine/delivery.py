"""Which orch branch to integrate, whether that may be done now, and closing its batch afterwards."""

from dataclasses import dataclass

from taskplane.batch.events import BatchIntegrated
from taskplane.batch.state import Batch
from taskplane.engine import client
from taskplane.engine.launch import awaiting_integration
from taskplane.errors import UserError
from taskplane.git.repository import Repository
from taskplane.journal.store import Journal
from taskplane.merging.integration import plan_integration
from taskplane.merging.staging import locate
from taskplane.settings.workspace import Workspace


@dataclass(frozen=True)
class Delivery:
    workspace: Workspace
    branch: str
    batch: Batch | None  # None for a branch that this journal did not make.

    def tasks(self, *, landed: bool) -> list[str]:
        states = self.batch.tasks.items() if self.batch else ()
        return [id for id, state in states if (state.stage == "succeeded") == landed]

    def integrate(self, *, merge: bool, force: bool) -> str:
        """Returns the branch that received the work. Every repository is checked before any moves."""
        self._check_batch()
        plans = []
        for repo, root in self.workspace.repositories().items():
            origin = self.batch.start.origins[repo] if self.batch else None
            into = self._check_target(Repository(root), None if force or not origin else origin.base_branch)
            plans.append(
                plan_integration(
                    Repository(root), self.branch, origin.staged_commit if origin else None, merge=merge
                )
            )
        for plan in plans:
            plan.apply()
        if self.batch and not self.batch.integration:
            client.send(self.workspace, self.batch.id, BatchIntegrated(into=into))
        for repository in (plan.repository for plan in plans):
            if repository.contains("HEAD", f"refs/heads/{self.branch}"):
                repository.delete_branch(self.branch)
            if self.batch:
                repository.delete_refs(repository.refs(self.batch.names.pins, merged_into="HEAD"))
        return into

    def _check_batch(self) -> None:
        if not self.batch or self.batch.integration:
            return
        if not self.batch.rest:
            runs = client.engine_pid(self.workspace)
            hint = f"run `taskplane {'orch-wait' if runs else 'orch-resume'}` or `taskplane orch-abort` first"
            raise UserError(f"batch {self.batch.id} is not finished", hint=hint)
        if not self.tasks(landed=True):
            raise UserError(
                f"no task landed on {self.branch}", hint="see `taskplane orch-status`", exit_code=1
            )

    def _check_target(self, repository: Repository, base: str | None) -> str:
        current = repository.current_branch()
        if current is None or current == self.branch:
            raise UserError(
                "no branch of yours is checked out",
                hint=f"run `git switch {base or 'BRANCH'}`, then try again",
            )
        if base and current != base:
            raise UserError(
                f"the batch began on {base}, and you are on {current}",
                hint=f"run `git switch {base}`, or pass --force to integrate into {current}",
            )
        return current


def find_delivery(workspace: Workspace, branch: str | None) -> Delivery:
    repository, _ = locate(workspace)
    with Journal.open(workspace.journal) as journal:
        batches = awaiting_integration(journal, repository)
    known = {
        batch.names.orch_branch: Delivery(workspace, batch.names.orch_branch, batch) for batch in batches
    }
    existing = repository.branches("orch/")
    if branch is None:
        useful = [
            name
            for name, each in known.items()
            if each.tasks(landed=True) or not (each.batch and each.batch.rest)
        ]
        branch = next(reversed(useful or list(known)), existing[0] if len(existing) == 1 else None)
    if branch not in existing or branch is None:
        message = f"there is no orch branch named {branch}" if branch else "no batch waits for integration"
        hint = f"name one of: {', '.join(existing)}" if existing else "see `taskplane orch-status`"
        raise UserError(message, hint=hint)
    return known.get(branch) or Delivery(workspace, branch, None)

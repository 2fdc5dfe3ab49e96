"""An orch branch on its way to the operator: whether it may go, and what is checked first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from taskplane.batch.checks import failures, judge
from taskplane.batch.events import BatchIntegrated, Commits, IntegrationDeclined, Origin
from taskplane.batch.names import Names
from taskplane.batch.state import Batch
from taskplane.errors import UserError, describe
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.repository import Repository
from taskplane.journal.layout import Layout
from taskplane.journal.store import Journal
from taskplane.merging.integration import by_hand, combine, replaceable_files
from taskplane.merging.staging import locate
from taskplane.merging.verification import Verifier
from taskplane.settings.config import Config
from taskplane.settings.workspace import Workspace
from taskplane.text import listed

Mode = Literal["fast-forward", "merge", "staged"]


@dataclass(frozen=True)
class Delivery:
    workspace: Workspace
    branch: str
    batch: Batch | None  # None for a branch that this journal did not make.
    config: Config
    tell: Callable[[str], None] = lambda _: None

    @property
    def repositories(self) -> dict[str, Repository]:
        return {id: Repository(root) for id, root in self.workspace.repositories().items()}

    @property
    def keepsake(self) -> str:
        """The ref that keeps the branch's commits until the operator's branch has them."""
        return f"{self.batch.names.pins}/result" if self.batch else f"refs/taskplane/{self.branch}"

    def origin(self, repo: str) -> Origin | None:
        return self.batch.start.origins[repo] if self.batch else None

    def base_branch(self, repo: str) -> str | None:
        return origin.base_branch if (origin := self.origin(repo)) else None

    def tasks(self, *, landed: bool) -> list[str]:
        states = self.batch.tasks.items() if self.batch else ()
        return [id for id, state in states if (state.stage == "succeeded") == landed]

    def integrate(self, mode: Mode, *, force: bool) -> BatchIntegrated:
        """Every repository is checked before any moves. The orch branch stays until `retire`."""
        heads, results, tips, repositories = {}, {}, {}, self.repositories
        for repo, repository in repositories.items():
            into = self._check_target(repository, None if force else self.base_branch(repo))
            heads[repo], tips[repo] = (
                repository.commit("HEAD"),
                repository.commit(f"refs/heads/{self.branch}"),
            )
            if mode == "fast-forward" and repository.merge_base(heads[repo], tips[repo]) not in (
                heads[repo],
                tips[repo],
            ):
                hint = "run `taskplane orch-integrate --merge`"
                raise UserError(
                    f"{into} has moved since the batch began, so it cannot fast-forward",
                    hint=hint,
                    exit_code=1,
                )
            sign = mode == "merge" and self.config.may_sign
            results[repo] = combine(
                repository, heads[repo], self.branch, self.origin(repo), self.config, sign=sign
            )
        local = self._replaceable(heads, results)
        if any(results[repo] not in (heads[repo], tips[repo]) for repo in results):
            self.verify(heads, results)
            local = self._replaceable(heads, results)  # The operator may have worked on meanwhile.
        for repo, files in local.items():
            Checkout(repositories[repo]).advance(heads[repo], results[repo], files, commit=mode != "staged")
        return BatchIntegrated(into=into)

    def retire(self) -> None:
        for repository in self.repositories.values():
            if tip := repository.branch_tip(self.branch):
                repository.set_ref(self.keepsake, tip)
                repository.delete_branch(self.branch)
            pins = self.batch.names.pins if self.batch else self.keepsake
            repository.delete_refs(repository.refs(pins, merged_into="HEAD"))

    def integrate_if_green(self) -> BatchIntegrated | IntegrationDeclined:
        """For `integration: auto`. Safe to repeat."""
        batch = self.batch
        assert batch
        repository, placement = locate(self.workspace)
        try:
            if doubtful := [id for id, state in batch.tasks.items() if not state.verified]:
                raise UserError(f"{listed(doubtful)} did not land verified")
            if failures(batch.queue.baseline):
                raise UserError("tests that failed on the base still fail")
            done = BatchIntegrated(into=self._check_target(repository, self.base_branch(placement.repo)))
            if not repository.contains("HEAD", batch.tips[placement.repo]):
                if repository.branch_tip(self.branch) != batch.tips[placement.repo]:
                    raise UserError(f"{self.branch} has moved since it was verified")
                self.integrate("fast-forward", force=False)
            self.retire()
        except (UserError, OSError) as error:
            return IntegrationDeclined(reason=describe(error))
        return done

    def verify(self, heads: Commits, results: Commits) -> None:
        """Raises if the merge has a failure that the operator's branch has not."""
        if not self.config.verify_commands:
            self.tell("The base has moved, and no check is set, so the merge is unverified.")
            return
        self.tell("The base has moved, so the merge is verified first.")
        layout = Layout(self.workspace, Names("integrate", self.branch.removeprefix("orch/")), self.config)
        _, placement = locate(self.workspace)
        verifier = Verifier(layout, placement, "integrate")
        try:
            merged = verifier.verify(results, self.config)
            before = verifier.verify(heads, self.config) if failures(merged) else ()
        finally:
            try:
                verifier.dismantle(self.config)
            except UserError as error:
                self.tell(str(error))
            layout.remove_empty_folders()
        judgement = judge(merged, before, strict=self.config.is_strict)
        if not judgement.lands:
            tail = judgement.output.splitlines()[-20:]
            raise UserError(
                "\n".join([f"merged with your branch, {judgement.reason}; nothing was changed", *tail]),
                hint=by_hand(self.branch, heads[placement.repo]),
                exit_code=1,
            )
        if judgement.kind == "unverified":
            self.tell(f"The merge is unverified: {judgement.reason}.")

    def _replaceable(self, heads: Commits, results: Commits) -> dict[str, LocalFiles]:
        given = (
            {repo: origin.staged_commit for repo, origin in self.batch.start.origins.items()}
            if self.batch
            else heads
        )
        return {
            repo: replaceable_files(repository, heads[repo], results[repo], given[repo])
            for repo, repository in self.repositories.items()
        }

    def _check_target(self, repository: Repository, base: str | None) -> str:
        current = repository.current_branch()
        if current is None or current == self.branch:
            hint = f"run `git switch {base or 'BRANCH'}`, then try again"
            raise UserError("no branch of yours is checked out", hint=hint)
        if base and current != base:
            raise UserError(
                f"the batch began on {base}, and you are on {current}",
                hint=f"run `git switch {base}`, or pass --force to integrate into {current}",
            )
        return current


def awaiting_integration(journal: Journal, repository: Repository) -> list[Batch]:
    """The batches whose orch branch is still there, oldest first."""
    branches = repository.branches("orch/")
    ids = [id for id in journal.batch_ids() if any(branch.endswith(f"-{id}") for branch in branches)]
    return [batch for batch in map(journal.batch, ids) if batch.names.orch_branch in branches]


def find_branch(workspace: Workspace, branch: str | None) -> tuple[str, Batch | None]:
    """By default, that of the latest batch that has or may get something to integrate."""
    repository, _ = locate(workspace)
    with Journal.open(workspace.journal) as journal:
        batches = {batch.names.orch_branch: batch for batch in awaiting_integration(journal, repository)}
    existing = repository.branches("orch/")
    if branch is None:
        useful = [
            name
            for name, batch in batches.items()
            if not batch.rest or "succeeded" in batch.statuses().values()
        ]
        branch = next(reversed(useful or list(batches)), existing[0] if len(existing) == 1 else None)
    if branch is None or branch not in existing:
        message = f"there is no orch branch named {branch}" if branch else "no batch waits for integration"
        raise UserError(
            message, hint=f"name one of: {', '.join(existing)}" if existing else "see `taskplane orch-status`"
        )
    return branch, batches.get(branch)

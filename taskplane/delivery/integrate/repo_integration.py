"""One repository's share of an orch branch, on its way into the operator's branch there."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from taskplane.base_branch.dropped_commits import DroppedCommits
from taskplane.base_branch.merge_preview import combine, replaceable_files
from taskplane.base_branch.rebase import Rebase, plan_rebase
from taskplane.core.events import RepoOrigin
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError, describe, with_details
from taskplane.util.roots import in_repo, shown_id
from taskplane.util.text import counted, listed, merge_by_hand

Found = TypeVar("Found")


@dataclass(frozen=True)
class RepoIntegration:
    repo: str
    repository: Repository
    branch: str
    tip: str
    origin: RepoOrigin | None  # None for a branch that this journal did not make.
    dropped: DroppedCommits

    @property
    def base_branch(self) -> str | None:
        return self.origin.base_branch if self.origin else None

    def target(self, *, force: bool) -> str:
        """The branch that is checked out, if it may take the work."""
        current, base = self.repository.current_branch(), None if force else self.base_branch
        if current is None or current == self.branch:
            switch = f"run `git switch {base}`" if base else "`git switch` to the branch that is to take it"
            hint = f"{switch}, then try again"
            raise UserError("no branch of yours is checked out", hint=hint)
        if base and current != base:
            raise UserError(
                f"the batch began on {base}, and you are on {current}",
                hint=f"run `git switch {base}`, or pass --force to integrate into {current}",
            )
        return current

    def merged_with(self, head: str, config: Config, *, sign: bool) -> "RepoMerge":
        """One of the two if it has the other, else a commit that no ref has yet."""
        repository, tip = self.repository, self.tip
        if rebase := plan_rebase(self.dropped, head):
            tree = self._combined(rebase.bridge, config)
            return RepoMerge(self, head, rebase.copy(tree, config, sign=sign), rebase)
        if not (fork := repository.fork(head, tip)):
            raise UserError(
                f"{self.branch} shares no history with your branch; nothing was changed",
                hint="switch to the branch that the batch began on, or cherry-pick its commits",
                exit_code=1,
            )
        if fork in (head, tip):
            return RepoMerge(self, head, tip if fork == head else head)
        tree, message = self._combined(head, config), f"Merge {self.branch}\n"
        return RepoMerge(self, head, repository.commit_tree(tree, [head, tip], message, sign=sign))

    def _combined(self, other: str, config: Config) -> str:
        merged = combine(self.repository, other, self.tip, config)
        if merged.conflicts:
            raise IntegrationConflict(self, other, merged.conflicts)
        return merged.tree

    def has_files(self, commit: str, other: str) -> bool:
        """Whether both commits have the same files. Git may have collected the `other`."""
        repository = self.repository
        if commit == other:
            return True
        return bool(repository.resolve(other)) and repository.tree_of(commit) == repository.tree_of(other)

    def check_unmoved(self) -> None:
        if self.repository.branch_tip(self.branch) not in (self.tip, None):
            raise UserError(
                f"{self.branch} moved meanwhile; nothing was changed",
                hint="run the command again, which checks the new commits too",
                exit_code=1,
            )

    def by_hand(self, other: str) -> str:
        start = str(self.repository.root) if shown_id(self.repo) else ""
        again = f"orch-integrate {self.branch}" + (" --merge" if self.dropped.commits else "")
        commands = merge_by_hand("../resolve", self.branch, other[:12], again, start)
        return f"merge and mend it by hand:\n{commands}"

    def local_files(self, head: str, result: str) -> LocalFiles:
        Checkout(self.repository).check_idle()
        staged = self.origin and self.repository.resolve(self.origin.staged_commit)
        return replaceable_files(self.repository, head, result, staged or head)


@dataclass(frozen=True)
class RepoMerge:
    """A shipment together with the operator's commit `head`."""

    shipment: RepoIntegration
    head: str
    result: str
    rebase: Rebase | None = None  # If the base was rewritten, so that the result has copies of the commits.

    def how_to_fix(self) -> str:
        shipment = self.shipment
        if self.result != shipment.tip:
            return shipment.by_hand(self.rebase.bridge if self.rebase else self.head)
        git = ["git", "-C", str(shipment.repository.root)] if shown_id(shipment.repo) else ["git"]
        add = shlex.join([*git, "worktree", "add", "../fix", shipment.branch])
        return f"commit a fix or a revert on that branch (`{add}`), then run the command again"

    def rebase_note(self) -> str | None:
        if not self.rebase or self.result == self.head:
            return None
        dropped = self.shipment.dropped
        count = counted(len(dropped.commits), "dropped commit")
        return (
            f"{listed(list(dropped.rewritten))}{in_repo(self.shipment.repo)} was rewritten, so the work is "
            f"copied onto it without the {count}."
        )


class IntegrationConflict(UserError):
    def __init__(self, shipment: RepoIntegration, other: str, files: tuple[str, ...]) -> None:
        self.files = ", ".join(files)
        super().__init__(
            f"{shipment.branch} conflicts with your branch in {self.files}; nothing was changed",
            hint=shipment.by_hand(other),
            exit_code=1,
        )


def for_each(
    shipments: Sequence[RepoIntegration], look: Callable[[RepoIntegration], Found]
) -> dict[str, Found]:
    """By repository. If any is at fault, one error says how each of them stands."""
    found, errors = dict[str, Found](), dict[str, UserError]()
    for each in shipments:
        try:
            found[each.repo] = look(each)
        except UserError as error:
            if not shown_id(each.repo):
                raise
            errors[each.repo] = error
    if errors:
        lines = (
            f"{each.repo}: {describe(errors[each.repo]) if each.repo in errors else 'ready'}"
            for each in shipments
        )
        message = with_details("not every repository is ready, so none was changed", lines)
        raise UserError(message, exit_code=max(error.exit_code for error in errors.values()))
    return found

"""Merging one repository's part of an orch branch into the operator's branch in that repository."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from taskplane.base_branch.dropped_commits import DroppedCommits
from taskplane.base_branch.merge_preview import preview_merge, replaceable_files
from taskplane.base_branch.rebase import Rebase, plan_rebase
from taskplane.core.events import RepoOrigin
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.backlog.committed import added_ignored_records
from taskplane.util.errors import UserError, describe, with_details
from taskplane.util.roots import in_repo, shown_id
from taskplane.util.text import counted, listed, merge_by_hand

_Result = TypeVar("_Result")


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
        """Return the branch that is checked out. Raise if the work may not go into it."""
        current, base = self.repository.current_branch(), None if force else self.base_branch
        if current is None or current == self.branch:
            switch = f"run `git switch {base}`" if base else "`git switch` to the branch that is to take it"
            raise UserError("no branch of yours is checked out", hint=f"{switch}, then try again")
        if base and current != base:
            hint = f"run `git switch {base}`, or pass --force to integrate into {current}"
            raise UserError(f"the batch began on {base}, and you are on {current}", hint=hint)
        return current

    def merged_with(self, head: str, config: Config, *, sign: bool) -> "RepoMerge":
        """Merge the tip with `head`, by fast-forward or else in a new commit. No ref moves."""
        repository, tip = self.repository, self.tip
        if rebase := plan_rebase(self.dropped, head):
            tree = self._merged_tree(rebase.bridge, config)
            return RepoMerge(self, head, rebase.copy(tree, config, sign=sign), rebase)
        if not (fork := repository.find_merge_base(head, tip)):
            message = f"{self.branch} shares no history with your branch; nothing was changed"
            hint = "switch to the branch that the batch began on, or cherry-pick its commits"
            raise UserError(message, hint=hint, exit_code=1)
        if fork in (head, tip):
            return RepoMerge(self, head, tip if fork == head else head)
        tree, message = self._merged_tree(head, config), f"Merge {self.branch}\n"
        return RepoMerge(self, head, repository.commit_tree(tree, [head, tip], message, sign=sign))

    def _merged_tree(self, other: str, config: Config) -> str:
        merged = preview_merge(self.repository, other, self.tip, config)
        if merged.conflicts:
            raise IntegrationConflict(self, other, merged.conflicts)
        return merged.tree

    def has_ignored_records(self, head: str) -> bool:
        return bool(added_ignored_records(self.repository, head, self.tip))

    def same_files(self, commit: str, other: str) -> bool:
        """Whether both commits have the same files. Git may have garbage-collected `other`."""
        repository = self.repository
        if commit == other:
            return True
        return bool(repository.resolve(other)) and repository.tree_of(commit) == repository.tree_of(other)

    def check_unmoved(self) -> None:
        if self.repository.branch_tip(self.branch) not in (self.tip, None):
            hint = "run the command again, which checks the new commits too"
            raise UserError(f"{self.branch} moved meanwhile; nothing was changed", hint=hint, exit_code=1)

    def manual_merge_hint(self, other: str) -> str:
        start = str(self.repository.root) if shown_id(self.repo) else ""
        again = f"orch-integrate {self.branch}" + (" --merge" if self.dropped.commits else "")
        commands = merge_by_hand("../resolve", self.branch, other[:12], again, start)
        return f"merge and fix it by hand:\n{commands}"

    def local_files(self, head: str, result: str) -> LocalFiles:
        Checkout(self.repository).check_idle()
        staged = self.repository.resolve(self.origin.staged_commit) if self.origin else None
        return replaceable_files(self.repository, head, result, staged or head, self.tip)


@dataclass(frozen=True)
class RepoMerge:
    """The result of merging a repository's orch branch with the operator's commit `head`."""

    part: RepoIntegration
    head: str
    result: str
    rebase: Rebase | None = None  # Set if the base was rewritten, so the result has copies of the commits.

    def how_to_fix(self) -> str:
        part = self.part
        if self.result != part.tip:
            return part.manual_merge_hint(self.rebase.bridge if self.rebase else self.head)
        git = ["git", "-C", str(part.repository.root)] if shown_id(part.repo) else ["git"]
        add = shlex.join([*git, "worktree", "add", "../fix", part.branch])
        return f"commit a fix or a revert on that branch (`{add}`), then run the command again"

    def rebase_note(self) -> str | None:
        if not self.rebase or self.result == self.head:
            return None
        dropped = self.part.dropped
        count = counted(len(dropped.commits), "dropped commit")
        return (
            f"{listed(list(dropped.rewritten))}{in_repo(self.part.repo)} was rewritten, so the work is "
            f"copied onto it without the {count}."
        )


class IntegrationConflict(UserError):
    def __init__(self, part: RepoIntegration, other: str, files: tuple[str, ...]) -> None:
        self.files = files
        super().__init__(
            f"{part.branch} conflicts with your branch in {', '.join(files)}; nothing was changed",
            hint=part.manual_merge_hint(other),
            exit_code=1,
        )


def map_repos(
    parts: Sequence[RepoIntegration], action: Callable[[RepoIntegration], _Result]
) -> dict[str, _Result]:
    """Return the action's result by repository. If any fails, raise one error with the state of each."""
    results, errors = dict[str, _Result](), dict[str, UserError]()
    for part in parts:
        try:
            results[part.repo] = action(part)
        except UserError as error:
            if not shown_id(part.repo):
                raise
            errors[part.repo] = error
    if errors:
        repos = (part.repo for part in parts)
        lines = (f"{repo}: {describe(errors[repo]) if repo in errors else 'ready'}" for repo in repos)
        message = with_details("not every repository is ready, so none was changed", lines)
        raise UserError(message, exit_code=max(error.exit_code for error in errors.values()))
    return results

"""Bringing an orch branch into the operator's branch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from taskplane.errors import UserError
from taskplane.git.checkout import Checkout
from taskplane.git.repository import Repository


@dataclass(frozen=True)
class Integration:
    """Checked, and ready to apply."""

    repository: Repository
    commit: str
    replaced: Sequence[str]  # Local task files, whose content the batch already holds.

    def apply(self) -> None:
        Checkout(self.repository).fast_forward(self.commit, self.replaced)


def plan_integration(repository: Repository, branch: str, staged: str | None, *, merge: bool) -> Integration:
    head, tip = repository.resolve("HEAD"), repository.branch_tip(branch)
    assert head and tip
    if repository.contains(head, tip):
        return Integration(repository, head, ())
    result = tip if repository.contains(tip, head) else _merge(repository, branch, head, tip, merge)
    return Integration(repository, result, _replaceable(repository, head, result, staged))


def _merge(repository: Repository, branch: str, head: str, tip: str, allowed: bool) -> str:
    if not allowed:
        raise UserError(
            f"{repository.current_branch()} has moved since the batch began, so it cannot fast-forward",
            hint="run `taskplane orch-integrate --merge`",
            exit_code=1,
        )
    merged = repository.merge_tree(head, tip)
    if merged.conflicts:
        raise UserError(
            f"{branch} conflicts with your branch in {', '.join(merged.conflicts)}; nothing was changed",
            hint=f"run `git merge {branch}`, resolve and commit, then `taskplane orch-integrate`",
            exit_code=1,
        )
    return repository.commit_tree(merged.tree, [head, tip], f"Merge {branch}\n")


def _replaceable(repository: Repository, head: str, result: str, staged: str | None) -> list[str]:
    """The local changes in the way, provided that each is what the batch was given or what it brings."""
    checkout = Checkout(repository)
    before, after, index = repository.blobs(head), repository.blobs(result), checkout.index_blobs()
    given = repository.blobs(staged) if staged else before
    edited = checkout.edited_paths()
    incoming = repository.changed_paths(head, result)
    in_the_way = [
        path for path in incoming if path in edited or (path not in before and checkout.exists(path))
    ]
    # A folder of tracked files that becomes a file is git's to judge.
    tracked_folders = {
        str(folder) for path in incoming if path in before for folder in PurePosixPath(path).parents
    }
    in_the_way = [path for path in in_the_way if path not in tracked_folders]
    on_disk = checkout.disk_blobs(in_the_way)

    def is_known(path: str) -> bool:
        known = {before.get(path), given.get(path), after.get(path)}
        disk = on_disk.get(path, "not a plain file") if checkout.exists(path) else None
        return disk in known and index.get(path) in known

    if changed := [path for path in in_the_way if not is_known(path)]:
        raise UserError(
            f"integrating would overwrite your changes to {', '.join(changed)}; nothing was changed",
            hint="commit or move them, then run `taskplane orch-integrate` again",
            exit_code=1,
        )
    return in_the_way

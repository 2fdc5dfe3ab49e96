"""What integrating an orch branch would give, and what of the operator's is in its way."""

from pathlib import PurePosixPath

from taskplane.batch.events import Origin
from taskplane.errors import UserError
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.repository import Repository
from taskplane.settings.config import Config


def combine(repository: Repository, head: str, tip: str, origin: Origin | None, config: Config) -> MergedTree:
    ours = _with_staged(repository, head, origin) if origin else head
    return merge_trees(repository.root, ours, tip, config.orchestrator.merge.union_files)


def _with_staged(repository: Repository, head: str, origin: Origin) -> str:
    """`head` as a descendant of the staged task files, which the operator may have committed since.

    Otherwise both sides would seem to have added those files, and every change to one would conflict.
    """
    staged = set(repository.changed_paths(origin.base_commit, origin.staged_commit))
    if (
        not staged
        or (merged := merge_trees(repository.root, head, origin.staged_commit, (), staged)).conflicts
    ):
        return head
    return repository.commit_tree(merged.tree, [head, origin.staged_commit], "Scratch\n", sign=False)


def replaceable_files(repository: Repository, head: str, result: str, staged: str) -> LocalFiles:
    """The local changes in the way, provided that each is what the batch was given or what it brings."""
    checkout = Checkout(repository)
    before, after, index = repository.blobs(head), repository.blobs(result), checkout.index_blobs()
    given = repository.blobs(staged)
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

    unknown = [path for path in in_the_way if not is_known(path)]
    # The batch only carried these, so the operator's newer version stays.
    carried = {path for path in on_disk if path in after and after[path] == given.get(path)}
    newer = [p for p in unknown if p in carried and index.get(p) in (before.get(p), after[p], on_disk[p])]
    if changed := [path for path in unknown if path not in newer]:
        raise UserError(
            f"integrating would overwrite your changes to {', '.join(changed)}; nothing was changed",
            hint="commit or move them, then run `taskplane orch-integrate` again",
            exit_code=1,
        )
    return LocalFiles(in_the_way, newer)

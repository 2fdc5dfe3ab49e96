"""What integrating an orch branch would give, and what of the operator's is in its way."""

from collections.abc import Container, Sequence
from pathlib import PurePosixPath

from taskplane.base_branch.content_overlap import Overlap
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.edits import tree_after
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.backlog.committed import staged_edits, staging_commits
from taskplane.util.errors import UserError


def combine(repository: Repository, head: str, tip: str, config: Config) -> MergedTree:
    ours = with_staged(repository, head, tip, sign=False)
    return _merge(repository, ours, tip, config.orchestrator.merge.union_files)


def with_staged(repository: Repository, head: str, tip: str, *, sign: bool) -> str:
    """`head` as a descendant of the task files staged below `tip`. The operator may have committed them too.

    Otherwise both sides would seem to have added those files, and every change to one would conflict.
    """
    for staged in staging_commits(repository, f"{head}..{tip}"):
        merged = _merge(repository, head, staged, (), {*repository.changed_paths(f"{staged}^", staged)})
        if not merged.conflicts:
            message = "Join the batch's task folders\n"
            head = repository.commit_tree(merged.tree, [head, staged], message, sign=sign)
    return head


def _merge(
    repository: Repository, ours: str, theirs: str, union_files: Sequence[str], keep_ours: Container[str] = ()
) -> MergedTree:
    """What `ours` has had of `theirs` by a squash or a rebase counts as their common past."""
    merged = merge_trees(repository.root, ours, theirs)
    fork = repository.merge_base(ours, theirs)
    overlap = Overlap(repository, ours, theirs, fork)
    if shared := list(filter(None, map(overlap.last_shared, {*merged.conflicts, *overlap.archived()}))):
        # Before git 2.40, a merge can be given its base only as the parent of both sides.
        past = repository.commit_tree(tree_after(repository, fork, shared), [], "Scratch\n", sign=False)
        ours, theirs = (
            repository.commit_tree(repository.tree_of(side), [past], "Scratch\n", sign=False)
            for side in (ours, theirs)
        )
    elif not merged.conflicts:
        return merged
    return merge_trees(repository.root, ours, theirs, union_files, keep_ours)


def replaceable_files(repository: Repository, head: str, result: str, staged: str) -> LocalFiles:
    """The local changes in the way, provided that each is what the batch was given or what it brings."""
    checkout = Checkout(repository)
    before, after, index = repository.blobs(head), repository.blobs(result), checkout.index_blobs()
    given = {path: {blob} for path, blob in repository.blobs(staged).items()}
    for path, edits in staged_edits(repository, f"{head}..{result}").items():  # Also the batches below.
        given.setdefault(path, set()).update(edit.after.object_id for edit in edits)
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
        known = {before.get(path), after.get(path), *given.get(path, [None])}
        disk = on_disk.get(path, "not a plain file") if checkout.exists(path) else None
        return disk in known and index.get(path) in known

    unknown = [path for path in in_the_way if not is_known(path)]
    # The batch only carried these, so the operator's newer version stays.
    carried = {path for path in on_disk if path in after and after[path] in given.get(path, ())}
    newer = [p for p in unknown if p in carried and index.get(p) in (before.get(p), after[p], on_disk[p])]
    if changed := [path for path in unknown if path not in newer]:
        raise UserError(
            f"integrating would overwrite your changes to {', '.join(changed)}; nothing was changed",
            hint="commit or move them, then run `taskplane orch-integrate` again",
            exit_code=1,
        )
    return LocalFiles(in_the_way, newer)

"""Computing the merge of an orch branch without a checkout, and finding the local changes in its way."""

from collections.abc import Container, Sequence
from pathlib import PurePosixPath

from taskplane.base_branch.content_overlap import Overlap
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.edits import tree_after
from taskplane.git.index import read_index
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.backlog.committed import staged_edits, staging_commits
from taskplane.util.errors import UserError


def preview_merge(repository: Repository, head: str, tip: str, config: Config) -> MergedTree:
    ours = join_staging_commits(repository, head, tip, sign=False)
    return _merge(repository, ours, tip, config.orchestrator.merge.union_files)


def join_staging_commits(repository: Repository, head: str, tip: str, *, sign: bool) -> str:
    """Return `head` as a descendant of the commits that staged task files below `tip`.

    The operator may have committed the same files. Both sides would then seem to have added them, and every
    change to one would conflict.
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
    """Merge two commits. What `ours` got of `theirs` by a squash or a rebase counts as their merge base."""
    merged = merge_trees(repository.root, ours, theirs)
    fork = repository.merge_base(ours, theirs)
    overlap = Overlap(repository, ours, theirs, fork)
    if shared := list(filter(None, map(overlap.last_shared, {*merged.conflicts, *overlap.archived()}))):
        # Before git 2.40, a merge can be given its base only as the parent of both sides.
        base = repository.commit_tree(tree_after(repository, fork, shared), [], "Scratch\n", sign=False)
        ours, theirs = (
            repository.commit_tree(repository.tree_of(side), [base], "Scratch\n", sign=False)
            for side in (ours, theirs)
        )
    elif not merged.conflicts:
        return merged
    return merge_trees(repository.root, ours, theirs, union_files, keep_ours)


def replaceable_files(repository: Repository, head: str, result: str, staged: str, tip: str) -> LocalFiles:
    """Return the local changes in the way. Raise unless each matches what the batch was given or brings."""
    checkout = Checkout(repository)
    before, after = repository.blobs(head), repository.blobs(result)
    index = {entry.path: entry.object_id for entry in read_index(repository.root)}
    given = {path: {blob} for path, blob in repository.blobs(staged).items()}
    for path, edits in staged_edits(repository, f"{head}..{tip}").items():  # Earlier batches count too.
        given.setdefault(path, set()).update(edit.after.object_id for edit in edits)
    edited = checkout.edited_paths()
    incoming = repository.changed_paths(head, result)
    # Git decides about a folder of tracked files that becomes a file.
    tracked = (PurePosixPath(path) for path in incoming if path in before)
    tracked_folders = {str(folder) for path in tracked for folder in path.parents}
    files = (path for path in incoming if path not in tracked_folders)
    in_the_way = [path for path in files if path in edited or (path not in before and checkout.exists(path))]
    on_disk = checkout.disk_blobs(in_the_way)

    def is_known(path: str) -> bool:
        known = {before.get(path), after.get(path), *given.get(path, [None])}
        disk = on_disk.get(path, "not a plain file") if checkout.exists(path) else None
        return disk in known and index.get(path) in known

    unknown = [path for path in in_the_way if not is_known(path)]
    # The batch did not change these files, so the operator's newer version stays.
    untouched = {path for path in on_disk if path in after and after[path] in given.get(path, ())}
    candidates = (path for path in unknown if path in untouched)
    newer = [path for path in candidates if index.get(path) in (before.get(path), after[path], on_disk[path])]
    if changed := [path for path in unknown if path not in newer]:
        message = f"integrating would overwrite your changes to {', '.join(changed)}; nothing was changed"
        hint = "commit or move them, then run `taskplane orch-integrate` again"
        raise UserError(message, hint=hint, exit_code=1)
    return LocalFiles(in_the_way, newer)

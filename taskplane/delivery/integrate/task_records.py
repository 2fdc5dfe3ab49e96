"""Writing the records of git-ignored tasks to the checkout, as no commit brings them."""

import posixpath

from taskplane.git.checkout import Checkout
from taskplane.git.diffs import file_at
from taskplane.git.repository import Repository
from taskplane.tasks.backlog.committed import added_ignored_records, staged_edits
from taskplane.tasks.task import DONE_FILE
from taskplane.util.files import write_anew


def write_task_records(repository: Repository, head: str, tip: str) -> list[str]:
    """Write what the batch has changed in them. Return the files that stay, as the user has edited them."""
    # No task may look done before its other records are there.
    records = sorted(added_ignored_records(repository, head, tip), key=lambda path: path.endswith(DONE_FILE))
    if not records:
        return []
    checkout, final, staged = (
        Checkout(repository),
        repository.blobs(tip),
        staged_edits(repository, f"{head}..{tip}"),
    )
    on_disk, kept = checkout.disk_blobs(records), []
    removed = tuple(
        f"{posixpath.dirname(path)}/" for path in staged if not checkout.exists(posixpath.dirname(path))
    )
    for path in records:
        given = {edit.after.object_id for edit in staged.get(path, ())}
        if final[path] in {*given, on_disk.get(path)} or path.startswith(removed):
            continue
        if checkout.exists(path) and on_disk.get(path) not in given:
            kept.append(path)
        elif (content := file_at(repository, tip, path)) is not None:
            (repository.root / path).parent.mkdir(parents=True, exist_ok=True)
            write_anew(repository.root / path, content)
    return kept

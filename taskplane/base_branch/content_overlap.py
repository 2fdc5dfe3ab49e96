"""Comparing an orch branch with another commit by content, since a squash or a rebase leaves no ancestry."""

import os
import posixpath
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse

from taskplane.core.ref_names import REJECTED_TRAILER, SYNC_TRAILER, TASK_TRAILER
from taskplane.git.edits import FileEdit, FileVersion, VersionComparer, edits_between, edits_in
from taskplane.git.repository import Repository
from taskplane.tasks.backlog.committed import (
    done_folders,
    ignored_records,
    is_staging_edit,
    staged_edits,
    without_archive,
)
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE

_QUEUE_TRAILER = re.compile(rf"^({TASK_TRAILER}|{REJECTED_TRAILER}|{SYNC_TRAILER}): ", re.MULTILINE)


def has_work(repository: Repository, base: str, tip: str) -> bool:
    """Whether all the work of `tip` has reached `base`, even if it has changed since. In doubt, False."""
    fork = repository.find_merge_base(base, tip)
    return fork is not None and (fork == tip or Overlap(repository, base, tip, fork).is_complete())


class Overlap:
    def __init__(self, repository: Repository, base: str, tip: str, fork: str) -> None:
        self._repository, self._base, self._tip, self._fork = repository, base, tip, fork
        self._holds = VersionComparer(repository).contains_change
        self._branch_edits = edits_between(repository, fork, tip)
        self._base_edits = edits_between(repository, fork, base)

    def is_complete(self) -> bool:
        delivered = (path for path in self._branch_edits if path not in self._ignored_records)
        work = [path for path in delivered if not self._is_untouched_task_file(path)]
        if work and {*work}.isdisjoint([*self._base_edits, *map(without_archive, self._base_edits)]):
            return False  # The work never reached the base, or all of it was reverted there.
        if not all(path in self._base_versions for path in work) or self._is_reopened():
            return False
        history = edits_in(self._repository, f"{self._fork}..{self._tip}", "--first-parent")
        if not all(self._has_change(self._branch_edits[path], history.get(path, [])) for path in work):
            return False
        undone = (edits for path, edits in history.items() if path not in self._branch_edits)
        return not any(map(self._keeps_undone_change, undone))

    def last_shared(self, path: str) -> FileEdit | None:
        """Return the branch's latest edit of a file that the base has had too, with the earlier edits."""
        if path not in self._branch_edits:
            return None
        start, versions = self._branch_edits[path].before, self._base_versions.get(path, [])
        for edit in reversed(self._branch_history.get(path, [])):
            if edit.after != start and any(self._holds(version, start, edit.after) for version in versions):
                return edit
        return None

    def archived(self) -> set[str]:
        """Return the branch's files that the base has moved to an archive."""
        moved = (path for path, edit in self._base_edits.items() if edit.after.exists)
        originals = {without_archive(path) for path in moved if without_archive(path) != path}
        return originals & self._branch_edits.keys()

    @cached_property
    def _ignored_records(self) -> set[str]:
        added = [path for path, edit in self._branch_edits.items() if not edit.before.exists]
        return ignored_records(self._repository, added) - self._base_edits.keys()

    @cached_property
    def _branch_history(self) -> dict[str, list[FileEdit]]:
        return edits_in(self._repository, f"{self._fork}..{self._tip}")

    @cached_property
    def _staged_edits(self) -> dict[str, list[FileEdit]]:
        return staged_edits(self._repository, f"{self._fork}..{self._tip}")

    @cached_property
    def _base_versions(self) -> dict[str, list[FileVersion]]:
        """The versions that each file has had in the base since the fork, oldest first."""
        found: dict[str, list[FileVersion]] = {}
        for path, edits in edits_in(self._repository, f"{self._fork}..{self._base}").items():
            for name in {path, without_archive(path)}:
                found.setdefault(name, []).extend(edit.after for edit in edits)
        return found

    def _is_untouched_task_file(self, path: str) -> bool:
        """Whether this is a staged task file that no task changed, and that the operator still has."""
        version = self._branch_edits[path].after
        is_staged = any(edit.after == version for edit in self._staged_edits.get(path, ()))
        return is_staged and os.path.lexists(self._repository.root / path) == version.exists

    def _is_reopened(self) -> bool:
        """Whether a task that the branch finished is pending in the base, as after a revert."""
        added = (posixpath.split(path) for path, edit in self._branch_edits.items() if edit.after.exists)
        folders = {folder for folder, name in added if name == DONE_FILE}
        folders -= {*map(posixpath.dirname, self._ignored_records)}
        files = self._repository.blobs(self._base)
        lacking = folders - done_folders(self._repository, self._base)
        return any(f"{folder}/{PROMPT_FILE}" in files for folder in lacking)

    def _has_change(self, change: FileEdit, edits: Sequence[FileEdit]) -> bool:
        versions = self._base_versions[change.path]
        if change.after in versions:
            return True
        # Seen from the fork alone, a commit that takes a part of the work back would be invisible.
        starts = {change.before, *(edit.before for edit in edits)}
        anywhere = all(map(_is_by_taskplane, edits))
        for version in versions:
            if all(self._holds(version, start, change.after, anywhere=anywhere) for start in starts):
                return True
        return self._has_each_edit(edits, [change.before, *versions])

    def _has_each_edit(self, edits: Sequence[FileEdit], versions: Sequence[FileVersion]) -> bool:
        """Whether some version has each edit. Only the operator's edits must come in their order."""
        reached = 0
        for edit in filterfalse(is_staging_edit, edits):
            anywhere = _is_by_taskplane(edit)
            for index in range(0 if anywhere else reached, len(versions)):
                if self._holds(versions[index], edit.before, edit.after, anywhere=anywhere):
                    reached = max(reached, index)
                    break
            else:
                return False
        return bool(edits)

    def _keeps_undone_change(self, edits: Sequence[FileEdit]) -> bool:
        """Whether the base has kept a change that the branch made, and then took back."""
        path = edits[0].path
        # A rejected task may have been done again, to the letter. Only its `.DONE` tells the two apart.
        if all(map(_is_by_taskplane, edits)) and posixpath.basename(path) != DONE_FILE:
            return False
        if not (now := self._base_edits.get(path)):
            return False
        return any(
            edit.after != now.before and self._holds(now.after, now.before, edit.after) for edit in edits
        )


def _is_by_taskplane(edit: FileEdit) -> bool:
    """Whether Taskplane made the edit. Only an exact match counts for an edit of the operator's."""
    return is_staging_edit(edit) or bool(_QUEUE_TRAILER.search(edit.message))

"""How much of an orch branch another commit has, by content: a squash or a rebase leaves no ancestry."""

import os
import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from taskplane.git.edits import Contents, Edit, Version, edits_between, edits_in
from taskplane.git.repository import Repository
from taskplane.tasks.backlog.committed import done_folders, is_staging, staged_edits, unarchived
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE

_OF_THE_QUEUE = re.compile(r"^Taskplane-(Task|Rejected|Sync): ", re.MULTILINE)


def has_work(repository: Repository, base: str, tip: str) -> bool:
    """Whether all that `tip` brings has reached `base`, whatever became of it there. In doubt, no."""
    fork = repository.fork(base, tip)
    return fork is not None and (fork == tip or Overlap(repository, base, tip, fork).is_whole())


class Overlap:
    def __init__(self, repository: Repository, base: str, tip: str, fork: str) -> None:
        self._repository, self._base, self._tip, self._fork = repository, base, tip, fork
        self._holds = Contents(repository).holds
        self._brought = edits_between(repository, fork, tip)
        self._current = edits_between(repository, fork, base)

    def is_whole(self) -> bool:
        work = [path for path in self._brought if not self._is_only_carried(path)]
        if work and {*work}.isdisjoint([*self._current, *map(unarchived, self._current)]):
            return False  # It never came, or all of it was reverted.
        if not all(path in self._versions for path in work) or self._is_reopened():
            return False
        line = edits_in(self._repository, f"{self._fork}..{self._tip}", "--first-parent")
        return all(self._has_change(self._brought[path], line.get(path, [])) for path in work) and not any(
            self._lacks_undoing(edits) for path, edits in line.items() if path not in self._brought
        )

    def last_shared(self, path: str) -> Edit | None:
        """The branch's latest edit of a file up to which the base has had it."""
        edits, versions = self._history.get(path, []), self._versions.get(path, [])
        for edit in reversed(edits) if path in self._brought else ():
            start = self._brought[path].before
            if edit.after != start and any(self._holds(each, start, edit.after) for each in versions):
                return edit
        return None

    def archived(self) -> set[str]:
        """The branch's files that the base has in an archive instead."""
        moved = (path for path, edit in self._current.items() if edit.after.exists)
        return {unarchived(path) for path in moved if unarchived(path) != path} & self._brought.keys()

    @cached_property
    def _history(self) -> dict[str, list[Edit]]:
        return edits_in(self._repository, f"{self._fork}..{self._tip}")

    @cached_property
    def _given(self) -> dict[str, list[Edit]]:
        return staged_edits(self._repository, f"{self._fork}..{self._tip}")

    @cached_property
    def _versions(self) -> dict[str, list[Version]]:
        """Those that each file has had in the base since the fork, oldest first."""
        found: dict[str, list[Version]] = {}
        for path, edits in edits_in(self._repository, f"{self._fork}..{self._base}").items():
            for name in {path, unarchived(path)}:
                found.setdefault(name, []).extend(edit.after for edit in edits)
        return found

    def _is_only_carried(self, path: str) -> bool:
        """A task file that no task changed, and that the operator still has."""
        version = self._brought[path].after
        is_given = any(edit.after == version for edit in self._given.get(path, ()))
        return is_given and os.path.lexists(self._repository.root / path) == version.exists

    def _is_reopened(self) -> bool:
        """Whether a task that the branch finished is pending in the base, as after a revert."""
        marks = (posixpath.split(path) for path, edit in self._brought.items() if edit.after.exists)
        folders = {folder for folder, name in marks if name == DONE_FILE}
        files = self._repository.blobs(self._base)
        lacking = folders - done_folders(self._repository, self._base)
        return any(f"{folder}/{PROMPT_FILE}" in files for folder in lacking)

    def _has_change(self, change: Edit, edits: Sequence[Edit]) -> bool:
        versions = self._versions[change.path]
        if change.after in versions:
            return True
        # Seen from the fork alone, a commit that takes a part of the work back would be invisible.
        starts, anywhere = {change.before, *(edit.before for edit in edits)}, all(map(_is_routine, edits))
        return any(
            all(self._holds(version, start, change.after, anywhere=anywhere) for start in starts)
            for version in versions
        ) or self._came_in_pieces(edits, [change.before, *versions])

    def _came_in_pieces(self, edits: Sequence[Edit], versions: Sequence[Version]) -> bool:
        """Tasks may come in any order. The operator's commit must follow what it amends."""
        reached = 0
        for edit in (each for each in edits if not is_staging(each)):
            is_routine = _is_routine(edit)
            places = (
                place
                for place in range(0 if is_routine else reached, len(versions))
                if self._holds(versions[place], edit.before, edit.after, anywhere=is_routine)
            )
            if (place := next(places, None)) is None:
                return False
            reached = max(reached, place)
        return bool(edits)

    def _lacks_undoing(self, edits: Sequence[Edit]) -> bool:
        """Whether the base has kept a change that the branch made, and then took back."""
        path = edits[0].path
        # A rejected task may have been done again, to the letter. Only its `.DONE` tells the two apart.
        if all(map(_is_routine, edits)) and posixpath.basename(path) != DONE_FILE:
            return False
        if not (now := self._current.get(path)):
            return False
        return any(
            edit.after != now.before and self._holds(now.after, now.before, edit.after) for edit in edits
        )


def _is_routine(edit: Edit) -> bool:
    """As against a commit of the operator's, for which only an exact match will do."""
    return is_staging(edit) or bool(_OF_THE_QUEUE.search(edit.message))

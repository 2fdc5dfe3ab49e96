"""How it went when tasks that name the same file ran at the same time."""

from collections.abc import Mapping

from taskplane.core.events import FileOverlap

_KEPT_PER_FILE = 8
_KEPT_MS = 30 * 24 * 3600 * 1000  # Tasks stop overlapping at a file that conflicts, so only time clears it.
_MIN_CONFLICTS, _MIN_SHARE = 3, 0.75


class OverlapHistory:
    def __init__(self, by_file: Mapping[str, tuple[FileOverlap, ...]]) -> None:
        self._by_file = dict(by_file)
        self.conflict_prone = {file for file in by_file if self._is_conflict_prone(file)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OverlapHistory) and self._by_file == other._by_file

    def add(self, file: str, overlap: FileOverlap) -> None:
        self._by_file[file] = (*self._by_file.get(file, ()), overlap)[-_KEPT_PER_FILE:]
        self.conflict_prone.discard(file)
        if self._is_conflict_prone(file):
            self.conflict_prone.add(file)

    def recent(self, now: int) -> dict[str, tuple[FileOverlap, ...]]:
        """Return what a batch that starts now should know."""
        return {file: own for file, own in self._by_file.items() if now - own[-1].time < _KEPT_MS}

    def _is_conflict_prone(self, file: str) -> bool:
        conflicts = sum(overlap.has_conflicted for overlap in self._by_file[file])
        return conflicts >= max(_MIN_CONFLICTS, _MIN_SHARE * len(self._by_file[file]))

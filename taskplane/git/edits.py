"""The versions that files have had, and whether a version already contains a change."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from taskplane.git.command import git
from taskplane.git.merge import merge_texts
from taskplane.git.repository import Repository

_RAW = ("--raw", "-r", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none")


class FileVersion(NamedTuple):
    """A file's mode and blob. The mode is all zeros if the file does not exist."""

    mode: str
    object_id: str

    @property
    def exists(self) -> bool:
        return bool(int(self.mode))

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class FileEdit(NamedTuple):
    path: str
    before: FileVersion
    after: FileVersion
    message: str  # The commit message, if the edit comes from a single commit.


def edits_between(repository: Repository, old: str, new: str) -> dict[str, FileEdit]:
    return {edit.path: edit for edit in _parse(git(repository.root, "diff-tree", *_RAW, old, new).fields)}


def edits_in(repository: Repository, commits: str, *options: str) -> dict[str, list[FileEdit]]:
    """Return each path's edits in `commits`, oldest first. A merge is compared with its first parent."""
    log = ("log", "--topo-order", "--reverse", "--no-show-signature", "--diff-merges=first-parent")
    found: dict[str, list[FileEdit]] = {}
    for edit in _parse(git(repository.root, *log, *_RAW, "--format=%H %B", *options, commits, "--").fields):
        found.setdefault(edit.path, []).append(edit)
    return found


def _parse(output: list[str]) -> Iterator[FileEdit]:
    fields, message = iter(output), ""
    for field in fields:
        field = field.lstrip("\n")
        if field.startswith(":"):
            old_mode, new_mode, old, new, _ = field[1:].split()
            yield FileEdit(next(fields), FileVersion(old_mode, old), FileVersion(new_mode, new), message)
        else:
            message = field.partition(" ")[2]


def tree_after(repository: Repository, base: str, edits: Iterable[FileEdit]) -> str:
    """Return `base` with each file as its edit left it."""
    return tree_with_versions(repository, base, {edit.path: edit.after for edit in edits})


def tree_with_versions(repository: Repository, base: str, versions: Mapping[str, FileVersion]) -> str:
    entries = [f"{version.mode} {version.object_id}\t{path}" for path, version in versions.items()]
    return repository.tree_with_entries(base, entries)


class VersionComparer:
    """Compares the contents of file versions, reading each version only once."""

    def __init__(self, repository: Repository) -> None:
        self._root = repository.root
        self._text = cache(self._read)
        self._lines = cache(lambda version: Counter(filter(str.strip, self._text(version).splitlines())))
        self._added_lines = cache(lambda before, after: self._lines(after) - self._lines(before))

    def contains_change(
        self, version: FileVersion, before: FileVersion, after: FileVersion, *, anywhere: bool = False
    ) -> bool:
        """Whether merging the change from `before` to `after` into `version` would add nothing.

        With `anywhere`, the changed lines may be in another place, as they are after a resolved conflict.
        """
        if after in (version, before):
            return True
        if version == before or not (version.is_file and after.is_file):
            return False
        if before.mode != after.mode != version.mode:
            return False
        present, new = self._lines(version), self._lines(after)
        added, removed = self._added_lines(before, after), self._added_lines(after, before)
        if not added.keys() <= present.keys():
            return False  # This avoids starting git in most cases.
        has_additions = all(present[line] >= new[line] for line in added)
        has_removals = all(present[line] <= new[line] for line in removed)
        if anywhere and has_additions and has_removals and (added or removed):
            return True
        merged = merge_texts(self._root, [self._text(side) for side in (version, before, after)])
        return not merged.code and merged.stdout == self._text(version)

    def _read(self, version: FileVersion) -> str:
        return git(self._root, "cat-file", "blob", version.object_id).stdout if version.is_file else ""

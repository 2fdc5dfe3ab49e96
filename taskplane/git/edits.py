"""The versions through which files have gone, and whether one of them holds a change."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from taskplane.git.command import git
from taskplane.git.repository import Repository

_RAW = ("--raw", "-r", "-z", "--no-abbrev", "--no-renames", "--ignore-submodules=none")


class Version(NamedTuple):
    mode: str
    object_id: str

    @property
    def exists(self) -> bool:
        return bool(int(self.mode))

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Edit(NamedTuple):
    path: str
    before: Version
    after: Version
    message: str  # Of its commit, if it is one commit's.


def edits_between(repository: Repository, old: str, new: str) -> dict[str, Edit]:
    return {edit.path: edit for edit in _read(git(repository.root, "diff-tree", *_RAW, old, new).fields)}


def edits_in(repository: Repository, commits: str, *options: str) -> dict[str, list[Edit]]:
    """By path, oldest first. A merge counts with what it brings to its first parent."""
    log = ("log", "--topo-order", "--reverse", "--no-show-signature", "--diff-merges=first-parent")
    found: dict[str, list[Edit]] = {}
    for edit in _read(git(repository.root, *log, *_RAW, "--format=%H %B", *options, commits, "--").fields):
        found.setdefault(edit.path, []).append(edit)
    return found


def _read(output: list[str]) -> Iterator[Edit]:
    fields, message = iter(output), ""
    for field in (each.lstrip("\n") for each in fields):
        if field.startswith(":"):
            old_mode, new_mode, old, new, _ = field[1:].split()
            yield Edit(next(fields), Version(old_mode, old), Version(new_mode, new), message)
        else:
            message = field.partition(" ")[2]


def tree_after(repository: Repository, base: str, edits: Iterable[Edit]) -> str:
    """`base`, with each file as its edit left it."""
    entries = [f"{edit.after.mode} {edit.after.object_id}\t{edit.path}" for edit in edits]
    return repository.tree_with_entries(base, entries)


class Contents:
    """Reads each version once."""

    def __init__(self, repository: Repository) -> None:
        self._root = repository.root
        self._text = cache(self._read)
        self._lines = cache(lambda version: Counter(filter(str.strip, self._text(version).splitlines())))
        self._gain = cache(lambda before, after: self._lines(after) - self._lines(before))

    def holds(self, version: Version, before: Version, after: Version, *, anywhere: bool = False) -> bool:
        """Whether merging the change into `version` would add nothing to it.

        With `anywhere`, its lines may stand in another place, as they do once a conflict is settled.
        """
        if after in (version, before):
            return True
        if version == before or not (version.is_file and after.is_file):
            return False
        if before.mode != after.mode != version.mode:
            return False
        own, new = self._lines(version), self._lines(after)
        added, removed = self._gain(before, after), self._gain(after, before)
        if not added.keys() <= own.keys():
            return False  # This spares most merges.
        has_lines = all(own[line] >= new[line] for line in added) and all(
            own[line] <= new[line] for line in removed
        )
        if anywhere and has_lines and (added or removed):
            return True
        return self._merged(*map(self._text, (version, before, after))) == self._text(version)

    def _read(self, version: Version) -> str:
        return git(self._root, "cat-file", "blob", version.object_id).stdout if version.is_file else ""

    def _merged(self, *texts: str) -> str | None:
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
            for file, text in zip(files, texts, strict=True):
                file.write_bytes(os.fsencode(text))
            merged = git(self._root, "merge-file", "-p", *map(str, files), accept=range(256))
        return None if merged.code else merged.stdout

"""The versions through which files have gone, and whether one of them holds a change."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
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
    commit: str = ""
    message: str = ""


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
    fields, commit, message = iter(output), "", ""
    for field in (each.lstrip("\n") for each in fields):
        if field.startswith(":"):
            old_mode, new_mode, old, new, _ = field[1:].split()
            yield Edit(next(fields), Version(old_mode, old), Version(new_mode, new), commit, message)
        else:
            commit, _, message = field.partition(" ")


class Contents:
    """Reads each version once."""

    def __init__(self, repository: Repository) -> None:
        self._root = repository.root
        self._text = cache(lambda version: git(self._root, "cat-file", "blob", version.object_id).stdout)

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
        own, new = self._text(version), self._text(after)
        old = self._text(before) if before.is_file else ""
        return (anywhere and _has_lines(own, old, new)) or self._merged(own, old, new) == own

    def _merged(self, *texts: str) -> str | None:
        with tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
            for file, text in zip(files, texts, strict=True):
                file.write_bytes(os.fsencode(text))
            merged = git(self._root, "merge-file", "-p", *map(str, files), accept=range(256))
        return None if merged.code else merged.stdout


def _has_lines(text: str, before: str, after: str) -> bool:
    own, old, new = (Counter(filter(str.strip, each.splitlines())) for each in (text, before, after))
    added, removed = new - old, old - new
    return (
        bool(added or removed)
        and all(own[line] >= new[line] for line in added)
        and all(own[line] <= new[line] for line in removed)
    )

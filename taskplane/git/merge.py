"""Merges in memory: no branch moves and no checkout changes."""

import os
import re
import tempfile
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from taskplane.git.command import GitError, git, private_index
from taskplane.git.index import PLAIN_FILE, Entry

_MARKER_SIZE = 41  # Longer than any rule that a file has of its own.
_CONFLICT = re.compile(r"^<{41} .*?\n(.*?)^\|{41} .*?\n(.*?)^={41}\r?\n(.*?)^>{41} .*?\n", re.M | re.S)
_BASE, _OURS, _THEIRS = "123"


@dataclass(frozen=True)
class MergedTree:
    tree: str
    conflicts: tuple[str, ...]


def merge_trees(
    folder: Path,
    ours: str,
    theirs: str,
    union_files: Sequence[str] = (),
    keep_ours: Container[str] = (),
    *,
    is_pick: bool = False,
) -> MergedTree:
    """Git reads `.gitattributes` from the checkout in `folder`, and runs merge drivers there.

    In a pick, `ours` may lack the lines of a union file beside which `theirs` added its own.
    """
    done = git(folder, "merge-tree", "--write-tree", "-z", ours, theirs, accept=(0, 1))
    if not done.fields:  # Status 1 also means a bad ref.
        raise GitError(f"git cannot merge {theirs} into {ours}: {done.complaint}")
    tree, *rest = done.fields
    fields = iter(rest)
    stages: dict[str, dict[str, str]] = {}
    for entry in map(Entry.parse, takewhile(bool, fields)):
        stages.setdefault(entry.path, {})[entry.stage] = entry.object_id if entry.mode == PLAIN_FILE else ""
    if done.code and not stages:  # Such as a folder that was split: no one file is at fault.
        return MergedTree(tree, tuple(_paths_in_conflict(fields)) or (".",))
    settled = {}
    for path, blobs in stages.items():
        if path in keep_ours:
            settled[path] = blobs.get(_OURS)
        elif any(PurePosixPath(path.lower()).match(pattern.lower()) for pattern in filter(None, union_files)):
            settled[path] = _keep_both(folder, blobs, is_pick=is_pick)
    resolved = {path: blob for path, blob in settled.items() if blob}
    tree = _with_blobs(folder, tree, resolved) if resolved else tree
    return MergedTree(tree, tuple(path for path in stages if path not in resolved))


def _paths_in_conflict(messages: Iterator[str]) -> Iterator[str]:
    """Each message is a count, that many paths, a kind and a text."""
    for count in takewhile(str.isdecimal, messages):
        *paths, kind, _ = islice(messages, int(count) + 2)
        if kind.startswith("CONFLICT"):
            yield from paths


def _keep_both(folder: Path, blobs: dict[str, str], *, is_pick: bool) -> str | None:
    """The blob with both sides' lines, if wherever they conflict both only added some."""
    if not {_OURS, _THEIRS} <= blobs.keys() or not all(blobs.values()):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, stage) for stage in (_OURS, _BASE, _THEIRS)]
        for file in files:
            text = git(folder, "cat-file", "blob", blobs[file.name]).stdout if file.name in blobs else ""
            # Else adding to a file that lacks its last newline would count as changing a line.
            ending = "" if not text or text.endswith("\n") else "\r\n" if "\r\n" in text else "\n"
            file.write_bytes(os.fsencode(text + ending))
        options = ("-p", "--diff3", f"--marker-size={_MARKER_SIZE}")
        merged = git(folder, "merge-file", *options, *map(str, files), accept=range(256))
    sides = [(base, theirs) for _, base, theirs in _CONFLICT.findall(merged.stdout) if base]
    if merged.code > 127 or any(not is_pick or _added(*each) is None for each in sides):
        return None
    text = _CONFLICT.sub(
        lambda conflict: _one_after_the_other(conflict[1], _added(conflict[2], conflict[3]) or ""),
        merged.stdout,
    )
    return git(folder, "hash-object", "-w", "--stdin", stdin=text).line


def _added(before: str, after: str) -> str | None:
    """The lines that are new. None if any was changed or removed."""
    old, new = before.splitlines(keepends=True), []
    for line in after.splitlines(keepends=True):
        if old[:1] == [line]:
            del old[0]
        else:
            new.append(line)
    return None if old else "".join(new)


def _one_after_the_other(ours: str, theirs: str) -> str:
    """Lines that both begin with, such as a new heading, stand once."""
    pairs = zip(ours.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=False)
    shared = "".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return ours + theirs.removeprefix(shared)


def _with_blobs(folder: Path, tree: str, blobs: dict[str, str]) -> str:
    with private_index(folder, tree) as index:
        entries = "".join(f"{PLAIN_FILE} {blob}\t{path}\0" for path, blob in blobs.items())
        git(folder, "update-index", "-z", "--index-info", stdin=entries, env=index)
        return git(folder, "write-tree", env=index).line

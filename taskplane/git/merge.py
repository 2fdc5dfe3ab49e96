"""Merging in memory: no branch moves and no checkout changes."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath

from taskplane.git.command import GitError, GitOutput, git, scratch_folder
from taskplane.git.index import PLAIN_FILE, IndexEntry
from taskplane.git.repository import Repository
from taskplane.util.roots import RepoRoot

_MARKER_SIZE = 41  # Longer than any row of `=` or `<` that a file is likely to contain.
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
    """Merge two commits, using the `.gitattributes` and merge drivers of the checkout in `folder`.

    A conflict in `keep_ours` takes our side, and one in `union_files` keeps the lines that both sides added.
    With `is_pick` (a cherry-pick), `ours` may lack the lines next to which `theirs` added its own.
    """
    output = git(folder, "merge-tree", "--write-tree", "-z", ours, theirs, accept=(0, 1))
    if not output.fields:  # Status 1 also means a bad ref.
        raise GitError(f"git cannot merge {theirs} into {ours}: {output.error_text}")
    tree, *rest = output.fields
    fields = iter(rest)
    stages: dict[str, dict[str, str]] = {}
    for entry in map(IndexEntry.parse, takewhile(bool, fields)):
        stages.setdefault(entry.path, {})[entry.stage] = entry.object_id if entry.mode == PLAIN_FILE else ""
    if output.code and not stages:  # No single file is in conflict, as when a folder was split.
        return MergedTree(tree, tuple(_paths_in_conflict(fields)) or (".",))
    resolutions = {}
    for path, blobs in stages.items():
        if path in keep_ours:
            resolutions[path] = blobs.get(_OURS)
        elif any(PurePosixPath(path.lower()).match(pattern.lower()) for pattern in filter(None, union_files)):
            resolutions[path] = _union_merge(folder, blobs, is_pick=is_pick)
    resolved = {path: blob for path, blob in resolutions.items() if blob}
    if resolved:
        entries = [f"{PLAIN_FILE} {blob}\t{path}" for path, blob in resolved.items()]
        tree = Repository(RepoRoot(folder)).tree_with_entries(tree, entries)
    return MergedTree(tree, tuple(path for path in stages if path not in resolved))


def pick(
    repository: Repository, onto: str, commit: str, paths: Sequence[str], union_files: Sequence[str] = ()
) -> MergedTree:
    """Apply what `commit` has changed in `paths`, compared with its first parent, to the files of `onto`."""
    before = f"{commit}^"
    return merge_with_base(
        repository, before, onto, repository.tree_with_files_of(before, commit, paths), union_files
    )


def merge_with_base(
    repository: Repository, base: str, ours: str, theirs: str, union_files: Sequence[str] = ()
) -> MergedTree:
    """Apply the changes from the commit `base` to `theirs` onto `ours`, whatever their histories are."""
    # Before git 2.40, a merge can be given its base only as the parent of both sides.
    ours, theirs = (
        repository.commit_tree(f"{side}^{{tree}}", [base], "Scratch\n", sign=False) for side in (ours, theirs)
    )
    return merge_trees(repository.root, ours, theirs, union_files, is_pick=True)


def merge_texts(folder: Path, texts: Iterable[str], *options: str) -> GitOutput:
    """Run `git merge-file` on our text, the base's and theirs."""
    with scratch_folder(folder) as scratch:
        files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
        for file, text in zip(files, texts, strict=True):
            file.write_bytes(os.fsencode(text))
        return git(folder, "merge-file", "-p", *options, *map(str, files), accept=range(256))


def _paths_in_conflict(messages: Iterator[str]) -> Iterator[str]:
    """Yield the paths in `merge-tree`'s conflict messages: each is a count, the paths, a kind and a text."""
    for count in takewhile(str.isdecimal, messages):
        *paths, kind, _ = islice(messages, int(count) + 2)
        if kind.startswith("CONFLICT"):
            yield from paths


def _union_merge(folder: Path, blobs: dict[str, str], *, is_pick: bool) -> str | None:
    """Return a blob with both sides' lines, or None unless both only added lines where they conflict."""
    if not {_OURS, _THEIRS} <= blobs.keys() or not all(blobs.values()):
        return None
    texts = []
    for stage in (_OURS, _BASE, _THEIRS):
        text = git(folder, "cat-file", "blob", blobs[stage]).stdout if stage in blobs else ""
        if text and not text.endswith("\n"):  # Otherwise appending would count as changing the last line.
            text += "\r\n" if "\r\n" in text else "\n"
        texts.append(text)
    merged = merge_texts(folder, texts, "--diff3", f"--marker-size={_MARKER_SIZE}")
    sides = [(base, theirs) for _, base, theirs in _CONFLICT.findall(merged.stdout) if base]
    if merged.code > 127 or any(not is_pick or _added_lines(*pair) is None for pair in sides):
        return None
    text = _CONFLICT.sub(
        lambda hunk: _concatenate(hunk[1], _added_lines(hunk[2], hunk[3]) or ""), merged.stdout
    )
    return git(folder, "hash-object", "-w", "--stdin", stdin=text).line


def _added_lines(before: str, after: str) -> str | None:
    """Return the lines that are new in `after`, or None if any line was changed or removed."""
    old, new = before.splitlines(keepends=True), []
    for line in after.splitlines(keepends=True):
        if old[:1] == [line]:
            del old[0]
        else:
            new.append(line)
    return None if old else "".join(new)


def _concatenate(ours: str, theirs: str) -> str:
    """Join both sides. Lines that both begin with, such as a new heading, appear only once."""
    pairs = zip(ours.splitlines(keepends=True), theirs.splitlines(keepends=True), strict=False)
    shared = "".join(line for line, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return ours + theirs.removeprefix(shared)

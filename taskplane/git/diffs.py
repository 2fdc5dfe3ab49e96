"""Files and line counts of commits, for display."""

from collections.abc import Sequence
from dataclasses import dataclass

from taskplane.git.command import git
from taskplane.git.repository import Repository, literal_pathspecs

_MAX_BLOB_BYTES = 16 << 20


@dataclass(frozen=True)
class FileStat:
    path: str
    old_path: str | None  # Set if the file was renamed.
    lines: tuple[int, int] | None  # The lines added and removed, or None for a binary file.


def file_at(repository: Repository, tree: str, path: str) -> bytes | None:
    """Return a file's content, or None if it is missing, a symlink or huge, or if git has lost the tree."""
    listing = ("ls-tree", "-lz", tree, "--", *literal_pathspecs([path]))
    entry = git(repository.root, *listing, accept=(0, 128)).stdout
    if not entry.startswith("100"):
        return None
    _, _, blob, size = entry.split(maxsplit=4)[:4]
    if int(size) > _MAX_BLOB_BYTES:
        return None
    return git(repository.root, "cat-file", "blob", blob).stdout.encode(errors="surrogateescape")


def numstats(repository: Repository, commits: Sequence[str]) -> dict[str, list[FileStat]]:
    """Compare each commit with its first parent, in two git calls. Missing commits are left out."""
    queries = "".join(f"{commit}^1\n" for commit in commits)
    parents = git(repository.root, "cat-file", "--batch-check=%(objectname)", stdin=queries).stdout
    pairs = zip(commits, parents.splitlines(), strict=True)
    present = "".join(f"{commit} {parent}\n" for commit, parent in pairs if not parent.endswith(" missing"))
    return _numstats_of_pairs(repository, present)


def numstat(repository: Repository, old: str, new: str) -> list[FileStat]:
    """Return the changed files between two commits, which must be given as full IDs."""
    return _numstats_of_pairs(repository, f"{new} {old}\n")[new]


def _numstats_of_pairs(repository: Repository, pairs: str) -> dict[str, list[FileStat]]:
    options = ("--stdin", "--always", "-r", "-z", "-M", "--numstat", "--ignore-submodules=none")
    fields = iter(git(repository.root, "diff-tree", *options, stdin=pairs).fields)
    found: dict[str, list[FileStat]] = {}
    for field in fields:
        if "\t" not in field:
            files = found[field] = []
            continue
        added, removed, path = field.split("\t", 2)
        old_path, path = (None, path) if path else (next(fields), next(fields))
        files.append(FileStat(path, old_path, None if added == "-" else (int(added), int(removed))))
    return found

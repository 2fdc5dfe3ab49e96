"""How many lines commits have changed, file by file."""

from collections.abc import Sequence
from dataclasses import dataclass

from taskplane.git.command import git
from taskplane.git.repository import Repository


@dataclass(frozen=True)
class FileStat:
    path: str
    old_path: str | None  # If it was renamed.
    lines: tuple[int, int] | None  # Added and removed. None for a binary file.


def numstats(repository: Repository, commits: Sequence[str]) -> dict[str, list[FileStat]]:
    """Each commit against its first parent, in two calls however many there are. Lost ones are left out."""
    asked = "".join(f"{commit}^1\n" for commit in commits)
    parents = git(repository.root, "cat-file", "--batch-check=%(objectname)", stdin=asked).stdout.splitlines()
    pairs = zip(commits, parents, strict=True)
    present = "".join(f"{commit} {parent}\n" for commit, parent in pairs if not parent.endswith(" missing"))
    return _compare(repository, present)


def numstat(repository: Repository, old: str, new: str) -> list[FileStat]:
    """Both are full IDs of commits."""
    return _compare(repository, f"{new} {old}\n")[new]


def _compare(repository: Repository, pairs: str) -> dict[str, list[FileStat]]:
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

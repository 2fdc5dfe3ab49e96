"""Files and patches to look at. A worker may be busy in the worktree, so nothing here takes its locks."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import NO_HOOKS, git
from taskplane.git.repository import Repository, literal
from taskplane.git.worktree import Worktree

_PATCH = ("--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")
_FORM = ("--src-prefix=a/", "--dst-prefix=b/")
_CONFIG = {**NO_HOOKS, "core.quotePath": "false", "core.bigFileThreshold": "4m"}
_MOST_BLOB_BYTES = 16 << 20


def file_at(repository: Repository, tree: str, path: str) -> bytes | None:
    """None for a link or a huge file too, and if git no longer has the tree."""
    entry = git(repository.root, "ls-tree", "-lz", tree, "--", *literal([path]), accept=(0, 128)).stdout
    if not entry.startswith("100"):
        return None
    _, _, blob, size = entry.split(maxsplit=4)[:4]
    if int(size) > _MOST_BLOB_BYTES:
        return None
    return git(repository.root, "cat-file", "blob", blob).stdout.encode(errors="surrogateescape")


def patch_between(repository: Repository, old: str, new: str, without: str | None, most: int) -> bytes:
    """What `new` has changed since it left `old`; its first `most` bytes."""
    return _patch(repository.root, [f"{old}...{new}"], without, most, {})


def patch_so_far(worktree: Worktree, old: str, without: str | None, most: int) -> bytes:
    """The same of a worktree, with what is uncommitted or new."""
    with tempfile.TemporaryDirectory() as scratch:
        private = {"GIT_INDEX_FILE": shutil.copy2(worktree.git_dir / "index", f"{scratch}/index")}
        add = ("add", "--intent-to-add", "--ignore-errors", ".")
        git(worktree.path, *add, env=private, config=_CONFIG, accept=(0, 1, 128))
        base = git(worktree.path, "merge-base", "HEAD", old).line
        return _patch(worktree.path, [base], without, most, private)


def _patch(folder: Path, commits: list[str], without: str | None, most: int, env: Mapping[str, str]) -> bytes:
    paths = ["--", ".", *([f":(exclude,literal){without}"] if without else [])]
    with tempfile.NamedTemporaryFile() as file:
        git(
            folder,
            "diff",
            *_PATCH,
            *_FORM,
            f"--output={file.name}",
            *commits,
            *paths,
            env=env,
            config=_CONFIG,
        )
        return file.read(most)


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

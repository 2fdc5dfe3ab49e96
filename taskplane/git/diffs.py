"""Files, patches and line counts for display. A worker may be busy, so nothing here locks a worktree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.git.command import NO_HOOKS, git, scratch_folder
from taskplane.git.repository import Repository, literal_pathspecs
from taskplane.git.worktree import Worktree

_PATCH = ("--patch", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")
_PREFIXES = ("--src-prefix=a/", "--dst-prefix=b/")
_CONFIG = {**NO_HOOKS, "core.quotePath": "false", "core.bigFileThreshold": "4m"}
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


def patch_between(repository: Repository, old: str, new: str, without: str | None, max_bytes: int) -> bytes:
    """Return the start of the patch of what `new` has changed since it diverged from `old`."""
    return _patch(repository.root, f"{old}...{new}", without, max_bytes, {})


def diff_text(repository: Repository, old: str, new: str, without: Sequence[str], *, stat: bool) -> str:
    """Return what `git diff` shows of the changes in `new` since it diverged from `old`."""
    form = ("--stat", "--find-renames", "--no-color", "--no-relative") if stat else (*_PATCH, *_PREFIXES)
    paths = (".", *(f":(exclude,literal){path}" for path in without))
    return git(repository.root, "diff", *form, f"{old}...{new}", "--", *paths, config=_CONFIG).stdout


def patch_of_worktree(worktree: Worktree, old: str, without: str | None, max_bytes: int) -> bytes:
    """Like `patch_between`, but for a worktree, including its uncommitted and untracked files."""
    with scratch_folder(worktree.path) as scratch:
        index = worktree.copy_index(scratch)
        add = ("add", "--intent-to-add", "--ignore-errors", ".")
        git(worktree.path, *add, env=index, config=_CONFIG, accept=(0, 1, 128))
        base = git(worktree.path, "merge-base", "HEAD", old).line
        return _patch(worktree.path, base, without, max_bytes, index)


def _patch(folder: Path, commits: str, without: str | None, max_bytes: int, env: Mapping[str, str]) -> bytes:
    excluded = [f":(exclude,literal){without}"] if without else []
    with scratch_folder(folder) as scratch:
        options = (*_PATCH, *_PREFIXES, f"--output={scratch}/patch")
        git(folder, "diff", *options, commits, "--", ".", *excluded, env=env, config=_CONFIG)
        with (scratch / "patch").open("rb") as file:
            return file.read(max_bytes)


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

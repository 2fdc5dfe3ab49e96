"""Separating a worker's own changes from those that came with the commits that it moved onto.

After `git reset --soft main` the files still derive from the task's start; after `git switch main`, from
`main`; and after `git rebase main`, from both. Workers mix such commands, so each file is judged by itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from taskplane.git.command import git
from taskplane.git.edits import Version, edits_between
from taskplane.git.merge import merge_trees
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import Repository


@dataclass(frozen=True)
class OwnChanges:
    tree: str  # The commit that they belong on, with the worker's changes.
    restored: list[str]  # The worker left these as another commit has them.
    conflicts: tuple[str, ...]  # The worker edited these on top of changes that are taken out.


def own_changes(worktree: PrivateWorktree, left: str, onto: str, bases: Iterable[str]) -> OwnChanges:
    """`left` is a commit of what the worker left, and `bases` are the older commits that it builds on."""
    repository, trees = worktree.repository, sorted(bases)
    pairs = [pair for pair in combinations([onto, *trees], 2) if repository.fork(*pair) not in (None, *pair)]
    trees += [merge_trees(worktree.path, *pair).tree for pair in pairs]
    others = [edits_between(repository, onto, tree) for tree in trees]
    restored, origins = dict[str, Version](), dict[str, Version]()
    for path, expected, found, _ in edits_between(repository, onto, left).values():
        versions = list(dict.fromkeys(other[path].after for other in others if path in other))
        if found in versions:
            restored[path] = expected
        elif versions:
            origin = min([expected, *versions], key=lambda version: _distance(repository, version, found))
            if origin != expected:
                origins[path] = origin
    tree = _tree_with(repository, left, restored)
    if not origins:
        return OwnChanges(tree, sorted(restored), ())
    # Git 2.39 cannot be given a merge base, so the three sides become commits.
    base = repository.commit_tree(_tree_with(repository, onto, origins), [], "Base\n", sign=False)
    ours, theirs = (
        repository.commit_tree(each, [base], "Side\n", sign=False) for each in (f"{onto}^{{tree}}", tree)
    )
    merged = merge_trees(worktree.path, ours, theirs)
    return OwnChanges(merged.tree, sorted({*restored, *origins} - {*merged.conflicts}), merged.conflicts)


def _distance(repository: Repository, one: Version, other: Version) -> float:
    """The number of lines that differ. It is infinite unless both are files."""
    if not (one.is_file and other.is_file):
        return float("inf")
    counts = git(repository.root, "diff", "--numstat", "--no-textconv", one.object_id, other.object_id).stdout
    return sum(int(count) for count in counts.split()[:2] if count.isdecimal())


def _tree_with(repository: Repository, base: str, versions: dict[str, Version]) -> str:
    entries = [f"{version.mode} {version.object_id}\t{path}" for path, version in versions.items()]
    return repository.tree_with_entries(base, entries)

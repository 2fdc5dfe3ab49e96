"""Separating a worker's own changes from the changes of other commits that it switched or rebased to.

After `git reset --soft main` the files still derive from the task's start; after `git switch main`, from
`main`; and after `git rebase main`, from both. Workers mix such commands, so each file is examined alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from taskplane.git.command import git
from taskplane.git.edits import FileVersion, edits_between, tree_with_versions
from taskplane.git.merge import merge_trees
from taskplane.git.private_repo.worktree import PrivateWorktree
from taskplane.git.repository import Repository


@dataclass(frozen=True)
class OwnChanges:
    tree: str  # The tree of `onto`, with the worker's own changes.
    restored: list[str]  # The worker only took these files from another commit.
    conflicts: tuple[str, ...]  # The worker edited these files on top of changes that are left out.


def own_changes(worktree: PrivateWorktree, left: str, onto: str, bases: Iterable[str]) -> OwnChanges:
    """Apply the worker's own changes in the commit `left` to `onto`. `left` builds on the older `bases`."""
    repository, trees = worktree.repository, sorted(bases)
    pairs = [
        pair
        for pair in combinations([onto, *trees], 2)
        if repository.find_merge_base(*pair) not in (None, *pair)
    ]
    trees += [merge_trees(worktree.path, *pair).tree for pair in pairs]
    others = [edits_between(repository, onto, tree) for tree in trees]
    restored, origins = dict[str, FileVersion](), dict[str, FileVersion]()
    for path, expected, found, _ in edits_between(repository, onto, left).values():
        versions = list(dict.fromkeys(other[path].after for other in others if path in other))
        if found in versions:
            restored[path] = expected
        elif versions:
            origin = min([expected, *versions], key=lambda version: _distance(repository, version, found))
            if origin != expected:
                origins[path] = origin
    tree = tree_with_versions(repository, left, restored)
    if not origins:
        return OwnChanges(tree, sorted(restored), ())
    # Git 2.39 cannot be given a merge base, so the three sides become commits.
    base = repository.commit_tree(tree_with_versions(repository, onto, origins), [], "Base\n", sign=False)
    ours, theirs = (
        repository.commit_tree(side, [base], "Side\n", sign=False) for side in (f"{onto}^{{tree}}", tree)
    )
    merged = merge_trees(worktree.path, ours, theirs)
    return OwnChanges(merged.tree, sorted({*restored, *origins} - {*merged.conflicts}), merged.conflicts)


def _distance(repository: Repository, one: FileVersion, other: FileVersion) -> float:
    """Return the number of lines that differ, or infinity unless both versions are regular files."""
    if not (one.is_file and other.is_file):
        return float("inf")
    counts = git(repository.root, "diff", "--numstat", "--no-textconv", one.object_id, other.object_id).stdout
    return sum(int(count) for count in counts.split()[:2] if count.isdecimal())

"""A task's whole change, as pairs of commits to compare."""

from collections.abc import Sequence

from taskplane.git.merge import pick
from taskplane.git.repository import Repository


def folded_merges(repository: Repository, merges: Sequence[str]) -> list[tuple[str, str]]:
    """Fold a task's merge and those of its revisions into one pair of commits, old and new.

    A revision that changes another task's lines cannot be folded in, and begins a pair of its own.
    """
    pairs: list[tuple[str, str]] = []
    for merge in merges:
        if pairs:
            old, new = pairs[-1]
            folded = pick(repository, new, merge, repository.changed_paths(f"{merge}^", merge))
            if not folded.conflicts:
                pairs[-1] = old, repository.commit_tree(folded.tree, [old], "Scratch\n", sign=False)
                continue
        pairs.append((f"{merge}^", merge))
    return pairs

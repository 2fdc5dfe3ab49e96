"""Copying an orch branch's commits onto a rewritten base, without the dropped ones. No ref moves here."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from taskplane.base_branch.dropped_commits import DroppedCommits, parents_in, reachable, trailer_values
from taskplane.git.command import git
from taskplane.git.merge import merge_trees
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.task import PROMPT_FILE, STATUS_FILE

_COPY_TRAILER, _BRIDGE_TRAILER = "Taskplane-Copy-Of", "Taskplane-New-Base"
_ENDS_IN_TRAILERS = re.compile(r"\n(\n[\w-]+: .+)+\Z")
_COMMIT_ID = re.compile(r"\b[0-9a-f]{40,64}\b")
_IDENTITY = {
    f"GIT_{role}_{part}": f"%{role[0].lower()}{code}"
    for role in ("AUTHOR", "COMMITTER")
    for part, code in (("NAME", "n"), ("EMAIL", "e"), ("DATE", "I"))
}


@dataclass(frozen=True)
class Rebase:
    repository: Repository
    tip: str
    onto: str
    parents: Mapping[str, list[str]]  # The parents of each commit in `onto..tip`, the oldest commit first.
    left_out: frozenset[str]  # The commits in that range that were dropped, or that `onto` has a copy of.

    @cached_property
    def bridge(self) -> str:
        """A commit that has the files of `onto`, and the left-out commits in its history.

        Git sees it as undoing those commits, so merging it with the orch branch gives the tasks' work alone.
        """
        repository = self.repository
        tree, old = repository.tree_of(self.onto), self._newest({*self.left_out, *self._usable_bridges})
        for commit in old:
            tree = self._with_task_files(tree, commit)
        message = f"Replace the base with its rewritten version\n\n{_BRIDGE_TRAILER}: {self.onto}\n"
        return repository.commit_tree(tree, [self.onto, *old], message, sign=False)

    @property
    def is_synced(self) -> bool:
        """Whether the orch branch has all of `onto`, and has undone the dropped commits already."""
        undone = reachable(self.parents, self._usable_bridges)
        return self.left_out <= undone and self.repository.contains(self.tip, self.onto)

    def copy(self, tree: str, config: Config, *, sign: bool) -> str:
        """Copy the commits onto `onto`, and return the new tip. `tree` is `tip` merged with the `bridge`."""
        copies = dict.fromkeys(self.left_out, self.onto)
        for commit, parents in self.parents.items():
            # A commit with nothing left out below it, such as a newer one of the base, stays as it is.
            if commit in copies or copies.keys().isdisjoint(parents):
                continue
            if commit in self._bridges:
                copies[commit] = copies.get(parents[0], parents[0])
            else:
                own_tree = tree if commit == self.tip else self._tree_of_copy(commit, tree, config)
                copies[commit] = self._copy(commit, own_tree, copies, sign=sign)
        last = copies[self.tip]
        if self.repository.tree_of(last) == tree:
            return last
        return self.repository.commit_tree(tree, [last], "Add the batch's task folders\n", sign=sign)

    def _tree_of_copy(self, commit: str, final: str, config: Config) -> str:
        """Return the tree for a commit's copy. A conflict is resolved as in `final`, which merged cleanly."""
        repository = self.repository
        merged = merge_trees(repository.root, self.bridge, commit, config.orchestrator.merge.union_files)
        if not merged.conflicts:
            return merged.tree
        if "." in merged.conflicts:
            return final
        return repository.tree_with_files_of(merged.tree, final, merged.conflicts)

    def _copy(self, commit: str, tree: str, copies: Mapping[str, str], *, sign: bool) -> str:
        """Copy one commit, unless it has nothing left to add, as with a sync."""
        repository, parents = self.repository, list[str]()
        for original in self.parents[commit]:
            parent = copies.get(original, original)
            if not any(repository.contains(other, parent) for other in parents):
                parents.append(parent)
        if not any(repository.contains(parent, self.onto) for parent in parents):
            parents.append(self.onto)
        if len(parents) == 1 and repository.tree_of(parents[0]) == tree:
            return parents[0]
        log_format = "%x00".join([*_IDENTITY.values(), "%B"])
        log = ("log", "-1", "--no-show-signature", f"--format={log_format}", commit, "--")
        *identity, message = git(repository.root, *log).stdout.split("\0")
        # A revert names the commit that it undoes.
        message = _COMMIT_ID.sub(lambda id: copies.get(id[0], id[0]), message.rstrip())
        gap = "\n" if _ENDS_IN_TRAILERS.search(message) else "\n\n"
        message += f"{gap}{_COPY_TRAILER}: {commit}\n"
        # With the original's dates, copying a commit again gives the same commit ID.
        env = dict(zip(_IDENTITY, identity, strict=True))
        return repository.commit_tree(tree, parents, message, sign=sign, env=env)

    @cached_property
    def _bridges(self) -> dict[str, str]:
        """The bridges that a sync or the operator has merged into the orch branch, with the base of each."""
        return trailer_values(self.repository, _BRIDGE_TRAILER, self.tip, self.onto)

    @property
    def _usable_bridges(self) -> list[str]:
        """The bridges that serve as merge bases, so that a conflict resolved once does not come back."""
        return [id for id, base in self._bridges.items() if base in self.left_out or base not in self.parents]

    def _newest(self, commits: set[str]) -> list[str]:
        below = reachable(self.parents, (parent for commit in commits for parent in self.parents[commit]))
        return sorted(commits - below)

    def _with_task_files(self, tree: str, old: str) -> str:
        """Restore each landed task's prompt and checklist, if a dropped commit had added its folder."""
        repository = self.repository
        present = {posixpath.dirname(path) for path in repository.blobs(tree)}
        folders = done_folders(repository, self.tip) - done_folders(repository, old) - present
        paths = [posixpath.join(folder, name) for folder in folders for name in (PROMPT_FILE, STATUS_FILE)]
        return repository.tree_with_files_of(tree, old, paths) if paths else tree


def plan_rebase(dropped: DroppedCommits, onto: str) -> Rebase | None:
    """Plan the copying, or return None if a merge into `onto` would bring no dropped commit there."""
    if not dropped.commits:
        return None
    repository, tip = dropped.repository, dropped.tip
    parents = parents_in(repository, tip, onto)
    if dropped.commits.isdisjoint(parents):
        return None
    copied = trailer_values(repository, _COPY_TRAILER, onto, tip).values()
    return Rebase(repository, tip, onto, parents, frozenset(reachable(parents, [*dropped.commits, *copied])))


def commit_or_copy(repository: Repository, tip: str, commit: str) -> str | None:
    """Return `commit` or its copy, if `tip` has either in its history."""
    if repository.contains(tip, commit):
        return commit
    copies = trailer_values(repository, _COPY_TRAILER, tip, commit)
    return next((copy for copy, original in copies.items() if original == commit), None)

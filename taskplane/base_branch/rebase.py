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
    parents: Mapping[str, list[str]]  # Of the commits that `tip` has and `onto` lacks, the oldest first.
    left_out: frozenset[str]  # Those of them that were dropped, or of which `onto` has a copy.

    @cached_property
    def bridge(self) -> str:
        """A commit with the files of `onto` and the left-out commits in its history.

        To git it has undone those commits, so merging it with the orch branch gives the tasks' work alone.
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
        """A descendant of `onto` with a copy of each commit. `tree` is `tip` merged with the `bridge`."""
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
        """The tip merges cleanly, so it says how a conflict of an earlier commit was resolved."""
        repository = self.repository
        merged = merge_trees(repository.root, self.bridge, commit, config.orchestrator.merge.union_files)
        if not merged.conflicts:
            return merged.tree
        if "." in merged.conflicts:
            return final
        return repository.tree_with_files_of(merged.tree, final, merged.conflicts)

    def _copy(self, commit: str, tree: str, copies: Mapping[str, str], *, sign: bool) -> str:
        """A commit that has nothing left to add, such as a sync, gets no copy."""
        repository, parents = self.repository, list[str]()
        for parent in (copies.get(each, each) for each in self.parents[commit]):
            if not any(repository.contains(other, parent) for other in parents):
                parents.append(parent)
        if not any(repository.contains(each, self.onto) for each in parents):
            parents.append(self.onto)
        if len(parents) == 1 and repository.tree_of(parents[0]) == tree:
            return parents[0]
        form = "%x00".join([*_IDENTITY.values(), "%B"])
        shown = git(repository.root, "log", "-1", "--no-show-signature", f"--format={form}", commit, "--")
        *identity, message = shown.stdout.split("\0")
        # A revert names the commit that it undoes.
        message = _COMMIT_ID.sub(lambda id: copies.get(id[0], id[0]), message.rstrip())
        gap = "\n" if _ENDS_IN_TRAILERS.search(message) else "\n\n"
        message += f"{gap}{_COPY_TRAILER}: {commit}\n"
        env = dict(
            zip(_IDENTITY, identity, strict=True)
        )  # With the same dates, a second copy has the same ID.
        return repository.commit_tree(tree, parents, message, sign=sign, env=env)

    @cached_property
    def _bridges(self) -> dict[str, str]:
        """Those that a sync or the operator has merged into the orch branch, with the base of each."""
        return trailer_values(self.repository, _BRIDGE_TRAILER, self.tip, self.onto)

    @property
    def _usable_bridges(self) -> list[str]:
        """As merge bases, they keep what was resolved once from conflicting again."""
        return [
            each for each, base in self._bridges.items() if base in self.left_out or base not in self.parents
        ]

    def _newest(self, commits: set[str]) -> list[str]:
        below = reachable(self.parents, (parent for each in commits for parent in self.parents[each]))
        return sorted(commits - below)

    def _with_task_files(self, tree: str, old: str) -> str:
        """A landed task keeps its prompt and checklist, even if a dropped commit had added its folder."""
        repository = self.repository
        present = {posixpath.dirname(path) for path in repository.blobs(tree)}
        folders = done_folders(repository, self.tip) - done_folders(repository, old) - present
        paths = [posixpath.join(folder, name) for folder in folders for name in (PROMPT_FILE, STATUS_FILE)]
        return repository.tree_with_files_of(tree, old, paths) if paths else tree


def plan_rebase(dropped: DroppedCommits, onto: str) -> Rebase | None:
    """None if merging the orch branch into `onto` would bring no dropped commit there."""
    if not dropped.commits:
        return None
    repository, tip = dropped.repository, dropped.tip
    parents = parents_in(repository, tip, onto)
    if dropped.commits.isdisjoint(parents):
        return None
    copied = trailer_values(repository, _COPY_TRAILER, onto, tip).values()
    return Rebase(repository, tip, onto, parents, frozenset(reachable(parents, [*dropped.commits, *copied])))


def commit_or_copy(repository: Repository, tip: str, commit: str) -> str | None:
    """`commit` or its copy, if `tip` has either in its history."""
    if repository.contains(tip, commit):
        return commit
    copies = trailer_values(repository, _COPY_TRAILER, tip, commit)
    return next((copy for copy, original in copies.items() if original == commit), None)

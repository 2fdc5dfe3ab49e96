"""Merging finished tasks one onto the other, in memory."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import networkx as nx

from taskplane.checks.clean_room import CleanRoom
from taskplane.core import events as e
from taskplane.core.actions import QueuedWork
from taskplane.core.ref_names import BATCH_TRAILER, REJECTED_TRAILER, SYNC_TRAILER, TASK_TRAILER
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.git.repository import Repository
from taskplane.merge_queue.early_bases import EarlyBases
from taskplane.merge_queue.suite_edits import build_candidate
from taskplane.runner.guards.rejected_lines import find_leftovers, with_leftovers
from taskplane.settings.models.config import Config
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError, describe
from taskplane.util.roots import qualified
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths

_REVERT = re.compile(r"^This reverts commit ([0-9a-f]+)", re.MULTILINE)


def reverted_by(message: str) -> list[str]:
    """Return the commits that a commit with this message reverts."""
    return _REVERT.findall(message)


def commits_with_revert_state(repository: Repository, history: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each commit, its message, and whether it is still reverted, newest first."""
    undone: set[str] = set()
    for commit, message in repository.messages(history).items():
        if commit not in undone:
            undone.update(reverted_by(message))
        yield commit, message, commit in undone


def _sides(queued: QueuedWork) -> dict[str, list[str]]:
    """Return the commits to merge in each repository, in order. Only a rejection has more than one."""
    removals = queued.source.undone_merges if isinstance(queued.source, e.TaskRejected) else ()
    sides: dict[str, list[str]] = {}
    for commits in (queued.work, *(removal.undo for _, removal in removals)):
        for repo, commit in commits.items():
            sides.setdefault(repo, []).append(commit)
    return sides


def after_prerequisites(queued: Sequence[QueuedWork]) -> list[QueuedWork]:
    """Keep the order, except that each comes after the tasks that it builds on."""
    places = {each.id: place for place, each in enumerate(queued)}
    graph: nx.DiGraph[str] = nx.DiGraph([(id, each.id) for each in queued for id in each.builds_on])
    graph.add_nodes_from(places)
    return [queued[places[id]] for id in nx.lexicographical_topological_sort(graph, key=places.__getitem__)]


@dataclass(frozen=True)
class _Merge:
    below: str  # What the last side was merged onto.
    sides: tuple[str, ...]
    merged: MergedTree


class Stacker:
    def __init__(
        self, paths: RunPaths, clean_room: CleanRoom | None, config: Config, tips: e.Commits
    ) -> None:
        """Without a clean room, merges follow the git attributes of the operator's checkout."""
        self._paths, self._clean_room, self._config, self._tips = paths, clean_room, config, tips
        self._repositories = paths.repositories
        # A task's own changes are asked for twice: for its place in the order, and for its merge.
        self._changed = cache(Repository.changed_paths)

    def build(
        self, finished: Sequence[QueuedWork], seniors: Collection[str], withdrawn: Mapping[str, e.Commits]
    ) -> e.StackBuilt:
        newcomers = [queued for queued in finished if queued.id not in seniors]
        if self._config.orchestrator.merge.order != "sequential" and len(newcomers) > 1:
            newcomers.sort(key=self._files_changed)
        order = after_prerequisites([queued for queued in finished if queued.id in seniors] + newcomers)
        candidates: list[e.MergeCandidate] = []
        conflicts: dict[str, tuple[str, ...]] = {}
        errors: dict[str, str] = {}
        outdated: list[str] = []
        for queued in order:
            onto = candidates[-1].commits if candidates else self._tips
            if not {*queued.builds_on} <= {candidate.task_id for candidate in candidates}:
                continue  # What it builds on could not be stacked.
            try:
                if needed := sorted({*queued.lacks, *self._withdrawn_ancestors(queued, onto, withdrawn)}):
                    if {*needed} <= {other.id for other in order} - {*errors, *conflicts}:
                        continue  # It waits its turn.
                    raise UserError(f"it builds on {listed(needed)}, which was taken off the branch")
                if not (fitted := self._fit(queued, onto)):
                    if not candidates:  # Otherwise it waits, as for a conflict.
                        outdated.append(queued.id)
                    continue
                commits, files = self._merge(fitted, onto)
                candidate = None if files else self._candidate(queued, onto, commits)
            except (UserError, OSError) as error:
                errors[queued.id] = describe(error)
                continue
            if candidate:
                candidates.append(candidate)
            elif not candidates:  # Otherwise it waits: what it conflicts with may never land.
                conflicts[queued.id] = files
        ids = tuple(queued.id for queued in order)
        return e.StackBuilt(
            onto=self._tips,
            order=ids,
            candidates=tuple(candidates),
            conflicts=conflicts,
            errors=errors,
            outdated=tuple(outdated),
        )

    def _fit(self, queued: QueuedWork, onto: e.Commits) -> QueuedWork | None:
        """Return the work without what a prerequisite has since dropped, or None if it needs its worker."""
        if not queued.early_bases:
            return queued
        early = EarlyBases(self._paths, self._config)
        moved = early.move_work(queued.id, queued.work, queued.early_bases, onto, is_finished=True)
        return None if moved.conflicts else replace(queued, work=moved.commits)

    def _candidate(self, queued: QueuedWork, onto: e.Commits, commits: e.Commits) -> e.MergeCandidate:
        if not isinstance(queued.source, Task):  # The operator's own edits to tests need no review.
            return e.MergeCandidate(task_id=queued.id, commits=commits)
        return build_candidate(self._paths, self._config, queued.source, onto, commits, queued.approved_edits)

    def _withdrawn_ancestors(
        self, queued: QueuedWork, onto: e.Commits, withdrawn: Mapping[str, e.Commits]
    ) -> list[str]:
        """Return the other tasks whose withdrawn work this merge would bring back."""
        return [
            id
            for id, work in withdrawn.items()
            for repo, commit in work.items()
            if id != queued.id
            and repo in queued.work
            and self._repositories[repo].contains(queued.work[repo], commit)
            and not self._repositories[repo].contains(onto[repo], commit)
        ]

    def _files_changed(self, queued: QueuedWork) -> int:
        count = 0
        try:
            for repo, work in queued.work.items():
                repository = self._repositories[repo]
                count += len(self._changed(repository, repository.merge_base(self._tips[repo], work), work))
        except UserError:
            return 0  # The merge will report what is wrong.
        return count

    def _merge(self, queued: QueuedWork, onto: e.Commits) -> tuple[e.Commits, tuple[str, ...]]:
        """Return the merge commits, and the files that conflict."""
        commits, conflicts = dict(onto), list[str]()
        for repo in _sides(queued):
            merge = self._combine(repo, onto[repo], queued)
            conflicts += (qualified(repo, path) for path in merge.merged.conflicts)
            if merge.sides and not conflicts:
                parents, message = [onto[repo], *merge.sides], self._message(queued, repo)
                commit_tree = self._repositories[repo].commit_tree
                commits[repo] = commit_tree(merge.merged.tree, parents, message, sign=self._config.may_sign)
        return commits, tuple(conflicts)

    def for_merger(self, queued: QueuedWork) -> tuple[e.Commits, e.Commits]:
        """Return the two sides of the first conflict: the tips plus all that merges cleanly, and the rest."""
        merges = {repo: self._combine(repo, self._tips[repo], queued) for repo in _sides(queued)}
        ours = self._tips | {repo: merge.below for repo, merge in merges.items()}
        return ours, {repo: merge.sides[-1] for repo, merge in merges.items() if merge.sides}

    def _combine(self, repo: str, top: str, queued: QueuedWork) -> _Merge:
        """Merge one side after the other, up to the first that conflicts."""
        repository, merge = self._repositories[repo], _Merge(top, (), MergedTree(top, ()))
        for side in _sides(queued)[repo]:
            if merge.merged.conflicts:
                break
            below = top
            if merge.sides:
                parents, sign = [top, *merge.sides], self._config.may_sign
                below = repository.commit_tree(merge.merged.tree, parents, "Merge what is clean\n", sign=sign)
            base = repository.merge_base(below, side)
            if base == side:  # Git has this side already, even if the journal does not.
                continue
            if base == below:
                merged = MergedTree(f"{side}^{{tree}}", ())
            else:
                merged = self._three_way(repo, base, below, side)
                # A merge driver may have kept rejected lines.
                if isinstance(queued.source, e.TaskRejected) and not merged.conflicts:
                    leftovers = find_leftovers(repository, repo, queued.source, below, side, merged)
                    merged = with_leftovers(merged, leftovers)
            merge = _Merge(below, (*merge.sides, side), merged)
        return merge

    def _three_way(self, repo: str, base: str, top: str, work: str) -> MergedTree:
        repository = self._repositories[repo]
        both = {*repository.changed_paths(base, top)} & {*self._changed(repository, base, work)}
        # Attributes and drivers act only on a file that both changed, and they need a real checkout.
        if both and self._clean_room:
            return self._clean_room.merge(repo, top, work, self._config)
        return merge_trees(repository.root, top, work, self._config.orchestrator.merge.union_files)

    def _message(self, queued: QueuedWork, repo: str) -> str:
        source = queued.source
        if isinstance(source, e.SyncRequested):
            text, trailers = f"Merge {source.ref}", [f"{SYNC_TRAILER}: {source.commits.get(repo, '')}"]
        elif isinstance(source, e.TaskRejected):
            merges = {own.merges[repo]: id for id, own in source.undone_merges if repo in own.merges}
            reverts = "\n".join(f"This reverts commit {merge}." for merge in merges)
            text = f"Reject {source.task_id}\n\nThe reason: {' '.join(source.reason.split())}\n\n{reverts}"
            trailers = [f"{REJECTED_TRAILER}: {id}" for id in dict.fromkeys(merges.values())]
        else:
            # Scripts count an ID's subjects to see that it landed once.
            text = f"Merge {source.id}: {source.title.replace(source.id, 'this task')}"
            trailers = [f"{TASK_TRAILER}: {source.id}", f"Taskplane-Attempt: {queued.attempt}"]
        return "\n".join([text, "", f"{BATCH_TRAILER}: {self._paths.names.batch_id}", *trailers, ""])

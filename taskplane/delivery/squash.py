"""Rewriting an orch branch's work as a linear history with one commit for each task."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from taskplane.base_branch.content_overlap import has_work
from taskplane.base_branch.merged_detection import find_batch
from taskplane.core.ref_names import SYNC_TRAILER, TASK_TRAILER
from taskplane.delivery.branch_extractor import TaskChange, changes_between
from taskplane.delivery.commit_messages import CommitMessages
from taskplane.git.command import git
from taskplane.git.merge import merge_trees, pick
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.backlog.committed import added_ignored_records, ignored_records, is_staging_message
from taskplane.tasks.task import DONE_FILE
from taskplane.util.text import listed
from taskplane.views.report.public import text_sanitizer
from taskplane.worktrees.run_paths import RunPaths

_AUTHOR_VARIABLES = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")


@dataclass(frozen=True)
class SquashedBranch:
    tip: str
    remarks: tuple[str, ...]


@dataclass
class _Unit:
    """What becomes one commit: a task's merges, or one commit of the operator's."""

    changes: list[TaskChange] = field(default_factory=list)
    records: set[str] = field(default_factory=set)  # The task files that go with it.

    @property
    def paths(self) -> set[str]:
        return {path for change in self.changes for path in change.paths} | self.records


class Squasher:
    def __init__(self, paths: RunPaths, repo: str, config: Config, onto: str, *, sign: bool) -> None:
        self._repository: Repository = paths.repositories[repo]
        self._onto, self._sign, self._settings = onto, sign, config.orchestrator.merge
        clean = text_sanitizer(paths)
        self._messages = CommitMessages(self._repository, onto, self._settings.commit_subject, clean)
        self._batch = cache(partial(find_batch, paths.workspace))
        self._remarks: list[str] = []

    def squash(self, tip: str, result: str, dropped: Collection[str] = ()) -> SquashedBranch:
        """Rewrite the commits of `tip` on top of `onto`, so that they end in the files of `result`.

        Each file gets its final content from the last commit that touches it, whatever conflicts before.
        """
        repository = self._repository
        head = start = self._with_synced_commits(tip, result, dropped)
        changes = [
            change for change in changes_between(repository, start, tip) if change.commit not in dropped
        ]
        touched = {*repository.changed_paths(start, result), *(p for change in changes for p in change.paths)}
        ignored = ignored_records(repository, touched) - repository.blobs(start).keys()
        units = self._units(start, [change.within(lambda path: path not in ignored) for change in changes])
        last_unit = {path: unit for unit in units for path in unit.paths}
        for unit in units:
            final = {path for path in unit.paths if last_unit[path] is unit}
            tree = repository.tree_with_files_of(self._apply(head, unit, final), result, final)
            if tree != repository.tree_of(head):
                head = self._commit(tree, head, unit)
        if rest := {*repository.changed_paths(head, result)} - ignored:
            message = self._messages.write("", "Bring in other changes", "They belong to no task.", rest)
            tree = repository.tree_with_files_of(head, result, rest)
            head = repository.commit_tree(tree, [head], f"{message}\n", sign=self._sign)
        return SquashedBranch(head, tuple(self._remarks))

    def _with_synced_commits(self, tip: str, result: str, dropped: Collection[str]) -> str:
        """Return `onto` with the commits that `orch-sync` brought in. Other people made them."""
        repository, head = self._repository, self._onto
        for _, synced in reversed(repository.commits_with_trailer(SYNC_TRAILER, f"{head}..{tip}")):
            if not repository.resolve(synced) or repository.contains(head, synced):
                continue
            has_dropped = any(repository.contains(synced, commit) for commit in dropped)
            if has_dropped or added_ignored_records(repository, head, synced):
                continue
            if repository.contains(synced, head):
                head = synced
            else:
                merged = merge_trees(repository.root, head, synced, self._settings.union_files)
                tree = repository.tree_with_files_of(merged.tree, result, merged.conflicts)
                message = f"Merge commit '{synced[:12]}'\n"
                head = repository.commit_tree(tree, [head, synced], message, sign=self._sign)
        return head

    def _units(self, start: str, changes: list[TaskChange]) -> list[_Unit]:
        units: dict[object, _Unit] = {}
        for change in self._live(start, self._undelivered(start, changes)):
            key = (change.batch_id, change.task_id) if change.task_id else change.commit
            units.setdefault(key, _Unit()).changes.append(change)
        staged = {path for change in changes if is_staging_message(change.message) for path in change.paths}
        for unit in units.values():
            markers = (path for path in unit.paths if posixpath.basename(path) == DONE_FILE)
            folders = tuple(marker.removesuffix(DONE_FILE) for marker in markers)
            unit.records = {path for path in staged | unit.paths if path.startswith(folders)}
            unit.records |= staged & unit.paths
        if first := next(iter(units.values()), None):  # It takes the folders of tasks that have not landed.
            first.records |= staged.difference(*(unit.records for unit in units.values()))
        return list(units.values())

    def _undelivered(self, start: str, changes: list[TaskChange]) -> list[TaskChange]:
        """Leave out the first changes if `start` has copies of them, as of a batch that was squashed."""
        repository = self._repository
        if changes and not repository.contains(changes[0].commit, start):
            for count in range(len(changes), 0, -1):
                if has_work(repository, start, changes[count - 1].commit):
                    return changes[count:]
        return changes

    def _live(self, start: str, changes: list[TaskChange]) -> Iterator[TaskChange]:
        """Leave out staged folders, work that was reverted, its reverts, and merges of the base."""
        repository, reverted = self._repository, {change.commit for change in changes if change.is_reverted}
        for change in changes:
            if change.is_reverted or reverted & {*change.reverts} or is_staging_message(change.message):
                continue
            merged = None if change.task_id else repository.resolve(f"{change.commit}^2")
            if not (merged and repository.contains(start, merged)):
                yield change

    def _apply(self, head: str, unit: _Unit, final: set[str]) -> str:
        """Apply the unit's changes, except where they conflict. Return the tree."""
        repository, tree = self._repository, head
        for change in unit.changes:
            if not (code := [path for path in change.paths if path not in unit.records]):
                continue
            picked = pick(repository, tree, change.commit, code, self._settings.union_files)
            tree = repository.tree_with_files_of(picked.tree, tree, picked.conflicts)
            if postponed := sorted({*picked.conflicts} - final):
                who = change.task_id or change.commit[:12]
                self._remarks.append(f"Some changes by {who} to {listed(postponed)} are in a later commit.")
        return tree

    def _commit(self, tree: str, parent: str, unit: _Unit) -> str:
        repository, change = self._repository, unit.changes[0]
        if not change.task_id:
            log = ("log", "-1", "-z", "--no-show-signature", "--format=%an%x00%ae%x00%aI%x00%B")
            *author, message = git(repository.root, *log, change.commit, "--").fields
            variables = dict(zip(_AUTHOR_VARIABLES, author, strict=True))
            return repository.commit_tree(tree, [parent], message, sign=self._sign, env=variables)
        state = batch.tasks.get(change.task_id) if (batch := self._batch(change.batch_id)) else None
        title = state.task.title if state else change.message.partition(": ")[2]
        code = unit.paths - unit.records
        message = self._messages.write(change.task_id, title, state.whole_summary if state else "", code)
        trailer = f"{TASK_TRAILER}: {change.task_id}"
        return repository.commit_tree(tree, [parent], f"{message}\n\n{trailer}\n", sign=self._sign)

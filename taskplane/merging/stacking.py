"""Merging finished tasks one onto the other, in memory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from taskplane.batch import events as e
from taskplane.errors import UserError, describe
from taskplane.git.merge import MergedTree, merge_trees
from taskplane.journal.layout import Layout
from taskplane.merging.verification import Verifier
from taskplane.packets.task import Task
from taskplane.roots import qualified
from taskplane.settings.config import Config
from taskplane.text import listed

TASK_TRAILER = "Taskplane-Task"


@dataclass(frozen=True)
class Finished:
    task: Task
    attempt: int
    work: e.Commits
    lacks: Sequence[str]  # Dependencies that are no longer on the branch.


class Stacker:
    def __init__(self, layout: Layout, verifier: Verifier, config: Config, tips: e.Commits) -> None:
        self._layout, self._verifier, self._config, self._tips = layout, verifier, config, tips

    def build(
        self, finished: Sequence[Finished], seniors: Collection[str], withdrawn: Mapping[str, e.Commits]
    ) -> e.StackBuilt:
        order = [each for each in finished if each.task.id in seniors]
        order += self._in_order([each for each in finished if each.task.id not in seniors])
        candidates: list[e.Candidate] = []
        conflicts: dict[str, tuple[str, ...]] = {}
        errors: dict[str, str] = {}
        for each in order:
            onto = candidates[-1].commits if candidates else self._tips
            try:
                if needed := sorted({*each.lacks, *self._brought_back(each, onto, withdrawn)}):
                    if {*needed} <= {other.task.id for other in order} - {*errors, *conflicts}:
                        continue  # It waits its turn.
                    raise UserError(f"it builds on {listed(needed)}, which was taken off the branch")
                commits, files = self._merge(each, onto)
            except (UserError, OSError) as error:
                errors[each.task.id] = describe(error)
                continue
            if not files:
                candidates.append(e.Candidate(task_id=each.task.id, commits=commits))
            elif not candidates:  # Otherwise it waits: what it conflicts with may never land.
                conflicts[each.task.id] = files
        ids = tuple(each.task.id for each in order)
        return e.StackBuilt(
            onto=self._tips, order=ids, candidates=tuple(candidates), conflicts=conflicts, errors=errors
        )

    def _brought_back(self, each: Finished, onto: e.Commits, withdrawn: Mapping[str, e.Commits]) -> list[str]:
        """The other tasks whose withdrawn work this one started from."""
        return [
            id
            for id, work in withdrawn.items()
            for repo, commit in work.items()
            for repository in [self._layout.repositories[repo]]
            if id != each.task.id
            and repo in each.work
            and repository.contains(each.work[repo], commit)
            and not repository.contains(onto[repo], commit)
        ]

    def _in_order(self, newcomers: list[Finished]) -> list[Finished]:
        if self._config.orchestrator.merge.order == "sequential" or len(newcomers) < 2:
            return newcomers
        return sorted(newcomers, key=self._files_changed)

    def _files_changed(self, each: Finished) -> int:
        try:
            return sum(
                len(repository.changed_paths(repository.merge_base(self._tips[repo], work), work))
                for repo, work in each.work.items()
                for repository in [self._layout.repositories[repo]]
            )
        except UserError:
            return 0  # Its merge will say what is wrong.

    def _merge(self, each: Finished, onto: e.Commits) -> tuple[e.Commits, tuple[str, ...]]:
        """The merge commits, or the files that conflict."""
        commits, conflicts = dict(onto), list[str]()
        for repo, work in each.work.items():
            repository, top = self._layout.repositories[repo], onto[repo]
            base = repository.merge_base(top, work)
            if base == work:  # Git knows that it landed, even if the journal does not.
                continue
            merged = (
                MergedTree(f"{work}^{{tree}}", ()) if base == top else self._three_way(repo, base, top, work)
            )
            conflicts += (qualified(repo, path) for path in merged.conflicts)
            if not conflicts:
                message, sign = self._message(each), self._config.may_sign
                commits[repo] = repository.commit_tree(merged.tree, [top, work], message, sign=sign)
        return commits, tuple(conflicts)

    def _three_way(self, repo: str, base: str, top: str, work: str) -> MergedTree:
        repository = self._layout.repositories[repo]
        both = {*repository.changed_paths(base, top)} & {*repository.changed_paths(base, work)}
        # Attributes and drivers act only on a file that both changed, and they need a real checkout.
        folder = self._verifier.check_out(repo, top) if both else repository.root
        return merge_trees(folder, top, work, self._config.orchestrator.merge.union_files)

    def _message(self, each: Finished) -> str:
        task = each.task
        return (
            # Scripts count an ID's subjects to see that it landed once.
            f"Merge {task.id}: {task.title.replace(task.id, 'this task')}\n\n"
            f"Taskplane-Batch: {self._layout.names.batch_id}\n"
            f"{TASK_TRAILER}: {task.id}\n"
            f"Taskplane-Attempt: {each.attempt}\n"
        )

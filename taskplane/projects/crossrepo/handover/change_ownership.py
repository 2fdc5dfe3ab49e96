"""Which of the work on the orch branches is whose, and where each child's goes."""

import posixpath
from collections.abc import Container
from functools import cached_property

import networkx as nx

from taskplane.core.events import ChildHandedOver
from taskplane.core.projects.crossrepo_spec import Child
from taskplane.core.projects.request import Handover
from taskplane.core.state.batch import BatchState
from taskplane.delivery.branch_extractor import BranchExtractor, TaskChange, changes_between
from taskplane.delivery.review_worktree import ReviewWorktree
from taskplane.git.worktree import Worktree
from taskplane.tasks.task import CONTEXT_FILE
from taskplane.util.roots import qualified
from taskplane.util.text import slug
from taskplane.worktrees.run_paths import RunPaths

_NAME_LENGTH = 60


class ChangeOwnership:
    def __init__(self, batch: BatchState, layout: RunPaths) -> None:
        assert batch.project
        self._batch, self._project, self._layout = batch, batch.project, layout
        self._tasks = batch.children()
        self.children = [batch.outline.child(name) for name in self._tasks]  # Each after its dependencies.

    def is_finished(self, child: Child) -> bool:
        has_landed = all(state.stage == "succeeded" for state in self._tasks[child.name])
        return has_landed and child.name not in self._batch.outdated()

    def is_stranded(self, child: Child) -> bool:
        """Its work has landed, and the follow-up that it owes was skipped."""
        first, *later = self._tasks[child.name]
        return first.stage == "succeeded" and any(state.stage == "skipped" for state in later)

    def below(self, child: Child) -> list[Child]:
        """The children of its repository that it needs, however indirectly, and that have landed any work.

        The nearest comes first.
        """
        needs: nx.DiGraph[str] = nx.DiGraph(
            {each.name: each.depends_on for each in self._batch.outline.children}
        )
        needed = nx.descendants(needs, child.name)
        return [
            other
            for other in reversed(self.children)
            if other.repo == child.repo and other.name in needed
            if any(state.stage == "succeeded" for state in self._tasks[other.name])
        ]

    def changes_of(self, child: Child) -> list[TaskChange]:
        def part(change: TaskChange) -> TaskChange:
            return change.within(lambda path: self._owner(child.repo, change, path) == child.name)

        return list(map(part, self._changes[child.repo]))

    def left_out(self, with_branch: Container[str]) -> list[str]:
        """The files with changes that have landed, and that belong to none of these children."""
        found: set[str] = set()
        for repo, changes in self._changes.items():
            paths = {
                path
                for change in changes
                for path in change.paths
                if (self._owner(repo, change, path) or "") not in with_branch
            }
            if paths:
                ends = self._batch.bases[repo], self._batch.tips[repo]
                still = self._layout.repositories[repo].changed_paths(*ends)
                found.update(qualified(repo, path) for path in paths.intersection(still))
        return sorted(found)

    def handovers(self, child: Child) -> list[Handover]:
        """The latest first."""
        moves = [move for visit in self._project.visits for move in visit.moves.values()]
        made = (move.handover for move in reversed(moves) if isinstance(move, ChildHandedOver))
        return [each for each in made if (each.child, each.branch) == (child.name, child.branch)]

    def cutter(self, child: Child) -> BranchExtractor:
        batch, repo = self._batch, child.repo
        base = batch.start.origins[repo].base_commit
        return BranchExtractor(
            self._layout.repositories[repo], batch.id, child.branch, base, batch.tips[repo], batch.config
        )

    def review(self, child: Child) -> ReviewWorktree:
        names = [slug(each.name, _NAME_LENGTH) for each in self.children]
        name = names[place := self.children.index(child)]
        name += f"--{place + 1}" if names.index(name) != place else ""
        layout, folder = self._layout, f"review-{self._project.commission.slug}-{name}"
        path = layout.worktree_folder(child.repo).with_name(folder)
        return ReviewWorktree(Worktree(layout.repositories[child.repo], path, layout.slot("review")))

    @cached_property
    def _changes(self) -> dict[str, list[TaskChange]]:
        """Without the records of the tasks."""
        batch, placement = self._batch, self._layout.placement
        found = {
            repo: changes_between(self._layout.repositories[repo], start, tip) if start != tip else []
            for repo, tip in batch.tips.items()
            for start in [batch.bases[repo]]
        }
        folders = [placement.folder_of(state.task) for state in batch.tasks.values()]
        contexts = (posixpath.join(posixpath.dirname(each), CONTEXT_FILE) for each in folders)
        records = tuple(f"{each}/" for each in (*folders, *contexts))
        found[placement.repo] = [
            each.within(lambda path: not f"{path}/".startswith(records)) for each in found[placement.repo]
        ]
        return found

    def _owner(self, repo: str, change: TaskChange, path: str) -> str | None:
        """The child whose task it was. A fix or an operator's commit goes to the innermost package."""
        here = [each for each in self.children if each.repo == repo]
        state = self._batch.tasks.get(change.task_id or "")
        if state and state.duty and any(each.name == state.duty.child for each in here):
            return state.duty.child
        return max((each.name for each in here if each.holds(path)), key=len, default=None)

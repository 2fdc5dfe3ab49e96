"""Which child owns each change on the orch branches, and the branch and worktree that its work goes to."""

from collections.abc import Container
from dataclasses import replace
from functools import cached_property

import networkx as nx

from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import ChildHandedOver
from taskplane.core.projects.request import Handover
from taskplane.core.state.batch import BatchState
from taskplane.delivery.branch_extractor import BranchExtractor, TaskChange, changes_between
from taskplane.delivery.commit_messages import CommitMessages
from taskplane.delivery.review_worktree import ReviewWorktree
from taskplane.git.worktree import Worktree
from taskplane.tasks.task import context_file_of
from taskplane.util.roots import qualified
from taskplane.util.text import slug
from taskplane.views.report.public import text_sanitizer
from taskplane.worktrees.run_paths import RunPaths

_MAX_NAME_LENGTH = 60


class ChangeOwnership:
    def __init__(self, batch: BatchState, paths: RunPaths) -> None:
        assert batch.project
        self._batch, self._project, self._paths = batch, batch.project, paths
        self._tasks = batch.crossrepo.children()
        self.children = list(map(batch.crossrepo.spec.child, self._tasks))  # Dependencies come first.

    def is_finished(self, child: Child) -> bool:
        has_landed = all(state.stage == "succeeded" for state in self._tasks[child.name])
        return has_landed and child.name not in self._batch.crossrepo.outdated()

    def is_stranded(self, child: Child) -> bool:
        """Whether the child's work has landed, but the follow-up task that it needs was skipped."""
        first, *later = self._tasks[child.name]
        return first.stage == "succeeded" and any(state.stage == "skipped" for state in later)

    def dependencies(self, child: Child) -> list[Child]:
        """List the child's landed dependencies in its repository, even indirect ones, the nearest first."""
        edges = {other.name: other.depends_on for other in self._batch.crossrepo.spec.children}
        graph: nx.DiGraph[str] = nx.DiGraph(edges)
        needed = nx.descendants(graph, child.name)
        return [
            other
            for other in reversed(self.children)
            if other.repo == child.repo and other.name in needed
            if any(state.stage == "succeeded" for state in self._tasks[other.name])
        ]

    def changes_of(self, child: Child) -> list[TaskChange]:
        def part(change: TaskChange) -> TaskChange:
            return change.within(lambda path: self._owner(child.repo, change, path) == child.name)

        repository, base = (
            self._paths.repositories[child.repo],
            self._batch.start.origins[child.repo].base_commit,
        )
        template = self._batch.config.orchestrator.merge.commit_subject
        messages = CommitMessages(repository, base, template, text_sanitizer(self._paths))
        return [
            self._with_message(part(change), child.repo, messages)
            for change in self._code_changes[child.repo]
        ]

    def _with_message(self, change: TaskChange, repo: str, messages: CommitMessages) -> TaskChange:
        """A revision is a commit of its own, so that a branch that is under review only gains history."""
        if not (change.paths and (state := self._batch.tasks.get(change.task_id or ""))):
            return change
        title, summary = state.task.title, state.summary
        for revision in state.landed_revisions:
            if revision.merges.get(repo) == change.commit:
                title, summary = f"Revise: {title}", revision.summary
        return replace(change, message=messages.write(state.id, title, summary, change.paths))

    def unowned_files(self, with_branch: Container[str]) -> list[str]:
        """List the files with landed changes that belong to none of the children `with_branch`."""
        found: set[str] = set()
        for repo, changes in self._code_changes.items():
            owners = ((path, self._owner(repo, change, path)) for change in changes for path in change.paths)
            if unowned := {path for path, owner in owners if owner is None or owner not in with_branch}:
                ends = self._batch.bases[repo], self._batch.tips[repo]
                still_changed = self._paths.repositories[repo].changed_paths(*ends)
                found.update(qualified(repo, path) for path in unowned.intersection(still_changed))
        return sorted(found)

    def handovers(self, child: Child) -> list[Handover]:
        """List the earlier deliveries of the child's branch, the latest first."""
        moves = [move for visit in self._project.visits for move in visit.steps.values()]
        made = (move.handover for move in reversed(moves) if isinstance(move, ChildHandedOver))
        return [past for past in made if (past.child, past.branch) == (child.name, child.branch)]

    def extractor(self, child: Child) -> BranchExtractor:
        batch, repo = self._batch, child.repo
        repository, base = self._paths.repositories[repo], batch.start.origins[repo].base_commit
        return BranchExtractor(repository, batch.id, child.branch, base, batch.tips[repo], batch.config)

    def review_worktree(self, child: Child) -> ReviewWorktree:
        names = [slug(other.name, _MAX_NAME_LENGTH) for other in self.children]
        index = self.children.index(child)
        name = f"{names[index]}--{index + 1}" if names[index] in names[:index] else names[index]
        paths, folder = self._paths, f"review-{self._project.request.slug}-{name}"
        path = paths.worktree_folder(child.repo).with_name(folder)
        return ReviewWorktree(Worktree(paths.repositories[child.repo], path, paths.slot("review")))

    @cached_property
    def _code_changes(self) -> dict[str, list[TaskChange]]:
        """The changes in each repository, without the task folders and their CONTEXT.md."""
        batch, repositories, repo_layout = self._batch, self._paths.repositories, self._paths.repo_layout
        found = {}
        for repo, tip in batch.tips.items():
            start = batch.bases[repo]
            found[repo] = changes_between(repositories[repo], start, tip) if start != tip else []
        folders = [repo_layout.folder_of(state.task) for state in batch.tasks.values()]
        contexts = (context_file_of(folder) for folder in folders)
        skipped, home = tuple(f"{path}/" for path in (*folders, *contexts)), repo_layout.repo
        found[home] = [
            change.within(lambda path: not f"{path}/".startswith(skipped)) for change in found[home]
        ]
        return found

    def _owner(self, repo: str, change: TaskChange, path: str) -> str | None:
        """Name the child whose task made the change. Other commits go to the file's innermost package."""
        candidates = [child for child in self.children if child.repo == repo]
        state = self._batch.tasks.get(change.task_id or "")
        if state and state.child_link and any(child.name == state.child_link.child for child in candidates):
            return state.child_link.child
        return max((child.name for child in candidates if child.holds(path)), key=len, default=None)

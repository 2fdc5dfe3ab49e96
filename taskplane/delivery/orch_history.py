"""The tasks that have landed on orch branches: their commits and their dependencies."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import networkx as nx

from taskplane.base_branch.merged_detection import batch_id_of, orch_branches
from taskplane.core.events import Commits
from taskplane.core.state.batch import BatchState
from taskplane.delivery.branch_extractor import TaskChange, changes_between
from taskplane.git.command import git
from taskplane.journal.store import Journal
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders, ignored_records
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import DONE_FILE, Task
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, listed, suggestion
from taskplane.worktrees.run_paths import RunPaths

_SEE_STATUS = "see `taskplane orch-status`"


class OrchHistory:
    """A batch's orch branches as git has them or, once they are deleted, as the journal last saw them."""

    def __init__(self, workspace: Workspace, batch: BatchState) -> None:
        self.batch, self.paths, self.branch = batch, RunPaths.of(workspace, batch), batch.names.orch_branch
        self.home = self.paths.repo_layout.repo

    @cached_property
    def tips(self) -> Commits:
        """The tips by repository, the one with the task folders last: no task may look done too early."""
        return {
            repo: tip
            for repo in sorted(self.batch.commits, key=lambda repo: repo == self.home)
            if (repository := self.paths.repositories[repo]).exists()
            if (tip := repository.branch_tip(self.branch) or repository.resolve(self.batch.commits[repo]))
        }

    def start(self, repo: str) -> str:
        """Return the commit that the batch's own commits follow, whatever a sync has brought in since."""
        return self.batch.start.origins[repo].staged_commit

    @cached_property
    def changes(self) -> dict[str, list[TaskChange]]:
        return {
            repo: changes_between(self.paths.repositories[repo], self.start(repo), tip)
            for repo, tip in self.tips.items()
        }

    @cached_property
    def landed(self) -> dict[str, "LandedTask"]:
        """The landed tasks that are not reverted, by ID in upper case, each after its dependencies."""
        states = (state for state in self.batch.tasks.values() if state.stage == "succeeded")
        found = (LandedTask(self, state.task) for state in states)
        return {task.id.upper(): task for task in found if not task.is_reverted}

    @cached_property
    def folders(self) -> tuple[str, ...]:
        return tuple(
            f"{self.paths.repo_layout.folder_of(state.task)}/" for state in self.batch.tasks.values()
        )

    @cached_property
    def ignored(self) -> set[str]:
        """The files of git-ignored tasks, which are never delivered."""
        paths = {path for change in self.changes[self.home] for path in change.paths}
        return ignored_records(self.paths.repositories[self.home], paths)

    def operator_commit_notes(self) -> Iterator[str]:
        """Name the operator's own commits on the orch branch, which no task's pull request includes."""
        for repo, tip in self.tips.items():
            arguments = ("rev-list", "--first-parent", "--no-merges", f"{self.start(repo)}..{tip}", "--")
            if own := git(self.paths.repositories[repo].root, *arguments).stdout.split():
                commits = f"{counted(len(own), 'commit')} of yours on {self.branch}{in_repo(repo)}"
                yield f"No pull request has {commits}: {listed([id[:12] for id in own])}."


@dataclass(frozen=True, eq=False)
class LandedTask:
    history: OrchHistory
    task: Task

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def branch(self) -> str:
        return self.history.batch.names.pull_request_branch(self.id)

    @property
    def folder(self) -> str:
        return self.history.paths.repo_layout.folder_of(self.task)

    @property
    def done_file(self) -> str:
        return posixpath.join(self.folder, DONE_FILE)

    @property
    def is_ignored(self) -> bool:
        return self.done_file in self.history.ignored

    @property
    def has_merge(self) -> bool:
        return bool(self._merges(self.history.home))

    @property
    def is_reverted(self) -> bool:
        merges = self._merges(self.history.home)
        return bool(merges) and all(merge.is_reverted for merge in merges)

    @cached_property
    def changes(self) -> dict[str, list[TaskChange]]:
        """The task's changes by repository. They include its own folder, and no other task's."""
        history, found = self.history, {}
        for repo in history.tips:
            changes = [merge for merge in self._merges(repo) if not merge.is_reverted]
            if repo == history.home:
                code = (merge.within(lambda path: not path.startswith(history.folders)) for merge in changes)
                changes = [replace(change, folder="" if self.is_ignored else self.folder) for change in code]
                if self.is_ignored:
                    changes = [change.within(lambda path: path not in history.ignored) for change in changes]
            if any(change.paths or change.folder for change in changes):
                found[repo] = changes
        return found

    def closes(self, repo: str) -> list[str]:
        """Return the issues that the pull request in `repo` closes. `#12` is in the task's own repository."""
        own = self.task.repo
        if repo == own:
            return list(self.task.issues) if own in self.changes or own == self.history.home else []
        is_fallback = own not in self.changes and repo == next(iter(self.changes), None)
        return [issue for issue in self.task.issues if is_fallback and not issue.startswith("#")]

    def _merges(self, repo: str) -> list[TaskChange]:
        return [change for change in self.history.changes.get(repo, ()) if change.task_id == self.id]


class LandedIndex:
    """The landed tasks of every batch. A batch is read only when it is needed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._histories = workspace, dict[str, OrchHistory]()
        with Journal.open(workspace.journal) as journal:
            self._batch_ids = journal.batch_ids()
        branches = orch_branches(workspace)
        ids = set(map(batch_id_of, branches))
        histories = (self.history_of(id) for id in reversed(self._batch_ids) if id in ids)
        self.waiting = [history for history in histories if history.branch in branches]  # The latest first.

    def history_of(self, batch_id: str) -> OrchHistory:
        if batch_id not in self._histories:
            with Journal.open(self._workspace.journal) as journal:
                self._histories[batch_id] = OrchHistory(self._workspace, journal.batch(batch_id))
        return self._histories[batch_id]

    def find_task(self, name: str, branch: str | None) -> LandedTask:
        """Find a task by ID on `branch`, or else on the latest waiting branch that has it."""
        histories = [history for history in self.waiting if branch in (None, history.branch)]
        for history in histories:
            if found := history.landed.get(name.upper()):
                return found
        for history in histories:
            for id, status in history.batch.statuses().items():
                if id.upper() == name.upper():
                    why = "it is reverted" if status == "succeeded" else f"its status is {status}"
                    raise UserError(f"{id} is not on {history.branch}: {why}", hint=_SEE_STATUS)
        ids = [task.id for history in histories for task in history.landed.values()]
        raise UserError(
            f"no task called {name} waits on {branch or 'an orch branch'}{suggestion(name, ids)}",
            hint=f"name one of: {listed(ids, most=20)}" if ids else _SEE_STATUS,
        )

    def batch_tasks_with_dependencies(self, batch: BatchState) -> list[LandedTask]:
        """List the batch's landed tasks, and their dependencies on earlier branches that still wait."""
        own = list(self.history_of(batch.id).landed.values())
        return [task for task in self.graph(own) if task.history in self.waiting]

    def tasks_delivered_with(self, batch: BatchState, heads: Commits) -> list[LandedTask]:
        """List the batch's landed tasks, and those of the batches below it that the commits `heads` lack."""
        history = self.history_of(batch.id)
        repository, tip = history.paths.repositories[history.home], history.tips[history.home]
        done = done_folders(repository, tip)
        found = [task for task in history.landed.values() if task.folder in done]
        new = done_folders(repository, history.start(history.home)) & done
        new -= done_folders(repository, heads.get(history.home, tip))
        for earlier in self._earlier(history) if new else ():
            found += (task for task in earlier.landed.values() if task.folder in new)
        return found

    def graph(self, tasks: Iterable[LandedTask]) -> "nx.DiGraph[LandedTask]":
        """Build the graph of the tasks and all that they need. Edges lead from a task to its dependency."""
        graph: nx.DiGraph[LandedTask] = nx.DiGraph()
        graph.add_nodes_from(unread := list(tasks))
        while unread:
            task = unread.pop()
            for needed in self._dependencies(task):
                if needed not in graph:
                    unread.append(needed)
                graph.add_edge(task, needed)
        if not nx.is_directed_acyclic_graph(graph):
            ids = [task.id for task, *_ in nx.find_cycle(graph)]
            raise UserError(f"{listed(ids)} depend on each other", hint="see `taskplane tasks`")
        return graph

    def _dependencies(self, landed: LandedTask) -> Iterator[LandedTask]:
        """Yield the task's landed dependencies, including any added to its prompt since the batch began."""
        current = self._current_dependencies.get(landed.task.folder, ())
        for id in dict.fromkeys((*landed.task.dependencies, *current)):
            is_own = id in landed.history.batch.tasks
            for history in [landed.history] if is_own else self._earlier(landed.history):
                if id in history.batch.tasks and id.upper() in history.landed:
                    yield history.landed[id.upper()]
                    break

    @cached_property
    def _current_dependencies(self) -> dict[str, tuple[str, ...]]:
        backlog = load_backlog(self._workspace, load_settings(self._workspace).config)
        return {task.folder: task.dependencies for task in backlog.tasks}

    def _earlier(self, history: OrchHistory) -> Iterator[OrchHistory]:
        """Yield the histories of the earlier batches, the latest first."""
        return map(self.history_of, reversed(self._batch_ids[: self._batch_ids.index(history.batch.id)]))

"""The tasks whose work is on an orch branch: which commits are theirs, and what they need."""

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
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.selection import load_backlog
from taskplane.tasks.task import DONE_FILE, Task
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import counted, listed, suggestion
from taskplane.worktrees.run_paths import RunPaths


class OrchHistory:
    """A batch's orch branches, as git has them. Once they are deleted, as the journal last saw them."""

    def __init__(self, workspace: Workspace, batch: BatchState) -> None:
        self.batch, self.layout, self.branch = batch, RunPaths.of(workspace, batch), batch.names.orch_branch
        self.home = self.layout.placement.repo

    @cached_property
    def tips(self) -> Commits:
        """That of the task folders comes last: it must not say that a task is done before its work is in."""
        return {
            repo: tip
            for repo in sorted(self.batch.commits, key=lambda repo: repo == self.home)
            if (repository := self.layout.repositories[repo]).exists()
            if (tip := repository.branch_tip(self.branch) or repository.resolve(self.batch.commits[repo]))
        }

    def start(self, repo: str) -> str:
        """The batch's own commits follow this one, whatever a sync has brought in since."""
        return self.batch.start.origins[repo].staged_commit

    @cached_property
    def changes(self) -> dict[str, list[TaskChange]]:
        return {
            repo: changes_between(self.layout.repositories[repo], self.start(repo), tip)
            for repo, tip in self.tips.items()
        }

    @cached_property
    def landed(self) -> dict[str, "LandedTask"]:
        """By ID in upper case, each after its dependencies. None that is reverted."""
        states = (each for each in self.batch.tasks.values() if each.stage == "succeeded")
        found = (LandedTask(self, state.task) for state in states)
        return {each.id.upper(): each for each in found if not each.is_reverted}

    @cached_property
    def folders(self) -> tuple[str, ...]:
        return tuple(f"{self.layout.placement.folder_of(each.task)}/" for each in self.batch.tasks.values())

    def left_out(self) -> Iterator[str]:
        """Says which commits are no task's."""
        for repo, tip in self.tips.items():
            plain = ("rev-list", "--first-parent", "--no-merges", f"{self.start(repo)}..{tip}", "--")
            if own := git(self.layout.repositories[repo].root, *plain).stdout.split():
                commits = f"{counted(len(own), 'commit')} of yours on {self.branch}{in_repo(repo)}"
                yield f"No draft holds {commits}: {listed([each[:12] for each in own])}."


@dataclass(frozen=True, eq=False)
class LandedTask:
    line: OrchHistory
    task: Task

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def branch(self) -> str:
        return self.line.batch.names.request_branch(self.id)

    @property
    def folder(self) -> str:
        return self.line.layout.placement.folder_of(self.task)

    @property
    def done_file(self) -> str:
        return posixpath.join(self.folder, DONE_FILE)

    @property
    def is_reverted(self) -> bool:
        merges = self._merges(self.line.home)
        return bool(merges) and merges[-1].is_reverted

    @cached_property
    def changes(self) -> dict[str, list[TaskChange]]:
        """In each repository that it changed. They hold its own folder, and no other task's."""
        line, found = self.line, {}
        for repo in line.tips:
            changes = [each for each in self._merges(repo) if not each.is_reverted]
            if repo == line.home:
                changes = [
                    replace(each.within(lambda path: not path.startswith(line.folders)), folder=self.folder)
                    for each in changes
                ]
            if any(each.paths or each.folder for each in changes):
                found[repo] = changes
        return found

    def closes(self, repo: str) -> list[str]:
        """The issues for that repository's pull request. `#12` is one of the task's own repository."""
        own = self.task.repo
        if repo == own:
            return list(self.task.issues) if own in self.changes or own == self.line.home else []
        stands_in = own not in self.changes and repo == next(iter(self.changes), None)
        return [each for each in self.task.issues if stands_in and not each.startswith("#")]

    def _merges(self, repo: str) -> list[TaskChange]:
        return [each for each in self.line.changes.get(repo, ()) if each.task_id == self.id]


class LandedIndex:
    """The landed tasks of every batch. A batch is read only when it is needed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lines = workspace, dict[str, OrchHistory]()
        with Journal.open(workspace.journal) as journal:
            self._batch_ids = journal.batch_ids()
        branches = orch_branches(workspace)
        lines = (self.line(id) for id in reversed(self._batch_ids) if id in map(batch_id_of, branches))
        self.waiting = [line for line in lines if line.branch in branches]  # The latest first.

    def line(self, batch_id: str) -> OrchHistory:
        if batch_id not in self._lines:
            with Journal.open(self._workspace.journal) as journal:
                self._lines[batch_id] = OrchHistory(self._workspace, journal.batch(batch_id))
        return self._lines[batch_id]

    def named(self, name: str, branch: str | None) -> LandedTask:
        """On `branch`, or else on the latest waiting branch that holds it."""
        lines = [line for line in self.waiting if branch in (None, line.branch)]
        if found := next(filter(None, (line.landed.get(name.upper()) for line in lines)), None):
            return found
        for line in lines:
            for id, status in line.batch.statuses().items():
                if id.upper() == name.upper():
                    why = "it is reverted" if status == "succeeded" else f"its status is {status}"
                    raise UserError(
                        f"{id} is not on {line.branch}: {why}", hint="see `taskplane orch-status`"
                    )
        ids = [each.id for line in lines for each in line.landed.values()]
        raise UserError(
            f"no task called {name} waits on {branch or 'an orch branch'}{suggestion(name, ids)}",
            hint=f"name one of: {listed(ids, most=20)}" if ids else "see `taskplane orch-status`",
        )

    def all_of(self, batch: BatchState) -> list[LandedTask]:
        """Its landed tasks, and those that they need from earlier branches that still wait."""
        own = list(self.line(batch.id).landed.values())
        return [each for each in self.graph(own) if each.line in self.waiting]

    def brought_by(self, batch: BatchState, heads: Commits) -> list[LandedTask]:
        """Its landed tasks, and those of the earlier batches that it was built on and that `heads` lack."""
        line = self.line(batch.id)
        repository, tip = line.layout.repositories[line.home], line.tips[line.home]
        done = done_folders(repository, tip)
        found = [each for each in line.landed.values() if each.folder in done]
        new = done_folders(repository, line.start(line.home)) & done
        new -= done_folders(repository, heads.get(line.home, tip))
        for earlier in self._up_to(line) if new else ():
            found += (each for each in earlier.landed.values() if each.folder in new)
        return found

    def graph(self, tasks: Iterable[LandedTask]) -> "nx.DiGraph[LandedTask]":
        """With all that they need, however indirectly. An edge leads from a task to its dependency."""
        graph: nx.DiGraph[LandedTask] = nx.DiGraph()
        graph.add_nodes_from(unread := list(tasks))
        while unread:
            for needed in self._dependencies(each := unread.pop()):
                unread += [needed] * (needed not in graph)
                graph.add_edge(each, needed)
        if not nx.is_directed_acyclic_graph(graph):
            ids = [each.id for each, *_ in nx.find_cycle(graph)]
            raise UserError(f"{listed(ids)} depend on each other", hint="see `taskplane tasks`")
        return graph

    def _dependencies(self, landed: LandedTask) -> Iterator[LandedTask]:
        """One that the operator has written into its prompt since the batch began counts too."""
        for id in dict.fromkeys((*landed.task.dependencies, *self._stated.get(landed.task.folder, ()))):
            lines = [landed.line] if id in landed.line.batch.tasks else self._up_to(landed.line)
            holder = next(
                (line for line in lines if id in line.batch.tasks and id.upper() in line.landed), None
            )
            if holder:
                yield holder.landed[id.upper()]

    @cached_property
    def _stated(self) -> dict[str, tuple[str, ...]]:
        backlog = load_backlog(self._workspace, load_settings(self._workspace).config)
        return {task.folder: task.dependencies for task in backlog.tasks}

    def _up_to(self, line: OrchHistory) -> Iterator[OrchHistory]:
        """The batches before it, the latest first."""
        return map(self.line, reversed(self._batch_ids[: self._batch_ids.index(line.batch.id)]))

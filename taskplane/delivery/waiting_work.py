"""The tasks that have landed on an orch branch, and that the operator's branch lacks. Git alone says so."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from taskplane.base_branch.merged_detection import (
    Merged,
    batch_id_of,
    batch_of,
    find_merged,
    is_in,
    orch_branches,
)
from taskplane.git.repository import Repository
from taskplane.merge_queue.stacking import TASK_TRAILER
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.backlog.committed import done_folders
from taskplane.tasks.backlog.discovery import Packet, relative_folder
from taskplane.tasks.task import natural_key
from taskplane.util.text import listed
from taskplane.views.next_steps import way_to_pull
from taskplane.worktrees.run_paths import present_repositories


@dataclass(frozen=True)
class WaitingWork:
    branch: str
    folders: tuple[str, ...]  # From the project's root, like a task's. Each is under one branch only.
    with_code: frozenset[str]  # In a workspace, the IDs of the tasks whose code another repository lacks.
    merged: Merged | None  # Then it needs a pull or a merge, and no integration.

    @property
    def next_step(self) -> str:
        if not self.merged:
            return f"`taskplane orch-integrate {self.branch}`"
        return f"`git merge {self.merged.into}`" if self.merged.is_pulled else way_to_pull(self.merged)

    def json(self, ids: Sequence[str]) -> dict[str, object]:
        merged = self.merged and self.merged.model_dump()
        return {"branch": self.branch, "taskIds": ids, "merged": merged, "message": self.line(ids)}

    def line(self, ids: Sequence[str]) -> str:
        """Where the work of these tasks is, and how to get it."""
        state = f"That is {self.merged}" if self.merged else "That waits for integration"
        return f"{listed(ids)} already landed on {self.branch}. {state}: run {self.next_step}."


Landed = dict[WaitingWork, list[str]]  # Task IDs by branch, the oldest branch first.


def find_waiting(workspace: Workspace, starts: Mapping[str, str] | None = None) -> list[WaitingWork]:
    """The branches with tasks that the commits `starts` lack, by default each HEAD. Oldest first.

    A running batch's branch is among them. A task counts for the first that has it, not those built on it.
    """
    if not (branches := orch_branches(workspace)):
        return []
    repositories, home = present_repositories(workspace), workspace.packet_repo
    starts = starts or {repo: head for repo, each in repositories.items() if (head := each.resolve("HEAD"))}
    if home not in starts:
        return []
    found, seen = [], done_folders(repositories[home], starts[home])
    for branch in branches:
        tips = {repo: tip for repo in starts if (tip := repositories[repo].branch_tip(branch))}
        lacking = [
            repo
            for repo, tip in tips.items()
            if not is_in(workspace, repo, repositories[repo], starts[repo], tip)
        ]
        landed = set[str]()
        if home in lacking:
            landed = _landed(workspace, branch, repositories[home], starts[home], tips[home]) - seen
        seen |= landed
        folders = tuple(in_project(workspace, repositories[home], landed))
        with_code = frozenset(
            id
            for repo in lacking
            if repo != home
            for id in repositories[repo].trailers(TASK_TRAILER, f"{starts[repo]}..{tips[repo]}")
        )
        if folders or with_code:
            merged = find_merged(workspace, branch, batch_of(workspace, batch_id_of(branch)))
            found.append(WaitingWork(branch, folders, with_code, merged))
    return found


def by_folder(waiting: Sequence[WaitingWork]) -> dict[str, WaitingWork]:
    return {folder: each for each in waiting for folder in each.folders}


def by_branch(waiting: Sequence[WaitingWork], packets: Collection[Packet]) -> Landed:
    ids = {packet.folder: packet.id for packet in packets if packet.id}
    found = {each: [ids[folder] for folder in each.folders if folder in ids] for each in waiting}
    return {each: sorted(own, key=natural_key) for each, own in found.items() if own}


def _landed(workspace: Workspace, branch: str, repository: Repository, start: str, tip: str) -> set[str]:
    fork = repository.fork(start, tip)
    if not fork and batch_of(workspace, batch_id_of(branch)):
        fork = start  # The batch ran here, so the operator has changed the root commit since.
    return done_folders(repository, tip) - done_folders(repository, fork) if fork else set()


def in_project(workspace: Workspace, repository: Repository, folders: set[str]) -> Iterator[str]:
    """Another project may share the repository."""
    return filter(None, (relative_folder(workspace.root, repository.root / each) for each in sorted(folders)))

"""Finding, from git alone, the tasks that are on an orch branch but not on the operator's branch."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from taskplane.base_branch.merged_detection import (
    MergedInto,
    batch_id_of,
    find_batch,
    find_merged,
    is_work_merged,
    orch_branches,
    possibly_merged_folders,
)
from taskplane.core.ref_names import TASK_TRAILER
from taskplane.git.repository import Repository
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.backlog.committed import done_folders, newly_done_folders
from taskplane.tasks.backlog.discovery import TaskFolder, relative_folder
from taskplane.tasks.task import natural_key
from taskplane.util.text import listed
from taskplane.views.next_steps import pull_hint
from taskplane.worktrees.run_paths import present_repositories


@dataclass(frozen=True)
class WaitingWork:
    branch: str
    folders: tuple[str, ...]  # Relative to the project's root. A folder is listed for one branch only.
    ids_with_code_elsewhere: frozenset[str]  # In a workspace, the tasks whose code another repository lacks.
    merged: MergedInto | None  # If set, the work needs a pull or a merge instead of an integration.

    @property
    def next_step(self) -> str:
        if not self.merged:
            return f"`taskplane orch-integrate {self.branch}`"
        return self.merged.merge if self.merged.is_pulled else pull_hint(self.merged)

    def json(self, ids: Sequence[str]) -> dict[str, object]:
        merged = self.merged.model_dump() if self.merged else None
        return {"branch": self.branch, "taskIds": ids, "merged": merged, "message": self.message_for(ids)}

    def message_for(self, ids: Sequence[str]) -> str:
        """Say where the work of these tasks is, and how to get it."""
        state = f"That is {self.merged}" if self.merged else "That branch waits for integration"
        return f"{listed(ids)} already landed on {self.branch}. {state}: run {self.next_step}."


WaitingTaskIds = dict[WaitingWork, list[str]]  # Task IDs by branch, the oldest branch first.


def find_waiting(workspace: Workspace, starts: Mapping[str, str] | None = None) -> list[WaitingWork]:
    """List the orch branches with tasks that the commits `starts` (by default each HEAD) lack, oldest first.

    A running batch's branch is included. A task counts only for the first branch that has it.
    """
    if not (branches := orch_branches(workspace)):
        return []
    repositories, home = present_repositories(workspace), workspace.tasks_repo
    starts = starts or {repo: head for repo in repositories if (head := repositories[repo].resolve("HEAD"))}
    if home not in starts:
        return []
    found, seen = [], done_folders(repositories[home], starts[home])
    all_tips = {repo: repositories[repo].branch_tips("orch/") for repo in starts}
    possibly_merged = possibly_merged_folders(repositories[home], starts[home], all_tips[home].values())
    for branch in branches:
        tips = {repo: all_tips[repo][branch] for repo in starts if branch in all_tips[repo]}
        landed = set[str]()
        if home in tips:
            landed = _landed_folders(workspace, branch, repositories[home], starts[home], tips[home])
        is_surely_waiting = bool(landed - possibly_merged)
        lacking = [
            repo
            for repo, tip in tips.items()
            if (repo == home and is_surely_waiting)
            or not is_work_merged(workspace, repo, repositories[repo], starts[repo], tip)
        ]
        landed = landed - seen if home in lacking else set()
        seen |= landed
        folders = tuple(project_relative_folders(workspace, repositories[home], landed))
        with_code = frozenset(
            id
            for repo in lacking
            if repo != home
            for id in repositories[repo].trailers(TASK_TRAILER, f"{starts[repo]}..{tips[repo]}")
        )
        if folders or with_code:
            merged = None
            if not is_surely_waiting:
                merged = find_merged(workspace, branch, find_batch(workspace, batch_id_of(branch)))
            found.append(WaitingWork(branch, folders, with_code, merged))
    return found


def waiting_by_folder(waiting: Sequence[WaitingWork]) -> dict[str, WaitingWork]:
    return {folder: work for work in waiting for folder in work.folders}


def waiting_ids_by_branch(waiting: Sequence[WaitingWork], entries: Collection[TaskFolder]) -> WaitingTaskIds:
    ids = {entry.path: entry.id for entry in entries if entry.id}
    found = {work: [ids[folder] for folder in work.folders if folder in ids] for work in waiting}
    return {work: sorted(task_ids, key=natural_key) for work, task_ids in found.items() if task_ids}


def _landed_folders(
    workspace: Workspace, branch: str, repository: Repository, start: str, tip: str
) -> set[str]:
    fork = repository.find_merge_base(start, tip)
    if not fork and find_batch(workspace, batch_id_of(branch)):
        fork = start  # The batch ran here, so the operator has changed the root commit since.
    return newly_done_folders(repository, fork, tip) if fork else set()


def project_relative_folders(
    workspace: Workspace, repository: Repository, folders: set[str]
) -> Iterator[str]:
    """Make folders relative to the project's root, dropping those of other projects in the repository."""
    return filter(None, (relative_folder(workspace.root, repository.root / path) for path in sorted(folders)))

"""Finding and removing the lanes, worktrees and refs that past batches have left behind."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from taskplane.base_branch import merged_detection
from taskplane.base_branch.merged_detection import batch_id_of
from taskplane.checks.clean_room import CleanRoom
from taskplane.core.ref_names import (
    BATCH_TRAILER,
    BRANCH_PREFIXES,
    RefNames,
)
from taskplane.core.state.batch import BatchState
from taskplane.git.repository import Repository
from taskplane.hosts.ray.transfer import remove_remote_lanes
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.journal.store import Journal
from taskplane.merge_queue.branches import Branches
from taskplane.merge_queue.staging import locate_tasks_repo
from taskplane.runner.lane_files import read_job
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.files import is_locked
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees import run_paths
from taskplane.worktrees.run_paths import RunPaths, batches_on_nodes, present_repositories

OLD_LOG_DAYS = 30
_PREFIXES = (*(f"refs/heads/{name}/" for name in BRANCH_PREFIXES), "refs/taskplane/")


@dataclass(frozen=True)
class StaleLanes:
    """A batch's lanes and worktrees."""

    paths: RunPaths
    config: Config
    is_forgotten: bool  # The journal does not know the batch, so its work has not been saved.

    def exist(self) -> bool:
        paths = self.paths
        return paths.names.batch_id in batches_on_nodes(paths.workspace) or any(
            paths.names.stem in run_paths.batches_with_worktrees(repository)
            or any(path.parent == paths.worktree_folder(repo).resolve() for path in repository.worktrees())
            or any(repository.branch_tip(paths.names.lane_branch(lane)) for lane in self.lane_numbers())
            for repo, repository in paths.repositories.items()
        )

    def remove(self) -> str:
        """End the processes, save the work, and remove the lanes. Returns a report for the user."""
        manager = LaneManager(self.paths)
        for lane in map(manager.lane, self.lane_numbers()):
            manager.dismantle(lane, self.config)
        CleanRoom(self.paths, "merge").dismantle(self.config)
        self.paths.remove_empty_folders()
        notes = []
        if self.paths.names.batch_id in batches_on_nodes(self.paths.workspace):
            notes = remove_remote_lanes(self.paths, self.config)
        if self.is_forgotten:
            self._save_pins()
        saved = [
            f"{name}{in_repo(repo)}"
            for repo, repository in self.paths.repositories.items()
            for name in repository.branches("saved/")
            if self.paths.names.batch_id in name
        ]
        if saved:
            notes.insert(0, f"unlanded work is on {listed(saved, most=50)}")
        return "; ".join(["they are removed", *notes])

    def lane_numbers(self) -> list[int]:
        return sorted(int(folder.name.removeprefix("lane-")) for folder in self.paths.folder.glob("lane-*"))

    def _save_pins(self) -> None:
        names = self.paths.names
        for repo, repository in self.paths.repositories.items():
            pins = (ref.split("/")[-2:] for ref in repository.refs(names.pins))
            latest = dict(sorted((task, int(attempt)) for task, attempt in pins if attempt.isdecimal()))
            landed = repository.branch_tip(names.orch_branch) or "HEAD"
            for task, attempt in latest.items():
                if not repository.contains(landed, work := repository.commit(names.pin(task, attempt))):
                    Branches(self.paths).save(task, {repo: work})


def find_stale_lanes(workspace: Workspace, journal: Journal, latest: BatchState | None) -> list[StaleLanes]:
    """Only a batch with run files here counts, as another project may share the repository."""
    names: list[object] = []
    for repo in present_repositories(workspace).values():
        names += [*run_paths.batches_with_worktrees(repo), *repo.worktrees(), *repo.branches("task/")]
    traces = " ".join(map(str, names))
    past, on_nodes = _past_batches(workspace, journal, latest), batches_on_nodes(workspace)
    found = (_load_lanes(workspace, journal, id) for id in past if id in traces or id in on_nodes)
    return [stale for stale in found if stale and stale.exist()]


def kill_lanes(workspace: Workspace) -> None:
    """Kill every lane without opening the journal, which is impossible on a full disk."""
    for id in _batches_with_lanes(workspace):
        if stale := _from_run_files(workspace, id):
            manager = LaneManager(stale.paths)
            for lane in stale.lane_numbers():
                manager.kill(manager.lane(lane))


@dataclass(frozen=True)
class PastRef:
    repo: str
    name: str
    can_delete: bool
    why: str


def find_old_logs(workspace: Workspace, journal: Journal) -> list[Path]:
    """List the folders of logs and lane reports that no run has written to for `OLD_LOG_DAYS`."""
    in_use = {*journal.batch_ids()[-1:], *journal.active_run_ids()}
    limit = time.time() - OLD_LOG_DAYS * 86_400
    every = (*workspace.runtime.glob("*/logs"), *workspace.runtime.glob("*/lane-*/"))
    folders = (folder for folder in every if folder.parent.name not in in_use)
    return sorted(
        folder
        for folder in folders
        if all(path.lstat().st_mtime < limit for path in (folder, *folder.rglob("*")))
    )


def classify_refs(workspace: Workspace, journal: Journal) -> list[PastRef]:
    """List past batches' refs that can be deleted, and their branches that must stay, with reasons."""
    latest = journal.latest_batch()
    branches = {batch_id_of(name): name for name in merged_detection.orch_branches(workspace)}
    known, ids = journal.batch_ids(), _past_batches(workspace, journal, latest)
    others = {*journal.run_ids(), *ids}
    ids += (id for id, name in branches.items() if id not in others and _is_unclaimed(workspace, name))
    repositories = present_repositories(workspace)
    refs = {repo: repository.refs(*_PREFIXES) for repo, repository in repositories.items()}
    found: list[PastRef] = []
    for id in ids:
        own = {repo: mine for repo, names in refs.items() if (mine := [ref for ref in names if id in ref])}
        if not own:
            continue
        batch, branch = journal.batch(id) if id in known else None, branches.get(id)
        merged = merged_detection.find_merged(workspace, branch, batch) if branch else None
        if latest and id == latest.id and latest.phase != "completed" and not latest.integration:
            if merged and "succeeded" in latest.statuses().values():
                why = "a retry in the latest batch may need it"
                found.append(PastRef(workspace.tasks_repo, f"refs/heads/{branch}", False, why))
            continue
        for repo in own:
            found += _classify(workspace, repo, repositories[repo], own[repo], batch, branch, merged)
    return found


def _classify(
    workspace: Workspace,
    repo: str,
    repository: Repository,
    refs: Sequence[str],
    batch: BatchState | None,
    branch: str | None,
    merged: merged_detection.MergedInto | None,
) -> Iterator[PastRef]:
    """Keep the orch branch until its work is pulled, as it alone keeps its tasks from being done again."""
    base = merged_detection.base_branch_of(batch, repo, repository)
    orch, busy = f"refs/heads/{branch}", set(repository.worktrees().values())
    landed = set(repository.refs(*refs, merged_into=f"refs/heads/{base}") if base else ())
    if merged and merged.is_pulled and orch in refs:
        # Not a saved branch: the work of a rejected task is an ancestor too.
        landed |= {orch, *repository.refs("refs/taskplane/", merged_into=orch)}
    elif repo == workspace.tasks_repo:
        landed.discard(orch)  # This repository identifies the branch, and another still needs it.
    for ref in refs:
        if ref.removeprefix("refs/heads/") in busy:
            yield PastRef(repo, ref, False, "it is checked out")
        elif ref in landed:
            yield PastRef(repo, ref, True, "the base branch has it")
        elif ref == orch and merged:
            yield PastRef(repo, ref, False, f"it is {merged}")
        elif ref.startswith("refs/heads/"):
            yield PastRef(repo, ref, False, "the base branch lacks its work")


def _is_unclaimed(workspace: Workspace, branch: str) -> bool:
    """Whether a merge queue made the branch, and no lane in another checkout works for it."""
    repository, id = locate_tasks_repo(workspace)[0], batch_id_of(branch)
    if not (tip := repository.branch_tip(branch)) or any(id in name for name in repository.branches("task/")):
        return False
    return id in repository.trailers(BATCH_TRAILER, tip)


def _past_batches(workspace: Workspace, journal: Journal, latest: BatchState | None) -> list[str]:
    ids = {*journal.batch_ids(), *_batches_with_lanes(workspace)}
    if latest and (latest.is_unfinished or is_locked(workspace.engine_lock)):
        ids.remove(latest.id)
    return sorted(ids - {*journal.active_run_ids()})


def _batches_with_lanes(workspace: Workspace) -> set[str]:
    return {lane.parent.name for lane in workspace.runtime.glob("*/lane-*")}


def _load_lanes(workspace: Workspace, journal: Journal, id: str) -> StaleLanes | None:
    if id not in journal.run_ids():
        return _from_run_files(workspace, id)
    batch = journal.batch(id)
    return StaleLanes(RunPaths.of(workspace, batch), batch.effective_config, is_forgotten=False)


def _from_run_files(workspace: Workspace, id: str) -> StaleLanes | None:
    if job := next(filter(None, map(read_job, (workspace.runtime / id).glob("lane-*"))), None):
        names = RefNames(job.orch_branch.removeprefix("orch/").removesuffix(f"-{id}"), id)
        paths = RunPaths(workspace, names, job.config, job.placement)
        return StaleLanes(paths, job.config, is_forgotten=True)
    return None

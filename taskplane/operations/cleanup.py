"""What batches that no longer run have left behind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from taskplane.base_branch.merged_detection import (
    MergedInto,
    base_branch_of,
    batch_id_of,
    find_merged,
    orch_branches,
)
from taskplane.checks.clean_room import CleanRoom
from taskplane.core.ref_names import BRANCH_PREFIXES, RefNames
from taskplane.core.state.batch import BatchState
from taskplane.git.repository import Repository
from taskplane.hosts.ray.transfer import remove_remote_lanes
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.journal.store import Journal
from taskplane.merge_queue.branches import Branches
from taskplane.merge_queue.staging import locate
from taskplane.runner.lane_files import job_in
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.files import is_locked
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import (
    RunPaths,
    batches_on_nodes,
    batches_with_worktrees,
    present_repositories,
)

_PREFIXES = (*(f"refs/heads/{name}/" for name in BRANCH_PREFIXES), "refs/taskplane/")


@dataclass(frozen=True)
class StaleLanes:
    """A batch's lanes and worktrees."""

    layout: RunPaths
    config: Config
    is_forgotten: bool  # The journal does not know it, so it has not saved its work.

    def exist(self) -> bool:
        layout = self.layout
        return layout.names.batch_id in batches_on_nodes(layout.workspace) or any(
            layout.names.stem in batches_with_worktrees(repository)
            or any(path.parent == layout.worktree_folder(repo).resolve() for path in repository.worktrees())
            or any(repository.branch_tip(layout.names.lane_branch(lane)) for lane in self._lanes())
            for repo, repository in layout.repositories.items()
        )

    def remove(self) -> list[str]:
        """Processes are ended and work is saved first. Returns what there is to tell."""
        keeper = LaneManager(self.layout)
        for lane in map(keeper.lane, self._lanes()):
            keeper.dismantle(lane, self.config)
        CleanRoom(self.layout, "merge").dismantle(self.config)
        self.layout.remove_empty_folders()
        notes = []
        if self.layout.names.batch_id in batches_on_nodes(self.layout.workspace):
            notes = remove_remote_lanes(self.layout, self.config)
        if self.is_forgotten:
            self._save_pins()
        saved = [
            f"{name}{in_repo(repo)}"
            for repo, repository in self.layout.repositories.items()
            for name in repository.branches("saved/")
            if self.layout.names.batch_id in name
        ]
        return [f"unlanded work is on {listed(saved, most=50)}"] * bool(saved) + notes

    def kill(self) -> None:
        keeper = LaneManager(self.layout)
        for lane in map(keeper.lane, self._lanes()):
            keeper.kill(lane)

    def _lanes(self) -> list[int]:
        return sorted(int(folder.name.removeprefix("lane-")) for folder in self.layout.folder.glob("lane-*"))

    def _save_pins(self) -> None:
        names = self.layout.names
        for repo, repository in self.layout.repositories.items():
            pins = (ref.split("/")[-2:] for ref in repository.refs(names.pins))
            latest = dict(sorted((task, int(attempt)) for task, attempt in pins if attempt.isdecimal()))
            landed = repository.branch_tip(names.orch_branch) or "HEAD"
            for task, attempt in latest.items():
                if not repository.contains(landed, work := repository.commit(names.pin(task, attempt))):
                    Branches(self.layout).save(task, {repo: work})


def find_remains(workspace: Workspace, journal: Journal, latest: BatchState | None) -> list[StaleLanes]:
    """Another project may share the repository, so only a batch with run files here is ours."""
    repositories = present_repositories(workspace).values()
    traces = " ".join(
        str(name)
        for each in repositories
        for name in (*batches_with_worktrees(each), *each.worktrees(), *each.branches("task/"))
    )
    past, on_nodes = _past_batches(workspace, journal, latest), batches_on_nodes(workspace)
    found = (_remains_of(workspace, journal, id) for id in past if id in traces or id in on_nodes)
    return [remains for remains in found if remains and remains.exist()]


def kill_lanes(workspace: Workspace) -> None:
    """For a full disk, on which not even the journal can be opened."""
    for id in _batches_with_lanes(workspace):
        if remains := _from_run_files(workspace, id):
            remains.kill()


@dataclass(frozen=True)
class PastRef:
    repo: str
    name: str
    can_go: bool
    why: str


def sort_refs(workspace: Workspace, journal: Journal) -> list[PastRef]:
    """Past batches' refs whose work their base branch has, and their other branches."""
    latest, branches = journal.latest_batch(), {batch_id_of(name): name for name in orch_branches(workspace)}
    known, ids = journal.batch_ids(), _past_batches(workspace, journal, latest)
    others = {*journal.run_ids(), *ids}
    ids += (id for id, name in branches.items() if id not in others and _is_unclaimed(workspace, name))
    repositories = present_repositories(workspace)
    refs = {repo: each.refs(*_PREFIXES) for repo, each in repositories.items()}
    found: list[PastRef] = []
    for id in ids:
        own = {repo: [ref for ref in each if id in ref] for repo, each in refs.items()}
        if not any(own.values()):
            continue
        batch, branch = journal.batch(id) if id in known else None, branches.get(id)
        merged = find_merged(workspace, branch, batch) if branch else None
        if latest and id == latest.id and latest.phase != "completed" and not latest.integration:
            if merged and "succeeded" in latest.statuses().values():
                why = "a retry in the latest batch may need it"
                found.append(PastRef(workspace.tasks_repo, f"refs/heads/{branch}", False, why))
            continue
        for repo in (repo for repo in own if own[repo]):
            base = base_branch_of(batch, repo, repositories[repo])
            is_home = repo == workspace.tasks_repo
            found += _sorted(repo, repositories[repo], own[repo], base, branch, merged, is_home=is_home)
    return found


def _sorted(
    repo: str,
    repository: Repository,
    refs: Sequence[str],
    base: str | None,
    branch: str | None,
    merged: MergedInto | None,
    *,
    is_home: bool,
) -> Iterator[PastRef]:
    """Until the work is pulled, the orch branch alone keeps its tasks from being done again."""
    orch, busy = f"refs/heads/{branch}", set(repository.worktrees().values())
    landed = set(repository.refs(*refs, merged_into=f"refs/heads/{base}") if base else ())
    if merged and merged.is_pulled and orch in refs:
        # Not a saved branch: the work of a rejected task is an ancestor too.
        landed |= {orch, *repository.refs("refs/taskplane/", merged_into=orch)}
    elif is_home:
        landed.discard(orch)  # The branch is known by this repository, and another still needs it.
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
    """Whether our merge queue made it, and no lane works for it in another checkout of the repository."""
    repository, id = locate(workspace)[0], batch_id_of(branch)
    if not (tip := repository.branch_tip(branch)) or any(id in name for name in repository.branches("task/")):
        return False
    return id in repository.trailers("Taskplane-Batch", tip)


def _past_batches(workspace: Workspace, journal: Journal, latest: BatchState | None) -> list[str]:
    ids = {*journal.batch_ids(), *_batches_with_lanes(workspace)}
    if latest and (latest.is_unfinished or is_locked(workspace.engine_lock)):
        ids.remove(latest.id)
    return sorted(ids - {*journal.restless_ids()})


def _batches_with_lanes(workspace: Workspace) -> set[str]:
    return {lane.parent.name for lane in workspace.runtime.glob("*/lane-*")}


def _remains_of(workspace: Workspace, journal: Journal, id: str) -> StaleLanes | None:
    if id in journal.run_ids():
        batch = journal.batch(id)
        return StaleLanes(RunPaths.of(workspace, batch), batch.effective_config, is_forgotten=False)
    return _from_run_files(workspace, id)


def _from_run_files(workspace: Workspace, id: str) -> StaleLanes | None:
    if job := next(filter(None, map(job_in, (workspace.runtime / id).glob("lane-*"))), None):
        names = RefNames(job.orch_branch.removeprefix("orch/").removesuffix(f"-{id}"), id)
        return StaleLanes(
            RunPaths(workspace, names, job.config, job.placement), job.config, is_forgotten=True
        )
    return None

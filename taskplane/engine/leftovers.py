"""What batches that no longer run have left behind."""

from dataclasses import dataclass

import anyio

from taskplane.batch.names import BRANCH_PREFIXES, Names
from taskplane.batch.state import Batch
from taskplane.files import is_locked
from taskplane.git.repository import Repository
from taskplane.journal.layout import Layout, present_repositories
from taskplane.journal.store import Journal
from taskplane.lanes.lane import job_in
from taskplane.lanes.tmux_host import TmuxHost
from taskplane.merging.branches import Branches
from taskplane.merging.verification import Verifier
from taskplane.roots import in_repo
from taskplane.settings.config import Config
from taskplane.settings.workspace import Workspace


@dataclass(frozen=True)
class Remains:
    """A batch's lanes and worktrees."""

    layout: Layout
    config: Config
    is_forgotten: bool  # The journal does not know it, so it has not saved its work.

    def exist(self) -> bool:
        layout = self.layout
        return any(
            any(path.parent == layout.worktree_folder(repo) for path in repository.worktrees())
            or any(repository.branch_tip(layout.names.lane_branch(lane)) for lane in self._lanes())
            for repo, repository in layout.repositories.items()
        )

    def remove(self) -> list[str]:
        """Processes are ended and work is saved first. Returns the branches that hold such work."""
        host = TmuxHost(self.layout, poll_seconds=1)
        for lane in self._lanes():
            anyio.run(host.dismantle, lane, self.config)
        Verifier(self.layout, "merge").dismantle(self.config)
        self.layout.remove_empty_folders()
        if self.is_forgotten:
            self._save_pins()
        return [
            f"{name}{in_repo(repo)}"
            for repo, repository in self.layout.repositories.items()
            for name in repository.branches("saved/")
            if self.layout.names.batch_id in name
        ]

    def kill(self) -> None:
        for lane in self._lanes():
            TmuxHost(self.layout, poll_seconds=1).kill(lane)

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


def find_remains(workspace: Workspace, journal: Journal) -> list[Remains]:
    """Another project may share the repository, so only a batch with run files here is ours."""
    repositories = present_repositories(workspace).values()
    traces = " ".join(
        str(name) for each in repositories for name in (*each.worktrees(), *each.branches("task/"))
    )
    past = _past_batches(workspace, journal, journal.latest_batch())
    found = (_remains_of(workspace, journal, id) for id in past if id in traces)
    return [remains for remains in found if remains and remains.exist()]


def kill_lanes(workspace: Workspace) -> None:
    """For a full disk, on which not even the journal can be opened."""
    for id in _batches_with_lanes(workspace):
        if remains := _from_run_files(workspace, id):
            remains.kill()


def sort_refs(workspace: Workspace, journal: Journal, repo: str) -> tuple[list[str], list[str]]:
    """Past batches' refs whose commits their base branch has, and their other branches."""
    repository = Repository(workspace.repositories()[repo])
    latest = journal.latest_batch()
    ids = _past_batches(workspace, journal, latest)
    if latest and latest.phase != "completed" and not latest.integration:
        ids = [id for id in ids if id != latest.id]  # A retry may still need them.
    prefixes = (*(f"refs/heads/{name}/" for name in BRANCH_PREFIXES), "refs/taskplane/")
    refs, busy = repository.refs(*prefixes), set(repository.worktrees().values())
    landed, others = [], []
    for id in ids:
        own = [ref for ref in refs if id in ref]
        base = _base_of(journal, id, repo, repository) if own else None
        merged = set(repository.refs(*prefixes, merged_into=f"refs/heads/{base}") if base else ())
        for ref in own:
            if ref in merged and ref.removeprefix("refs/heads/") not in busy:
                landed.append(ref)
            elif ref.startswith("refs/heads/"):
                others.append(ref)
    return landed, others


def _base_of(journal: Journal, id: str, repo: str, repository: Repository) -> str | None:
    """A branch on which the operator only tries the work out must not pass for it."""
    names = []
    if id in journal.batch_ids():
        batch = journal.batch(id)
        names += [
            batch.integration.into.get(repo) if batch.integration else None,
            batch.start.origins[repo].base_branch if repo in batch.start.origins else None,
        ]
    for name in filter(None, [*names, repository.current_branch()]):
        if name.partition("/")[0] not in BRANCH_PREFIXES and repository.branch_tip(name):
            return name
    return None


def _past_batches(workspace: Workspace, journal: Journal, latest: Batch | None) -> list[str]:
    ids = {*journal.batch_ids(), *_batches_with_lanes(workspace)}
    if latest and (not latest.rest or latest.phase == "paused" or is_locked(workspace.engine_lock)):
        ids.remove(latest.id)
    return sorted(ids - {*journal.restless_ids()})


def _batches_with_lanes(workspace: Workspace) -> set[str]:
    return {lane.parent.name for lane in workspace.runtime.glob("*/lane-*")}


def _remains_of(workspace: Workspace, journal: Journal, id: str) -> Remains | None:
    if id in journal.run_ids():
        batch = journal.batch(id)
        return Remains(Layout.of(workspace, batch), batch.used_config, is_forgotten=False)
    return _from_run_files(workspace, id)


def _from_run_files(workspace: Workspace, id: str) -> Remains | None:
    if job := next(filter(None, map(job_in, (workspace.runtime / id).glob("lane-*"))), None):
        names = Names(job.orch_branch.removeprefix("orch/").removesuffix(f"-{id}"), id)
        return Remains(Layout(workspace, names, job.config, job.placement), job.config, is_forgotten=True)
    return None

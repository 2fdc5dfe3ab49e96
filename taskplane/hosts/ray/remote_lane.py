"""One lane's place on a node. The engine makes it, and its methods run there."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from taskplane.core.events import CallFigures, CallStarted, Commits, LaneReport, RepoLayout
from taskplane.core.ref_names import RefNames
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.git.transfer import pack, unpack
from taskplane.hosts.ray import node_info
from taskplane.hosts.ray.lane_updates import Cursor, LaneUpdates, await_news, sizes_of, texts_of
from taskplane.hosts.ray.repo_mirror import BASE, Original
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.hosts.tmux.sessions import Tmux
from taskplane.runner.job import Job
from taskplane.runner.lane_files import RAYLET, Lane
from taskplane.settings.models.config import Config, Lanes, Orchestrator
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import UserError, describe
from taskplane.util.files import full_disk, locked
from taskplane.util.roots import WorkspaceRoot, shown_id
from taskplane.worktrees.run_paths import RunPaths


@dataclass(frozen=True)
class RemoteLaneInfo:
    """Where the lane is, on its node."""

    session: str
    attach: list[str]
    worktrees: dict[str, str]
    sizes: tuple[int, ...]  # Of the `texts_of` its task.


@dataclass(frozen=True)
class RemovedLane:
    """What a dismantled lane has left, by repository."""

    branches: dict[str, dict[str, str]]  # The commit of each.
    bundles: dict[str, bytes]
    late: dict[str, str]  # The branch of an attempt that went on after it was given up.
    late_usd: float
    complaint: str


@dataclass(frozen=True)
class RemoteLane:
    project: str  # The name of its folder.
    names: RefNames
    settings: Lanes
    originals: Mapping[str, Original]
    node: str
    number: int

    @property
    def parcel(self) -> str:
        """The ref of what was sent here. Both sides keep it, so no bundle that comes home repeats it."""
        return f"{self.names.pins}/lane-{self.number}/to-{self.node}"

    def bases(self) -> dict[str, list[str]]:
        return {repo: list(filter(None, [each.resolve(BASE)])) for repo, each in self._mirrors.items()}

    def receive(self, bundles: Mapping[str, bytes], tips: Commits) -> None:
        for repo, bundle in bundles.items():
            mirror, tip = self._mirrors[repo], tips[repo]
            refs = {
                self.parcel: unpack(mirror, bundle),
                BASE: tip,
                f"refs/heads/{self.names.orch_branch}": tip,
            }
            mirror.set_own_refs(refs)

    def launch(self, task_id: str, variables: Mapping[str, str]) -> RemoteLaneInfo:
        lane, layout = self._lane, self._keeper.layout
        self._keeper.launch(lane, node_info.environment() | dict(variables))
        self._adopt()
        session = layout.session(self.number)
        attach = Tmux(layout.tmux_socket).attach_from_outside(session)
        worktrees = {repo: str(path) for repo, (_, path) in lane.trees.items()}
        return RemoteLaneInfo(session, attach, worktrees, sizes_of(texts_of(lane, task_id)))

    def post(self, job: Job) -> None:
        self._lane.post(job)

    def news(self, attempt: str, cursor: Cursor) -> LaneUpdates:
        if not (job := self._lane.job()) or job.key != attempt:
            return LaneUpdates(cursor, is_over=True)
        self._check_room()
        if self._lane.is_cut_off:
            self._adopt()
        news = await_news(self._lane, job, cursor)
        bundles = {
            repo: self._pack(repo, [commit], known=cursor.commits.get(repo))
            for repo, commit in news.cursor.commits.items()
            if commit != cursor.commits.get(repo)
        }
        return replace(news, bundles=bundles)

    def halt(self) -> None:
        self._check_room()
        self._keeper.halt(self._lane)

    def dismantle(self, config: Config, attempt: str, had: Commits, lost_at: int | None) -> RemovedLane:
        """`had` has come home of the last `attempt`, which may have been given up at an offset."""
        lane, layout, complaint = self._lane, self._keeper.layout, ""
        self._check_room()
        if lost_at is not None:
            self._keeper.halt(lane)  # Or its agent would work on through the teardown.
        try:
            self._keeper.dismantle(lane, config)
        except UserError as error:
            if any(worktree.exists() for worktree in lane.worktrees().values()):
                raise
            complaint = describe(error)  # Of the teardown, which is not tried again.
        late, late_usd = {}, 0.0
        if (job := lane.job()) and job.key == attempt:
            late = self._save_late(job.pin, had)
            late_usd = 0 if lost_at is None else _cost_after(lane.reports(job), lost_at)
        branches = {
            repo: {
                name: mirror.commit(f"refs/heads/{name}")
                for name in layout.stray_branches(repo, [self.number])
            }
            for repo, mirror in self._mirrors.items()
        }
        bundles = {repo: self._pack(repo, list(each.values())) for repo, each in branches.items() if each}
        return RemovedLane(branches, bundles, late, late_usd, complaint)

    def vacate(self) -> None:
        """All has come home. With the batch's last lane here go its refs and run files; the mirrors stay."""
        layout = self._keeper.layout
        shutil.rmtree(self._lane.folder, ignore_errors=True)
        for repo, mirror in self._mirrors.items():
            strays = (f"refs/heads/{name}" for name in layout.stray_branches(repo, [self.number]))
            mirror.delete_refs([*mirror.refs(self.parcel.rpartition("/")[0]), *strays])
        if any(mirror.refs(f"{self.names.pins}/lane-*/to-*") for mirror in self._mirrors.values()):
            return
        shutil.rmtree(layout.folder, ignore_errors=True)
        layout.remove_empty_folders()
        for mirror in self._mirrors.values():
            mirror.delete_refs(mirror.refs(self.names.pins, f"refs/heads/{self.names.orch_branch}"))
            # Each bundle has become a pack. No lane of this batch can race with a collection now.
            with mirror.administration():
                git(mirror.root, "gc", "--auto", "-q", config={"gc.auto": "6700", "gc.autoDetach": "false"})

    def _check_room(self) -> None:
        """A lane would wait for room, unseen. Its task can go on elsewhere, and its work is fetched later."""
        if full_disk([node_info.node_folder() / self.project]):
            if self._lane.folder.exists():
                self._keeper.kill(self._lane)
            raise UserError("its disk is full")

    def _adopt(self) -> None:
        """Its runner may make calls for as long as this node is in the cluster."""
        self._lane.record(RAYLET, node_info.raylet().pid)

    def _save_late(self, pin: str, had: Commits) -> dict[str, str]:
        late = {}
        for repo, mirror in self._mirrors.items():
            if (commit := mirror.resolve(pin)) and commit != had.get(repo):
                late[repo] = f"{self._lane.strays}-{commit[:7]}"
                mirror.set_ref(f"refs/heads/{late[repo]}", commit)
        return late

    def _pack(self, repo: str, commits: list[str], known: str | None = None) -> bytes:
        ref = f"{self.names.pins}/lane-{self.number}/home"
        with locked(self._lane.folder / "packing"):  # A call that the engine has left may still be at it.
            return pack(self._mirrors[repo], ref, commits, filter(None, [self.parcel, known]))

    @cached_property
    def _mirrors(self) -> dict[str, Repository]:
        root = node_info.node_folder() / self.project
        return {repo: each.mirror_at(root / mirror_name(repo)) for repo, each in self.originals.items()}

    @cached_property
    def _keeper(self) -> LaneManager:
        roots = {repo: mirror_name(repo) for repo in self._mirrors}
        settings = self.settings.model_copy(update={"worktree_location": "subdirectory"})
        layout = RunPaths(
            Workspace(WorkspaceRoot(node_info.node_folder() / self.project)),
            self.names,
            Config(orchestrator=Orchestrator(orchestrator=settings)),
            RepoLayout(repo=next(iter(roots)), roots=roots),
        )
        return LaneManager(layout, self.node, {repo: each.checkout for repo, each in self.originals.items()})

    @cached_property
    def _lane(self) -> Lane:
        return self._keeper.lane(self.number)


def mirror_name(repo: str) -> str:
    return shown_id(repo) or "repository"


def _cost_after(reports: list[LaneReport], offset: int) -> float:
    total = so_far = 0.0  # A call's figures are those of all of it so far.
    for report in reports:
        if isinstance(report, CallStarted):
            so_far = 0
        elif isinstance(report, CallFigures):
            total += report.cost_usd - so_far if (report.offset or 0) > offset else 0
            so_far = report.cost_usd
    return total

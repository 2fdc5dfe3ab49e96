"""The node's side of a lane: mirrors of the operator's repositories, and the operations on the lane."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from taskplane.core.events import CallFigures, CallStarted, Commits, LaneReport, RepoLayout
from taskplane.core.ref_names import RefNames
from taskplane.git.command import git
from taskplane.git.private_repo.inheritance import InheritedSettings
from taskplane.git.repository import Repository
from taskplane.git.transfer import create_bundle, import_bundle
from taskplane.hosts.ray import node_info
from taskplane.hosts.ray.lane_updates import Cursor, LaneUpdates, file_sizes, log_files, wait_for_updates
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.hosts.tmux.sessions import Tmux
from taskplane.runner.job import WorkerJob
from taskplane.runner.lane_files import RAYLET, Lane
from taskplane.settings.models.config import Config
from taskplane.settings.models.orchestrator import LaneSettings, OrchestratorSettings
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError, describe
from taskplane.util.files import full_disk, locked, replace_text
from taskplane.util.roots import RepoRoot, WorkspaceRoot, shown_id
from taskplane.worktrees.run_paths import RunPaths

_BASE_REF = "refs/taskplane/base"  # The last tip that a mirror received. Later bundles omit its history.


@dataclass(frozen=True)
class MirrorSource:
    """The settings and files of the operator's repository that commits depend on, but a bundle lacks."""

    checkout: Path
    inheritance: InheritedSettings

    @classmethod
    def of(cls, repository: Repository) -> "MirrorSource":
        inheritance = InheritedSettings.of(repository)
        author = git(repository.root, "var", "GIT_AUTHOR_IDENT").line
        name, _, email = author.rpartition(">")[0].partition(" <")
        # Other settings may hold credentials, or name programs that the node lacks.
        settings = [("user.name", name), ("user.email", email)]
        if (hooks := inheritance.value("core.hookspath")) and not hooks.startswith(("/", "~")):
            settings.append(("core.hookspath", hooks))
        return cls(repository.root, replace(inheritance, settings=tuple(settings)))

    def mirror_at(self, root: Path) -> Repository:
        """Create or update the node's mirror. It has no checkout; lanes borrow its objects."""
        repository, stamp = Repository(RepoRoot(root)), root / ".git/taskplane-original"
        root.mkdir(parents=True, exist_ok=True)
        with locked(root.with_name(f"{root.name}.lock")):
            if not stamp.exists() or stamp.read_text(encoding="utf-8") != repr(self):
                git(root, "init", "-q", f"--object-format={self.inheritance.object_format}")
                for key, value in self.inheritance.settings:
                    git(root, "config", key, value)
                self.inheritance.write_files(repository.common_dir)
                replace_text(stamp, repr(self))
        return repository


@dataclass(frozen=True)
class RemoteLaneInfo:
    session: str
    attach_argv: list[str]
    worktrees: dict[str, str]
    sizes: tuple[int, ...]  # The size of each of the task's `log_files`.


@dataclass(frozen=True)
class RemovedLane:
    """The work that a dismantled lane has left, by repository."""

    branches: dict[str, dict[str, str]]  # The commit of each branch.
    bundles: dict[str, bytes]
    late_branches: dict[str, str]  # The branch of an attempt that kept working after it was given up.
    late_usd: float
    teardown_error: str


@dataclass(frozen=True)
class RemoteLane:
    """One lane on one node. The engine builds this object and pickles it, and its methods run on the node."""

    project: str  # The name of the project's folder on the node.
    ref_names: RefNames
    settings: LaneSettings
    sources: Mapping[str, MirrorSource]
    node_key: str
    number: int

    @property
    def sent_ref(self) -> str:
        """The ref of the commits sent to this lane. Both sides keep it, so returning bundles omit them."""
        return f"{self.ref_names.pins}/lane-{self.number}/to-{self.node_key}"

    def received_tips(self) -> dict[str, str | None]:
        return {repo: mirror.resolve(_BASE_REF) for repo, mirror in self._mirrors.items()}

    def receive(self, bundles: Mapping[str, bytes], tips: Commits) -> None:
        for repo, bundle in bundles.items():
            mirror, tip = self._mirrors[repo], tips[repo]
            orch_ref = f"refs/heads/{self.ref_names.orch_branch}"
            mirror.set_own_refs({self.sent_ref: import_bundle(mirror, bundle), _BASE_REF: tip, orch_ref: tip})

    def launch(self, task_id: str, variables: Mapping[str, str]) -> RemoteLaneInfo:
        lane, paths = self._lane, self._manager.paths
        self._manager.launch(lane, node_info.environment() | dict(variables))
        self._record_raylet()
        session = paths.tmux_session(self.number)
        attach_argv = Tmux(paths.tmux_socket).external_attach_argv(session)
        worktrees = {repo: str(path) for repo, (_, path) in lane.trees.items()}
        return RemoteLaneInfo(session, attach_argv, worktrees, file_sizes(log_files(lane, task_id)))

    def post(self, job: WorkerJob) -> None:
        self._lane.post_job(job)

    def updates(self, attempt: str, cursor: Cursor) -> LaneUpdates:
        if not isinstance(job := self._lane.job(), WorkerJob) or job.key != attempt:
            return LaneUpdates(cursor, is_over=True)
        self._check_disk()
        if self._lane.has_left_cluster:
            self._record_raylet()
        updates = wait_for_updates(self._lane, job, cursor)
        bundles = {
            repo: self._pack(repo, [commit], known=cursor.commits.get(repo))
            for repo, commit in updates.cursor.commits.items()
            if commit != cursor.commits.get(repo)
        }
        return replace(updates, bundles=bundles)

    def stop(self) -> None:
        self._check_disk()
        self._manager.stop(self._lane)

    def dismantle(self, config: Config, attempt: str, fetched: Commits, lost_at: int | None) -> RemovedLane:
        """Remove the worktrees, and return the work that goes beyond the commits `fetched` for `attempt`."""
        lane, paths, teardown_error = self._lane, self._manager.paths, ""
        self._check_disk()
        if lost_at is not None:  # The engine gave the attempt up at this offset in its reports.
            self._manager.stop(lane)  # Otherwise the agent would keep working during the teardown.
        try:
            self._manager.dismantle(lane, config)
        except UserError as error:
            if any(worktree.exists() for worktree in lane.worktrees().values()):
                raise
            teardown_error = describe(error)  # Only the teardown failed, and it is not retried.
        late_branches, late_usd = {}, 0.0
        if (job := lane.job()) and job.key == attempt:
            late_branches = self._save_late_work(job.pin, fetched)
            late_usd = 0 if lost_at is None else _cost_after(lane.reports(job), lost_at)
        branches, bundles = {}, {}
        for repo, mirror in self._mirrors.items():
            if strays := paths.stray_branches(repo, [self.number]):
                branches[repo] = {name: mirror.commit(f"refs/heads/{name}") for name in strays}
                bundles[repo] = self._pack(repo, list(branches[repo].values()))
        return RemovedLane(branches, bundles, late_branches, late_usd, teardown_error)

    def delete_files(self) -> None:
        """Delete the lane's files and refs, and after the last lane the batch's. The mirrors stay."""
        paths = self._manager.paths
        shutil.rmtree(self._lane.folder, ignore_errors=True)
        for repo, mirror in self._mirrors.items():
            strays = (f"refs/heads/{name}" for name in paths.stray_branches(repo, [self.number]))
            mirror.delete_refs([*mirror.refs(self.sent_ref.rpartition("/")[0]), *strays])
        if any(mirror.refs(f"{self.ref_names.pins}/lane-*/to-*") for mirror in self._mirrors.values()):
            return
        shutil.rmtree(paths.folder, ignore_errors=True)
        paths.remove_empty_folders()
        for mirror in self._mirrors.values():
            mirror.delete_refs(mirror.refs(self.ref_names.pins, f"refs/heads/{self.ref_names.orch_branch}"))
            # Each bundle has become a pack. No lane of this batch can race with a collection now.
            with mirror.admin_lock():
                git(mirror.root, "gc", "--auto", "-q", config={"gc.auto": "6700", "gc.autoDetach": "false"})

    def _check_disk(self) -> None:
        """Fail if the disk is full, so that the task moves on. The lane would otherwise wait unnoticed."""
        if full_disk([node_info.node_folder() / self.project]):
            if self._lane.folder.exists():
                self._manager.kill(self._lane)  # Its work is fetched later.
            raise UserError("its disk is full")

    def _record_raylet(self) -> None:
        """Record the raylet, because the runner may call agents only while this node is in the cluster."""
        self._lane.record_process(RAYLET, node_info.raylet().pid)

    def _save_late_work(self, pin: str, fetched: Commits) -> dict[str, str]:
        late_branches = {}
        for repo, mirror in self._mirrors.items():
            if (commit := mirror.resolve(pin)) and commit != fetched.get(repo):
                late_branches[repo] = f"{self._lane.stray_branch_prefix}-{commit[:7]}"
                mirror.set_ref(f"refs/heads/{late_branches[repo]}", commit)
        return late_branches

    def _pack(self, repo: str, commits: list[str], known: str | None = None) -> bytes:
        ref = f"{self.ref_names.pins}/lane-{self.number}/home"
        with locked(self._lane.folder / "packing"):  # An abandoned call may still be packing.
            return create_bundle(self._mirrors[repo], ref, commits, filter(None, [self.sent_ref, known]))

    @cached_property
    def _mirrors(self) -> dict[str, Repository]:
        root = node_info.node_folder() / self.project
        return {repo: source.mirror_at(root / mirror_name(repo)) for repo, source in self.sources.items()}

    @cached_property
    def _manager(self) -> LaneManager:
        roots = {repo: mirror_name(repo) for repo in self._mirrors}
        settings = self.settings.model_copy(update={"worktree_location": "subdirectory"})
        paths = RunPaths(
            Workspace(WorkspaceRoot(node_info.node_folder() / self.project)),
            self.ref_names,
            Config(orchestrator=OrchestratorSettings(orchestrator=settings)),
            RepoLayout(repo=next(iter(roots)), roots=roots),
        )
        checkouts = {repo: source.checkout for repo, source in self.sources.items()}
        return LaneManager(paths, self.node_key, checkouts)

    @cached_property
    def _lane(self) -> Lane:
        return self._manager.lane(self.number)


def mirror_name(repo: str) -> str:
    return shown_id(repo) or "repository"


def _cost_after(reports: list[LaneReport], offset: int) -> float:
    total = so_far = 0.0  # A call's figures are cumulative.
    for report in reports:
        if isinstance(report, CallStarted):
            so_far = 0
        elif isinstance(report, CallFigures):
            if (report.offset or 0) > offset:
                total += report.cost_usd - so_far
            so_far = report.cost_usd
    return total

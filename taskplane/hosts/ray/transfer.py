"""The engine's side of a lane on a node: it sends jobs and commits, and fetches reports, logs and commits."""

import os
import shlex
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property

from taskplane.core.events import Commits, LanePlaced, LateWorkSaved
from taskplane.git.transfer import create_bundle, import_bundle
from taskplane.hosts.ray.lane_updates import Cursor, LaneUpdates, file_sizes, log_files
from taskplane.hosts.ray.nodes import ClusterNodes
from taskplane.hosts.ray.placements import LanePlacement, LanePlacements
from taskplane.hosts.ray.remote_lane import MirrorSource, RemoteLane
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.runner.job import WorkerJob
from taskplane.runner.output import feed
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.redaction import masked
from taskplane.worktrees.run_paths import PLACEMENTS_FOLDER, RunPaths

# How long to wait for a node's answer. Updates may include a large commit.
_STOP_SECONDS, _UPDATES_SECONDS = 60, 900


def sent_variables(config: Config) -> dict[str, str]:
    return {name: os.environ[name] for name in config.cluster.send_variables if name in os.environ}


class LaneTransfer:
    """Each method tries once, and is idempotent."""

    def __init__(self, paths: RunPaths, nodes: ClusterNodes) -> None:
        self._paths, self._nodes = paths, nodes
        self._placements, self._local = LanePlacements(paths), LaneManager(paths)
        # A bundle builds on what the mirror had when it was asked, so each node gets one at a time.
        self._node_locks = defaultdict[str, threading.Lock](threading.Lock)

    def launch(self, placement: LanePlacement, job: WorkerJob) -> LanePlaced:
        """Send the job's commits to the node, and make sure that the lane has a runner there."""
        node, remote, lane = placement.node, self._remote(placement), self._local.lane(placement.lane)
        with self._node_locks[node.key]:
            bases = self._nodes.call(node, remote.received_tips)
            repos = (*job.repos, *job.references)
            bundles = {repo: self._pack(job, repo, remote.sent_ref, bases[repo]) for repo in repos}
            self._nodes.call(node, remote.receive, bundles, job.tips)
        info = self._nodes.call(node, remote.launch, job.id, sent_variables(job.config))
        for folder in (lane.folder, lane.logs):
            folder.mkdir(parents=True, exist_ok=True)
        if placement.shifts is None:
            sizes = zip(file_sizes(log_files(lane, job.id)), info.sizes, strict=True)
            shifts = tuple(ours - theirs for ours, theirs in sizes)
            self._placements.save(placement.model_copy(update={"shifts": shifts}))
        login = f"{node.user}@{self._nodes.find(node).address}"
        return LanePlaced(
            task_id=job.id,
            attempt=job.attempt,
            node=node.name,
            session=info.session,
            ssh_command=shlex.join(["ssh", "-t", login, shlex.join(info.attach_argv)]),
            worktrees=info.worktrees,
        )

    def post(self, placement: LanePlacement, job: WorkerJob) -> None:
        self._nodes.call(placement.node, self._remote(placement).post, job)

    def stop(self, placement: LanePlacement) -> None:
        self._nodes.call(placement.node, self._remote(placement).stop, seconds=_STOP_SECONDS)

    def cursor(self, placement: LanePlacement, offset: int) -> Cursor:
        """Work out from the local files what has been fetched, so that a new engine fetches nothing twice."""
        ours = file_sizes(log_files(self._local.lane(placement.lane), placement.task_id))
        sizes = (max(0, size - shift) for size, shift in zip(ours, placement.shifts or ours, strict=True))
        return Cursor(offset, tuple(sizes), self.fetched_commits(placement))

    def fetched_commits(self, placement: LanePlacement) -> Commits:
        pin, repositories = self._pin(placement), self._paths.repositories.items()
        return {repo: commit for repo, repository in repositories if (commit := repository.resolve(pin))}

    def wait_for_updates(self, placement: LanePlacement, cursor: Cursor) -> LaneUpdates:
        node, remote = placement.node, self._remote(placement)
        return self._nodes.call(node, remote.updates, placement.key, cursor, seconds=_UPDATES_SECONDS)

    def store(self, placement: LanePlacement, updates: LaneUpdates) -> None:
        """Store the commits and logs. The commits must be pinned before any report names them."""
        for repo, bundle in updates.bundles.items():
            repository = self._paths.repositories[repo]
            import_bundle(repository, bundle)
            repository.set_own_refs({self._pin(placement): updates.cursor.commits[repo]})
        files = log_files(self._local.lane(placement.lane), placement.task_id)
        for file, chunk in zip(files, updates.logs, strict=False):
            if chunk:
                with suppress(OSError), file.open("ab") as copy:  # A full disk must not stop the work.
                    copy.write(masked(chunk))

    def append_to_feed(self, lane: int, entry: feed.FeedEntry) -> None:
        file = self._local.lane(lane).feed
        file.parent.mkdir(parents=True, exist_ok=True)
        feed.append(file, entry)

    def remove(self, placement: LanePlacement, config: Config, emit: Callable[[LateWorkSaved], None]) -> str:
        """Fetch the lane's remaining work, and only then delete the lane. Return any teardown error."""
        node, remote, repositories = placement.node, self._remote(placement), self._paths.repositories
        fetched = self.fetched_commits(placement)
        removed = self._nodes.call(node, remote.dismantle, config, placement.key, fetched, placement.lost_at)
        for repo, bundle in removed.bundles.items():
            import_bundle(repositories[repo], bundle)
        late_branches = dict(removed.late_branches)
        for repo, branches in removed.branches.items():
            for name, commit in branches.items():
                if name == late_branches.get(repo) and repositories[repo].contains("HEAD", commit):
                    del late_branches[repo]  # It was fetched earlier, and unpinned on integration.
                else:
                    repositories[repo].set_ref(f"refs/heads/{name}", commit)
        if late_branches or removed.late_usd:
            fields = {"task_id": placement.task_id, "attempt": placement.attempt, "node": node.name}
            emit(LateWorkSaved(**fields, branches=late_branches, cost_usd=removed.late_usd))
        with self._node_locks[node.key]:
            self._nodes.call(node, remote.delete_files)
        for repository in repositories.values():
            repository.delete_refs([remote.sent_ref])
        self._placements.delete(placement)
        return f"on the node {node.name}, {removed.teardown_error}" if removed.teardown_error else ""

    def _pin(self, placement: LanePlacement) -> str:
        return self._paths.names.pin(placement.task_id, placement.attempt)

    def _pack(self, job: WorkerJob, repo: str, ref: str, known: str | None) -> bytes:
        repository = self._paths.repositories[repo]
        sources = (job.tips, job.saved, job.handoff.rejected_work)
        commits = [by_repo[repo] for by_repo in sources if repo in by_repo]
        # An agent may have rewritten an approved commit, and a reviewed commit may have been lost.
        approved = (review.commits for review in job.reviews if review.passed)
        commits += filter(repository.resolve, {by_repo[repo] for by_repo in approved if repo in by_repo})
        edits = job.handoff.revision.tree if job.handoff.revision and repo == job.placement.repo else None
        return create_bundle(repository, ref, commits, [known] if known else [], edits)

    def _remote(self, placement: LanePlacement) -> RemoteLane:
        ref_names, settings, node_key = self._paths.names, self._paths.settings, placement.node.key
        return RemoteLane(placement.project, ref_names, settings, self._sources, node_key, placement.lane)

    @cached_property
    def _sources(self) -> dict[str, MirrorSource]:
        return {repo: MirrorSource.of(repository) for repo, repository in self._paths.repositories.items()}


def remove_remote_lanes(paths: RunPaths, config: Config) -> list[str]:
    """Remove all remote lanes of a batch that has no engine. Return messages for the operator."""
    if not (placements := LanePlacements(paths).of_lane()):
        return []
    failures, teardown_errors, late_work = [], [], list[LateWorkSaved]()
    with closing(ClusterNodes(placements[0].cluster)) as nodes:
        transfer = LaneTransfer(paths, nodes)
        for placement in placements:
            try:
                teardown_errors.append(transfer.remove(placement, config, late_work.append))
            except UserError as error:
                failures.append(f"lane {placement.lane}: {error}")
    if failures:
        folder = paths.folder / PLACEMENTS_FOLDER
        hint = f"try again when that is back, or give the lanes up by deleting {folder}"
        raise UserError("; ".join(failures), hint=hint)
    return [*(f"{event.task_id}'s {event}" for event in late_work), *filter(None, teardown_errors)]

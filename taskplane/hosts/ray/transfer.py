"""What goes to a lane on a node, and what comes home from it. Each call is tried once, and safe to repeat."""

import os
import shlex
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property

from taskplane.core import events as e
from taskplane.git.transfer import pack, unpack
from taskplane.hosts.ray.lane_updates import Cursor, LaneUpdates, sizes_of, texts_of
from taskplane.hosts.ray.nodes import Nodes
from taskplane.hosts.ray.placements import LanePlacement, LanePlacements
from taskplane.hosts.ray.remote_lane import RemoteLane
from taskplane.hosts.ray.repo_mirror import Original
from taskplane.hosts.tmux.lane_manager import LaneManager
from taskplane.runner.job import Job
from taskplane.runner.output import feed
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.redaction import masked
from taskplane.worktrees.run_paths import STAYS_FOLDER, RunPaths

# After this much silence, a node gives no answer. News may bring a large commit.
_HALT_SECONDS, _NEWS_SECONDS = 60, 900


def sent_variables(config: Config) -> dict[str, str]:
    return {name: os.environ[name] for name in config.cluster.send_variables if name in os.environ}


class LaneTransfer:
    def __init__(self, layout: RunPaths, nodes: Nodes) -> None:
        self._layout, self._nodes, self._stays, self._here = (
            layout,
            nodes,
            LanePlacements(layout),
            LaneManager(layout),
        )
        # A bundle builds on what the mirror had when it was asked, so each node gets one at a time.
        self._turns = defaultdict[str, threading.Lock](threading.Lock)

    def open(self, stay: LanePlacement, job: Job) -> e.LanePlaced:
        """Bring the job's commits to the node, and have a runner there."""
        node, outpost, lane = stay.node, self._outpost(stay), self._here.lane(stay.lane)
        with self._turns[node.key]:
            bases = self._nodes.call(node, outpost.bases)
            repos = (*job.repos, *job.references)
            bundles = {repo: self._pack(job, repo, outpost.parcel, bases[repo]) for repo in repos}
            self._nodes.call(node, outpost.receive, bundles, job.tips)
        quarters = self._nodes.call(node, outpost.launch, job.task.id, sent_variables(job.config))
        for folder in (lane.folder, lane.logs):
            folder.mkdir(parents=True, exist_ok=True)
        if stay.shifts is None:
            sizes = zip(sizes_of(texts_of(lane, job.task.id)), quarters.sizes, strict=True)
            self._stays.save(
                stay.model_copy(update={"shifts": tuple(ours - theirs for ours, theirs in sizes)})
            )
        login = f"{node.user}@{self._nodes.find(node).address}"
        return e.LanePlaced(
            task_id=job.task.id,
            attempt=job.attempt,
            node=node.name,
            session=quarters.session,
            ssh_command=shlex.join(["ssh", "-t", login, shlex.join(quarters.attach)]),
            worktrees=quarters.worktrees,
        )

    def post(self, stay: LanePlacement, job: Job) -> None:
        self._nodes.call(stay.node, self._outpost(stay).post, job)

    def halt(self, stay: LanePlacement) -> None:
        self._nodes.call(stay.node, self._outpost(stay).halt, seconds=_HALT_SECONDS)

    def cursor(self, stay: LanePlacement, offset: int) -> Cursor:
        """It follows from what is here, so nothing comes twice after a kill."""
        ours = sizes_of(texts_of(self._here.lane(stay.lane), stay.task_id))
        sizes = (max(0, size - shift) for size, shift in zip(ours, stay.shifts or ours, strict=True))
        return Cursor(offset, tuple(sizes), self.checkpoints(stay))

    def checkpoints(self, stay: LanePlacement) -> e.Commits:
        pin, repositories = self._pin(stay), self._layout.repositories.items()
        return {repo: commit for repo, each in repositories if (commit := each.resolve(pin))}

    def await_news(self, stay: LanePlacement, cursor: Cursor) -> LaneUpdates:
        return self._nodes.call(stay.node, self._outpost(stay).news, stay.key, cursor, seconds=_NEWS_SECONDS)

    def take(self, stay: LanePlacement, news: LaneUpdates) -> None:
        """The commits are pinned before any report names them."""
        for repo, bundle in news.bundles.items():
            unpack(repository := self._layout.repositories[repo], bundle)
            repository.set_own_refs({self._pin(stay): news.cursor.commits[repo]})
        files = texts_of(self._here.lane(stay.lane), stay.task_id)
        for file, text in zip(files, news.texts, strict=False):
            with suppress(OSError):  # A full disk must not stop the work.
                if text:
                    with file.open("ab") as copy:
                        copy.write(masked(text))

    def show(self, lane: int, entry: feed.FeedEntry) -> None:
        (file := self._here.lane(lane).feed).parent.mkdir(parents=True, exist_ok=True)
        feed.append(file, entry)

    def recall(self, stay: LanePlacement, config: Config, tell: Callable[[e.LateWorkSaved], None]) -> str:
        """Dismantle the lane. The node keeps its work until we have it. Returns the teardown's complaint."""
        node, outpost, repositories = stay.node, self._outpost(stay), self._layout.repositories
        left = self._nodes.call(
            node, outpost.dismantle, config, stay.key, self.checkpoints(stay), stay.lost_at
        )
        for repo, bundle in left.bundles.items():
            unpack(repositories[repo], bundle)
        late = dict(left.late)
        for repo, branches in left.branches.items():
            for name, commit in branches.items():
                if name == late.get(repo) and repositories[repo].contains("HEAD", commit):
                    del late[repo]  # It had come home, and its pin went when it was integrated.
                else:
                    repositories[repo].set_ref(f"refs/heads/{name}", commit)
        if late or left.late_usd:
            about = {"task_id": stay.task_id, "attempt": stay.attempt, "node": node.name}
            tell(e.LateWorkSaved(**about, branches=late, cost_usd=left.late_usd))
        with self._turns[node.key]:
            self._nodes.call(node, outpost.vacate)
        for repository in repositories.values():
            repository.delete_refs([outpost.parcel])
        self._stays.delete(stay)
        return left.complaint and f"on the node {node.name}, {left.complaint}"

    def _pin(self, stay: LanePlacement) -> str:
        return self._layout.names.pin(stay.task_id, stay.attempt)

    def _pack(self, job: Job, repo: str, ref: str, known: list[str]) -> bytes:
        repository = self._layout.repositories[repo]
        commits = [each[repo] for each in (job.tips, job.saved, job.rejected_work) if repo in each]
        # An agent may have rewritten what was approved, and a review may have been of work that was lost.
        approved = {each.commits[repo] for each in job.reviews if each.passed and repo in each.commits}
        commits += filter(repository.resolve, approved)
        edits = job.revision.tree if job.revision and repo == job.placement.repo else None
        return pack(repository, ref, commits, known, edits)

    def _outpost(self, stay: LanePlacement) -> RemoteLane:
        layout = self._layout
        return RemoteLane(
            stay.project, layout.names, layout.settings, self._originals, stay.node.key, stay.lane
        )

    @cached_property
    def _originals(self) -> dict[str, Original]:
        return {repo: Original.of(each) for repo, each in self._layout.repositories.items()}


def recall_all(layout: RunPaths, config: Config) -> list[str]:
    """For a batch that has no engine. Returns what there is to tell."""
    if not (stays := LanePlacements(layout).of_lane()):
        return []
    failures, complaints, late = [], [], list[e.LateWorkSaved]()
    with closing(Nodes(stays[0].cluster)) as nodes:
        for stay in stays:
            try:
                complaints.append(LaneTransfer(layout, nodes).recall(stay, config, late.append))
            except UserError as error:
                failures.append(f"lane {stay.lane}: {error}")
    if failures:
        hint = f"try again when that is back, or give the lanes up by deleting {layout.folder / STAYS_FOLDER}"
        raise UserError("; ".join(failures), hint=hint)
    return [*(f"{each.task_id}'s {each}" for each in late), *filter(None, complaints)]

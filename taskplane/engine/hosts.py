"""Where a batch's lanes run."""

from collections.abc import Callable

from taskplane.core.events import Event
from taskplane.core.state.batch import BatchState
from taskplane.hosts.protocol import LaneHost
from taskplane.hosts.ray.host import ClusterHost
from taskplane.hosts.tmux.host import TmuxHost
from taskplane.worktrees.run_paths import RunPaths


def host_of(batch: BatchState, layout: RunPaths, feed: Callable[[Event], None] = lambda _: None) -> LaneHost:
    local = TmuxHost(layout, batch.config.orchestrator.monitoring.poll_interval)
    if not batch.cluster:
        return local

    return ClusterHost(batch, layout, local, feed)

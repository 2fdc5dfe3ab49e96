"""Where a batch's lanes run."""

from collections.abc import Callable

from taskplane.batch.events import Event
from taskplane.batch.state import Batch
from taskplane.journal.layout import Layout
from taskplane.lanes.host import LaneHost
from taskplane.lanes.tmux_host import TmuxHost


def host_of(batch: Batch, layout: Layout, feed: Callable[[Event], None] = lambda _: None) -> LaneHost:
    local = TmuxHost(layout, batch.config.orchestrator.monitoring.poll_interval)
    if not batch.cluster:
        return local
    from taskplane.cluster.host import ClusterHost  # A local batch does not pay for importing it.

    return ClusterHost(batch, layout, local, feed)

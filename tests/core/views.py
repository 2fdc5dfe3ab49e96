"""What the commands would show of a simulated batch. `root` is any empty folder."""

from taskplane.settings.workspace.layout import Workspace
from taskplane.views.narration import describe_event
from taskplane.views.status import batch_status
from taskplane.views.summary import summary
from taskplane.worktrees.run_paths import RunPaths


def status_of(sim, root):
    for path in sim.batch.start.placement.roots.values():
        (root / path / ".git").mkdir(parents=True, exist_ok=True)
    return batch_status(sim.batch, RunPaths.of(Workspace(root), sim.batch), engine_pid=1)


def output_of(sim, root):
    """The events and the summary, as `orch` prints them."""
    lines = filter(None, map(describe_event, sim.journal))
    return "\n".join([*lines, summary(status_of(sim, root), every_task=False)])

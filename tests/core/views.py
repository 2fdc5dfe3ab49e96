"""What the commands would show of a simulated batch. `root` is any empty folder."""

from taskplane.journal.layout import Layout
from taskplane.journal.narration import event_words
from taskplane.journal.status import batch_status
from taskplane.journal.summary import summary
from taskplane.settings.workspace import Workspace


def status_of(sim, root):
    for path in sim.batch.start.placement.roots.values():
        (root / path / ".git").mkdir(parents=True, exist_ok=True)
    return batch_status(sim.batch, Layout.of(Workspace(root), sim.batch), None)


def output_of(sim, root):
    """The events and the summary, as `orch` prints them."""
    lines = filter(None, map(event_words, sim.journal))
    return "\n".join([*lines, summary(status_of(sim, root), every_task=False)])

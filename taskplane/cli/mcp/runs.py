"""The runs beside the one that commands mean. A planning among them may have a question."""

from taskplane.cli.context import current_workspace
from taskplane.cli.session import Session
from taskplane.journal.store import Journal
from taskplane.views.status import BatchStatus

_MOST_SHOWN = 3


def beside(current: BatchStatus | None) -> list[BatchStatus]:
    """Newest first: unfinished plannings, the latest batch unless it is integrated, and what came since."""
    if not current:
        return []
    workspace = current_workspace()
    with Journal.open(workspace.journal) as journal:
        runs, batches, open_ids = journal.run_ids(), journal.batch_ids(), journal.open_ids()
    recent = runs[runs.index(batches[-1]) :] if batches else runs[-1:]
    ids = [id for id in reversed(runs) if id != current.batch_id and id in open_ids]
    found = (Session(workspace, id).status() for id in ids)
    news = [each for each in found if not each.ended_at or each.batch_id in recent]
    return [each for each in news if not each.integrated_at][:_MOST_SHOWN]

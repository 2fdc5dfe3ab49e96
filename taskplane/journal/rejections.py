"""What the operator has rejected in earlier batches, so that a later one does not do the same again."""

from collections.abc import Sequence

from taskplane.journal.store import Journal
from taskplane.packets.task import Task


def earlier_rejections(journal: Journal, tasks: Sequence[Task]) -> dict[str, str]:
    """A message for the worker of each such task."""
    folders, messages = {task.id: task.folder for task in tasks}, {}
    for run, rejection in journal.rejections():
        if (id := rejection.task_id) in folders:
            batch = journal.batch(run)
            if batch.tasks[id].rejected_work and batch.tasks[id].task.folder == folders[id]:
                messages[id] = (
                    f"I have rejected earlier work on this task: {rejection.reason}\n"
                    f"That work was put on the branch {batch.names.saved_branch(id)}."
                )
    return messages

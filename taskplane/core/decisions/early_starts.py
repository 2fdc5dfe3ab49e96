"""What becomes of a task that started early, when its prerequisite is repaired or does not land."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.util.roots import in_repo
from taskplane.util.text import shortened

_SUMMARY_LENGTH = 1000
_FATES = {"failed": "has failed", "held": "waits for you", "skipped": "is skipped"}


def requeue_if_prerequisite_lost(batch: BatchState) -> Iterator[e.Event]:
    """A task in a lane is stopped first, which `wanted_actions` sees to."""
    for state in batch.started_tasks:
        if (lost := batch.lost_prerequisite(state)) and state.id not in batch.lanes.values():
            reason = f"started on the work of {lost.id}, which {_FATES[lost.stage]}"
            yield e.TaskRequeued(task_id=state.id, reason=reason, cost="nothing")


def tell_of_repair(batch: BatchState, repaired: TaskState) -> Iterator[e.Event]:
    """Tell the running workers that have an earlier version of this task's work."""
    for state in batch.started_tasks:
        if state.stage == "running" and repaired.id in state.early.builds_on:
            text = _repair_message(batch, repaired, state.early.bases[-1].works[repaired.id])
            if text:
                yield e.WorkersSteered(task_ids=(state.id,), text=text, by=e.PLAYBOOK)


def _repair_message(batch: BatchState, repaired: TaskState, before: e.Commits) -> str:
    changed = {repo: old for repo, old in before.items() if repaired.work.get(repo, old) != old}
    if not changed:
        return ""
    lines = [
        f"From Taskplane: {repaired.id}, on whose work you started, was sent back and has been repaired. "
        "Your work is merged onto the repair when you finish, so do not merge it or repeat it yourself. "
        "Change your work only if the repair affects it."
    ]
    if not batch.cluster:  # A node does not have these commits.
        lines += (
            f"`git diff {old} {repaired.work[repo]}`{in_repo(repo)} shows the repair."
            for repo, old in changed.items()
        )
    if repaired.summary:
        lines.append(f"Its worker says: {shortened(repaired.summary, _SUMMARY_LENGTH)}")
    return "\n".join(lines)

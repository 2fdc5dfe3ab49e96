"""Reading a task's change from git."""

from taskplane.core.request_validation import find_task
from taskplane.core.state.task import TaskState
from taskplane.operations.runs import find_run_with
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.roots import shown_id
from taskplane.views.task_change import TaskCommits


def task_diff(workspace: Workspace, name: str, *, stat: bool = False) -> str:
    """Return the task's landed change with its revisions, or else its saved work, without task records."""
    run = find_run_with(workspace, find_task, name)
    if not isinstance(state := find_task(run.batch, name), TaskState):
        raise UserError(f"{state.id} is not a task", hint="see `taskplane orch-status`")
    if not (state.has_landed or state.work):
        hint = f"`taskplane attach {state.id}` shows a running worker"
        raise UserError(f"{state.id} has neither landed nor saved any work yet", hint=hint)
    commits, parts = TaskCommits.of(run.batch, run.paths, state), []
    for repo in commits.repos:
        comparisons = (
            commits.landed(repo) if state.has_landed else commits.unlanded(repo, state.work.get(repo))
        )
        text = "".join(comparison.text(commits.records(repo), stat=stat) for comparison in comparisons)
        parts.append(f"Repository {repo}:\n{text}" if text and shown_id(repo) else text)
    return "".join(parts)

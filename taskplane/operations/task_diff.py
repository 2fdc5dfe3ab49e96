"""Reading a task's change from git."""

from taskplane.core.request_validation import find_task
from taskplane.core.state.task import TaskState
from taskplane.git.diffs import diff_text
from taskplane.operations.runs import find_run_with
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import context_file_of
from taskplane.util.errors import UserError
from taskplane.util.roots import shown_id
from taskplane.views.task_change import folded_merges


def task_diff(workspace: Workspace, name: str, *, stat: bool = False) -> str:
    """Return the task's landed change with its revisions, or else its saved work, without task records."""
    run = find_run_with(workspace, find_task, name)
    batch, layout = run.batch, run.paths.repo_layout
    if not isinstance(state := find_task(batch, name), TaskState):
        raise UserError(f"{state.id} is not a task", hint="see `taskplane orch-status`")
    if not (state.has_landed or state.work):
        hint = f"`taskplane attach {state.id}` shows a running worker"
        raise UserError(f"{state.id} has neither landed nor saved any work yet", hint=hint)
    folder, parts = layout.folder_of(state.task), []
    records = [folder, context_file_of(folder)]
    for repo in layout.with_task_repo(state.subject.repos):
        repository = run.paths.repositories[repo]
        merges = [landing[repo] for landing in state.landed_merges if repo in landing]
        if not all(map(repository.resolve, merges)):
            raise UserError(f"git no longer has the commits of {state.id}", hint="see `git log`")
        pairs = folded_merges(repository, merges)
        if not state.has_landed and repo in state.work:
            pairs = [(batch.commits[repo], state.work[repo])]
        without = records if repo == layout.repo else []
        text = "".join(diff_text(repository, old, new, without, stat=stat) for old, new in pairs)
        parts.append(f"Repository {repo}:\n{text}" if text and shown_id(repo) else text)
    return "".join(parts)

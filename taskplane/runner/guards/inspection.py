"""The one inspection that follows every call of a worker or a merger, and every attempt that is cut short."""

from collections.abc import Callable
from contextlib import suppress

from taskplane.git.command import GitError
from taskplane.git.status import (
    WorktreeStatus,
    clear_index_flags,
    falsely_modified,
    hide_conversions,
    read_status,
)
from taskplane.git.stray_work import expected_since
from taskplane.git.submodules import declared_paths, flatten_repositories
from taskplane.runner.guards.contents import check_contents
from taskplane.runner.guards.findings import InspectedWork
from taskplane.runner.guards.forgotten_work import remove_extra_worktrees
from taskplane.runner.guards.git_state import repair_git_state, sign_new_commits
from taskplane.runner.guards.untracked_files import set_scratch_aside, take_ignored_work
from taskplane.runner.guards.wiped_worktree import lacks_prompt, undo_wipe
from taskplane.util.redaction import learn_secrets


def inspect(
    work: InspectedWork, head_before: str | None = None, is_finished: Callable[[], bool] = lambda: False
) -> None:
    """Put the lane on its branch, with only the task's own changes on top of its start.

    Every commit that the agent made is pinned. What could not be repaired is among the refusals in
    `work.findings`. With `head_before`, the commit at which the call began, a worker that `is_finished`
    has its scratch files set aside.
    """
    worktree, findings = work.worktree, work.findings
    worktree.locate()
    if not (had_link := worktree.exists()):
        findings.was_wiped |= undo_wipe(work)
    worktree.settings.restore()
    copied, since = worktree.supplied.copied_files(), expected_since(worktree)
    learn_secrets(root / path for path in copied for root in (worktree.checkout, worktree.path))
    clear_index_flags(worktree)
    remove_extra_worktrees(work, since)
    status = _status_of_files(work)
    before = len(findings.all)
    set_scratch_aside(work, status, head_before if is_finished() else None)
    commits = repair_git_state(work)
    if len(findings.all) > before:
        status = read_status(worktree)
    # This follows the repair, since another branch may lack the task's folder just as a wiped lane does.
    if had_link and (status.missing or lacks_prompt(work)):
        findings.was_wiped |= undo_wipe(work)
        status = read_status(worktree)
    check_contents(work, commits, status, take_ignored_work(work, status, since))
    if worktree.head() not in (work.start, head_before):
        if work.job.config.may_sign and worktree.original.signs_commits:
            with suppress(GitError):  # The runner's next commit reports a signer that fails.
                sign_new_commits(work)
        worktree.repository.publish({f"refs/heads/{work.branch}": worktree.head()})


def _status_of_files(work: InspectedWork) -> WorktreeStatus:
    """Flatten nested repositories, hide files that only look modified, and return the status."""
    worktree = work.worktree
    status = read_status(worktree)
    folders = {*status.gitlinks, *(path for path in status.untracked if path.endswith("/"))}
    if nested := folders - declared_paths(worktree.path):
        flatten_repositories(worktree.path, worktree.checkout)
    if unchanged := falsely_modified(worktree, work.without_records(status.unstaged)):
        hide_conversions(worktree, unchanged)
    return read_status(worktree) if nested or unchanged else status

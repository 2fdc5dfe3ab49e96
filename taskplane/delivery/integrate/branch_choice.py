"""Choosing the orch branch for `orch-integrate`."""

from collections.abc import Mapping, Sequence

from taskplane.base_branch.merged_detection import MergedInto, batch_id_of, find_merged
from taskplane.core.state.batch import BatchState
from taskplane.journal.store import Journal
from taskplane.merge_queue.staging import locate_tasks_repo
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError, with_details
from taskplane.views.next_steps import pull_hint


def choose_orch_branch(workspace: Workspace, branch: str | None) -> tuple[str, BatchState | None]:
    """Return the branch and its batch. By default, take the latest that has or may get work to integrate."""
    existing = locate_tasks_repo(workspace)[0].branches("orch/")
    with Journal.open(workspace.journal) as journal:
        ids, with_branch = journal.batch_ids(), set(map(batch_id_of, existing))
        found = (journal.batch(id) for id in ids if id in with_branch)
        known = {batch.names.orch_branch: batch for batch in found}
        latest_id = next(reversed(ids), None)
    batches = {name: batch for name, batch in known.items() if name in existing}
    branch = branch or _default_branch(workspace, existing, batches, latest_id)
    if branch not in existing:
        raise _no_branch_error(f"there is no orch branch named {branch}", existing)
    return branch, batches.get(branch)


def _default_branch(
    workspace: Workspace, existing: Sequence[str], batches: Mapping[str, BatchState], latest_id: str | None
) -> str:
    merged: dict[str, MergedInto] = {}

    def is_waiting(name: str) -> bool:
        batch = batches.get(name)
        # An integration that was cut short is finished by the same command.
        is_unfinished = batch and (not batch.idle or batch.integration)
        if not is_unfinished and (found := find_merged(workspace, name, batch)):
            merged[name] = found
        return name not in merged

    for name, batch in reversed(list(batches.items())):
        if (not batch.idle or "succeeded" in batch.statuses().values()) and is_waiting(name):
            return name
    unknown = [name for name in existing if name not in batches and is_waiting(name)]
    if len(unknown) == 1:
        return unknown[0]
    if merged and not unknown:
        lines = (f"{name} is {found}" for name, found in merged.items())
        pulls = (pull_hint(found) for found in merged.values() if not found.is_pulled)
        hint = next(pulls, "`taskplane clean`")
        raise UserError(with_details("no batch waits for integration", lines), hint=f"run {hint}")
    if not unknown and (latest := [name for name in batches if batches[name].id == latest_id]):
        return latest[0]  # Nothing landed on it, which the caller reports.
    raise _no_branch_error("no batch waits for integration", unknown)


def _no_branch_error(message: str, others: Sequence[str]) -> UserError:
    hint = f"name one of: {', '.join(others)}" if others else "see `taskplane orch-status`"
    return UserError(message, hint=hint)

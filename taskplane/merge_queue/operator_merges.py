"""The commits that a rejection or a sync asks the queue to merge. Nothing here moves a ref."""

import posixpath
from collections.abc import Sequence

from taskplane.base_branch.dropped_commits import find_dropped
from taskplane.base_branch.merge_preview import join_staging_commits, preview_merge
from taskplane.base_branch.merged_detection import batch_id_of
from taskplane.base_branch.rebase import commit_or_copy, plan_rebase
from taskplane.core import events as e
from taskplane.core.ref_names import REJECTED_TRAILER, TASK_TRAILER
from taskplane.core.state.batch import BatchState
from taskplane.git.merge import merge_trees
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.task import DONE_FILE
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths


def plan_removals(paths: RunPaths, batch: BatchState, ids: Sequence[str]) -> dict[str, e.TaskRemoval]:
    """Build the commits that take tasks off the branch. The last task to land is undone first."""
    merges = {repo: _task_merges(paths, batch, repo) for repo in batch.tips}
    order = merges[paths.repo_layout.repo]
    if unknown := [id for id in ids if id not in order]:
        raise UserError(
            f"{batch.names.orch_branch} has no merge commit of {listed(unknown)}, as it was rewritten",
            hint="revert the work there by hand, then run `taskplane orch-repair`",
        )
    return {
        id: _removal(paths, batch, id, {repo: found[id] for repo, found in merges.items() if id in found})
        for id in order
        if id in ids
    }


def _task_merges(paths: RunPaths, batch: BatchState, repo: str) -> dict[str, str]:
    """Return the latest merge commit of each task that has work in the repository, newest first."""
    repository, found = paths.repositories[repo], dict[str, str]()
    history = f"{batch.start.origins[repo].staged_commit}..{batch.tips[repo]}"
    for commit, id in repository.commits_with_trailer(TASK_TRAILER, history):
        if id in batch.tasks and repo in batch.tasks[id].work:
            found.setdefault(id, commit)
    return found


def _removal(paths: RunPaths, batch: BatchState, id: str, merges: e.Commits) -> e.TaskRemoval:
    undo, redo, sign = {}, {}, batch.config.may_sign
    for repo, merge in merges.items():
        commit_tree, title = paths.repositories[repo].commit_tree, batch.tasks[id].task.title
        undo[repo] = commit_tree(f"{merge}^^{{tree}}", [merge], f"Undo the work on {title}\n", sign=sign)
        redo[repo] = commit_tree(f"{merge}^{{tree}}", [undo[repo]], f"{title}, as it was\n", sign=sign)
    # Without work in each of its repositories, its steps there would count as lost.
    unchanged = {repo: batch.tips[repo] for repo in batch.tasks[id].work}
    return e.TaskRemoval(merges=merges, undo=undo, redo=unchanged | redo)


def check_not_built_on(paths: RunPaths, id: str, removal: e.TaskRemoval, latest: BatchState) -> None:
    """Refuse to reject a task that a later batch was built on, as that batch would still deliver it."""
    for repo, merge in removal.merges.items():
        repository = paths.repositories[repo]
        tips = {branch: f"refs/heads/{branch}" for branch in repository.branches("orch/")}
        if latest.is_unfinished and not latest.tips and repo in latest.bases:  # Its branch is yet to be made.
            tips[latest.names.orch_branch] = latest.bases[repo]
        for branch, tip in tips.items():
            is_later = batch_id_of(branch) > paths.names.batch_id
            if is_later and (held := commit_or_copy(repository, tip, merge)):
                raise UserError(
                    f"{branch} is built on the work of {id}",
                    hint=f"integrate that branch, then run `git revert -m 1 {held[:12]}`{in_repo(repo)}",
                )


def check_not_copied(
    paths: RunPaths, batch: BatchState, id: str, removal: e.TaskRemoval, *, can_sync: bool
) -> None:
    """Refuse to reject a task that was squashed or rebased into the base, where a revert would miss it."""
    tasks_repo = paths.repo_layout.repo
    repository, merge = paths.repositories[tasks_repo], removal.merges[tasks_repo]
    base = batch.start.origins[tasks_repo].base_branch
    if not (base and repository.branch_tip(base)):
        return
    tip = batch.tips[tasks_repo]
    for ref in (base, repository.upstream(base)):
        if ref and _has_copy(repository, ref, tip, _done_markers(repository, merge, f"{merge}^")):
            name = ref.removeprefix("refs/remotes/")
            sync = f"run `taskplane orch-sync {name}`, reject it again, and integrate"
            hint = sync if can_sync else "revert it there"
            raise UserError(f"{name} has the work of {id} already, by a squash or a rebase", hint=hint)


def check_lacks_rejected(paths: RunPaths, name: str, heads: e.Commits, tips: e.Commits) -> None:
    """Refuse a branch that got rejected work by a squash or a rebase, since a merge would keep that work."""
    if (tasks_repo := paths.repo_layout.repo) not in heads:
        return
    repository = paths.repositories[tasks_repo]
    rejections = {
        repo: paths.repositories[repo].commits_with_trailer(REJECTED_TRAILER, f"{head}..{tips[repo]}")
        for repo, head in heads.items()
    }
    for commit in dict(rejections[tasks_repo]):
        markers = _done_markers(repository, f"{commit}^", commit)
        if _has_copy(repository, heads[tasks_repo], tips[tasks_repo], markers):
            ids = [id for other, id in rejections[tasks_repo] if other == commit]
            picks = []
            for repo, found in rejections.items():
                if pick := next((other for other, id in found if id in ids), None):
                    picks.append(f"`git cherry-pick -m 1 {pick[:12]}`{in_repo(repo)}")
            raise UserError(
                f"{name} has the rejected work of {listed(sorted(ids))}, by a squash or a rebase; "
                "nothing was changed",
                hint=f"take it out there with {' and '.join(picks)}, then run the command again",
                exit_code=1,
            )


def _done_markers(repository: Repository, commit: str, without: str) -> set[str]:
    """Return the `.DONE` blobs that only `commit` has. Their timestamps tell a copy from a redone task."""
    blobs = repository.blobs(commit)
    markers = {blob for path, blob in blobs.items() if posixpath.basename(path) == DONE_FILE}
    return markers - {*repository.blobs(without).values()}


def _has_copy(repository: Repository, head: str, tip: str, markers: set[str]) -> bool:
    fork = repository.find_merge_base(head, tip)
    return bool(fork and markers & _done_markers(repository, head, fork))


def plan_sync(paths: RunPaths, batch: BatchState, ref: str | None) -> e.SyncRequested | None:
    """Plan the merge of `ref`, by default of each base branch. Returns None if nothing is new."""
    names = {repo: ref or origin.base_branch for repo, origin in batch.start.origins.items()}
    if not any(names.values()):
        raise UserError("the batch began on no branch", hint="run `taskplane orch-sync REF`")
    found = {repo: paths.repositories[repo].resolve(name) for repo, name in names.items() if name}
    shown = listed(sorted(set(filter(None, names.values()))))
    if not any(found.values()):
        raise UserError(f"{shown} names no commit", hint="see `git branch --all`; Taskplane never fetches")
    commits, work = {}, {}
    for repo, commit in found.items():
        if commit and (side := _side_to_sync(paths, batch, repo, commit)):
            if not paths.repositories[repo].find_merge_base(side, batch.commits[repo]):
                raise UserError(
                    f"{names[repo]}{in_repo(repo)} shares no history with {batch.names.orch_branch}",
                    hint="name the branch that the batch began on",
                )
            commits[repo] = commit
            work[repo] = _to_merge(paths.repositories[repo], side, batch.commits[repo], batch.config)
    if not commits:
        return None
    check_lacks_rejected(paths, shown, commits, batch.commits)
    return e.SyncRequested(id=batch.new_merge_id("sync"), ref=shown, commits=commits, work=work)


def _side_to_sync(paths: RunPaths, batch: BatchState, repo: str, commit: str) -> str | None:
    """Return `commit`, extended to undo a rewritten base's dropped commits, or None if nothing is new."""
    repository, tip = paths.repositories[repo], batch.commits[repo]
    dropped = find_dropped(paths.workspace, repo, repository, tip, None, batch)
    # Another branch need not have what took the place of the dropped commits.
    is_base = any(repository.contains(commit, replacement) for replacement in dropped.rewritten.values())
    if is_base and (rebase := plan_rebase(dropped, commit)) and not rebase.is_synced:
        return rebase.bridge
    return None if repository.contains(tip, commit) else commit


def unsynced_upstream(paths: RunPaths, batch: BatchState) -> str | None:
    """Return the upstream of a base branch, if a fetch has brought commits that the batch lacks."""
    for repo, origin in batch.start.origins.items():
        repository = paths.repositories[repo]
        upstream = origin.base_branch and repository.upstream(origin.base_branch)
        if upstream and not repository.contains(batch.commits[repo], upstream):
            return upstream.removeprefix("refs/remotes/")
    return None


def _to_merge(repository: Repository, commit: str, tip: str, config: Config) -> str:
    """Return the commit to merge, built so that the base's copies of tasks and folders do not conflict."""
    merged = preview_merge(repository, commit, tip, config)
    if merged.conflicts:
        return join_staging_commits(repository, commit, tip, sign=config.may_sign)
    if merged == merge_trees(repository.root, commit, tip):
        return commit
    return repository.commit_tree(merged.tree, [commit, tip], "Join what both have\n", sign=config.may_sign)

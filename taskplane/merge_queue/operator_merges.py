"""The commits that a rejection or a sync asks the queue to merge. Nothing here moves a ref."""

import posixpath
from collections.abc import Sequence

from taskplane.base_branch.dropped_commits import find_dropped
from taskplane.base_branch.merge_preview import join_staging_commits, preview_merge
from taskplane.base_branch.merged_detection import batch_id_of
from taskplane.base_branch.rebase import commit_or_copy, plan_rebase
from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.git.merge import merge_trees
from taskplane.git.repository import Repository
from taskplane.merge_queue.stacking import REJECTED_TRAILER, TASK_TRAILER
from taskplane.settings.models.config import Config
from taskplane.tasks.task import DONE_FILE
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths


def plan_removals(layout: RunPaths, batch: BatchState, ids: Sequence[str]) -> dict[str, e.TaskRemoval]:
    """The last to land comes first, as it was merged onto the others."""
    merges = {repo: _merges(layout, batch, repo) for repo in batch.tips}
    order = merges[layout.placement.repo]
    if unknown := [id for id in ids if id not in order]:
        raise UserError(
            f"{batch.names.orch_branch} has no merge commit of {listed(unknown)}, as it was rewritten",
            hint="revert the work there by hand, then run `taskplane orch-repair`",
        )
    return {
        id: _removal(layout, batch, id, {repo: found[id] for repo, found in merges.items() if id in found})
        for id in order
        if id in ids
    }


def _merges(layout: RunPaths, batch: BatchState, repo: str) -> dict[str, str]:
    """Of each task that changed the repository with the work that it has now, newest first."""
    repository, found = layout.repositories[repo], dict[str, str]()
    history = f"{batch.start.origins[repo].staged_commit}..{batch.tips[repo]}"
    for commit, id in repository.commits_with_trailer(TASK_TRAILER, history):
        if id in batch.tasks and repo in batch.tasks[id].work:
            found.setdefault(id, commit)
    return found


def _removal(layout: RunPaths, batch: BatchState, id: str, merges: e.Commits) -> e.TaskRemoval:
    undo, redo, sign = {}, {}, batch.config.may_sign
    for repo, merge in merges.items():
        commit_tree, title = layout.repositories[repo].commit_tree, batch.tasks[id].task.title
        undo[repo] = commit_tree(f"{merge}^^{{tree}}", [merge], f"Undo the work on {title}\n", sign=sign)
        redo[repo] = commit_tree(f"{merge}^{{tree}}", [undo[repo]], f"{title}, as it was\n", sign=sign)
    # Without work in each of its repositories, its steps there would count as lost.
    unchanged = {repo: batch.tips[repo] for repo in batch.tasks[id].work}
    return e.TaskRemoval(merges=merges, undo=undo, redo=unchanged | redo)


def check_not_built_on(layout: RunPaths, id: str, removal: e.TaskRemoval, latest: BatchState) -> None:
    """A later batch that was built on the task would deliver it all the same."""
    for repo, merge in removal.merges.items():
        repository = layout.repositories[repo]
        tips = {branch: f"refs/heads/{branch}" for branch in repository.branches("orch/")}
        if latest.is_unfinished and not latest.tips and repo in latest.bases:  # Its branch is yet to be made.
            tips[latest.names.orch_branch] = latest.bases[repo]
        for branch, tip in tips.items():
            is_later = batch_id_of(branch) > layout.names.batch_id
            if is_later and (held := commit_or_copy(repository, tip, merge)):
                raise UserError(
                    f"{branch} is built on the work of {id}",
                    hint=f"integrate that branch, then run `git revert -m 1 {held[:12]}`{in_repo(repo)}",
                )


def check_not_copied(
    layout: RunPaths, batch: BatchState, id: str, removal: e.TaskRemoval, *, can_sync: bool
) -> None:
    """Git does not take a revert for that of a squash, so the base would keep the work."""
    home = layout.placement.repo
    repository, merge = layout.repositories[home], removal.merges[home]
    base = batch.start.origins[home].base_branch
    for ref in (base, repository.upstream(base)) if base and repository.branch_tip(base) else ():
        if ref and _has_copy(repository, ref, batch.tips[home], _marks(repository, merge, f"{merge}^")):
            name = ref.removeprefix("refs/remotes/")
            sync = f"run `taskplane orch-sync {name}`, reject it again, and integrate"
            raise UserError(
                f"{name} has the work of {id} already, by a squash or a rebase",
                hint=sync if can_sync else "revert it there",
            )


def check_lacks_rejected(layout: RunPaths, name: str, heads: e.Commits, tips: e.Commits) -> None:
    """A pull request may have been squashed as it was before a rejection. A merge would keep that work."""
    if (home := layout.placement.repo) not in heads:
        return
    repository = layout.repositories[home]
    rejections = {
        repo: layout.repositories[repo].commits_with_trailer(REJECTED_TRAILER, f"{head}..{tips[repo]}")
        for repo, head in heads.items()
    }
    for commit in dict(rejections[home]):
        if _has_copy(repository, heads[home], tips[home], _marks(repository, f"{commit}^", commit)):
            ids = [id for each, id in rejections[home] if each == commit]
            picks = (
                f"`git cherry-pick -m 1 {pick[:12]}`{in_repo(repo)}"
                for repo, found in rejections.items()
                for pick in [each for each, id in found if id in ids][:1]
            )
            raise UserError(
                f"{name} has the rejected work of {listed(sorted(ids))}, by a squash or a rebase; "
                "nothing was changed",
                hint=f"take it out there with {' and '.join(picks)}, then run the command again",
                exit_code=1,
            )


def _marks(repository: Repository, commit: str, without: str) -> set[str]:
    """The `.DONE` files that only `commit` has. By the time in it, each tells a copy from a redoing."""
    marks = {blob for path, blob in repository.blobs(commit).items() if posixpath.basename(path) == DONE_FILE}
    return marks - {*repository.blobs(without).values()}


def _has_copy(repository: Repository, head: str, tip: str, marks: set[str]) -> bool:
    fork = repository.find_merge_base(head, tip)
    return bool(fork and marks & _marks(repository, head, fork))


def plan_sync(layout: RunPaths, batch: BatchState, ref: str | None) -> e.SyncRequested | None:
    """By default from each repository's base branch. None if the orch branch has all of it."""
    names = {repo: ref or origin.base_branch for repo, origin in batch.start.origins.items()}
    if not any(names.values()):
        raise UserError("the batch began on no branch", hint="run `taskplane orch-sync REF`")
    found = {repo: layout.repositories[repo].resolve(name) for repo, name in names.items() if name}
    shown = listed(sorted(set(filter(None, names.values()))))
    if not any(found.values()):
        raise UserError(f"{shown} names no commit", hint="see `git branch --all`; Taskplane never fetches")
    commits, work = {}, {}
    for repo, commit in found.items():
        if commit and (side := _side_to_sync(layout, batch, repo, commit)):
            if not layout.repositories[repo].find_merge_base(side, batch.commits[repo]):
                raise UserError(
                    f"{names[repo]}{in_repo(repo)} shares no history with {batch.names.orch_branch}",
                    hint="name the branch that the batch began on",
                )
            commits[repo] = commit
            work[repo] = _to_merge(layout.repositories[repo], side, batch.commits[repo], batch.config)
    if not commits:
        return None
    check_lacks_rejected(layout, shown, commits, batch.commits)
    return e.SyncRequested(id=batch.new_merge_id("sync"), ref=shown, commits=commits, work=work)


def _side_to_sync(layout: RunPaths, batch: BatchState, repo: str, commit: str) -> str | None:
    """`commit`, or for a rewritten base one that also undoes the dropped commits. None if neither is new."""
    repository, tip = layout.repositories[repo], batch.commits[repo]
    dropped = find_dropped(layout.workspace, repo, repository, tip, None, batch)
    # Another branch need not have what took the place of the dropped commits.
    is_base = any(repository.contains(commit, each) for each in dropped.rewritten.values())
    if is_base and (rebase := plan_rebase(dropped, commit)) and not rebase.is_synced:
        return rebase.bridge
    return None if repository.contains(tip, commit) else commit


def unsynced_upstream(layout: RunPaths, batch: BatchState) -> str | None:
    """That of a base branch, if a fetch has brought it something new."""
    for repo, origin in batch.start.origins.items():
        repository = layout.repositories[repo]
        upstream = origin.base_branch and repository.upstream(origin.base_branch)
        if upstream and not repository.contains(batch.commits[repo], upstream):
            return upstream.removeprefix("refs/remotes/")
    return None


def _to_merge(repository: Repository, commit: str, tip: str, config: Config) -> str:
    """The base may have its own copy of the task folders, or squashes of tasks, and neither is a conflict."""
    plain, merged = merge_trees(repository.root, commit, tip), preview_merge(repository, commit, tip, config)
    if merged.conflicts:
        return join_staging_commits(repository, commit, tip, sign=config.may_sign)
    if merged == plain:
        return commit
    return repository.commit_tree(merged.tree, [commit, tip], "Join what both have\n", sign=config.may_sign)

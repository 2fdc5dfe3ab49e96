"""The commits that a rejection or a sync asks the queue to merge. Nothing here moves a ref."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence

from taskplane.base_branch.dropped_commits import find_dropped
from taskplane.base_branch.merge_preview import join_staging_commits, preview_merge
from taskplane.base_branch.merged_detection import batch_id_of
from taskplane.base_branch.rebase import commit_or_copy, plan_rebase
from taskplane.core import events as e
from taskplane.core.ref_names import REJECTED_TRAILER, TASK_TRAILER
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.git.edits import FileEdit, VersionComparer, edits_between
from taskplane.git.merge import merge_trees
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.tasks.backlog.committed import added_ignored_records
from taskplane.tasks.task import DONE_FILE
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo
from taskplane.util.text import listed
from taskplane.worktrees.run_paths import RunPaths


def plan_removals(paths: RunPaths, batch: BatchState, ids: Sequence[str]) -> dict[str, e.TaskRemoval]:
    """Build the commits that take tasks off the branch. The last task to land is undone first."""
    home = paths.repo_layout.repo
    history = {repo: _task_merges(paths, batch, repo) for repo in batch.tips}
    ages = {commit: age for age, commit in enumerate(history[home])}
    removals = {}
    for id in ids:
        state = batch.tasks[id]
        landings = state.landed_merges if state.landed_revisions else [_latest_merges(state, history)]
        if any(merges.get(home) not in ages for merges in landings):
            raise UserError(
                f"{batch.names.orch_branch} has no merge commit of {id}, as it was rewritten",
                hint="revert the work there by hand, then run `taskplane orch-repair`",
            )
        removals[id] = _removal(paths, batch, state, [(merges, ages[merges[home]]) for merges in landings])
    return dict(sorted(removals.items(), key=lambda pair: pair[1].age))


def _task_merges(paths: RunPaths, batch: BatchState, repo: str) -> dict[str, str]:
    """Return the merge commits of tasks, each with its task's ID, newest first."""
    history = f"{batch.start.origins[repo].staged_commit}..{batch.tips[repo]}"
    return dict(paths.repositories[repo].commits_with_trailer(TASK_TRAILER, history))


def _latest_merges(state: TaskState, history: Mapping[str, Mapping[str, str]]) -> e.Commits:
    """Ask git, since the operator may have rebased the branch."""
    own = {repo: [merge for merge, id in history[repo].items() if id == state.id] for repo in state.work}
    return {repo: merges[0] for repo, merges in own.items() if merges}


def _removal(
    paths: RunPaths, batch: BatchState, state: TaskState, landings: Sequence[tuple[e.Commits, int]]
) -> e.TaskRemoval:
    """Undo each of a task's merges, which are given oldest first with their ages. One commit redoes all."""
    title, sign, removals = state.task.title, batch.config.may_sign, list[e.TaskRemoval]()
    # Without work in each of its repositories, its steps there would count as lost.
    redo = {repo: batch.tips[repo] for repo in state.work}
    for merges, age in landings:
        undo = {}
        for repo, merge in merges.items():
            commit_tree = paths.repositories[repo].commit_tree
            undo[repo] = commit_tree(f"{merge}^^{{tree}}", [merge], f"Undo the work on {title}\n", sign=sign)
            undone = [undo[repo], *(earlier.undo[repo] for earlier in removals if repo in earlier.undo)]
            redo[repo] = commit_tree(f"{merge}^{{tree}}", undone, f"{title}, as it was\n", sign=sign)
        removals.insert(0, e.TaskRemoval(merges=merges, undo=undo, redo=dict(redo), age=age))
    return removals[0].model_copy(update={"earlier": tuple(removals[1:])})


def check_not_built_on(paths: RunPaths, id: str, removal: e.TaskRemoval, latest: BatchState) -> None:
    """Refuse to reject a task that a later batch was built on, as that batch would still deliver it."""
    for repo, merge in (removal, *removal.earlier)[-1].merges.items():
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
    home = paths.repo_layout.repo
    has_markers = not added_ignored_records(paths.repositories[home], batch.bases[home], batch.tips[home])
    for repo, merge in (pair for each in (removal, *removal.earlier) for pair in each.merges.items()):
        repository, base = paths.repositories[repo], batch.start.origins[repo].base_branch
        if not (base and repository.branch_tip(base)):
            continue
        for ref in filter(None, (base, repository.upstream(base))):
            if _copied_edits(repository, ref, batch.tips[repo], f"{merge}^", merge, by_marker=has_markers):
                name = ref.removeprefix("refs/remotes/")
                sync = f"run `taskplane orch-sync {name}`, reject it again, and integrate"
                hint = sync if can_sync else "revert it there"
                raise UserError(f"{name} has the work of {id} already, by a squash or a rebase", hint=hint)


def check_lacks_rejected(paths: RunPaths, name: str, heads: e.Commits, tips: e.Commits) -> None:
    """Refuse a branch that got rejected work by a squash or a rebase, since a merge would keep that work."""
    if (home := paths.repo_layout.repo) not in heads:
        return
    rejections = {
        repo: paths.repositories[repo].commits_with_trailer(REJECTED_TRAILER, f"{head}..{tips[repo]}")
        for repo, head in heads.items()
    }
    has_markers = not added_ignored_records(paths.repositories[home], heads[home], tips[home])
    for place, commit in dict.fromkeys((repo, commit) for repo in heads for commit, _ in rejections[repo]):
        repository, tip = paths.repositories[place], tips[place]
        copied = _copied_edits(repository, heads[place], tip, commit, f"{commit}^", by_marker=has_markers)
        # A task that was done again may have brought the same edit back.
        if copied and not {*copied} <= {*_gained_edits(repository, copied, commit, tip)}:
            ids = [id for other, id in rejections[place] if other == commit]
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


def _copied_edits(
    repository: Repository, head: str, tip: str, old: str, new: str, *, by_marker: bool
) -> list[FileEdit]:
    """Return the edits from `old` to `new` that `head` has got since it diverged from `tip`.

    A `.DONE` is the surest sign, as its timestamp tells a copy from a redone task. An ignored task has none.
    """
    if not (fork := repository.find_merge_base(head, tip)):
        return []
    edits = edits_between(repository, old, new).values()
    if not by_marker:
        return _gained_edits(repository, edits, fork, head)
    gained = {edit.after for edit in edits_between(repository, fork, head).values() if edit.after.exists}
    return [edit for edit in edits if posixpath.basename(edit.path) == DONE_FILE and edit.after in gained]


def _gained_edits(repository: Repository, edits: Iterable[FileEdit], old: str, new: str) -> list[FileEdit]:
    """Return those of the `edits` that `new` has and `old` lacks."""
    holds, changes = VersionComparer(repository).contains_change, edits_between(repository, old, new)
    return [
        edit
        for edit in edits
        if (change := changes.get(edit.path))
        and holds(change.after, edit.before, edit.after)
        and not holds(change.before, edit.before, edit.after)
    ]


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

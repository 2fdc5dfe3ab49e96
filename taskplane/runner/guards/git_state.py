"""Putting a lane back on its branch, with no operation in progress and only the task's own commits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from taskplane.git.command import GitError
from taskplane.git.commits import snapshot
from taskplane.git.conflicts import merge_heads, open_conflicts, quit_operation, unfinished_operation
from taskplane.git.merge import merge_trees
from taskplane.git.new_commits import NewCommits, clear_head_reflog, fetched_commits, visited_commits
from taskplane.git.own_changes import OwnChanges, own_changes
from taskplane.git.signing import sign_commits
from taskplane.runner.guards.findings import InspectedWork
from taskplane.runner.guards.forgotten_work import warn_about_other_commits
from taskplane.util.files import write_anew


@dataclass(frozen=True)
class _Separated:
    """The task's own changes, told apart from those that came with other branches."""

    found: str  # A commit of the files as the agent left them.
    tips: list[str]  # The commits that its work is in.
    own: OwnChanges
    joins_branches: bool


def keep_commits(work: InspectedWork, *, besides: Sequence[str] = ()) -> NewCommits:
    """Pin every commit that the agent made, also those that it abandoned. It needs no worktree."""
    repository = work.worktree.repository
    commits = NewCommits.find(repository, (work.start, work.mergeable, *fetched_commits(work.worktree)))
    for head in {*commits.heads} - repository.saved_commits() - {*besides}:
        work.keep(head)
    return commits


def repair_git_state(work: InspectedWork) -> NewCommits:
    """Repair the lane's branch and history, and return the commits that the agent has made."""
    worktree, repository = work.worktree, work.worktree.repository
    already_saved = repository.saved_commits()
    was_rebased = _end_operation(work)
    on_branch = worktree.head_ref() == f"refs/heads/{work.branch}"
    head = worktree.find_head()
    branch_tip = (head if on_branch else repository.branch_tip(work.branch)) or work.start
    commits = keep_commits(work, besides=[head])
    tips = [head or branch_tip, *merge_heads(worktree)]
    new, bases = commits.history_of(*tips)
    is_split = branch_tip in commits.parents and branch_tip not in new and not was_rebased
    is_broken = not head or is_split or not is_well_formed(work, head, bases)
    visited, result = _other_bases(work, commits, bases), None
    if is_broken or visited:
        result = _separate(work, commits, tips, branch_tip if is_split else None, visited)
    if result and (is_broken or result.own.restored or result.own.conflicts):
        _rebuild(work, result)
        new |= commits.history_of(branch_tip)[0]
    elif not on_branch:
        _move_branch(work, head)
        work.findings.note_repair("The lane was left off its branch, and is back on it.")
    if others := {*commits.parents} - new:
        warn_about_other_commits(work, commits, others - already_saved)
    clear_head_reflog(worktree)
    return commits


def is_well_formed(work: InspectedWork, head: str, bases: set[str]) -> bool:
    """Whether `head`, which builds on `bases`, has all of the work's base and nothing of other branches."""
    if bases == {work.start}:
        return True
    return work.worktree.repository.contains(head, work.base) and not _foreign_bases(work, bases)


def uncommit(work: InspectedWork, onto: str, tips: Sequence[str]) -> None:
    """Move the branch from the `tips` back to `onto`. The index and the files stay as they are."""
    worktree, merged = work.worktree, _merged_in(work, onto, tips)
    worktree.git("merge", "--quit")
    _move_branch(work, onto)
    if merged:  # The next commit concludes that merge again.
        write_anew(worktree.git_dir / "MERGE_HEAD", f"{merged}\n")
        write_anew(worktree.git_dir / "MERGE_MSG", f"Merge {merged}\n")


def sign_new_commits(work: InspectedWork) -> None:
    """Sign the lane's commits. If the signer fails, the unsigned ones become uncommitted changes again."""
    worktree = work.worktree
    try:
        sign_commits(worktree, [work.start, work.mergeable])
    except GitError:
        uncommit(work, work.start, [worktree.head(), *merge_heads(worktree)])
        raise


def _end_operation(work: InspectedWork) -> bool:
    """End any git operation. Return whether a rebase finished, which replaces the branch's commits."""
    worktree, findings = work.worktree, work.findings
    if not (operation := unfinished_operation(worktree)):
        return False
    conflicts = open_conflicts(worktree)
    if operation.command == "rebase" and conflicts:
        # HEAD lacks the later commits, and perhaps the task's own folder.
        kept = work.keep(snapshot(worktree, [worktree.head()], "An unfinished rebase"))
        worktree.git("rebase", "--abort", accept=(0, 1, 128))
        worktree.abandon_operations()
        findings.refuse(
            f"A `git rebase` was left with conflicts in {work.listed(conflicts)}, so it was aborted. "
            f"The files as they were then are in {kept}.",
            "Check that the work is complete without it.",
        )
    elif not conflicts:  # Otherwise the agent is sent back to resolve them.
        quit_operation(worktree, operation)
        if operation.has_steps_left:
            findings.warn(
                f"A `git {operation.command}` was left unfinished, and was ended where it stood.",
                "Check whether the work lacks anything that it had yet to apply.",
            )
        return operation.command == "rebase" and not operation.has_steps_left
    return False


def _foreign_bases(work: InspectedWork, bases: set[str]) -> set[str]:
    contains = work.worktree.repository.contains
    return {base for base in bases if not (contains(work.start, base) or contains(work.mergeable, base))}


def _other_bases(work: InspectedWork, commits: NewCommits, bases: set[str]) -> set[str]:
    """Return the bases that only the reflog shows, as after `git merge main` and `git reset --soft`."""
    contains = work.worktree.repository.contains
    visited = commits.history_of(*visited_commits(work.worktree))[1] - bases - {work.start}
    # What lies between the work's base and the attempt's start is the task's own.
    return {base for base in visited if not (contains(work.start, base) and contains(base, work.base))}


def _separate(
    work: InspectedWork, commits: NewCommits, tips: list[str], branch_tip: str | None, visited: set[str]
) -> _Separated:
    """Find the task's own changes. `branch_tip` has the agent's commits from before it left the branch."""
    worktree, repository = work.worktree, work.worktree.repository
    found = left = snapshot(worktree, tips, "What the agent left")
    conflicts: tuple[str, ...] = ()
    if branch_tip and repository.find_merge_base(found, branch_tip):
        merged = merge_trees(worktree.path, found, branch_tip)
        tips, conflicts = [*tips, branch_tip], tuple(work.without_records(list(merged.conflicts)))
        # In the task's own records, the later version wins.
        tree = repository.tree_with_files_of(merged.tree, found, {*merged.conflicts} - {*conflicts})
        left = repository.commit_tree(tree, [found, branch_tip], "Both branches\n", sign=False)
    bases, onto = commits.history_of(*tips)[1], work.start
    if repository.contains(left, work.base):
        bases = _foreign_bases(work, bases)
    if merged_in := _merged_in(work, work.start, tips):
        merged = merge_trees(worktree.path, work.start, merged_in)
        # Where that merge conflicts, the agent's resolution stands.
        tree = repository.tree_with_files_of(merged.tree, left, merged.conflicts)
        onto = repository.commit_tree(tree, [work.start, merged_in], "With what has landed\n", sign=False)
    own = own_changes(worktree, left, onto, bases | visited)
    return _Separated(found, tips, replace(own, conflicts=(*conflicts, *own.conflicts)), bool(branch_tip))


def _rebuild(work: InspectedWork, result: _Separated) -> None:
    """Turn the agent's own changes into uncommitted changes on top of the attempt's start."""
    kept, own = work.keep(result.found), result.own
    work.worktree.git("read-tree", "--reset", result.found)
    uncommit(work, work.start, result.tips)
    work.worktree.restore(own.tree)

    sentence = "The lane had moved to other commits, so the task's own changes were moved back to its start."
    if restored := work.without_records(own.restored):
        sentence += f" What came with those commits was taken out of {work.listed(restored)}."
    if own.conflicts:
        sentence += f" That left conflicts in {work.listed(list(own.conflicts))}."
    sentence += f" The earlier state is {kept}."
    if restored or own.conflicts or result.joins_branches:
        work.findings.warn(sentence, "Check the work again, and stay on the lane's branch.")
    else:
        work.findings.note_repair(sentence)


def _merged_in(work: InspectedWork, onto: str, tips: Sequence[str]) -> str | None:
    """Return how much of `work.mergeable` the agent has merged, unless `onto` has that commit already."""
    merged = work.worktree.git("merge-base", work.mergeable, *tips, accept=(0, 1)).line
    return merged if merged and not work.worktree.repository.contains(onto, merged) else None


def _move_branch(work: InspectedWork, commit: str) -> None:
    ref = f"refs/heads/{work.branch}"
    work.worktree.git("update-ref", ref, commit)
    work.worktree.git("symbolic-ref", "HEAD", ref)

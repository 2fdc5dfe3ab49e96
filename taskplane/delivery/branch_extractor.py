"""Extracting part of an orch branch's work onto a branch of its own, without a worktree. Safe to repeat.

Each commit made here records in a trailer the last commit of the orch branch that it includes. Later work
is added after the newest such commit, and then merged with whatever the operator has added.
"""

import re
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass, replace

from taskplane.core.ref_names import BATCH_TRAILER, SYNC_TRAILER, TASK_TRAILER
from taskplane.git.command import git
from taskplane.git.merge import MergedTree, merge_trees, pick
from taskplane.git.repository import Repository
from taskplane.merge_queue.stacking import commits_with_revert_state, reverted_by
from taskplane.settings.models.config import Config
from taskplane.tasks.authoring.github_issues import disarm_github_keywords
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.errors import UserError
from taskplane.util.text import listed, printable

_PROGRESS_TRAILER, _REMARK_TRAILER = "Taskplane-Piece", "Taskplane-Remark"


@dataclass(frozen=True)
class TaskChange:
    """A commit of the orch branch, possibly limited to some of its files."""

    commit: str
    message: str  # For a commit that copies it.
    task_id: str | None  # Set if the commit is a task's merge.
    paths: tuple[str, ...]
    is_reverted: bool = False
    reverts: tuple[str, ...] = ()
    batch_id: str = ""
    folder: str = ""  # A folder that is taken whole, as the commit has it.
    outdated: frozenset[str] = frozenset()  # Files of `folder` to skip, as the base has rewritten them.

    def within(self, is_wanted: Callable[[str], bool]) -> "TaskChange":
        return replace(self, paths=tuple(filter(is_wanted, self.paths)))


@dataclass(frozen=True)
class ExtractedBranch:
    start: str  # What the branch builds on, as one commit.
    tip: str
    remarks: tuple[str, ...]


class CannotExtract(UserError):
    def __init__(self, files: Collection[str]) -> None:
        self.files = sorted(files)
        super().__init__(f"the changes to {listed(self.files)} do not apply alone")


def changes_between(repository: Repository, start: str, tip: str) -> list[TaskChange]:
    """List the changes, oldest first. Only git knows of reverts and of the operator's commits."""
    changes = []
    for commit, message, is_reverted in commits_with_revert_state(repository, f"{start}..{tip}"):
        if _trailer_values(SYNC_TRAILER, message):  # A sync brings the base's work, not the batch's.
            continue
        task_id = next(iter(_trailer_values(TASK_TRAILER, message)), None)
        subject = message.partition("\n")[0]
        subject = disarm_github_keywords(subject.removeprefix("Merge ")) if task_id else subject
        paths = tuple(repository.changed_paths(f"{commit}^", commit))
        batch_id, reverts = "".join(_trailer_values(BATCH_TRAILER, message)[:1]), tuple(reverted_by(message))
        changes.append(TaskChange(commit, subject, task_id, paths, is_reverted, reverts, batch_id))
    return changes[::-1]


@dataclass(frozen=True)
class BranchExtractor:
    repository: Repository
    batch_id: str
    branch: str
    base: str  # The operator's commit that the work builds on, without the task folders.
    orch_tip: str
    config: Config
    # If set, only these files may be copied from `orch_tip` in a conflict, so no other work gets in.
    own_paths: Container[str] | None = None
    squashes: bool = False  # One commit replaces the earlier ones, until someone else commits to the branch.

    def extract(
        self,
        changes: Sequence[TaskChange],
        below: Sequence[str] = (),
        last: str | None = None,
        pushed: str | None = None,
    ) -> ExtractedBranch | None:
        """Apply `changes` onto the commits `below`, or onto the base. Return None if that changes nothing.

        A deleted branch continues from its `last` tip. `pushed` is the remote's tip, with reviewers' commits.
        """
        tip = found = self.repository.branch_tip(self.branch)
        if last and not tip:
            tip = self.repository.resolve(last)
        start = self.merge_all(below)
        if pushed:
            tip = self._merge_added_commits(tip, pushed) if tip and not self.has_made_all_of(tip) else pushed
        if self.squashes and (not tip or (self.has_made_all_of(tip) and self._is_unamended(tip))):
            if (new := self._squash(start, changes, below, tip)) == start:
                return None
        elif tip:
            new = self._merge_added_commits(tip, self._extend(tip, changes, below, start))
        elif (new := self._apply(start, changes)) == start:
            return None
        if new != found:
            self.repository.move_branch(self.branch, new, found)
        return ExtractedBranch(start, new, self._remarks(new))

    def merge_all(self, below: Sequence[str]) -> str:
        """Return one commit that contains all the commits `below`, or the base if there are none."""
        start = below[0] if below else self.base
        for other in below[1:]:
            start = self._join(start, other, self.base)
        return start

    def last_extracted(self, tip: str) -> str | None:
        """Return the last commit of the orch branch that the branch includes."""
        return next((self._progress(message)[0] for message in self._own_commits(tip).values()), None)

    def has_made(self, tip: str) -> bool:
        return bool(self._own_commits(tip))

    def has_made_all_of(self, tip: str) -> bool:
        others = ("rev-list", "-1", "-F", "--invert-grep", f"--grep={_PROGRESS_TRAILER}: {self.batch_id} ")
        return not git(self.repository.root, *others, f"{self.base}..{tip}", "--").stdout

    @property
    def _progress_prefix(self) -> str:
        return f"{_PROGRESS_TRAILER}: {self.batch_id} {self.branch} at "

    def _own_commits(self, tip: str) -> dict[str, str]:
        """Return the commits that were made for this branch, with their messages, newest first."""
        log = ("log", "-z", "--topo-order", "--no-show-signature", "--format=%H %B", "-F")
        selection = (f"--grep={self._progress_prefix}", f"{self.base}..{tip}", "--")
        entries = git(self.repository.root, *log, *selection).fields
        return dict(entry.split(" ", 1) for entry in entries)

    def _progress(self, message: str) -> list[str]:
        """Read the progress trailer: the last extracted commit, then the tree that Taskplane committed."""
        return message.rpartition(self._progress_prefix)[2].partition("\n")[0].split()

    def _remarks(self, tip: str) -> tuple[str, ...]:
        messages = "\n".join(self._own_commits(tip).values())
        return tuple(dict.fromkeys(_trailer_values(_REMARK_TRAILER, messages)))

    def _is_unamended(self, tip: str) -> bool:
        trees = {commit: self._progress(text)[1:] for commit, text in self._own_commits(tip).items()}
        return all(tree in ([], [self.repository.tree_of(commit)]) for commit, tree in trees.items())

    def _squash(
        self, start: str, changes: Sequence[TaskChange], below: Sequence[str], tip: str | None
    ) -> str:
        """Return one commit with all the changes, or `tip` if that has them on top of `below` already."""
        is_on_top = tip and all(self.repository.contains(tip, commit) for commit in below)
        if tip and is_on_top and self.last_extracted(tip) == changes[-1].commit:
            return tip
        if (applied := self._apply(start, changes)) == start:
            return start
        tree, remarks = self.repository.tree_of(applied), self._remarks(applied)
        return self._commit(tree, [start], changes[0].message, changes[-1].commit, *remarks)

    def _extend(self, tip: str, changes: Sequence[TaskChange], below: Sequence[str], start: str) -> str:
        if not (own := self._own_commits(tip)):
            hint = "rename or delete that branch"
            raise UserError(f"a branch {self.branch} exists, and this run did not make it", hint=hint)
        repository, (head, message) = self.repository, next(iter(own.items()))
        reached, commits = self._progress(message)[0], [change.commit for change in changes]
        count = commits.index(reached) + 1 if reached in commits else 0
        if count and all(repository.contains(tip, commit) for commit in below):
            return self._apply(head, changes[count:])
        is_unamended = self._is_unamended(tip)
        if count and is_unamended:
            head = self._rebuild(head, start, changes[:count], f"Merge what {self.branch} builds on")
        elif count:
            head = self._join(head, start, reached)
        elif is_unamended:
            remark = "The work was redone, or the orch branch rewritten, so it replaces what was here."
            return self._rebuild(head, start, changes, "Follow the orch branch", remark)
        else:
            raise UserError(
                f"{self.branch} was rebased or amended, and its work has been redone since",
                hint="delete that branch, here and at the remote",
            )
        return self._apply(head, changes[count:])

    def _rebuild(
        self, head: str, start: str, changes: Sequence[TaskChange], subject: str, *remarks: str
    ) -> str:
        """Extract everything again, since a merge would conflict with a base that was squashed or redone."""
        repository, fresh = self.repository, self._apply(start, changes)
        tree = repository.tree_of(fresh)
        parents = [head] if repository.contains(head, start) else [head, start]
        if not changes and (tree, parents) == (repository.tree_of(head), [head]):
            return head
        reached = changes[-1].commit if changes else self.base
        return self._commit(tree, parents, subject, reached, *remarks, *self._remarks(fresh))

    def _apply(self, head: str, changes: Sequence[TaskChange]) -> str:
        repository = self.repository
        for change in changes:
            if not (change.paths or change.folder):
                continue
            picked = pick(repository, head, change.commit, change.paths, self._union_files)
            merged, remark = self._resolve(picked, head, change.paths)
            if change.folder:
                differing = repository.changed_paths(merged, change.commit)
                inside = (path for path in differing if path.startswith(f"{change.folder}/"))
                merged = repository.tree_with_files_of(merged, change.commit, {*inside} - change.outdated)
            if merged != repository.tree_of(head):
                head = self._commit(merged, [head], change.message, change.commit, remark)
        return head

    def _join(self, head: str, other: str, reached: str) -> str:
        repository = self.repository
        if (fork := repository.merge_base(head, other)) in (head, other):
            return head if fork == other else other
        merged = merge_trees(repository.root, head, other, self._union_files, is_pick=True)
        tree, remark = self._resolve(merged, head, repository.changed_paths(fork, other))
        return self._commit(tree, [head, other], f"Merge what {self.branch} builds on", reached, remark)

    @property
    def _union_files(self) -> Sequence[str]:
        return self.config.orchestrator.merge.union_files

    def _resolve(self, merged: MergedTree, ours: str, paths: Collection[str]) -> tuple[str, str]:
        """Return the merged tree and a remark. In a conflict the orch branch wins, as it has resolved it."""
        repository = self.repository
        if not merged.conflicts:
            return merged.tree, ""
        # A clash of names or folders leaves files in the merged tree that neither side has.
        tree, copied = (merged.tree, merged.conflicts) if {*merged.conflicts} <= {*paths} else (ours, paths)
        if self.own_paths is not None:
            newer = repository.changed_paths(self.base, ours)
            if any(path not in self.own_paths or path in newer for path in copied):
                raise CannotExtract(merged.conflicts)
        remark = (
            f"The changes to {listed(sorted(copied))} do not apply alone, so that is copied from the tip of "
            "the orch branch" + (", and may hold other work too." if self.own_paths is None else ".")
        )
        return repository.tree_with_files_of(tree, self.orch_tip, copied), remark

    def _merge_added_commits(self, tip: str, head: str) -> str:
        repository = self.repository
        if (fork := repository.merge_base(tip, head)) in (tip, head):
            return tip if fork == head else head
        if (merged := merge_trees(repository.root, tip, head)).conflicts:
            raise UserError(
                f"the commits added to {self.branch} conflict with new work in {listed(merged.conflicts)}",
                hint=f"run `git merge {head[:12]}` on that branch, and resolve the conflict",
            )
        message = f"Merge new work into {self.branch}\n"
        return repository.commit_tree(merged.tree, [tip, head], message, sign=self.config.may_sign)

    def _commit(self, tree: str, parents: Sequence[str], subject: str, reached: str, *remarks: str) -> str:
        trailers = "".join(f"{_REMARK_TRAILER}: {one_line(printable(text))}\n" for text in remarks if text)
        message = f"{subject}\n\n{trailers}{self._progress_prefix}{reached} {tree}\n"
        return self.repository.commit_tree(tree, parents, message, sign=self.config.may_sign)


def _trailer_values(key: str, message: str) -> list[str]:
    return re.findall(rf"^{key}: (.+)", message, re.MULTILINE)

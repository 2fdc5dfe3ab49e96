"""Cutting some of an orch branch's work out onto a branch of its own, in memory. Safe to repeat.

Each commit that is made here says in a trailer how far along the orch branch its own branch has got. Later
work follows the newest of them, and is then merged with whatever the operator has added.
"""

import re
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass, replace

from taskplane.git.command import git
from taskplane.git.merge import merge_trees
from taskplane.git.repository import Repository
from taskplane.merge_queue.stacking import SYNC_TRAILER, TASK_TRAILER, with_reverts
from taskplane.settings.models.config import Config
from taskplane.tasks.authoring.github_issues import harmless
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.errors import UserError
from taskplane.util.text import listed, printable

_PIECE, _REMARK = "Taskplane-Piece", "Taskplane-Remark"


@dataclass(frozen=True)
class TaskChange:
    """A commit of the orch branch, or its part in some files."""

    commit: str
    subject: str
    task_id: str | None  # If it is a task's merge.
    paths: tuple[str, ...]
    is_reverted: bool = False
    folder: str = ""  # It is taken whole, as the commit has it.
    outdated: frozenset[str] = frozenset()  # Except for these files, which the base has rewritten.

    def within(self, is_wanted: Callable[[str], bool]) -> "TaskChange":
        return replace(self, paths=tuple(filter(is_wanted, self.paths)))


@dataclass(frozen=True)
class ExtractedBranch:
    start: str  # What it builds on, as one commit.
    tip: str
    remarks: tuple[str, ...]


class CannotExtract(UserError):
    def __init__(self, files: Collection[str]) -> None:
        self.files = sorted(files)
        super().__init__(f"the changes to {listed(self.files)} do not apply alone")


def changes_between(repository: Repository, start: str, tip: str) -> list[TaskChange]:
    """Oldest first. Git is asked, since the journal knows neither the operator's commits nor reverts."""
    changes = []
    for commit, message, is_reverted in with_reverts(repository, f"{start}..{tip}"):
        if _values(SYNC_TRAILER, message):  # It brings the base's work, and not the batch's.
            continue
        task_id, subject = next(iter(_values(TASK_TRAILER, message)), None), message.partition("\n")[0]
        subject = harmless(subject.removeprefix("Merge ")) if task_id else subject
        paths = tuple(repository.changed_paths(f"{commit}^", commit))
        changes.append(TaskChange(commit, subject, task_id, paths, is_reverted))
    return changes[::-1]


@dataclass(frozen=True)
class BranchExtractor:
    repository: Repository
    batch_id: str
    branch: str
    base: str  # The operator's commit on which the work stands, without the task folders.
    whole: str  # The tip of the orch branch.
    config: Config
    # With these, a branch holds no other work: of the files in conflict, only they are copied from `whole`.
    unshared: Container[str] | None = None

    def cut(
        self,
        changes: Sequence[TaskChange],
        below: Sequence[str] = (),
        last: str | None = None,
        pushed: str | None = None,
    ) -> ExtractedBranch | None:
        """Onto the commits `below`, or the base. None if there is nothing to put on a branch.

        A deleted branch goes on from its `last` tip. `pushed` is the remote's, with its reviewers' commits.
        """
        repository, found = self.repository, self.repository.branch_tip(self.branch)
        tip, start = found or (last and repository.resolve(last)), self.joined(below)
        if pushed:
            tip = self._with_operators(tip, pushed) if tip and not self.has_made_all_of(tip) else pushed
        if not tip:
            if (line := self._add(start, changes)) == start:
                return None
        else:
            line = self._extend(tip, changes, below, start)
        if (new := self._with_operators(tip, line) if tip else line) != found:
            repository.move_branch(self.branch, new, found)
        return ExtractedBranch(start, new, self._remarks(new))

    def joined(self, below: Sequence[str]) -> str:
        """One commit that holds them all."""
        start = below[0] if below else self.base
        for other in below[1:]:
            start = self._join(start, other, self.base)
        return start

    def reached(self, tip: str) -> str | None:
        """The last commit of the orch branch that the branch has taken."""
        return next((self._marked(message)[0] for message in self._own(tip).values()), None)

    def has_made(self, tip: str) -> bool:
        return bool(self._own(tip))

    def has_made_all_of(self, tip: str) -> bool:
        others = ("rev-list", "-1", "-F", "--invert-grep", f"--grep={_PIECE}: {self.batch_id} ")
        return not git(self.repository.root, *others, f"{self.base}..{tip}", "--").stdout

    @property
    def _mark(self) -> str:
        return f"{_PIECE}: {self.batch_id} {self.branch} at "

    def _own(self, tip: str) -> dict[str, str]:
        """The messages of the commits that were made for this branch, newest first."""
        log = ("log", "-z", "--topo-order", "--no-show-signature", "--format=%H %B", "-F")
        entries = git(self.repository.root, *log, f"--grep={self._mark}", f"{self.base}..{tip}", "--").fields
        return dict(entry.split(" ", 1) for entry in entries)

    def _marked(self, message: str) -> list[str]:
        """How far along the orch branch its commit is, and the tree with which that was made."""
        return message.rpartition(self._mark)[2].partition("\n")[0].split()

    def _remarks(self, tip: str) -> tuple[str, ...]:
        remarks = (text for message in self._own(tip).values() for text in _values(_REMARK, message))
        return tuple(dict.fromkeys(remarks))

    def _extend(self, tip: str, changes: Sequence[TaskChange], below: Sequence[str], start: str) -> str:
        if not (own := self._own(tip)):
            raise UserError(
                f"a branch {self.branch} exists, and this run did not make it",
                hint="rename or delete that branch",
            )
        repository, (line, message) = self.repository, next(iter(own.items()))
        reached, commits = self._marked(message)[0], [each.commit for each in changes]
        count = commits.index(reached) + 1 if reached in commits else 0
        if count and all(repository.contains(tip, each) for each in below):
            return self._add(line, changes[count:])
        is_as_made = all(self._marked(text)[1:] in ([], [repository.tree_of(id)]) for id, text in own.items())
        if count and is_as_made:
            line = self._cut_anew(line, start, changes[:count], f"Merge what {self.branch} builds on")
        elif count:
            line = self._join(line, start, reached)
        elif is_as_made:
            remark = "The work was redone, or the orch branch rewritten, so it replaces what was here."
            return self._cut_anew(line, start, changes, "Follow the orch branch", remark)
        else:
            raise UserError(
                f"{self.branch} was rebased or amended, and its work has been redone since",
                hint="delete that branch, here and at the remote",
            )
        return self._add(line, changes[count:])

    def _cut_anew(
        self, line: str, start: str, changes: Sequence[TaskChange], subject: str, *remarks: str
    ) -> str:
        """A merge would conflict with what `line` builds on, once that has been squashed or redone."""
        repository, fresh = self.repository, self._add(start, changes)
        tree, parents = repository.tree_of(fresh), [line, *[start] * (not repository.contains(line, start))]
        if not changes and (tree, parents) == (repository.tree_of(line), [line]):
            return line
        reached = changes[-1].commit if changes else self.base
        return self._commit(tree, parents, subject, reached, *remarks, *self._remarks(fresh))

    def _add(self, line: str, changes: Sequence[TaskChange]) -> str:
        """Before git 2.40, a merge can be given its base only as the parent of both sides."""
        repository = self.repository
        for change in (each for each in changes if each.paths or each.folder):
            before, tree = f"{change.commit}^", repository.tree_of(line)
            ours, theirs = (
                repository.commit_tree(side, [before], "Scratch\n", sign=False)
                for side in (tree, repository.tree_with_files_of(before, change.commit, change.paths))
            )
            merged, remark = self._merged(ours, theirs, change.paths)
            if change.folder:
                differing = repository.changed_paths(merged, change.commit)
                inside = (path for path in differing if path.startswith(f"{change.folder}/"))
                merged = repository.tree_with_files_of(merged, change.commit, {*inside} - change.outdated)
            if merged != tree:
                line = self._commit(merged, [line], change.subject, change.commit, remark)
        return line

    def _join(self, line: str, other: str, reached: str) -> str:
        repository = self.repository
        if (fork := repository.merge_base(line, other)) in (line, other):
            return line if fork == other else other
        tree, remark = self._merged(line, other, repository.changed_paths(fork, other))
        return self._commit(tree, [line, other], f"Merge what {self.branch} builds on", reached, remark)

    def _merged(self, ours: str, theirs: str, paths: Collection[str]) -> tuple[str, str]:
        """The tree, and a remark. Every conflict has been settled on the orch branch, so that decides."""
        repository, union_files = self.repository, self.config.orchestrator.merge.union_files
        if not (merged := merge_trees(repository.root, ours, theirs, union_files, is_pick=True)).conflicts:
            return merged.tree, ""
        # A clash of names or folders leaves files in the merged tree that neither side has.
        tree, copied = (merged.tree, merged.conflicts) if {*merged.conflicts} <= {*paths} else (ours, paths)
        if self.unshared is not None:
            newer = repository.changed_paths(self.base, ours)
            if any(path not in self.unshared or path in newer for path in copied):
                raise CannotExtract(merged.conflicts)
        remark = (
            f"The changes to {listed(sorted(copied))} do not apply alone, so that is copied from the tip of "
            "the orch branch" + (", and may hold other work too." if self.unshared is None else ".")
        )
        return repository.tree_with_files_of(tree, self.whole, copied), remark

    def _with_operators(self, tip: str, line: str) -> str:
        repository = self.repository
        if (fork := repository.merge_base(tip, line)) in (tip, line):
            return tip if fork == line else line
        if (merged := merge_trees(repository.root, tip, line)).conflicts:
            raise UserError(
                f"the commits added to {self.branch} conflict with new work in {listed(merged.conflicts)}",
                hint=f"run `git merge {line[:12]}` on that branch, and settle it",
            )
        message = f"Merge new work into {self.branch}\n"
        return repository.commit_tree(merged.tree, [tip, line], message, sign=self.config.may_sign)

    def _commit(self, tree: str, parents: Sequence[str], subject: str, reached: str, *remarks: str) -> str:
        remarked = "".join(f"{_REMARK}: {one_line(printable(each))}\n" for each in remarks if each)
        message = f"{subject}\n\n{remarked}{self._mark}{reached} {tree}\n"
        return self.repository.commit_tree(tree, parents, message, sign=self.config.may_sign)


def _values(key: str, message: str) -> list[str]:
    return re.findall(rf"^{key}: (.+)", message, re.MULTILINE)

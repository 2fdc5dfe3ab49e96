"""Cutting some of an orch branch's work out onto a branch of its own, in memory. Safe to repeat.

Each commit that is made here says in a trailer how far along the orch branch its own branch has got. Later
work follows the newest of them, and is then merged with whatever the operator has added.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from taskplane.errors import UserError
from taskplane.git.command import git
from taskplane.git.merge import merge_trees
from taskplane.git.repository import Repository
from taskplane.merging.stacking import TASK_TRAILER
from taskplane.packets.markdown import one_line
from taskplane.settings.config import Config
from taskplane.text import listed, printable

_PIECE, _REMARK = "Taskplane-Piece", "Taskplane-Remark"


@dataclass(frozen=True)
class Change:
    """A commit of the orch branch, or its part in some files."""

    commit: str
    subject: str
    task_id: str | None  # If it is a task's merge.
    paths: tuple[str, ...]

    def within(self, is_wanted: Callable[[str], bool]) -> "Change":
        return replace(self, paths=tuple(filter(is_wanted, self.paths)))


@dataclass(frozen=True)
class Piece:
    start: str  # What it builds on, as one commit.
    tip: str
    remarks: tuple[str, ...]


def changes_between(repository: Repository, start: str, tip: str) -> list[Change]:
    """Oldest first. Git is asked, since the journal knows neither the operator's commits nor reverts."""
    changes = []
    for commit, message in reversed(repository.messages(f"{start}..{tip}").items()):
        task_id, subject = next(iter(_values(TASK_TRAILER, message)), None), message.partition("\n")[0]
        paths = tuple(repository.changed_paths(f"{commit}^", commit))
        changes.append(Change(commit, subject.removeprefix("Merge ") if task_id else subject, task_id, paths))
    return changes


@dataclass(frozen=True)
class Cutter:
    repository: Repository
    batch_id: str
    branch: str
    base: str  # The commit at which the batch began, without its task folders.
    whole: str  # The tip of the orch branch.
    config: Config

    def cut(
        self, changes: Sequence[Change], below: Sequence[str] = (), last: str | None = None
    ) -> Piece | None:
        """Onto the commits `below`, or the base. A deleted branch goes on from its `last` tip.

        None if there is nothing to put on a branch.
        """
        repository, found = self.repository, self.repository.branch_tip(self.branch)
        tip = found or (last and repository.resolve(last))
        start = below[0] if below else self.base
        for other in below[1:]:
            start = self._join(start, other, "")
        if not tip:
            if (line := self._add(start, changes)) == start:
                return None
        else:
            line = self._extend(tip, changes, below, start)
        if (new := self._with_operators(tip, line) if tip else line) != found:
            repository.move_branch(self.branch, new, found)
        remarks = (text for message in self._own(new).values() for text in _values(_REMARK, message))
        return Piece(start, new, tuple(dict.fromkeys(remarks)))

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
        log = (
            "log",
            "-z",
            "--topo-order",
            "--no-show-signature",
            "--format=%H %B",
            "-F",
            f"--grep={self._mark}",
        )
        entries = git(self.repository.root, *log, f"{self.base}..{tip}", "--").fields
        return dict(entry.split(" ", 1) for entry in entries)

    def _extend(self, tip: str, changes: Sequence[Change], below: Sequence[str], start: str) -> str:
        if not (own := self._own(tip)):
            raise UserError(
                f"a branch {self.branch} exists, and this run did not make it",
                hint="rename or delete that branch",
            )
        repository, (line, message) = self.repository, next(iter(own.items()))
        reached = message.rpartition(self._mark)[2].split()[0]
        if not all(repository.contains(tip, each) for each in below):
            line = self._join(line, start, reached)
        if repository.resolve(reached) and repository.contains(self.whole, reached):
            later = repository.messages(f"{reached}..{self.whole}")
            return self._add(line, [each for each in changes if each.commit in later])
        paths = {*repository.changed_paths(start, line), *(path for each in changes for path in each.paths)}
        tree = repository.tree_with_files_of(line, self.whole, paths)
        remark = "The orch branch was rewritten, so the files are copied from its tip."
        return self._commit(tree, [line], "Follow the rewritten orch branch", self.whole, remark)

    def _add(self, line: str, changes: Sequence[Change]) -> str:
        """Before git 2.40, a merge can be given its base only as the parent of both sides."""
        repository = self.repository
        for change in (each for each in changes if each.paths):
            before, tree = f"{change.commit}^", repository.tree_of(line)
            ours, theirs = (
                repository.commit_tree(side, [before], "Scratch\n", sign=False)
                for side in (tree, repository.tree_with_files_of(before, change.commit, change.paths))
            )
            merged, remark = self._merged(ours, theirs, change.paths)
            if merged != tree:
                line = self._commit(merged, [line], change.subject, change.commit, remark)
        return line

    def _join(self, line: str, other: str, reached: str) -> str:
        repository = self.repository
        if (fork := repository.merge_base(line, other)) in (line, other):
            return line if fork == other else other
        tree, remark = self._merged(line, other, repository.changed_paths(fork, other))
        subject = f"Merge what {self.branch} builds on"
        return self._commit(tree, [line, other], subject, reached or self.base, remark)

    def _merged(self, ours: str, theirs: str, paths: Collection[str]) -> tuple[str, str]:
        """The tree, and a remark. Every conflict has been settled on the orch branch, so that decides."""
        merged = merge_trees(self.repository.root, ours, theirs, self.config.orchestrator.merge.union_files)
        if not merged.conflicts:
            return merged.tree, ""
        # A clash of names or folders leaves files in the merged tree that neither side has.
        tree, copied = (merged.tree, merged.conflicts) if {*merged.conflicts} <= {*paths} else (ours, paths)
        remark = (
            f"The changes to {listed(sorted(copied))} do not apply alone, so that is copied from the tip of "
            "the orch branch, and may hold other work too."
        )
        return self.repository.tree_with_files_of(tree, self.whole, copied), remark

    def _with_operators(self, tip: str, line: str) -> str:
        repository = self.repository
        if (fork := repository.merge_base(tip, line)) in (tip, line):
            return tip if fork == line else line
        if (merged := merge_trees(repository.root, tip, line)).conflicts:
            raise UserError(
                f"your commits on {self.branch} conflict with new work in {listed(merged.conflicts)}",
                hint=f"run `git merge {line[:12]}` on that branch, and settle it",
            )
        message = f"Merge new work into {self.branch}\n"
        return repository.commit_tree(merged.tree, [tip, line], message, sign=self.config.may_sign)

    def _commit(self, tree: str, parents: Sequence[str], subject: str, reached: str, remark: str) -> str:
        remarked = f"{_REMARK}: {one_line(printable(remark))}\n" if remark else ""
        message = f"{subject}\n\n{remarked}{self._mark}{reached}\n"
        return self.repository.commit_tree(tree, parents, message, sign=self.config.may_sign)


def _values(key: str, message: str) -> list[str]:
    return re.findall(rf"^{key}: (.+)", message, re.MULTILINE)

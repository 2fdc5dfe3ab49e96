"""Whether a merge that is meant to undo a rejected task has left some of that task's change in place.

Lines are counted without their indentation and across files, so moving a rejected line does not hide it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from taskplane.core.events import TaskRejected
from taskplane.core.ref_names import REJECTED_TRAILER, TASK_TRAILER
from taskplane.core.scheduling.file_scopes import is_prose
from taskplane.git.command import git
from taskplane.git.edits import FileEdit, edits_between
from taskplane.git.merge import MergedTree
from taskplane.git.repository import Repository
from taskplane.util.roots import qualified
from taskplane.util.text import counted, listed

# Punctuation, a closing tag or a lone keyword says nothing about whose work a line is.
_TRIVIAL = re.compile(r"\W*(</\w+>|else|end|fi|done|esac|do|then|try|finally|pass|break|continue|return)?\W*")
_IMPORT = re.compile(r"(import|from|use|using|require)\b|#include\b|(const|let|var) .*= require\(")
_IMPORT_WORDS = {"import", "from", "as", "use", "using", "require", "include", "const", "let", "var", "type"}
_HEADING = re.compile(r"#+ ")
_TRAILER = re.compile(rf"^({TASK_TRAILER}|{REJECTED_TRAILER}): (\S+)", re.MULTILINE)

Lines = Counter[str]


@dataclass(frozen=True)
class Leftover:
    """Lines of a rejected task's change that a merge has failed to undo."""

    task_id: str
    paths: tuple[str, ...]
    count: int
    was_added: bool  # Otherwise the task removed these lines, and they have not come back.

    def describe(self, repo: str) -> str:
        """Describe the lines without quoting them, as a task is often rejected for holding a secret."""
        lines, files = counted(self.count, "line"), listed([qualified(repo, path) for path in self.paths])
        if self.was_added:
            return f"kept {lines} that {self.task_id} added, in {files}"
        return f"did not put back {lines} that {self.task_id} removed from {files}"


def find_leftovers(
    repository: Repository, repo: str, rejection: TaskRejected, ours: str, theirs: str, merged: MergedTree
) -> list[Leftover]:
    """Return what the merge of `ours` and `theirs` keeps of the rejected tasks that `theirs` undoes."""
    found: list[Leftover] = []
    for id, removal in rejection.undone_merges:
        undo = removal.undo.get(repo)
        if undo and repository.contains(theirs, undo) and not repository.contains(ours, undo):
            check = _RevertCheck(
                repository, id, removal.merges[repo], ours, merged, rejection.removals.keys()
            )
            found += check.leftovers()
    return found


def with_leftovers(merged: MergedTree, leftovers: Iterable[Leftover]) -> MergedTree:
    """Return the merge with the files of the `leftovers` counted as conflicts."""
    paths = (path for leftover in leftovers for path in leftover.paths)
    return MergedTree(merged.tree, tuple(dict.fromkeys((*merged.conflicts, *paths))))


class _RevertCheck:
    def __init__(
        self,
        repository: Repository,
        task_id: str,
        merge: str,
        ours: str,
        merged: MergedTree,
        rejected_ids: Collection[str],
    ) -> None:
        self._repository, self._task_id, self._rejected_ids = repository, task_id, rejected_ids
        self._before, self._after, self._ours, self._result = f"{merge}^", merge, ours, merged.tree
        self._blobs, self._text = cache(repository.blobs), cache(self._read)
        self._edits = edits_between(repository, self._before, merge)
        self._involved = {*merged.conflicts, *self._edits, *repository.changed_paths(ours, merged.tree)}
        # A file that is again as it was before the task has nothing of it.
        self._paths = sorted(self._involved.intersection(repository.changed_paths(self._before, merged.tree)))

    def leftovers(self) -> list[Leftover]:
        return list(filter(None, (self._kept(), self._not_restored()))) if self._paths else []

    def _kept(self) -> Leftover | None:
        before, after, ours, result = map(self._count, (self._before, self._after, self._ours, self._result))
        added = after - before
        excess = Counter({line: result[line] - max(before[line], ours[line] - added[line]) for line in added})
        if not (lines := +excess):
            return None
        lines &= result - before - self._changes_by_others()[0]
        unwanted = {path: [line for line in lines if self._is_unwanted(line, path)] for path in self._paths}
        places = {path: found for path, found in unwanted.items() if found}
        count = sum(lines[line] for line in {line for found in places.values() for line in found})
        return Leftover(self._task_id, tuple(places), count, was_added=True) if places else None

    def _not_restored(self) -> Leftover | None:
        """Find removed lines that are still missing. Any new line counts for one, as it may be a rename."""
        before, ours, result = map(self._count, (self._before, self._ours, self._result))
        due = {
            path: Counter(self._to_restore(self._edits[path])) for path in self._paths if path in self._edits
        }
        missing = (sum(due.values(), Lines()) & (before - result)) - (result - ours)
        if not missing:
            return None
        missing -= self._changes_by_others()[1]
        if missing.total() <= (result - ours - before).total():
            return None
        paths = tuple(path for path, lines in due.items() if lines & missing)
        return Leftover(self._task_id, paths, missing.total(), was_added=False)

    def _to_restore(self, edit: FileEdit) -> Iterator[str]:
        """Yield the removed lines, unless later work changed their replacement or their surroundings."""
        before, after = self._lines(self._before, edit.path), self._lines(self._after, edit.path)
        ours = set(self._lines(self._ours, edit.path))
        for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
            around = [*after[max(new_start - 1, 0) : new_start], *after[new_end : new_end + 1]]
            has_place = not around or not ours.isdisjoint(around)
            if kind != "equal" and has_place and ours.issuperset(after[new_start:new_end]):
                yield from before[start:end]

    def _changes_by_others(self) -> tuple[Lines, Lines]:
        """Return the lines that later tasks and the operator have added, and those that they removed."""
        repository, added, removed = self._repository, Lines(), Lines()
        withdrawn = set(self._rejected_ids)
        for commit, message in repository.messages(f"{self._after}..{self._ours}").items():
            trailers = _TRAILER.findall(message)
            withdrawn.update(id for kind, id in trailers if kind == REJECTED_TRAILER)
            work = repository.resolve(f"{commit}^2")
            if not work:
                added.update(self._added_by_operator(commit))
            # A sync may bring a squash of the rejected task itself, which excuses nothing.
            elif any(kind == TASK_TRAILER and id not in withdrawn for kind, id in trailers):
                old, new = self._count(repository.merge_base(f"{commit}^", work)), self._count(work)
                added, removed = added + (new - old), removed + (old - new)
        return added, removed

    def _added_by_operator(self, commit: str) -> Iterator[str]:
        """Yield the lines of an operator's commit. They are the operator's own, even if only moved."""
        for path in self._paths:
            old, new = self._lines(f"{commit}^", path), self._lines(commit, path)
            for kind, _, _, start, end in SequenceMatcher(None, old, new).get_opcodes():
                if kind != "equal":
                    yield from new[start:end]

    def _is_unwanted(self, line: str, path: str) -> bool:
        """Whether an added line should be gone. An import or a heading may stay if later work needs it."""
        lines = self._lines(self._result, path)
        if lines.count(line) <= self._lines(self._before, path).count(line):
            return False
        if is_prose(path) and _HEADING.match(line):
            below = lines[lines.index(line) + 1 :]
            return not below or (bool(_HEADING.match(below[0])) and _level(below[0]) <= _level(line))
        if _IMPORT.match(line) and not is_prose(path):
            used = _words(code for code in lines if not _IMPORT.match(code))
            # These bring in names that the line itself does not show.
            is_wildcard = line.startswith(("#include", "using")) or "*" in line
            return not is_wildcard and used.isdisjoint(_words([line]) - _IMPORT_WORDS)
        return True

    def _count(self, commit: str) -> Lines:
        return Counter(line for path in self._involved for line in self._lines(commit, path))

    def _lines(self, commit: str, path: str) -> Sequence[str]:
        blob = self._blobs(commit).get(path)
        return self._text(blob) if blob else ()

    def _read(self, blob: str) -> list[str]:
        """Return a blob's lines, except trivial ones. A binary file or a submodule counts as one line."""
        shown = git(self._repository.root, "cat-file", "blob", blob, accept=(0, 128))
        if shown.code or "\0" in shown.stdout:
            return [blob]
        return [line for line in map(str.strip, shown.stdout.splitlines()) if not _TRIVIAL.fullmatch(line)]


def _words(lines: Iterable[str]) -> set[str]:
    return {word for line in lines for word in re.findall(r"\w+", line)}


def _level(heading: str) -> int:
    return len(heading) - len(heading.lstrip("#"))

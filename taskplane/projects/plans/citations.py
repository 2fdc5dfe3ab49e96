"""Checking that the files and lines which a plan cites exist."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from taskplane.core.events import Commits
from taskplane.git.diffs import file_at
from taskplane.git.repository import Repository
from taskplane.util.roots import qualified

# This matches a path with an optional `:12`, `:12-30` or `#L12`, but not a URL or an e-mail address.
_PLACE = re.compile(
    r"(?<![\w/.:@~$*-])((?:[\w.@+\[\]-]{1,120}+/){0,20}+[\w.+-]{0,120}\w)(?![\w/*])"
    r"(?:(?::|#L)([0-9]{1,7})(?:[-\u2013]L?([0-9]{1,7}))?(?![0-9]))?"
)


class Sources:
    """The files of some commits. In a workspace, a path may start with its repository."""

    def __init__(self, repositories: Mapping[str, Repository], commits: Commits) -> None:
        self._repositories, self._commits = repositories, commits
        self._lengths: dict[tuple[str, str], int | None] = {}

    def cites(self, text: str, planned: frozenset[str]) -> bool:
        """Whether the text cites a file or line that exists, or one of the `planned` files."""
        places = self._places(text)
        return any((path in planned and not line) or self._has(path, line) for path, line, _ in places)

    def false_citations(self, text: str, planned: frozenset[str]) -> Iterator[str]:
        for path, line, written in self._places(text):
            if self._has(path, line):
                continue
            if files := self._by_ending.get(path):
                yield f"{written}: the file ends at line {max(self._length(file) or 0 for file in files)}"
            elif self._looks_like_file(path, line) and (line or not _is_in_scope(path, planned)):
                unplanned = "" if line else ", and no task has it in its scope"
                yield f"{written}: there is no such file{unplanned}"

    def _places(self, text: str) -> Iterator[tuple[str, int, str]]:
        for found in _PLACE.finditer(text):
            path, line = found[1].removeprefix("./"), int(found[3] or found[2] or 0)
            if line or "." in path or "/" in path:  # A bare word is no citation, even if it names a file.
                yield path, line, found[0]

    def _looks_like_file(self, path: str, line: int) -> bool:
        """Tell a file's path from text such as `and/or`, `os.path` or `example.com:80`."""
        suffix = posixpath.splitext(path)[1]
        if suffix in self._suffixes:
            return bool(line or "/" in path)
        return bool(suffix and line and "/" in path)

    def _has(self, path: str, line: int) -> bool:
        files = self._by_ending.get(path, [])
        return any(not line or (length := self._length(file)) is None or line <= length for file in files)

    def _length(self, file: tuple[str, str]) -> int | None:
        if file not in self._lengths:
            repo, path = file
            content = file_at(self._repositories[repo], self._commits[repo], path)
            self._lengths[file] = None if content is None else len(content.splitlines())
        return self._lengths[file]

    @cached_property
    def _by_ending(self) -> dict[str, list[tuple[str, str]]]:
        """The files by every tail of their paths, since people cite `cli.py` for `src/app/cli.py`."""
        found: dict[str, list[tuple[str, str]]] = {}
        for repo, commit in self._commits.items():
            for path in self._repositories[repo].blobs(commit):
                parts = qualified(repo, path).split("/")
                for start in range(len(parts)):
                    found.setdefault("/".join(parts[start:]), []).append((repo, path))
        return found

    @cached_property
    def _suffixes(self) -> set[str]:
        return {posixpath.splitext(path)[1] for path in self._by_ending} - {""}


def _is_in_scope(path: str, scope: frozenset[str]) -> bool:
    """Whether the scope covers the path. A folder or glob covers everything below its fixed prefix."""
    stems = (re.split(r"[*?{]", entry)[0] for entry in scope)
    return any(path.startswith(stem) or stem.endswith(f"/{path}") for stem in stems)

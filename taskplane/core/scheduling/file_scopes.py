"""Which files a scope covers, and which of its entries make two tasks take turns."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence

from pathspec import GitIgnoreSpec

from taskplane.core.events import RepoLayout
from taskplane.tasks.task import Task
from taskplane.util.roots import qualified
from taskplane.util.text import normalize_unicode

_PROSE = re.compile(r"\.(md|mdx|rst|txt)$|(^|/)docs/", re.IGNORECASE)
_LOCK_FILE = re.compile(r"(\.lockb?|\.lockfile|[-.]lock\.\w+|(^|/)(go\.sum|npm-shrinkwrap\.json))$")
# Brackets are no pattern here: web frameworks put them in the names of files.
_PATTERN = re.compile(r"[*?{<]|\.\.\.$|…")
_FILE_NAME = re.compile(r"[^/]\.\w+$|(^|/)([A-Z]\w*file|\.\w+(rc|ignore|attributes|config)|\.env)$")


def source_files(task: Task) -> frozenset[str]:
    """The source files that the task names one by one.

    Tasks that share such a file conflict often. Those that overlap only through a folder, a glob, prose
    or a lock file conflict about as rarely as strangers, so waiting would cost time and buy nothing.
    """
    entries = (entry.replace("\\", "/") for entry in task.file_scope)
    return frozenset(
        path
        for entry in entries
        if _FILE_NAME.search(entry) and not any(kind.search(entry) for kind in (_PROSE, _LOCK_FILE, _PATTERN))
        for path in _readings(task, posixpath.normpath(entry))
    )


def covered_by(
    entries: Sequence[str], paths: Iterable[str], repos: Sequence[str], placement: RepoLayout
) -> set[str]:
    """`entries` are files, folders and globs; `paths` are qualified."""
    if not entries:
        return set()
    matches = matcher(entries)
    return {path for path in paths if any(map(matches, _spellings(path, repos, placement)))}


def matcher(entries: Sequence[str]) -> Callable[[str], bool]:

    plain = [
        posixpath.normpath(normalize_unicode(entry).strip().replace("\\", "/")).lstrip("/")
        for entry in entries
    ]
    # Brackets are no pattern here: web frameworks put them in the names of files.
    patterns = (entry.replace("[", r"\[").replace("]", r"\]") for entry in plain)
    spec = GitIgnoreSpec.from_lines(each if each.startswith("*") else f"/{each}" for each in patterns)
    return lambda path: spec.match_file(normalize_unicode(path))


def _spellings(path: str, repos: Sequence[str], placement: RepoLayout) -> list[str]:
    """From the project's root; in a workspace also from a repository's ID, or a root that it works in."""
    if not placement.is_workspace:
        return [posixpath.relpath(f"/{path}", f"/{placement.path}")]
    repo, _, rest = path.partition("/")
    return [
        path,
        posixpath.normpath(f"{placement.roots[repo]}/{rest}"),
        *[rest] * (repo in repos),
    ]


def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None


def _readings(task: Task, entry: str) -> list[str]:
    """In a workspace, an entry starts with a repository's ID, or may lie in any of the task's."""
    if entry.partition("/")[0] in task.repos:
        return [entry]
    return [qualified(repo, entry) for repo in task.repos]

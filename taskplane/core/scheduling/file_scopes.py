"""Which files a task's file scope covers, and which of its entries keep two tasks from running at once."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence

from taskplane.core.events import RepoLayout
from taskplane.tasks.task import Task
from taskplane.util.globs import path_matcher
from taskplane.util.roots import qualified
from taskplane.util.text import normalize_unicode

_PROSE = re.compile(r"\.(md|mdx|rst|txt)$|(^|/)docs/", re.IGNORECASE)
_LOCK_FILE = re.compile(r"(\.lockb?|\.lockfile|[-.]lock\.\w+|(^|/)(go\.sum|npm-shrinkwrap\.json))$")
# Brackets are no pattern here: web frameworks put them in the names of files.
_PATTERN = re.compile(r"[*?{<]|\.\.\.$|…")
_FILE_NAME = re.compile(r"[^/]\.\w+$|(^|/)([A-Z]\w*file|\.\w+(rc|ignore|attributes|config)|\.env)$")


def source_files(task: Task) -> frozenset[str]:
    """Return the source files that the task's scope names individually.

    Tasks that share such a file conflict often. Those that overlap only through a folder, a glob, prose
    or a lock file conflict about as rarely as unrelated tasks, so waiting would only cost time.
    """
    entries = (entry.replace("\\", "/") for entry in task.file_scope)
    return frozenset(
        path
        for entry in entries
        if _FILE_NAME.search(entry) and not any(kind.search(entry) for kind in (_PROSE, _LOCK_FILE, _PATTERN))
        for path in _possible_paths(task, posixpath.normpath(entry))
    )


def covered_by(
    entries: Sequence[str], paths: Iterable[str], repos: Sequence[str], layout: RepoLayout
) -> set[str]:
    """Return the `paths` that the files, folders and globs in `entries` cover. See `qualified` for paths."""
    if not entries:
        return set()
    matches = scope_matcher(entries)
    return {path for path in paths if any(map(matches, _spellings(path, repos, layout)))}


def scope_matcher(entries: Sequence[str]) -> Callable[[str], bool]:
    """Return a test of whether a path is among the files, folders and globs in `entries`."""
    plain = [
        posixpath.normpath(normalize_unicode(entry).strip().replace("\\", "/")).lstrip("/")
        for entry in entries
    ]
    # Brackets are no pattern here: web frameworks put them in the names of files.
    patterns = (entry.replace("[", r"\[").replace("]", r"\]") for entry in plain)
    matches = path_matcher(pattern if pattern.startswith("*") else f"/{pattern}" for pattern in patterns)
    return lambda path: matches(normalize_unicode(path))


def _spellings(path: str, repos: Sequence[str], layout: RepoLayout) -> list[str]:
    """Return the ways to write a path: from the project's root, a repository's ID, or a root in `repos`."""
    if not layout.is_workspace:
        return [posixpath.relpath(f"/{path}", f"/{layout.path}")]
    repo, _, rest = path.partition("/")
    spellings = [path, posixpath.normpath(f"{layout.roots[repo]}/{rest}")]
    return [*spellings, rest] if repo in repos else spellings


def is_lock_file(path: str) -> bool:
    return _LOCK_FILE.search(path) is not None


def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None


def _possible_paths(task: Task, entry: str) -> list[str]:
    """In a workspace, an entry without a repository's ID may be in any of the task's repositories."""
    if entry.partition("/")[0] in task.repos:
        return [entry]
    return [qualified(repo, entry) for repo in task.repos]

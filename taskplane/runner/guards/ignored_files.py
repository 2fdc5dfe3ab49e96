"""New files that an ignore rule hides. They may be the task's work."""

import filecmp
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from taskplane.git.commits import commit_files
from taskplane.git.repository import nul_terminated
from taskplane.git.status import WorktreeStatus
from taskplane.runner.guards.findings import InspectedWork

_SOURCE_NAME = re.compile(
    r"Dockerfile|Makefile|(?!coverage\.).*\.(astro|bash|c|cc|cfg|cjs|clj|cmake|cpp|cs|css|dart|erl|exs?|go"
    r"|gradle|graphql|h|hpp|hs|html|ini|ipynb|java|jl|json|jsx?|kt|less|lua|m|mdx?|mjs|ml|nix|php|pl|proto"
    r"|ps1|pyi?|r|rb|rs|rst|sass|scala|scss|sh|sql|svelte|svg|swift|tf|toml|tsx?|vue|ya?ml|zig)",
    re.IGNORECASE,
)
_TOOL_FOLDERS = ("node_modules", "__pycache__", "site-packages", "dist", "target", "coverage", "htmlcov")
_TOOL_MARKERS = (".git", "pyvenv.cfg", "CACHEDIR.TAG")
_MOST_FILES = 100  # In one ignored folder. More than that are a tool's output.
_MOST_BYTES = 1 << 20


def take_ignored_work(work: InspectedWork, status: WorktreeStatus, since: int) -> list[str]:
    """Stage the new ignored files that the scope names, and pin those that look like source.

    Returns the staged ones. `since` is when the attempt began, by the clock of file times.
    """
    worktree = work.worktree
    found = {entry: {*_new_files(work, entry, since)} for entry in work.without_records(status.ignored)}
    if not any(found.values()):
        return []
    # A file that was tracked at the start and is ignored now was taken out of git on purpose.
    tracked, supplied = worktree.repository.blobs(work.start).keys(), worktree.supplied
    others = {*tracked, *supplied.copied_files(), *supplied.new_files()}
    named, sources = list[str](), list[str]()
    for entry, files in found.items():
        named += (own := _named_by_scope(work, entry, files - others))
        if (
            len(rest := [path for path in files - others - {*own} if looks_like_source(work, path)])
            <= _MOST_FILES
        ):
            sources += (path for path in rest if not _is_copy(worktree.path, path, tracked))
    if named:
        worktree.git("update-index", "--add", "-z", "--stdin", stdin=nul_terminated(named))
    if sources:
        kept = work.keep(commit_files(worktree, sources, "Ignored files"), "ignored")
        work.findings.note_repair(
            f"New files that git ignores were left out: {work.listed(sorted(sources))}. "
            f"They are kept in {kept}."
        )
    return named


def looks_like_source(work: InspectedWork, path: str) -> bool:
    file = work.worktree.path / path
    if file.name in work.job.config.orchestrator.worktrees.lock_files:
        return False
    return bool(_SOURCE_NAME.fullmatch(file.name)) and file.lstat().st_size <= _MOST_BYTES


def _named_by_scope(work: InspectedWork, ignored: str, files: set[str]) -> list[str]:
    """`ignored` is the file or folder that an ignore rule matches, and that holds the `files`."""
    return sorted(
        {
            path
            for entry in work.job.file_scope
            for path in work.covered([entry], files)
            if _names(work, entry, PurePosixPath(path), PurePosixPath(ignored))
        }
    )


def _names(work: InspectedWork, entry: str, file: PurePosixPath, ignored: PurePosixPath) -> bool:
    """`src/**` does not name `src/build/a.js`, which it covers only as it covers everything there."""
    if PurePosixPath(entry).name == file.name:
        return True
    has_suffix, neighbour = (
        bool(file.suffix) and entry.endswith(file.suffix),
        ignored.with_name(f"any{file.suffix}"),
    )
    if file == ignored:  # As `logs/*.log` names the files that `*.log` hides.
        return has_suffix and _is_ignored(work, neighbour)
    # Of an ignored folder that it names, files that would be ignored anywhere stay out.
    points_inside = not work.covered([entry], [str(neighbour)])
    return points_inside and (has_suffix or not _is_ignored(work, ignored.with_name(file.name)))


def _is_ignored(work: InspectedWork, path: PurePosixPath) -> bool:
    return work.worktree.git("check-ignore", "-q", "--no-index", f"./{path}", accept=(0, 1)).code == 0


def _is_copy(root: Path, path: str, tracked: Iterable[str]) -> bool:
    """Whether a build has only copied a tracked file there."""
    namesakes = (root / each for each in tracked if each.endswith(f"/{PurePosixPath(path).name}"))
    return any(each.is_file() and filecmp.cmp(each, root / path, shallow=False) for each in namesakes)


def _new_files(work: InspectedWork, ignored: str, since: int) -> Iterator[str]:
    root = work.worktree.path
    # A cache that has its own .gitignore is listed file by file.
    if any(_belongs_to_a_tool(work, root / folder) for folder in PurePosixPath(ignored).parents[:-1]):
        return
    for file in _walk(work, root / ignored) if ignored.endswith("/") else [root / ignored]:
        with suppress(OSError):
            if file.lstat().st_ctime_ns > since and file.is_file():
                yield file.relative_to(root).as_posix()


def _walk(work: InspectedWork, folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if _belongs_to_a_tool(work, Path(parent)):
            folders.clear()
        else:
            yield from (Path(parent, each) for each in names)


def _belongs_to_a_tool(work: InspectedWork, folder: Path) -> bool:
    """Whether it is a repository, or holds dependencies, a cache or a build that the scope omits."""
    if any(os.path.lexists(folder / marker) for marker in _TOOL_MARKERS):
        return True
    name = folder.name
    has_tools_name = name in _TOOL_FOLDERS or name.startswith(".") or name.endswith(".egg-info")
    return has_tools_name and not any(name in PurePosixPath(each).parts for each in work.job.file_scope)

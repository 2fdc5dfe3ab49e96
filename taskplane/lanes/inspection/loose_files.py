"""New files that git does not track: which are work, which are scratch, and which an ignore rule hides."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from taskplane.git.commits import commit_files
from taskplane.git.repository import nul_ended
from taskplane.git.status import Status
from taskplane.lanes.inspection.work import Work
from taskplane.lanes.scope import covered
from taskplane.roots import qualified, unqualified

_SOURCE_SUFFIXES = frozenset(
    [
        ".astro",
        ".bash",
        ".c",
        ".cc",
        ".cfg",
        ".cjs",
        ".clj",
        ".cmake",
        ".cpp",
        ".cs",
        ".css",
        ".dart",
        ".erl",
        ".ex",
        ".exs",
        ".go",
        ".gradle",
        ".graphql",
        ".h",
        ".hpp",
        ".hs",
        ".html",
        ".ini",
        ".ipynb",
        ".java",
        ".jl",
        ".js",
        ".json",
        ".jsx",
        ".kt",
        ".less",
        ".lua",
        ".m",
        ".md",
        ".mdx",
        ".mjs",
        ".ml",
        ".nix",
        ".php",
        ".pl",
        ".proto",
        ".ps1",
        ".py",
        ".pyi",
        ".r",
        ".rb",
        ".rs",
        ".rst",
        ".sass",
        ".scala",
        ".scss",
        ".sh",
        ".sql",
        ".svelte",
        ".swift",
        ".tf",
        ".toml",
        ".ts",
        ".tsx",
        ".vue",
        ".yaml",
        ".yml",
        ".zig",
    ]
)
_SOURCE_NAMES = ("Dockerfile", "Makefile")
_TOOL_FOLDERS = ("node_modules", "__pycache__", "site-packages", "dist", "target", "coverage", "htmlcov")
_TOOL_MARKERS = (".git", "pyvenv.cfg", "CACHEDIR.TAG")
_MOST_FILES = 100  # In one ignored folder. More than that are a tool's output.
_MOST_BYTES = 1 << 20


def set_scratch_aside(work: Work, status: Status, head_before: str) -> bool:
    """A worker that committed its work left the other new files out on purpose. Returns whether any went."""
    worktree, scope = work.worktree, work.job.task.file_scope
    if not (scope and status.untracked) or work.without_records(status.changed):
        return False
    loose = {*work.without_records(status.untracked)} - {*worktree.supplied.brought()}
    scratch = sorted(path for path in loose - _covered(work, scope, loose) if not path.endswith("/"))
    head = scratch and worktree.git("rev-parse", "-q", "--verify", "HEAD", accept=(0, 1)).line
    if not head or not work.without_records(worktree.repository.changed_paths(head_before, head)):
        return False
    kept = work.keep(commit_files(worktree, scratch, "Scratch files"))
    for path in scratch:
        (worktree.path / path).unlink()
    work.findings.note_repair(
        f"New files outside the task's scope were left uncommitted, and do not land: {work.listed(scratch)}. "
        f"They are in {kept}."
    )
    return True


def take_ignored_work(work: Work, status: Status, since: int) -> list[str]:
    """Stage the new ignored files that the scope names, and pin those that look like source.

    Returns the staged ones. `since` is when the attempt began, by the clock of file times.
    """
    worktree, named, sources = work.worktree, list[str](), list[str]()
    supplied = {*worktree.supplied.brought(), *worktree.supplied.newcomers()} if status.ignored else set()
    for entry in work.without_records(status.ignored):
        files = {*_new_files(work, entry, since)} - supplied
        named += (own := _named_by_scope(work, entry, files))
        if len(others := [path for path in files - {*own} if _is_source(work, path)]) <= _MOST_FILES:
            sources += others
    if named:
        worktree.git("update-index", "--add", "-z", "--stdin", stdin=nul_ended(named))
    if sources:
        kept = work.keep(commit_files(worktree, sources, "Ignored files"), "ignored")
        work.findings.note_repair(
            f"Git ignores these new files, so they do not land: {work.listed(sorted(sources))}. "
            f"They are in {kept}."
        )
    return named


def _named_by_scope(work: Work, ignored: str, files: set[str]) -> list[str]:
    """`src/**` does not name `src/build/a.js`, which it covers only as it covers everything there."""
    named = set[str]()
    for entry in work.job.task.file_scope if files else ():
        for path in _covered(work, [entry], files):
            file = PurePosixPath(path)
            neighbour = str(PurePosixPath(ignored).with_name(f"any{file.suffix}"))
            is_exact = PurePosixPath(entry).name == file.name
            if is_exact or (_is_source(work, path) and not _covered(work, [entry], {neighbour})):
                named.add(path)
    return sorted(named)


def _new_files(work: Work, ignored: str, since: int) -> Iterator[str]:
    root = work.worktree.path
    # A cache that has its own .gitignore is listed file by file.
    if any(_belongs_to_a_tool(work, root / folder) for folder in PurePosixPath(ignored).parents[:-1]):
        return
    for file in _walk(work, root / ignored) if ignored.endswith("/") else [root / ignored]:
        with suppress(OSError):
            if file.lstat().st_ctime_ns > since and file.is_file():
                yield file.relative_to(root).as_posix()


def _walk(work: Work, folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if _belongs_to_a_tool(work, Path(parent)):
            folders.clear()
        else:
            yield from (Path(parent, each) for each in names)


def _belongs_to_a_tool(work: Work, folder: Path) -> bool:
    """Whether it is a repository, or holds dependencies, a cache or a build that the scope omits."""
    if any(os.path.lexists(folder / marker) for marker in _TOOL_MARKERS):
        return True
    name = folder.name
    has_tools_name = name in _TOOL_FOLDERS or name.startswith(".") or name.endswith(".egg-info")
    return has_tools_name and not any(name in PurePosixPath(each).parts for each in work.job.task.file_scope)


def _is_source(work: Work, path: str) -> bool:
    file = work.worktree.path / path
    if file.name in work.job.config.orchestrator.worktrees.lock_files:
        return False
    has_name = file.suffix.lower() in _SOURCE_SUFFIXES or file.name in _SOURCE_NAMES
    return has_name and file.stat().st_size <= _MOST_BYTES


def _covered(work: Work, entries: Sequence[str], paths: set[str]) -> set[str]:
    found = covered(work.job, entries, (qualified(work.repo, path) for path in paths))
    return set(unqualified(work.repo, found))

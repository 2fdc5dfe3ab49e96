"""New files that git does not track: ignored ones that may be work, and scratch files that are not."""

import filecmp
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from taskplane.git.commits import commit_files
from taskplane.git.repository import literal_pathspecs, nul_terminated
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
_MAX_FILES = 100  # An ignored folder with more new source files than this is a tool's output.
_MAX_BYTES = 1 << 20
_MERGE_BACKUP = re.compile(r".+(\.orig|\.rej|_(BACKUP|BASE|LOCAL|REMOTE)_\d+(\.\w+)?)")


def take_ignored_work(work: InspectedWork, status: WorktreeStatus, since: int) -> list[str]:
    """Stage and return the new ignored files that the scope names, and pin others that look like source.

    `since` is when the attempt began, by the clock of file times.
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
        rest = [path for path in files - others - {*own} if looks_like_source(work, path)]
        if len(rest) <= _MAX_FILES:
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
    return bool(_SOURCE_NAME.fullmatch(file.name)) and file.lstat().st_size <= _MAX_BYTES


def _named_by_scope(work: InspectedWork, ignored: str, files: set[str]) -> list[str]:
    """Return the `files` that the scope names. They lie in `ignored`, which an ignore rule matches."""
    named: set[str] = set()
    for entry in work.job.file_scope:
        paths = work.covered([entry], files)
        named |= {
            path for path in paths if _names_file(work, entry, PurePosixPath(path), PurePosixPath(ignored))
        }
    return sorted(named)


def _names_file(work: InspectedWork, entry: str, file: PurePosixPath, ignored: PurePosixPath) -> bool:
    """Whether a scope entry means this very file. `src/**` covers `src/build/a.js`, but does not name it."""
    if PurePosixPath(entry).name == file.name:
        return True
    has_suffix = bool(file.suffix) and entry.endswith(file.suffix)
    neighbour = ignored.with_name(f"any{file.suffix}")
    if file == ignored:  # For example, `logs/*.log` names the files that `*.log` hides.
        return has_suffix and _is_ignored(work, neighbour)
    # Even if the entry names an ignored folder, files that would be ignored anywhere stay out.
    points_inside = not work.covered([entry], [str(neighbour)])
    return points_inside and (has_suffix or not _is_ignored(work, ignored.with_name(file.name)))


def _is_ignored(work: InspectedWork, path: PurePosixPath) -> bool:
    return work.worktree.git("check-ignore", "-q", "--no-index", f"./{path}", accept=(0, 1)).code == 0


def _is_copy(root: Path, path: str, tracked: Iterable[str]) -> bool:
    """Whether a build has only copied a tracked file there."""
    namesakes = (root / other for other in tracked if other.endswith(f"/{PurePosixPath(path).name}"))
    return any(file.is_file() and filecmp.cmp(file, root / path, shallow=False) for file in namesakes)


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
            yield from (Path(parent, name) for name in names)


def _belongs_to_a_tool(work: InspectedWork, folder: Path) -> bool:
    """Whether the folder is a repository, or holds dependencies, a cache or a build that the scope omits."""
    if any(os.path.lexists(folder / marker) for marker in _TOOL_MARKERS):
        return True
    name = folder.name
    has_tools_name = name in _TOOL_FOLDERS or name.startswith(".") or name.endswith(".egg-info")
    return has_tools_name and not any(name in PurePosixPath(entry).parts for entry in work.job.file_scope)


def set_scratch_aside(work: InspectedWork, status: WorktreeStatus, finished_from: str | None) -> None:
    """Pin and delete scratch files. `finished_from` is where the call began, if it finished its steps."""
    worktree, copied = work.worktree, work.worktree.supplied.copied_files()
    new = {path for path in work.without_records(status.untracked) if path[-1] != "/"} - {*copied}
    scratch, needed = {path for path in new if _MERGE_BACKUP.fullmatch(path)}, list[str]()
    outside = new - work.covered(work.job.file_scope, new) if work.job.file_scope else set()
    # Only a worker that committed all else has left these out on purpose.
    is_clean = not work.without_records(status.changed)
    if outside and finished_from and is_clean and (changed := _committed_since(work, finished_from)):
        scratch |= outside
        needed = [path for path in sorted(outside) if _may_be_needed(work, path, changed)]
    if not scratch:
        return
    commit = commit_files(worktree, sorted(scratch), "Scratch files")
    text = f"Uncommitted new files were left out as scratch: {work.listed(sorted(scratch))}. "
    text += f"They are kept in {work.keep(commit)}."
    for path in scratch:
        (worktree.path / path).unlink()
    if needed:
        advice = f"If so, run `git checkout {commit} -- PATH`."
        work.findings.warn(text, f"Your commits seem to need {work.listed(needed)}. {advice}")
    else:
        work.findings.note_repair(text)


def _committed_since(work: InspectedWork, commit: str) -> list[str]:
    head = work.worktree.find_head()
    return work.without_records(work.worktree.repository.changed_paths(commit, head)) if head else []


def _may_be_needed(work: InspectedWork, path: str, changed: list[str]) -> bool:
    """Whether the commits seem to need a new file, as `git commit -a` misses a renamed or imported one."""
    worktree, file = work.worktree, PurePosixPath(path)
    gone = (other for other in changed if not (worktree.path / other).exists())
    if any(PurePosixPath(other).suffix == file.suffix for other in gone):
        return True
    name = file.stem if looks_like_source(work, path) else file.name
    search = ("grep", "-qFw", "-e", name, "--", *literal_pathspecs(changed[:1000]))
    return worktree.git(*search, accept=(0, 1)).code == 0

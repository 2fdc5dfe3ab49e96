"""Which changed files a task's scope, or the config's protected docs, cover."""

import posixpath
from collections.abc import Callable, Iterable, Sequence

from taskplane.lanes.job import Job
from taskplane.text import as_seen


def covered(job: Job, entries: Sequence[str], paths: Iterable[str]) -> set[str]:
    """`entries` are files, folders and globs; `paths` are qualified."""
    if not entries:
        return set()
    matches = matcher(entries)
    return {path for path in paths if any(map(matches, _spellings(job, path)))}


def matcher(entries: Sequence[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    plain = [posixpath.normpath(as_seen(entry).strip().replace("\\", "/")).lstrip("/") for entry in entries]
    # Brackets are no pattern here: web frameworks put them in the names of files.
    patterns = (entry.replace("[", r"\[").replace("]", r"\]") for entry in plain)
    spec = GitIgnoreSpec.from_lines(each if each.startswith("*") else f"/{each}" for each in patterns)
    return lambda path: spec.match_file(as_seen(path))


def _spellings(job: Job, path: str) -> list[str]:
    """From the project's root; in a workspace also from a repository's ID, or a root that it works in."""
    if not job.placement.is_workspace:
        return [posixpath.relpath(f"/{path}", f"/{job.placement.path}")]
    repo, _, rest = path.partition("/")
    return [
        path,
        posixpath.normpath(f"{job.placement.roots[repo]}/{rest}"),
        *[rest] * (repo in job.task.repos),
    ]


def beyond_folder(job: Job, paths: Iterable[str]) -> list[str]:
    """Those that are work, not records: outside the task's folder, and not its area's context file."""
    contexts = {job.qualify(area.context) for area in job.areas.values() if area.context}
    own = f"/{posixpath.basename(job.folder)}/"  # A copy in an archive is no work either.
    outside = [path for path in paths if own not in f"/{path}"]
    notes = contexts & {*outside}
    notes -= covered(job, job.task.file_scope, notes) if notes else set()
    return sorted({*outside} - notes)


def expects_changes(job: Job) -> bool:
    """Whether the scope names anything outside the task's folder."""
    own = job.task.folder
    names = {posixpath.normpath(entry.replace("\\", "/")) for entry in job.task.file_scope}
    return any(
        not f"/{name}/".count(f"/{posixpath.basename(own)}/")
        and name not in ("STATUS.md", "PROMPT.md", ".DONE")
        for name in names
    )

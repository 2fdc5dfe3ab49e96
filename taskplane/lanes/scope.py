"""Which changed files a task's scope, or the config's protected docs, cover."""

import posixpath
from collections.abc import Iterable, Sequence

from taskplane.lanes.job import Job


def covered(job: Job, entries: Sequence[str], paths: Iterable[str]) -> set[str]:
    """`entries` are files, folders and globs from the project's root; `paths` are from the repository's."""
    if not entries:
        return set()
    from pathspec import GitIgnoreSpec

    plain = [posixpath.normpath(entry.strip().replace("\\", "/")).lstrip("/") for entry in entries]
    # Brackets are no pattern here: web frameworks put them in the names of files.
    patterns = (entry.replace("[", r"\[").replace("]", r"\]") for entry in plain)
    spec = GitIgnoreSpec.from_lines(each if each.startswith("*") else f"/{each}" for each in patterns)
    return {
        path for path in paths if spec.match_file(posixpath.relpath(f"/{path}", f"/{job.placement.path}"))
    }


def beyond_folder(job: Job, paths: Iterable[str]) -> list[str]:
    """Those that are work, not records: outside the task's folder, and not its area's context file."""
    contexts = {posixpath.normpath(f"{job.placement.path}/{area.context}") for area in job.areas.values()}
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

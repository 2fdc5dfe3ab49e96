"""Which changed files a task's scope, or the config's protected docs, cover."""

import posixpath
from collections.abc import Iterable, Sequence

from taskplane.core.scheduling.file_scopes import covered_by
from taskplane.runner.job import Job, TaskJob


def covered(job: Job, entries: Sequence[str], paths: Iterable[str]) -> set[str]:
    return covered_by(entries, paths, job.subject.repos, job.placement)


def work_paths(job: Job, paths: Iterable[str]) -> list[str]:
    """Return the paths that are work: those outside the task's folder, except its area's context file."""
    contexts = {job.qualify(area.context) for area in job.areas.values() if area.context}
    outside = list(paths)
    if isinstance(job, TaskJob):
        own = f"/{posixpath.basename(job.folder)}/"  # An archived copy of the folder is not work either.
        outside = [path for path in outside if own not in f"/{path}"]
    notes = contexts & {*outside}
    notes -= covered(job, job.file_scope, notes) if notes else set()
    return sorted({*outside} - notes)


def expects_changes(job: TaskJob) -> bool:
    """Whether the scope names anything outside the task's folder."""
    own = f"/{posixpath.basename(job.task.folder)}/"
    names = {posixpath.normpath(entry.replace("\\", "/")) for entry in job.file_scope}
    return any(own not in f"/{name}/" for name in names - {"STATUS.md", "PROMPT.md", ".DONE"})

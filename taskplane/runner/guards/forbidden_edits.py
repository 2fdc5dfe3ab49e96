"""Undoing what a worker may not do, whatever it was told."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from taskplane.core.check_selection import code_repos
from taskplane.core.scheduling.file_scopes import is_prose
from taskplane.git.changes import check_out_paths, is_clean_at
from taskplane.git.stray_work import expect_work
from taskplane.runner.attempt_context import AttemptContext, AttemptRepo
from taskplane.runner.guards.file_scope import covered, work_paths
from taskplane.runner.job import Job, TaskJob, WorkerJob
from taskplane.tasks.parse.amendments import same_above_amendments, with_amendments_of
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE, REVIEWS_FOLDER, STATUS_FILE, WRAP_UP_FILE
from taskplane.util.files import read_text, write_anew
from taskplane.util.roots import qualified, unqualified
from taskplane.util.text import listed


class EditGuard:
    def __init__(self, ctx: AttemptContext[WorkerJob]) -> None:
        self._ctx, self._job, self._worktree = ctx, ctx.job, ctx.task_repo.worktree
        self._prompt = f"{ctx.job.folder}/{PROMPT_FILE}"
        self._undone: list[str] = []

    @contextmanager
    def records(self) -> Iterator[None]:
        """Wrap a worker's call and its inspection, and undo the worker's changes to reviews and markers."""
        folder = self._ctx.task_dir / REVIEWS_FOLDER
        reviews = _files(folder)
        try:
            yield
        finally:
            self.drop_markers()
            if _files(folder) != reviews:
                shutil.rmtree(folder, ignore_errors=True)
                for path, content in reviews.items():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    write_anew(path, content)
                self._undone.append(self._job.qualify(f"{self._job.task.folder}/{REVIEWS_FOLDER}"))

    def drop_markers(self) -> None:
        for name in (DONE_FILE, WRAP_UP_FILE):  # A worker's own .DONE proves nothing.
            (self._ctx.task_dir / name).unlink(missing_ok=True)

    def undo_forbidden(self) -> tuple[list[str], list[str]]:
        """Undo forbidden edits. Return the paths that the task has changed, and those just restored."""
        job, repos = self._job, self._ctx.repos.values()
        changes, forbidden = dict[str, str](), list[str]()
        for repo in repos:
            changes |= (own := repo.own_changes())
            forbidden += _undo_forbidden(repo, job, own)
        if job.qualify(f"{job.task.folder}/{PROMPT_FILE}") in changes or job.handoff.revision:
            self._restore_prompt()
        for repo in self._ctx.references.values():
            self._undone += _restore_reference(repo)
        undone, self._undone = [*self._undone, *forbidden], []
        if undone:
            self._ctx.remark("undone", f"the worker's edits were undone in {listed(undone)}")
        return [path for path in changes if path not in forbidden], undone

    def _restore_prompt(self) -> None:
        file, revision = self._worktree.path / self._prompt, self._job.handoff.revision
        source = (
            revision.tree if revision and self._prompt in revision.paths else self._ctx.task_repo.fork_point()
        )
        edited = file.read_text(encoding="utf-8-sig", errors="replace")
        check_out_paths(self._worktree, source, [self._prompt])
        original = read_text(file)
        if same_above_amendments(original, edited):
            wanted = edited
        else:
            wanted = with_amendments_of(original, edited)
            self._undone.append(qualified(self._job.placement.repo, self._prompt))
        if wanted != original:
            file.write_text(wanted, encoding="utf-8")


def _undo_forbidden(repo: AttemptRepo, job: Job, changes: Mapping[str, str]) -> list[str]:
    forbidden = forbidden_changes(repo, job, changes)
    for path in unqualified(repo.id, (path for path in forbidden if changes[path] == "A")):
        if not (repo.worktree.path / path).is_dir():
            (repo.worktree.path / path).unlink(missing_ok=True)
    if earlier := unqualified(repo.id, (path for path in forbidden if changes[path] != "A")):
        check_out_paths(repo.worktree, repo.fork_point(), earlier)
    return forbidden


def _restore_reference(repo: AttemptRepo) -> list[str]:
    """Reset a read-only repository, and return the edited paths. The edits are kept on a branch."""
    if repo.worktree.exists() and is_clean_at(repo.worktree, repo.tip):
        return []
    edited = list(repo.changes_since(repo.tip)) if repo.worktree.exists() else []
    repo.reset(repo.tip)
    expect_work(repo.worktree, kept=repo.tip)
    return edited


def forbidden_changes(repo: AttemptRepo, job: Job, changes: Mapping[str, str]) -> list[str]:
    """Return the paths outside the task's folder that no agent may change. `changes` has A, D, M or T."""
    others = [path for path in changes if not job.is_in_folder(path)]
    areas = {PurePosixPath(job.qualify(area.path)) for area in job.config.task_runner.task_areas.values()}
    in_tasks = [path for path in map(PurePosixPath, others) if path.parent.parent in areas]
    markers = {str(path) for path in in_tasks if path.name == DONE_FILE and changes[str(path)] == "A"}
    in_old_tasks = (path for path in in_tasks if changes.get(str(path.with_name(PROMPT_FILE))) != "A")
    task_files = {str(path) for path in in_old_tasks if path.name in (PROMPT_FILE, STATUS_FILE)}
    if task_files:  # Rewriting other tasks can be a task.
        task_files -= covered(job, job.file_scope, task_files)
    protected = covered(job, job.config.task_runner.protected_docs, others)
    if child := job.project.child:  # The runner itself writes a child's copies of its contracts.
        copies = (
            path for path in unqualified(child.repo, protected) if child.is_copy(path, job.orders.contracts)
        )
        protected -= {qualified(child.repo, path) for path in copies}
    records = _removed_records(repo, job, changes, areas)
    return sorted(markers | task_files | records | protected | _outside_segments(job, others, areas))


def _removed_records(
    repo: AttemptRepo, job: Job, changes: Mapping[str, str], areas: set[PurePosixPath]
) -> set[str]:
    """Return the deleted records of landed tasks. A task may move those in its scope, as into an archive."""
    added = [path for path, kind in changes.items() if kind == "A"]
    removed = set()
    deleted = [path for path, kind in changes.items() if kind == "D" and not job.is_in_folder(path)]
    for path in map(PurePosixPath, deleted):
        folder = path.parents[1] if path.parent.name == REVIEWS_FOLDER else path.parent
        is_record = path.name in (DONE_FILE, PROMPT_FILE, STATUS_FILE) or folder != path.parent
        if not (is_record and any(folder.is_relative_to(area) for area in areas)):
            continue
        marker = str(folder / DONE_FILE)
        has_landed = changes.get(marker) == "D" or any(
            (repo.worktree.path / other).exists() for other in unqualified(repo.id, [marker])
        )
        is_moved = any(other.endswith(f"/{path.relative_to(folder.parent)}") for other in added)
        if has_landed and not (is_moved and covered(job, job.file_scope, [str(path)])):
            removed.add(str(path))
    return removed


def _outside_segments(job: Job, paths: Iterable[str], areas: Iterable[PurePosixPath]) -> set[str]:
    """Return the forbidden changes in a repository that holds the task's folder but none of its steps.

    There the task may change only task areas and the files in its scope.
    """
    home = job.placement.repo
    if home in job.subject.repos:
        return set()
    allowed = [*areas, PurePosixPath(job.qualify(job.subject.area))]
    found = [
        path
        for path in work_paths(job, paths)
        if path.startswith(qualified(home, "")) and not any(map(PurePosixPath(path).is_relative_to, allowed))
    ]
    is_checked = isinstance(job, TaskJob) and home in code_repos(job.task, job.placement)
    in_scope = covered(job, job.file_scope, found) if found else set()
    return {*found} - {path for path in in_scope if is_checked or is_prose(path)}


def _files(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

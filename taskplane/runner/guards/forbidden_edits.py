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
from taskplane.runner.guards.file_scope import beyond_folder, covered
from taskplane.runner.job import Job, TaskJob, WorkerJob
from taskplane.tasks.parse.amendments import same_above_amendments, with_amendments_of
from taskplane.tasks.task import DONE_FILE, PROMPT_FILE, REVIEWS_FOLDER, STATUS_FILE, WRAP_UP_FILE
from taskplane.util.files import read_text
from taskplane.util.roots import qualified, unqualified
from taskplane.util.text import listed


class EditGuard:
    def __init__(self, bench: AttemptContext[WorkerJob]) -> None:
        self._bench, self._job, self._worktree = bench, bench.job, bench.home.worktree
        self._prompt = f"{bench.job.folder}/{PROMPT_FILE}"
        self._undone: list[str] = []

    @contextmanager
    def records(self) -> Iterator[None]:
        """Around a worker's call and its inspection: afterwards the task's folder has only real records."""
        folder = self._bench.task_dir / REVIEWS_FOLDER
        reviews = _files(folder)
        try:
            yield
        finally:
            self.drop_markers()
            if _files(folder) != reviews:
                shutil.rmtree(folder, ignore_errors=True)
                for path, content in reviews.items():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                self._undone.append(self._job.qualify(f"{self._job.task.folder}/{REVIEWS_FOLDER}"))

    def drop_markers(self) -> None:
        for name in (DONE_FILE, WRAP_UP_FILE):  # A worker's own .DONE proves nothing.
            (self._bench.task_dir / name).unlink(missing_ok=True)

    def undo_forbidden(self) -> tuple[list[str], list[str]]:
        """The paths that the task has changed, and those whose edits have just been undone."""
        job, trees = self._job, self._bench.trees.values()
        changes, forbidden = dict[str, str](), list[str]()
        for tree in trees:
            changes |= (own := tree.changes_since(tree.fork()))
            forbidden += _undo_forbidden(tree, job, own)
        if job.qualify(f"{job.task.folder}/{PROMPT_FILE}") in changes or job.handoff.revision:
            self._restore_prompt()
        for tree in self._bench.references.values():
            self._undone += _restore_reference(tree)
        undone, self._undone = [*self._undone, *forbidden], []
        if undone:
            self._bench.remark("undone", f"the worker's edits were undone in {listed(undone)}")
        return [path for path in changes if path not in forbidden], undone

    def _restore_prompt(self) -> None:
        file, revision = self._worktree.path / self._prompt, self._job.handoff.revision
        source = revision.tree if revision and self._prompt in revision.paths else self._bench.home.fork()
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


def _undo_forbidden(tree: AttemptRepo, job: Job, changes: Mapping[str, str]) -> list[str]:
    forbidden = forbidden_changes(tree, job, changes)
    for path in unqualified(tree.repo, (path for path in forbidden if changes[path] == "A")):
        if not (tree.worktree.path / path).is_dir():
            (tree.worktree.path / path).unlink(missing_ok=True)
    if earlier := unqualified(tree.repo, (path for path in forbidden if changes[path] != "A")):
        check_out_paths(tree.worktree, tree.fork(), earlier)
    return forbidden


def _restore_reference(tree: AttemptRepo) -> list[str]:
    """What was edited there is kept on a branch."""
    if tree.worktree.exists() and is_clean_at(tree.worktree, tree.tip):
        return []
    edited = list(tree.changes_since(tree.tip)) if tree.worktree.exists() else []
    tree.reset(tree.tip)
    expect_work(tree.worktree, kept=tree.tip)
    return edited


def forbidden_changes(tree: AttemptRepo, job: Job, changes: Mapping[str, str]) -> list[str]:
    """Those outside the task's folder that no agent may make. `changes` has A, D, M or T for each path."""
    others = [path for path in changes if not job.is_in_folder(path)]
    areas = {PurePosixPath(job.qualify(each.path)) for each in job.config.task_runner.task_areas.values()}
    in_tasks = [path for path in map(PurePosixPath, others) if path.parent.parent in areas]
    markers = {str(path) for path in in_tasks if path.name == DONE_FILE and changes[str(path)] == "A"}
    in_old_tasks = (path for path in in_tasks if changes.get(str(path.with_name(PROMPT_FILE))) != "A")
    packets = {str(path) for path in in_old_tasks if path.name in (PROMPT_FILE, STATUS_FILE)}
    if packets:  # Rewriting other tasks can be a task.
        packets -= covered(job, job.file_scope, packets)
    protected = covered(job, job.config.task_runner.protected_docs, others)
    if child := job.project.child:  # Its copies of its contracts are the runner's doing.
        copies = (
            path for path in unqualified(child.repo, protected) if child.is_copy(path, job.orders.contracts)
        )
        protected -= {qualified(child.repo, path) for path in copies}
    records = _removed_records(tree, job, changes, others, areas)
    return sorted(markers | packets | records | protected | _outside_segments(job, others, areas))


def _removed_records(
    tree: AttemptRepo,
    job: Job,
    changes: Mapping[str, str],
    paths: Iterable[str],
    areas: Iterable[PurePosixPath],
) -> set[str]:
    """Those of tasks that have landed. If its scope says so, a task may move them, as into an archive."""
    added = [path for path, kind in changes.items() if kind == "A"]
    removed = set()
    for path in (PurePosixPath(each) for each in paths if changes[each] == "D"):
        folder = path.parents[1] if path.parent.name == REVIEWS_FOLDER else path.parent
        is_record = path.name in (DONE_FILE, PROMPT_FILE, STATUS_FILE) or folder != path.parent
        if not (is_record and any(folder.is_relative_to(area) for area in areas)):
            continue
        marker = str(folder / DONE_FILE)
        has_landed = changes.get(marker) == "D" or any(
            (tree.worktree.path / each).exists() for each in unqualified(tree.repo, [marker])
        )
        is_moved = any(each.endswith(f"/{path.relative_to(folder.parent)}") for each in added)
        if has_landed and not (is_moved and covered(job, job.file_scope, [str(path)])):
            removed.add(str(path))
    return removed


def _outside_segments(job: Job, paths: Iterable[str], areas: Iterable[PurePosixPath]) -> set[str]:
    """A task that only has its folder in a repository changes no more there than tasks, and its scope."""
    home = job.placement.repo
    if home in job.subject.repos:
        return set()
    allowed = [*areas, PurePosixPath(job.qualify(job.subject.area))]
    found = [
        path
        for path in beyond_folder(job, paths)
        if path.startswith(qualified(home, "")) and not any(map(PurePosixPath(path).is_relative_to, allowed))
    ]
    is_checked = isinstance(job, TaskJob) and home in code_repos(job.task, job.placement)
    in_scope = covered(job, job.file_scope, found) if found else set()
    return {*found} - {path for path in in_scope if is_checked or is_prose(path)}


def _files(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

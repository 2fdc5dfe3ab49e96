"""Finding and repairing differences between git and a batch's journal."""

import re
import time
from pathlib import Path, PurePosixPath

from taskplane.core import events as e
from taskplane.core.ref_names import TASK_TRAILER
from taskplane.core.state.batch import BatchState
from taskplane.git.locks import STALE_SECONDS, lock_age
from taskplane.merge_queue.stacking import commits_with_revert_state
from taskplane.tasks.task import DONE_FILE, Task
from taskplane.util.roots import in_repo
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.symptoms import Symptom

_TRAILER = re.compile(rf"^{TASK_TRAILER}: (\S+)", re.MULTILINE)


class BranchAudit:
    def __init__(self, paths: RunPaths, batch: BatchState) -> None:
        self._repositories, self._batch, self._branch = paths.repositories, batch, batch.names.orch_branch

    def symptom(self) -> Symptom | None:
        """Return a likely reason why git has just failed, if there is one."""
        if self.lost():
            return "lost_branch"
        return "stale_ref_lock" if self.locks() else None

    def lost(self) -> list[str]:
        """Return the repositories whose orch branch is gone."""
        tips = {} if self._batch.integration else self._batch.tips
        return [repo for repo in tips if not self._repositories[repo].branch_tip(self._branch)]

    def locks(self, older_than: float = 0) -> dict[Path, str]:
        """Return the lock files on the batch's refs, each with its repository."""
        own = [f"refs/heads/*/*-{self._batch.id}*", self._batch.names.pins]
        found = {lock: id for id, repo in self._repositories.items() for lock in repo.ref_locks(own)}
        return {lock: repo for lock, repo in found.items() if lock_age(lock) >= older_than}

    def moved(self) -> e.BranchesMoved | None:
        """Return an event if someone else has moved an orch branch, or the journal missed a landing."""
        batch, tips = self._batch, self._tips()
        intended = batch.queue.intent.commits if batch.queue.intent else batch.tips
        if batch.integration or all(tip in (batch.tips[repo], intended[repo]) for repo, tip in tips.items()):
            return None
        layout = batch.start.placement
        repository, tip = self._repositories[layout.repo], tips[layout.repo]
        history = self._history(layout.repo, tip)
        merged, present = set(repository.trailers(TASK_TRAILER, history)), self._marked_done(tip)
        succeeded = [id for id, state in batch.tasks.items() if state.stage == "succeeded"]
        unlanded, reverted = self._missing_code(tips, present | {*succeeded})
        is_live = self._merge_states(layout.repo, tip)
        unmarked = [id for id in succeeded if id not in present]
        for id in unmarked:
            if not repository.contains(tip, batch.tasks[id].work.get(layout.repo, tip)):
                unlanded.setdefault(id, layout.repo)
            elif is_live.get(id) is False or self._is_undone_by_hand(batch.tasks[id].task, history):
                reverted.setdefault(id, []).append(layout.repo)
        in_revision = (state.id for state in batch.tasks_in_revision)
        complete = (merged & present) - {*succeeded, *in_revision, *unlanded, *reverted}
        return e.BranchesMoved(
            tips=tips,
            landed=tuple(id for id in batch.tasks if id in complete),
            unlanded={id: unlanded[id] for id in succeeded if id in unlanded and id not in reverted},
            reverted={id: tuple(reverted[id]) for id in succeeded if id in reverted},
        )

    def split_tasks(self) -> list[str]:
        """Return the tasks that are on the branch in only some of their repositories."""
        batch, tips, tasks_repo = self._batch, self._tips(), self._batch.start.placement.repo
        if not batch.start.placement.is_workspace:
            return []
        moved = self.moved() or e.BranchesMoved(tips=tips)
        taken_off = {*moved.unlanded, *moved.reverted}
        complete = {id for id, state in batch.tasks.items() if state.stage == "succeeded"} - taken_off
        present = self._marked_done(tips[tasks_repo]) & {*taken_off, *batch.withdrawn_work}
        for repo in tips.keys() - {tasks_repo}:
            present |= {id for id, is_live in self._merge_states(repo, tips[repo]).items() if is_live}
        return [id for id in batch.tasks if id in present - complete - {*moved.landed}]

    def _tips(self) -> e.Commits:
        present = {id: repository for id, repository in self._repositories.items() if repository.exists()}
        return {
            repo: (repo in present and present[repo].branch_tip(self._branch)) or tip
            for repo, tip in self._batch.tips.items()
        }

    def _history(self, repo: str, tip: str) -> str:
        return f"{self._batch.start.origins[repo].staged_commit}..{tip}"

    def _marked_done(self, tip: str) -> set[str]:
        """Find tasks by `.DONE` and folder name, as a rebase drops trailers and folders get archived."""
        files = map(PurePosixPath, self._repositories[self._batch.start.placement.repo].blobs(tip))
        folders = {path.parent.name for path in files if path.name == DONE_FILE}
        return {id for id, s in self._batch.tasks.items() if PurePosixPath(s.task.folder).name in folders}

    def _missing_code(self, tips: e.Commits, done: set[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
        """Return the tasks that another repository lacks, and those reverted in one, each with where."""
        unlanded, reverted = {}, dict[str, list[str]]()
        for repo in tips:
            if repo == self._batch.start.placement.repo:
                continue
            repository, merges = self._repositories[repo], self._merge_states(repo, tips[repo])
            for id in done:
                work = self._batch.tasks[id].work.get(repo)
                if merges.get(id) is False:
                    reverted.setdefault(id, []).append(repo)
                elif work and id not in merges and not repository.has_changes_of(tips[repo], work):
                    unlanded[id] = repo
        return unlanded, reverted

    def _merge_states(self, repo: str, tip: str) -> dict[str, bool]:
        """Map each merged task to True, or to False if its latest merge is reverted."""
        is_live: dict[str, bool] = {}
        if tip == self._batch.start.origins[repo].staged_commit:
            return is_live  # Git is not asked, so an idle repository may be missing.
        for _, message, is_reverted in commits_with_revert_state(
            self._repositories[repo], self._history(repo, tip)
        ):
            for id in _TRAILER.findall(message):
                is_live.setdefault(id, not is_reverted)
        return is_live

    def _is_undone_by_hand(self, task: Task, history: str) -> bool:
        """Whether the commit that removed the task's `.DONE` also changed its work."""
        layout = self._batch.start.placement
        repository, folder = self._repositories[layout.repo], PurePosixPath(layout.folder_of(task))
        if not (removal := repository.last_change(history, str(folder / DONE_FILE))):
            return False
        changed = repository.changed_paths(f"{removal}^", removal)
        work = [path for path in changed if not PurePosixPath(path).is_relative_to(folder)]
        return bool(work) and task.id in repository.trailers(TASK_TRAILER, history, work)

    def repair(self) -> e.Repaired:
        repairs = []
        if len(self.locks()) > len(self.locks(STALE_SECONDS)):
            time.sleep(STALE_SECONDS)
        for lock, repo in self.locks(STALE_SECONDS).items():
            lock.unlink(missing_ok=True)
            repairs.append(f"removed the stale lock {lock.name}{in_repo(repo)}")
        for repo in self.lost():
            self._repositories[repo].move_branch(self._branch, self._batch.tips[repo], None)
            repairs.append(f"restored {self._branch}{in_repo(repo)} at {self._batch.tips[repo][:12]}")
        return e.Repaired(mended=tuple(repairs))

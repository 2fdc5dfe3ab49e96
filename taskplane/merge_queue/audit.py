"""Where git and a batch's journal disagree, and putting that right."""

import re
import time
from pathlib import Path, PurePosixPath

from taskplane.core import events as e
from taskplane.core.state.batch import BatchState
from taskplane.git.locks import STALE_SECONDS, lock_age
from taskplane.merge_queue.stacking import TASK_TRAILER, with_reverts
from taskplane.tasks.task import DONE_FILE, Task
from taskplane.util.roots import in_repo
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.symptoms import Symptom

_TRAILER = re.compile(rf"^{TASK_TRAILER}: (\S+)", re.MULTILINE)


class BranchAudit:
    def __init__(self, layout: RunPaths, batch: BatchState) -> None:
        self._repositories, self._batch, self._branch = layout.repositories, batch, batch.names.orch_branch

    def symptom(self) -> Symptom | None:
        """What may explain why git has just failed."""
        return "lost_branch" if self.lost() else "stale_ref_lock" if self.locks() else None

    def lost(self) -> list[str]:
        """The repositories whose orch branch is gone."""
        tips = {} if self._batch.integration else self._batch.tips
        return [repo for repo in tips if not self._repositories[repo].branch_tip(self._branch)]

    def locks(self, older_than: float = 0) -> dict[Path, str]:
        """With the repository of each."""
        own = [f"refs/heads/*/*-{self._batch.id}*", self._batch.names.pins]
        found = {lock: repo for repo, each in self._repositories.items() for lock in each.ref_locks(own)}
        return {lock: repo for lock, repo in found.items() if lock_age(lock) >= older_than}

    def moved(self) -> e.BranchesMoved | None:
        """If anything but the queue has moved an orch branch, or the journal has lost a landing."""
        batch, tips = self._batch, self._tips()
        intended = batch.queue.intent.commits if batch.queue.intent else batch.tips
        if batch.integration or all(tip in (batch.tips[repo], intended[repo]) for repo, tip in tips.items()):
            return None
        placement = batch.start.placement
        repository, tip = self._repositories[placement.repo], tips[placement.repo]
        history = self._history(placement.repo, tip)
        merged, present = set(repository.trailers(TASK_TRAILER, history)), self._marked_done(tip)
        succeeded = [id for id, state in batch.tasks.items() if state.stage == "succeeded"]
        unlanded, reverted = self._missing_code(tips, present | {*succeeded})
        holds = self._merges(placement.repo, tip)
        for id in (id for id in succeeded if id not in present):
            if not repository.contains(tip, batch.tasks[id].work.get(placement.repo, tip)):
                unlanded.setdefault(id, placement.repo)
            elif holds.get(id) is False or self._is_undone_by_hand(batch.tasks[id].task, history):
                reverted.setdefault(id, []).append(placement.repo)
        whole = (merged & present) - {*succeeded, *unlanded, *reverted}
        return e.BranchesMoved(
            tips=tips,
            landed=tuple(id for id in batch.tasks if id in whole),
            unlanded={id: unlanded[id] for id in succeeded if id in unlanded and id not in reverted},
            reverted={id: tuple(reverted[id]) for id in succeeded if id in reverted},
        )

    def split_tasks(self) -> list[str]:
        """Those that are on the branch in some of their repositories only."""
        batch, tips, home = self._batch, self._tips(), self._batch.start.placement.repo
        if not batch.start.placement.is_workspace:
            return []
        moved = self.moved() or e.BranchesMoved(tips=tips)
        taken_off = {*moved.unlanded, *moved.reverted}
        whole = {id for id, state in batch.tasks.items() if state.stage == "succeeded"} - taken_off
        present = self._marked_done(tips[home]) & {*taken_off, *batch.withdrawn_work}
        for repo in tips.keys() - {home}:
            present |= {id for id, holds in self._merges(repo, tips[repo]).items() if holds}
        return [id for id in batch.tasks if id in present - whole - {*moved.landed}]

    def _tips(self) -> e.Commits:
        present = {id: each for id, each in self._repositories.items() if each.exists()}
        return {
            repo: (repo in present and present[repo].branch_tip(self._branch)) or tip
            for repo, tip in self._batch.tips.items()
        }

    def _history(self, repo: str, tip: str) -> str:
        return f"{self._batch.start.origins[repo].staged_commit}..{tip}"

    def _marked_done(self, tip: str) -> set[str]:
        """A rebase drops the trailers and keeps the work, and a later task may have archived the folder."""
        paths = map(PurePosixPath, self._repositories[self._batch.start.placement.repo].blobs(tip))
        folders = {path.parent.name for path in paths if path.name == DONE_FILE}
        return {id for id, s in self._batch.tasks.items() if PurePosixPath(s.task.folder).name in folders}

    def _missing_code(self, tips: e.Commits, done: set[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
        """Those of the tasks that another repository lacks, and those that are reverted; and where."""
        unlanded, reverted = {}, dict[str, list[str]]()
        for repo in (repo for repo in tips if repo != self._batch.start.placement.repo):
            repository, merges = self._repositories[repo], self._merges(repo, tips[repo])
            for id in done:
                work = self._batch.tasks[id].work.get(repo)
                if merges.get(id) is False:
                    reverted.setdefault(id, []).append(repo)
                elif work and id not in merges and not repository.has_changes_of(tips[repo], work):
                    unlanded[id] = repo
        return unlanded, reverted

    def _merges(self, repo: str, tip: str) -> dict[str, bool]:
        """Whether the latest merge of each task still holds, or is reverted."""
        holds: dict[str, bool] = {}
        if tip == self._batch.start.origins[repo].staged_commit:
            return holds  # Git is not asked, so an idle repository may be missing.
        for _, message, is_reverted in with_reverts(self._repositories[repo], self._history(repo, tip)):
            for id in _TRAILER.findall(message):
                holds.setdefault(id, not is_reverted)
        return holds

    def _is_undone_by_hand(self, task: Task, history: str) -> bool:
        """Whether the commit that removed its `.DONE` changed its work too, and did not only tidy up."""
        placement = self._batch.start.placement
        repository, folder = self._repositories[placement.repo], PurePosixPath(placement.folder_of(task))
        if not (removal := repository.last_change(history, str(folder / DONE_FILE))):
            return False
        changed = repository.changed_paths(f"{removal}^", removal)
        work = [path for path in changed if not PurePosixPath(path).is_relative_to(folder)]
        return bool(work) and task.id in repository.trailers(TASK_TRAILER, history, work)

    def mend(self) -> e.Repaired:
        mended = []
        if len(self.locks()) > len(self.locks(STALE_SECONDS)):
            time.sleep(STALE_SECONDS)
        for lock, repo in self.locks(STALE_SECONDS).items():
            lock.unlink(missing_ok=True)
            mended.append(f"removed the stale lock {lock.name}{in_repo(repo)}")
        for repo in self.lost():
            self._repositories[repo].move_branch(self._branch, self._batch.tips[repo], None)
            mended.append(f"restored {self._branch}{in_repo(repo)} at {self._batch.tips[repo][:12]}")
        return e.Repaired(mended=tuple(mended))

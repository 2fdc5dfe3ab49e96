"""Where git and a batch's journal disagree, and putting that right."""

import time
from contextlib import suppress
from pathlib import Path, PurePosixPath

from taskplane.batch import events as e
from taskplane.batch.state import Batch
from taskplane.git.repository import STALE_SECONDS
from taskplane.journal.layout import Layout
from taskplane.merging.stacking import TASK_TRAILER
from taskplane.packets.task import DONE_FILE, Task
from taskplane_supervisor.playbooks import Symptom


class Audit:
    def __init__(self, layout: Layout, batch: Batch) -> None:
        self._repositories, self._batch, self._branch = layout.repositories, batch, batch.names.orch_branch

    def symptom(self) -> Symptom | None:
        """What may explain why git has just failed."""
        return "lost_branch" if self.lost() else "stale_ref_lock" if self.locks() else None

    def lost(self) -> list[str]:
        """The repositories whose orch branch is gone."""
        tips = {} if self._batch.integration else self._batch.tips
        return [repo for repo in tips if not self._repositories[repo].branch_tip(self._branch)]

    def locks(self, older_than: float = 0) -> list[Path]:
        own = [f"refs/heads/*/*-{self._batch.id}*", self._batch.names.pins]
        found = (lock for repository in self._repositories.values() for lock in repository.ref_locks(own))
        return [lock for lock in found if _age(lock) >= older_than]

    def moved(self) -> e.BranchesMoved | None:
        """If anything but the queue has moved an orch branch, or the journal has lost a landing."""
        batch, intent = self._batch, self._batch.queue.intent
        tips = {
            repo: self._repositories[repo].branch_tip(self._branch) or tip for repo, tip in batch.tips.items()
        }
        if batch.integration or tips in (batch.tips, intent and intent.commits):
            return None
        placement = batch.start.placement
        repository, tip = self._repositories[placement.repo], tips[placement.repo]
        history = f"{batch.start.origins[placement.repo].staged_commit}..{tip}"
        merged = set(repository.trailers(TASK_TRAILER, history))
        # A rebase drops the trailers and keeps the work, and a later task may have archived the folder.
        finished = {
            path.parent.name for path in map(PurePosixPath, repository.blobs(tip)) if path.name == DONE_FILE
        }
        present = {id for id, s in batch.tasks.items() if PurePosixPath(s.task.folder).name in finished}
        succeeded = {id for id, state in batch.tasks.items() if state.stage == "succeeded"}
        gone = succeeded - present
        undone = {
            id for id in gone if repository.contains(tip, batch.tasks[id].work.get(placement.repo, tip))
        }

        def among(ids: set[str]) -> tuple[str, ...]:
            return tuple(id for id in batch.tasks if id in ids)

        return e.BranchesMoved(
            tips=tips,
            landed=among((merged & present) - succeeded),
            unlanded=among(gone - undone),
            reverted=among({id for id in undone if self._is_reverted(batch.tasks[id].task, history)}),
        )

    def _is_reverted(self, task: Task, history: str) -> bool:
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
        for lock in self.locks(STALE_SECONDS):
            lock.unlink(missing_ok=True)
            mended.append(f"removed the stale lock {lock.name}")
        for repo in self.lost():
            self._repositories[repo].move_branch(self._branch, self._batch.tips[repo], None)
            mended.append(f"restored {self._branch} at {self._batch.tips[repo][:12]}")
        return e.Repaired(mended=tuple(mended))


def _age(lock: Path) -> float:
    with suppress(FileNotFoundError):
        return abs(time.time() - lock.stat().st_mtime)
    return 0

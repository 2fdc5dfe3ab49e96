"""What keeps a pending task's worker from starting. The scheduler obeys it, and the views show it."""

from taskplane.core.scheduling.classification import worker_key
from taskplane.core.scheduling.early_start import early_candidates
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import SETTLED
from taskplane.util.text import listed

SharedFiles = dict[str, tuple[str, ...]]  # The other tasks that edit each file.


class StartRules:
    """Each reason completes the phrase "waits for"."""

    def __init__(self, batch: BatchState) -> None:
        self._batch, self._withheld = batch, batch.withheld
        self.order = batch.task_index.start_order(batch.config)
        self.early = early_candidates(batch)
        self._editors: dict[str, list[str]] = {}
        for id in _active(batch):
            self.claim_files(batch.tasks[id])
        self._open_wave = open_wave(batch) if batch.schedule == "waves" else len(batch.waves)
        self._unplanned = batch.crossrepo.not_startable()
        self._stalled_agents = {
            worker_key(state.task, batch.config): state.id
            for state in batch.started_tasks
            if _lacks_worker(state)
        }

    def reason(self, state: TaskState) -> str:
        """Say why a pending task has not started."""
        unsettled = [other for other in self._batch.dependencies(state.id) if other.stage not in SETTLED]
        if held := [other.id for other in unsettled if other.stage == "held"]:
            return f"{listed(held)}, which waits for you"
        unfinished = [other.id for other in unsettled if other.stage != "merging"]
        if unfinished and self._batch.early_start_depth:
            return f"{listed(unfinished)} to finish"
        if unsettled and state.id not in self.early:
            return f"{listed([other.id for other in unsettled])} to land"
        if state.id in self._withheld:
            return "the rejection of a task that it builds on"
        return self.batch_obstacle(state) or self.own_obstacle(state) or "a free lane"

    def batch_obstacle(self, state: TaskState) -> str | None:
        batch = self._batch
        if batch.is_disk_full:
            return "room on the disk"
        if batch.over_budget:
            return "a higher budget"
        if batch.recovery.repairing or not batch.tips:
            return "the orch branch to be ready"
        if batch.awaits_baseline:
            return "the checks on the base"
        if state.id in batch.exempt:
            return None
        if batch.stopping_failures:
            return "the failing checks to be fixed"
        if not batch.may_start_work or state.wave > batch.last_wave:
            return "the batch to be resumed"
        return f"wave {self._open_wave + 1} to end" if state.wave > self._open_wave else None

    def own_obstacle(self, state: TaskState) -> str | None:
        batch = self._batch
        if state.unsaved:
            return "its work to be saved"
        if state.referral:
            return "the coordinator's answer" if state.referral.remedy == "refer" else "the supervisor agent"
        if state.id in batch.awaiting_folders:
            return "its folder to be added to the orch branch"
        if state.id in self._unplanned:
            return "a new plan, or a follow-up task"
        if self._stalled_agents and (other := self._stalled_agents.get(worker_key(state.task, batch.config))):
            return f"its agent, which {other} cannot use now"
        for file, (other, *_) in self.shared_files(state).items():
            if batch.config.orchestrator.assignment.strategy == "exclusive":
                return f"{other}, which also edits {file}"
            if file in batch.overlaps.conflict_prone:
                return f"{other}, which also edits {file}, where tasks nearly always conflict"
        return None

    def shared_files(self, state: TaskState) -> SharedFiles:
        """A task cannot conflict with one whose work it has, or with one that has its work."""
        own = {state.id, *self.early.get(state.id, state.early.builds_on)}
        found = {}
        for file in sorted(self.order.files[state.id] & self._editors.keys()):
            editors = (id for id in self._editors[file] if id not in own)
            if others := tuple(id for id in editors if state.id not in self._batch.builds_on(id)):
                found[file] = others
        return found

    def claim_files(self, state: TaskState) -> None:
        for file in self.order.files[state.id]:
            self._editors.setdefault(file, []).append(state.id)


def open_wave(batch: BatchState) -> int:
    """Return the index of the first wave with a task that is under way or could start."""
    due = [*(batch.task_index.unblocked - batch.withheld), *_active(batch)]
    return min((batch.tasks[id].wave for id in due), default=len(batch.waves))


def _active(batch: BatchState) -> list[str]:
    """A task that has failed, is held, or waits for another's repair holds no file and no wave."""
    withheld, stackable = batch.withheld, {*batch.stackable()}
    queued = (id for id in batch.queue.waiting if id in stackable or not batch.builds_on(id))
    ids = dict.fromkeys([*batch.lanes.values(), *queued])
    return [id for id in ids if id in batch.tasks and id not in withheld]


def _lacks_worker(state: TaskState) -> bool:
    """Whether its worker's agent cannot be called now, so that no other task should try it."""
    if state.stage == "held" and state.hold in ("login", "rate_limit", "network"):
        return state.calls[-1].start.role == "worker"
    waiting = state.last_attempt.waiting
    return waiting is not None and waiting.role == "worker"

"""What must be under way, given the state.

Actions follow from the state alone and are safe to repeat. A new engine therefore resumes by replaying
the journal and starting them, exactly as the old one did after each event.
"""

import math
from dataclasses import dataclass

from taskplane.core.decisions.merging import green_level
from taskplane.core.decisions.suite_review import unproven
from taskplane.core.events import Phase
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import SETTLED, TaskState


@dataclass(frozen=True)
class CreateBranches:
    pass


@dataclass(frozen=True)
class AddFolders:
    pass


@dataclass(frozen=True)
class RunAttempt:
    task_id: str
    attempt: int
    lane: int
    # When set, no further call starts, and the present one is ended after this many seconds.
    grace: float | None


@dataclass(frozen=True)
class SaveWork:
    task_id: str
    attempt: int


@dataclass(frozen=True)
class BuildStack:
    pass


@dataclass(frozen=True)
class Verify:
    task_id: str | None  # The stack up to this task; None for the baseline.
    commits: tuple[tuple[str, str], ...]
    checks: tuple[tuple[str, tuple[str, ...]], ...]
    digests: tuple[str, ...] = ()  # So that a change of the setup cancels a check of the base.


@dataclass(frozen=True)
class VerifyOldTests:
    task_id: str
    commits: tuple[tuple[str, str], ...]
    checks: tuple[tuple[str, tuple[str, ...]], ...]
    trials: tuple[tuple[tuple[str, str], ...], ...]  # The commits to check in their place.


@dataclass(frozen=True)
class Land:
    task_ids: tuple[str, ...]


@dataclass(frozen=True)
class Conduct:
    """Make the project's next move."""

    after: int  # So many changes of the project.


@dataclass(frozen=True)
class Integrate:
    pass


@dataclass(frozen=True)
class Repair:
    pass


@dataclass(frozen=True)
class AwaitRoom:
    pass


@dataclass(frozen=True)
class Notify:
    after: int  # So many notices have been sent.


@dataclass(frozen=True)
class Rest:
    phase: Phase


Action = (
    CreateBranches
    | AddFolders
    | RunAttempt
    | SaveWork
    | BuildStack
    | Verify
    | VerifyOldTests
    | Land
    | Conduct
    | Integrate
    | Repair
    | AwaitRoom
    | Notify
    | Rest
)


def wanted_actions(batch: BatchState) -> list[Action]:
    notifying: list[Action] = [Notify(batch.outbox.sent)] if batch.outbox.waiting else []
    return notifying if batch.rest else [*_work(batch), *notifying]


def _work(batch: BatchState) -> list[Action]:
    actions: list[Action] = [
        RunAttempt(id, batch.state_of(id).attempt, lane, _grace(batch, batch.state_of(id)))
        for lane, id in batch.lanes.items()
    ]
    if batch.lacks_room:
        return [*actions, AwaitRoom()]
    actions += [
        SaveWork(id, s.attempt) for id, s in batch.frontier.stirred.items() if _needs_saving(batch, s)
    ]
    if step := _queue_step(batch, more_to_come=bool(actions)):
        actions.append(step)
    actions = [action for action in actions if type(action).__name__ not in batch.faults]
    return actions or [_last_step(batch)]


def _grace(batch: BatchState, state: TaskState) -> float | None:
    if state.stage in SETTLED or state.task.id in batch.withheld:
        return 0
    if state.task.id in batch.exempt and not batch.lacks_room:
        return None
    if batch.last_wave < 0 or (batch.abort and batch.abort.hard):
        return 0
    if batch.abort:
        return batch.config.orchestrator.failure.abort_grace_period
    return math.inf if batch.paused or batch.lacks_room else None


def _needs_saving(batch: BatchState, state: TaskState) -> bool:
    """Work that is about to land needs no branch."""
    if not state.unsaved or batch.queue.is_landing(state.task.id):
        return False
    if state.errand:  # Its work is the operator's own. The branch is only for mending the merge by hand.
        return state.stage == "held"
    is_kept_back = batch.abort or state.conflicts or state.suite_review or state.task.id in batch.withheld
    return bool(state.stage != "merging" or not batch.merges or is_kept_back)


def _queue_step(batch: BatchState, *, more_to_come: bool) -> Action | None:
    """One at a time, as they share the clean room."""
    queue = batch.queue
    if queue.intent and not (batch.supervision.repairing and "Land" in batch.faults):
        return Land(queue.intent.task_ids)
    if batch.supervision.repairing:
        return Repair()
    if not batch.tips:
        return (
            CreateBranches() if batch.tasks else _check_baseline(batch) if _is_kept_waiting(batch) else None
        )
    if not batch.merges:
        return None
    if batch.lacking_folders and not queue.stack:
        return AddFolders()
    if batch.project and not queue.stack and (batch.project.has_stale_files or batch.outdated()):
        return Conduct(batch.project.changes)  # Out of turn: the others need not end first.
    if (
        batch.checks
        and queue.baseline is None
        and (more_to_come or batch.stackable() or _is_kept_waiting(batch))
    ):
        return _check_baseline(batch)
    if queue.stack:
        return _check_stack(batch)
    return BuildStack() if batch.stackable() else None


def _check_stack(batch: BatchState) -> Verify | VerifyOldTests:
    level = green_level(batch)
    doubtful = None if level is None else unproven(batch, level)
    candidate = doubtful or batch.queue.next_to_check()
    checks = tuple(batch.checks_up_to(batch.queue.stack.index(candidate)).items())
    commits = tuple(candidate.commits.items())
    if doubtful and not (doubtful.untestable or doubtful.task_id in batch.queue.old_test_results):
        trials = tuple(tuple(each.items()) for each in doubtful.with_old_tests)
        return VerifyOldTests(doubtful.task_id, commits, checks, trials)
    return Verify(candidate.task_id, commits, checks)


def _is_kept_waiting(batch: BatchState) -> bool:
    """Whether an agent could start, if only the base had been checked."""
    if not (batch.awaits_baseline and batch.starts_work):
        return False
    if batch.project and not batch.project.ending:
        return True
    return bool(batch.frontier.unblocked)


def _check_baseline(batch: BatchState) -> Verify:
    digests = tuple(batch.check_digests.values())
    return Verify(None, tuple(batch.commits.items()), tuple(batch.checks.items()), digests)


def _last_step(batch: BatchState) -> Action:
    phase = batch.resting_phase()
    if batch.project:  # It ends on its branch, whatever `integration` says.
        return Conduct(batch.project.changes) if batch.awaits_conductor else Rest(phase)
    automatic = batch.config.orchestrator.orchestrator.integration == "auto"
    if automatic and phase == "completed" and not (batch.integration or batch.declined):
        return Integrate()
    return Rest(phase)

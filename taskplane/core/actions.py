"""What the core asks the engine to do. `wanted_actions.py` says when.

An action is safe to repeat, and ends in an event. It carries frozen inputs, as it runs in a thread while
further events change the state. The few that need the whole state get a snapshot of it from the engine.
Two actions are the same one if their compared fields are equal; a change of another input restarts nothing.
The classes' names are stored in `ActionFailed`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResults
from taskplane.core.state.batch import BatchState
from taskplane.settings.models.config import Config
from taskplane.tasks.task import Task

FrozenCommits = tuple[tuple[str, str], ...]  # The items of `Commits`, which can be hashed.
FrozenChecks = tuple[tuple[str, tuple[str, ...]], ...]


@dataclass(frozen=True)
class QueuedWork:
    """The commits that a task or an operator's merge has to offer."""

    id: str
    source: Task | e.OperatorMerge
    attempt: int
    work: e.Commits  # With the merger's resolution, if there is one.
    saved: e.WorkSaved | None  # The branch that holds this work. The operator may have added to it.
    lacks: tuple[str, ...]  # Dependencies that are no longer on the orch branch.
    approved_edits: frozenset[str]
    builds_on: tuple[str, ...] = ()  # It must be stacked above these.
    early_bases: tuple[e.EarlyBase, ...] = ()

    @classmethod
    def of(cls, batch: BatchState, id: str) -> "QueuedWork":
        item, state = batch.merge_item(id), batch.tasks.get(id)
        return cls(
            id=id,
            source=state.task if state else batch.operator_merges[id].request,
            attempt=item.last_attempt.number,
            work=item.merge.resolution or item.work,
            saved=None if item.merge.resolution or item.unsaved else item.saved,
            lacks=tuple(batch.withdrawn_dependencies(id)),
            approved_edits=state.suite.approved_edits if state else frozenset(),
            builds_on=batch.builds_on(id),
            early_bases=tuple(state.early.bases) if state else (),
        )


@dataclass(frozen=True)
class CreateBranches:
    origins: Mapping[str, e.RepoOrigin] = field(compare=False)


@dataclass(frozen=True)
class AddFolders:
    """Commit the folders of added tasks to the orch branch."""


@dataclass(frozen=True)
class RunAttempt:
    task_id: str
    attempt: int
    lane: int
    grace: float | None  # If set, no further call starts, and the current one is ended after so many seconds.


@dataclass(frozen=True)
class MergeEarlyBase:
    """Merge finished work onto the orch branches in memory, for a dependent to start on."""

    task_id: str
    onto: FrozenCommits
    works: tuple[tuple[str, FrozenCommits], ...]
    config: Config = field(compare=False)


@dataclass(frozen=True)
class SaveWork:
    """Put unlanded work on a `saved/` branch."""

    task_id: str
    attempt: int
    work: e.Commits = field(compare=False)


@dataclass(frozen=True)
class BuildStack:
    """Merge the queued work in memory, each onto the one before."""

    queued: tuple[QueuedWork, ...] = field(compare=False)
    seniors: frozenset[str] = field(compare=False)
    withdrawn: Mapping[str, e.Commits] = field(compare=False)
    tips: e.Commits = field(compare=False)
    config: Config = field(compare=False)


@dataclass(frozen=True)
class Verify:
    task_id: str | None  # Check the stack up to this task. None checks the orch branch as it is.
    commits: FrozenCommits
    checks: FrozenChecks
    config: Config = field(compare=False)
    digests: tuple[str, ...] = ()  # So that a change of the setup restarts a check of the orch branch.
    is_base: bool = field(default=False, compare=False)  # Nothing has landed yet.
    tips: e.Commits | None = field(default=None, compare=False)  # What the stack is built on.
    baseline: CheckResults | None = field(default=None, compare=False)


@dataclass(frozen=True)
class VerifyOldTests:
    """Check a task's merge with its unapproved edits to tests undone."""

    task_id: str
    commits: FrozenCommits  # The task's own merge.
    checks: FrozenChecks
    trials: tuple[FrozenCommits, ...]  # The commits to check in its place.
    config: Config = field(compare=False)
    baseline: CheckResults = field(compare=False)


@dataclass(frozen=True)
class Land:
    """Move the orch branches to an accepted stack."""

    task_ids: tuple[str, ...]
    intent: e.StackAccepted = field(compare=False)
    tips: e.Commits = field(compare=False)
    works: Mapping[str, e.Commits] = field(compare=False)  # By task.


@dataclass(frozen=True)
class Conduct:
    """Take the next step of a planning or autopilot run."""

    after: int  # So many changes of the project's state.


@dataclass(frozen=True)
class Integrate:
    """Merge the orch branch into the operator's, as `integration: auto` asks."""


@dataclass(frozen=True)
class Repair:
    """Restore deleted orch branches, and remove stale locks."""


@dataclass(frozen=True)
class AwaitRoom:
    """Wait until the disk has free space."""


@dataclass(frozen=True)
class Notify:
    after: int  # So many notices have been sent.


@dataclass(frozen=True)
class Rest:
    """End the batch's processes, after which it is idle."""

    phase: e.Phase


Action = (
    CreateBranches | AddFolders | RunAttempt | MergeEarlyBase | SaveWork | BuildStack | Verify
    | VerifyOldTests | Land | Conduct | Integrate | Repair | AwaitRoom | Notify | Rest
)  # fmt: skip

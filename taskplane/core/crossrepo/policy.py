"""The rules by which a cross-repository run is scheduled, checked and recovered differently.

The scheduler, the merge queue, recovery and the job builder ask `BatchState.crossrepo`. An ordinary batch has
a spec without children, for which each method gives the ordinary answer. What only such a run does at all is
in `core/decisions/coordinator.py` and `projects/crossrepo/`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from taskplane.core.check_selection import with_children
from taskplane.core.crossrepo.spec import Child, Contract, CrossRepoSpec, contract_versions
from taskplane.core.models.check_results import CheckResults
from taskplane.core.state.project import ProjectState
from taskplane.core.state.task import TaskState
from taskplane.core.state.work_item import WorkItem
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane_supervisor.autonomy import Autonomy

_NO_SPEC = CrossRepoSpec.model_construct()


@dataclass(frozen=True)
class CrossRepoPolicy:
    project: ProjectState | None
    tasks: Mapping[str, TaskState]
    autonomy: Autonomy

    @property
    def spec(self) -> CrossRepoSpec:
        return self.project.crossrepo_spec if self.project else _NO_SPEC

    @property
    def is_active(self) -> bool:
        """Whether the spec has children, or will get some."""
        return self.project is not None and self.project.request.has_children

    def children(self) -> dict[str, list[TaskState]]:
        """Each child's task, followed by its follow-up tasks."""
        found: dict[str, list[TaskState]] = {}
        if self.spec.children:
            for state in self.tasks.values():
                if state.child_link:
                    found.setdefault(state.child_link.child, []).append(state)
        return found

    def outdated(self) -> dict[str, TaskState]:
        """The last task of each child that landed without being tested on the current contracts."""
        found = {}
        for child, (*_, last) in self.children().items():
            tested = last.acceptance.contracts if last.acceptance else {}
            if last.stage == "succeeded" and tested != contract_versions(self.spec.contracts_of(child)):
                found[child] = last
        return found

    # Scheduling and recovery.

    @property
    def is_unattended(self) -> bool:
        """Whether nobody is asked or waited for. The operator ends that by lowering the autonomy."""
        if not (self.project and self.is_active):
            return False
        return self.project.phase != "intake" and self.autonomy == "autonomous"

    @property
    def failure_stops_others(self) -> bool:
        """Whether `onTaskFailure` applies. A failed child only blocks the children that need it."""
        return not self.spec.children

    @property
    def has_urgent_step(self) -> bool:
        """Whether a contract has changed, so that the workflow must act while other tasks still run."""
        return self.project is not None and (self.project.has_stale_files or bool(self.outdated()))

    def unplanned(self) -> list[TaskState]:
        """The tasks of the children whose plans have not passed their check."""
        states = (state for tasks in self.children().values() for state in tasks)
        return [state for state in states if state.child_link and state.child_link.refusal]

    def not_startable(self) -> set[str]:
        """The tasks that lack a plan, or depend on a child that is about to get a follow-up task."""
        found = {state.id for state in self.unplanned()}
        if outdated := {state.id for state in self.outdated().values()}:
            found |= {id for id, state in self.tasks.items() if outdated & {*state.task.dependencies}}
        return found

    def check_can_sync(self) -> None:
        if self.is_active:
            raise UserError(
                "the children's branches build on the commits at which the run began",
                hint="merge the base into a child's own branch, once it is delivered",
            )

    # Checks.

    def with_all_checks(self, config: Config) -> Config:
        """Add every child's commands to the checks of its repository."""
        return with_children(config, self.spec.children)

    def with_due_checks(self, config: Config, task_ids: Collection[str]) -> Config:
        """Add the commands of the children that are finished, or will be once these tasks land."""
        outdated = self.outdated()
        due = [
            self.spec.child(name)
            for name, (*_, last) in self.children().items()
            if last.id in task_ids or (last.stage == "succeeded" and name not in outdated)
        ]
        return with_children(config, due)

    def excusable(
        self, baseline: CheckResults, passed_before: Collection[str], config: Config
    ) -> CheckResults:
        """Leave out the failures that siblings caused in an unfinished child, which that child must fix."""
        if not self.spec.children:
            return baseline
        due = self.with_due_checks(config, ())
        return [
            result
            for result in baseline
            if result.status != "failed"
            or result.name not in passed_before
            or result.command in due.checks_in(result.repo)
        ]

    # Jobs.

    def child_of(self, item: WorkItem) -> Child | None:
        if isinstance(item, TaskState) and item.child_link:
            return self.spec.child(item.child_link.child)
        return None

    def contracts_for(self, item: WorkItem) -> tuple[Contract, ...]:
        """A child's own contracts. Any other work gets all of them."""
        child = self.child_of(item)
        return self.spec.contracts_of(child.name) if child else self.spec.contracts

    def with_protected_paths(self, config: Config, item: WorkItem) -> Config:
        """Add what the spec forbids this work to change to `protectedDocs`."""
        protected = (*config.task_runner.protected_docs, *self.spec.off_limits(self.child_of(item)))
        task_runner = config.task_runner.model_copy(update={"protected_docs": protected})
        return config.model_copy(update={"task_runner": task_runner})

"""The merge queue: finished tasks, the stack of their merges, and what is known of each level of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResults, failures, repos_of


@dataclass
class MergeQueue:
    waiting: list[str] = field(default_factory=list)
    # Stacked or passed over before; no newcomer overtakes them.
    seniors: set[str] = field(default_factory=set)
    stack: list[e.MergeCandidate] = field(default_factory=list)  # Each is merged onto the one before.
    results: dict[str, CheckResults] = field(default_factory=dict)  # Of the stack up to that task.
    old_test_results: dict[str, CheckResults] = field(
        default_factory=dict
    )  # The same, with the earlier tests.
    baseline: CheckResults | None = None  # Of the orch branches as they are.
    is_reused: bool = False  # The baseline is an earlier batch's, and the machine may have changed since.
    intent: e.StackAccepted | None = None

    def next_to_check(self) -> e.MergeCandidate:
        """The whole stack; or, once a level is known to be red, half of what lies below that."""
        red = next((level for level, each in enumerate(self.stack) if each.task_id in self.results), None)
        return self.stack[-1 if red is None else (red - 1) // 2]

    def first_results(self) -> CheckResults:
        """Those of the lowest level that has been checked."""
        return next((self.results[each.task_id] for each in self.stack if each.task_id in self.results), ())

    def is_landing(self, task_id: str) -> bool:
        return self.intent is not None and task_id in self.intent.task_ids

    def leave(self, task_id: str) -> None:
        self.waiting.remove(task_id)
        self.seniors.discard(task_id)
        self.unstack([task_id])

    def unstack(self, ids: Collection[str]) -> None:
        """The levels above a task hold its work, so they go with it."""
        self._cut(next((n for n, each in enumerate(self.stack) if each.task_id in ids), len(self.stack)))

    def forget(self) -> None:
        """The tree below, or the way in which it is checked, is no longer what it was."""
        self.baseline = None
        self._cut(len(self.intent.task_ids) if self.intent else 0)
        self.results.clear()
        self.old_test_results.clear()

    def land(self, task_ids: Sequence[str]) -> None:
        """Take the landed levels off the stack. The results of the highest become the baseline."""
        self._renew_baseline(self.results.get(task_ids[-1]))
        self.stack, self.intent, self.is_reused = self.stack[len(task_ids) :], None, False
        for id in task_ids:
            self.results.pop(id, None)
            self.old_test_results.pop(id, None)

    def recheck_if_red(self) -> None:
        """Forget a failed baseline, as the operator may have fixed the machine."""
        if failures(self.baseline):
            self.forget()

    def _renew_baseline(self, landed: CheckResults | None) -> None:
        """The repositories that were not checked have not changed. Nor have the children that were not."""
        if landed is None or self.baseline is None:
            self.baseline = None
        else:
            repos, names = repos_of(landed), {each.name for each in landed}
            kept = (
                each
                for each in self.baseline
                if each.repo not in repos or not (each.is_setup or each.name in names)
            )
            self.baseline = [*kept, *landed]

    def _cut(self, level: int) -> None:
        for candidate in self.stack[level:]:
            self.results.pop(candidate.task_id, None)
            self.old_test_results.pop(candidate.task_id, None)
        del self.stack[level:]

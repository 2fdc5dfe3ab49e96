"""The merge queue: finished tasks, the stack of their merges, and the check results of each level."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResults, failures, repos_of


@dataclass
class MergeQueue:
    waiting: list[str] = field(default_factory=list)
    seniors: set[str] = field(default_factory=set)  # Stacked or passed over before, so they go first.
    stack: list[e.MergeCandidate] = field(default_factory=list)  # Each is merged onto the one before.
    results: dict[str, CheckResults] = field(default_factory=dict)  # For the stack up to that task.
    old_test_results: dict[str, CheckResults] = field(default_factory=dict)  # Likewise, with the old tests.
    baseline: CheckResults | None = None  # The results on the orch branches as they are.
    is_reused: bool = False  # The baseline is an earlier batch's, or from before task folders were added.
    intent: e.StackAccepted | None = None  # Set while a landing is in progress.

    def next_to_check(self) -> e.MergeCandidate:
        """Return the top of the stack or, once a level is known to be red, bisect the levels below it."""
        red = next((level for level, entry in enumerate(self.stack) if entry.task_id in self.results), None)
        return self.stack[-1 if red is None else (red - 1) // 2]

    def first_results(self) -> CheckResults:
        """Return the results of the lowest level that has been checked."""
        checked = (entry.task_id for entry in self.stack if entry.task_id in self.results)
        return next((self.results[id] for id in checked), ())

    def is_landing(self, task_id: str) -> bool:
        return self.intent is not None and task_id in self.intent.task_ids

    def leave(self, task_id: str) -> None:
        self.waiting.remove(task_id)
        self.seniors.discard(task_id)
        self.unstack([task_id])

    def unstack(self, ids: Collection[str]) -> None:
        """Take these tasks off the stack, with the levels above them, which hold their work."""
        self._cut(next((n for n, entry in enumerate(self.stack) if entry.task_id in ids), len(self.stack)))

    def forget(self) -> None:
        """Drop all results and the levels that are not landing, as the branches or checks have changed."""
        self.baseline = None
        self._cut(len(self.intent.task_ids) if self.intent else 0)
        self.results.clear()
        self.old_test_results.clear()

    def keep_baseline(self) -> None:
        """The branches have only gained task folders, so the baseline holds until a check fails."""
        baseline = self.baseline
        self.forget()
        self.baseline, self.is_reused = baseline, True

    def land(self, task_ids: Sequence[str]) -> None:
        """Take the landed levels off the stack. The results of the highest become the baseline."""
        self._update_baseline(self.results.get(task_ids[-1]))
        self.stack, self.intent, self.is_reused = self.stack[len(task_ids) :], None, False
        for id in task_ids:
            self.results.pop(id, None)
            self.old_test_results.pop(id, None)

    def recheck_if_red(self) -> None:
        """Forget a failed baseline, as the operator may have fixed the machine."""
        if failures(self.baseline):
            self.forget()

    def _update_baseline(self, landed: CheckResults | None) -> None:
        """Keep the results of the repositories and children that were not checked, as they are unchanged."""
        if landed is None or self.baseline is None:
            self.baseline = None
            return
        repos, names = repos_of(landed), {result.name for result in landed}
        kept = (
            old for old in self.baseline if old.repo not in repos or not (old.is_setup or old.name in names)
        )
        self.baseline = [*kept, *landed]

    def _cut(self, level: int) -> None:
        for candidate in self.stack[level:]:
            self.results.pop(candidate.task_id, None)
            self.old_test_results.pop(candidate.task_id, None)
        del self.stack[level:]

"""The steps of a task and the review gates between them, and which comes next."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from taskplane.core.events import Commits
from taskplane.core.models.reviews import Review, ReviewKind
from taskplane.tasks.task import Step, StepKey, Task

_AFTER_A_STEP: tuple[ReviewKind, ...] = ("code", "test")
_PREFLIGHT = re.compile(r"pre-? ?flight", re.IGNORECASE)


@dataclass(frozen=True)
class ReviewGate:
    kind: ReviewKind
    step: Step | None  # None if it sees the whole task.

    @property
    def number(self) -> int | None:
        return self.step.number if self.step else None

    @property
    def step_key(self) -> StepKey | None:
        return self.step.key if self.step else None

    def rounds(self, reviews: Sequence[Review]) -> list[Review]:
        return [each for each in reviews if (each.kind, each.step_key) == (self.kind, self.step_key)]

    def is_passed(self, reviews: Sequence[Review], is_current: Callable[[Commits], bool]) -> bool:
        """An approval of work holds for the commit that it saw, or until a later step's review sees on."""
        if not (rounds := self.rounds(reviews)) or not rounds[-1].passed or rounds[-1].void:
            return False
        later = reviews[len(reviews) - reviews[::-1].index(rounds[-1]) :]
        moved_on = self.step and any(
            each.step_key not in (None, self.step_key) and not each.void for each in later
        )
        return self.kind == "plan" or bool(moved_on) or is_current(rounds[-1].commits)


StepOrder = Sequence[Step | ReviewGate]


def plan_route(task: Task, done_before: Collection[Step], *, quality_gate: bool, tested: bool) -> StepOrder:
    """Steps that were `done_before` the batch are no work of ours to review."""
    route: list[Step | ReviewGate] = []
    for step in task.steps:
        is_preflight = step.number == 0 and _PREFLIGHT.search(step.name) and step != task.steps[-1]
        if task.review_level and not is_preflight and step not in done_before:
            after = _AFTER_A_STEP[: task.review_level - 1]
            route += [ReviewGate("plan", step), step, *(ReviewGate(kind, step) for kind in after)]
        else:
            route.append(step)
    return [*route, *[ReviewGate("quality", None)] * quality_gate, *[ReviewGate("acceptance", None)] * tested]


def next_leg(
    route: StepOrder, unfinished: Collection[Step], is_passed: Callable[[ReviewGate], bool]
) -> tuple[list[Step], ReviewGate | None]:
    """The unfinished steps up to the next segment; or up to the first gate that is not passed, and that."""
    steps: list[Step] = []
    for stop in route:
        if isinstance(stop, ReviewGate) and not is_passed(stop):
            return steps, stop
        if isinstance(stop, Step) and stop in unfinished:
            if steps and steps[0].repo != stop.repo:
                break
            steps.append(stop)
    return steps, None

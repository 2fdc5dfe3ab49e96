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
    step: Step | None  # A review of the whole task has no step.

    @property
    def number(self) -> int | None:
        return self.step.number if self.step else None

    @property
    def step_key(self) -> StepKey | None:
        return self.step.key if self.step else None

    def rounds(self, reviews: Sequence[Review]) -> list[Review]:
        return [review for review in reviews if (review.kind, review.step_key) == (self.kind, self.step_key)]

    def is_passed(self, reviews: Sequence[Review], is_current: Callable[[Commits], bool]) -> bool:
        """Whether an approval still holds: the work is unchanged, or a later step has been reviewed."""
        if not (rounds := self.rounds(reviews)) or not rounds[-1].passed or rounds[-1].void:
            return False
        later = reviews[len(reviews) - reviews[::-1].index(rounds[-1]) :]
        steps_since = {review.step_key for review in later if not review.void} - {None, self.step_key}
        return self.kind == "plan" or bool(self.step and steps_since) or is_current(rounds[-1].commits)


StepOrder = Sequence[Step | ReviewGate]


def order_steps(
    task: Task, done_before: Collection[Step], *, quality_gate: bool, tested: bool, is_revision: bool = False
) -> StepOrder:
    """Put the steps and their reviews in order. Steps that were `done_before` the batch get no review."""
    order: list[Step | ReviewGate] = []
    for step in task.steps:
        is_preflight = step.number == 0 and _PREFLIGHT.search(step.name) and step != task.steps[-1]
        after = [ReviewGate(kind, step) for kind in _AFTER_A_STEP]
        if not task.review_level or is_preflight or step in done_before:
            order.append(step)
        elif is_revision:  # The operator's request is the plan, so even level 1 reviews the code.
            order += [step, *after[: max(1, task.review_level - 1)]]
        else:
            order += [ReviewGate("plan", step), step, *after[: task.review_level - 1]]
    if quality_gate:
        order.append(ReviewGate("quality", None))
    if tested:
        order.append(ReviewGate("acceptance", None))
    if task.final_review and not (quality_gate or tested):  # Those are reviews of the finished work too.
        order.append(ReviewGate("code", None))
    return order


def next_steps(
    order: StepOrder, unfinished: Collection[Step], is_passed: Callable[[ReviewGate], bool]
) -> tuple[list[Step], ReviewGate | None]:
    """Return the unfinished steps up to the next segment or the next open review, and that review."""
    steps: list[Step] = []
    for item in order:
        if isinstance(item, ReviewGate) and not is_passed(item):
            return steps, item
        if isinstance(item, Step) and item in unfinished:
            if steps and steps[0].repo != item.repo:
                break
            steps.append(item)
    return steps, None

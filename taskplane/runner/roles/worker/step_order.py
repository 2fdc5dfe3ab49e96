"""The steps of a task and the review gates between them, and which comes next."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from taskplane.core.events import Commits
from taskplane.core.models.reviews import Review, ReviewKind
from taskplane.tasks.task import Step, StepKey, Task

_AFTER_A_STEP: tuple[ReviewKind, ...] = ("code", "test")
_PREFLIGHT = re.compile(r"pre-? ?flight", re.IGNORECASE)
_TEST_STEP = re.compile(
    r"\W*(?:(?:add|write|update|extend|run|the|new|unit|integration) )*test(?:s|ing)?\b", re.I
)


@dataclass(frozen=True)
class ReviewGate:
    kind: ReviewKind
    step: Step | None  # A review of the whole task has no step.
    since: Step | None = None  # If `step` tests the step before it, the review covers that one too.
    unless: "ReviewGate | None" = None  # This review is not needed if that one has passed.
    closed_by: ReviewKind | None = (
        None  # The kind of the step's last review, if a later step is reviewed too.
    )

    @property
    def number(self) -> int | None:
        return self.step.number if self.step else None

    @property
    def step_key(self) -> StepKey | None:
        return self.step.key if self.step else None

    def rounds(self, reviews: Sequence[Review]) -> list[Review]:
        return [review for review in reviews if (review.kind, review.step_key) == (self.kind, self.step_key)]

    def is_passed(self, reviews: Sequence[Review], is_current: Callable[[Commits], bool]) -> bool:
        """Whether an approval still holds: the work is unchanged, or a later step's review covers it."""
        if self.unless and self.unless.is_passed(reviews, is_current):
            return True
        if not (rounds := self.rounds(reviews)) or not rounds[-1].passed or rounds[-1].void:
            return False
        last = next(review for review in reversed(reviews) if review.step_key == self.step_key)
        is_closed = last.kind == self.closed_by and last.passed and not last.void
        return self.kind == "plan" or is_closed or is_current(rounds[-1].commits)


StepOrder = Sequence[Step | ReviewGate]


def order_steps(
    task: Task, done_before: Collection[Step], *, quality_gate: bool, tested: bool, is_revision: bool = False
) -> StepOrder:
    """Put the steps and their reviews in order. Steps that were `done_before` the batch get no review."""
    order: list[Step | ReviewGate] = []
    unreviewed = [
        step
        for step in task.steps
        if not task.review_level or step in done_before or _is_preflight(step, task)
    ]
    for group in _with_their_tests(task.steps, unreviewed):
        first, last = group[0], group[-1]
        if first in unreviewed:
            order.append(first)
            continue
        plan = None if is_revision else ReviewGate("plan", first)  # The operator's request is the plan.
        # At level 1, the code is reviewed where there was no plan to review.
        since, unless = first if first != last else None, plan if task.review_level == 1 else None
        kinds = _AFTER_A_STEP[: max(1, task.review_level - 1)]
        has_later = any(step not in unreviewed for step in task.steps[task.steps.index(last) + 1 :])
        closed_by = kinds[-1] if has_later else None
        order += [
            *filter(None, [plan]),
            *group,
            *(ReviewGate(kind, last, since, unless, closed_by) for kind in kinds),
        ]
    if quality_gate:
        order.append(ReviewGate("quality", None))
    if tested:
        order.append(ReviewGate("acceptance", None))
    if task.final_review and not (quality_gate or tested):  # Those are reviews of the finished work too.
        order.append(ReviewGate("code", None))
    return order


def _is_preflight(step: Step, task: Task) -> bool:
    return step.number == 0 and bool(_PREFLIGHT.search(step.name)) and step != task.steps[-1]


def _with_their_tests(steps: Sequence[Step], unreviewed: Collection[Step]) -> list[list[Step]]:
    """Group each step with a test step that follows it, so that its code is not reviewed before its tests."""
    groups: list[list[Step]] = []
    for before, step in zip((None, *steps), steps, strict=False):
        can_join = before and before.repo == step.repo and not {before, step} & {*unreviewed}
        if can_join and _TEST_STEP.match(step.name):
            groups[-1].append(step)
        else:
            groups.append([step])
    return groups


def next_to_plan(order: StepOrder, steps: Sequence[Step], unfinished: Collection[Step]) -> Step | None:
    """Return the step after `steps`, if its plan is reviewed before it starts."""
    for item in order[order.index(steps[-1]) + 1 :]:
        if isinstance(item, Step):
            return None
        if item.kind == "plan":
            return item.step if item.step in unfinished else None
    return None


def next_steps(
    order: StepOrder,
    unfinished: Collection[Step],
    is_passed: Callable[[ReviewGate], bool],
    has_plan: Callable[[ReviewGate], bool],
) -> tuple[list[Step], ReviewGate | None]:
    """Return the unfinished steps up to the next segment or the next open review, and that review."""
    steps: list[Step] = []
    for item in order:
        if isinstance(item, ReviewGate) and not is_passed(item):
            # A plan is reviewed only if a worker has written one, or can do so at the end of these steps.
            is_due = item.kind != "plan" or (item.step in unfinished and (steps or has_plan(item)))
            if is_due:
                return steps, item
        if isinstance(item, Step) and item in unfinished:
            if steps and steps[0].repo != item.repo:
                break
            steps.append(item)
    return steps, None

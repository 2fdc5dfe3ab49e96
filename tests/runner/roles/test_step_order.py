import pytest

from taskplane.runner.roles.worker.step_order import next_steps, order_steps
from taskplane.tasks.task import Step, Task

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("level", "first", "expected"),
    [
        (0, "Preflight", "work 0 1 2"),
        (1, "Preflight", "work 0, plan 1, work 1, plan 2, work 2"),
        (2, "Preflight", "work 0, plan 1, work 1, code 1, plan 2, work 2, code 2"),
        (3, "Pre-flight", "work 0, plan 1, work 1, code 1, test 1, plan 2, work 2, code 2, test 2"),
        (1, "Refactor", "plan 0, work 0, plan 1, work 1, plan 2, work 2"),
    ],
)
def test_the_level_sets_the_order_of_work_and_reviews(level, first, expected):
    steps = [Step(number=number, name=name) for number, name in enumerate([first, "One", "Two"])]
    task = Task(id="A-1", title="Job", folder="A-1", review_level=level, steps=steps)
    items = order_steps(task, done_before=(), quality_gate=False, tested=False)

    order, unfinished, passed = [], set(steps), set()
    for _ in items:
        due, gate = next_steps(items, unfinished, passed.__contains__)
        if due:
            order.append(f"work {' '.join(str(step.number) for step in due)}")
            unfinished -= set(due)
        elif gate:
            order.append(f"{gate.kind} {gate.number}")
            passed.add(gate)

    assert ", ".join(order) == expected

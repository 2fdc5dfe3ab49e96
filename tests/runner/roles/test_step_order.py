import pytest

from taskplane.runner.roles.worker.step_order import next_steps, next_to_plan, order_steps
from taskplane.tasks.task import Step, Task

pytestmark = pytest.mark.quick


def calls(level, names, writes_plans):
    steps = [Step(number=number, name=name) for number, name in enumerate(names)]
    task = Task(id="A-1", title="Job", folder="A-1", review_level=level, steps=steps)
    items = order_steps(task, done_before=(), quality_gate=False, tested=False)
    order, unfinished, passed, planned = [], set(steps), set(), set()
    for _ in items:
        due, gate = next_steps(
            items,
            unfinished,
            lambda gate: bool({gate, gate.unless} & passed),
            lambda gate: gate.step in planned,
        )
        if due:
            order.append(f"work {' '.join(str(step.number) for step in due)}")
            planned.add(writes_plans and next_to_plan(items, due, unfinished))
            unfinished -= set(due)
        elif gate:
            order.append(f"{gate.kind} {gate.number}")
            passed.add(gate)
    return ", ".join(order)


@pytest.mark.parametrize(
    ("level", "first", "expected"),
    [
        (0, "Preflight", "work 0 1 2"),
        (1, "Preflight", "work 0, plan 1, work 1, plan 2, work 2"),
        (2, "Preflight", "work 0, plan 1, work 1, code 1, plan 2, work 2, code 2"),
        (3, "Pre-flight", "work 0, plan 1, work 1, code 1, test 1, plan 2, work 2, code 2, test 2"),
        (1, "Refactor", "work 0, code 0, plan 1, work 1, plan 2, work 2"),
    ],
)
def test_the_level_sets_the_order_of_work_and_reviews(level, first, expected):
    assert calls(level, [first, "One", "Two"], writes_plans=True) == expected


@pytest.mark.parametrize("level", [1, 2])
def test_without_a_plan_only_the_code_is_reviewed(level):
    expected = "work 0, work 1, code 1, work 2, code 2"
    assert calls(level, ["Preflight", "One", "Two"], writes_plans=False) == expected


@pytest.mark.parametrize("name", ["Test", "Add unit tests", "Testing & Verification"])
def test_a_step_is_reviewed_together_with_the_tests_that_follow_it(name):
    expected = "work 0 1, code 1, test 1, plan 2, work 2, code 2, test 2"
    assert calls(3, ["Implement", name, "Testimonials"], writes_plans=True) == expected

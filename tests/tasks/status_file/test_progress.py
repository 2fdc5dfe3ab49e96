"""STATUS.md: what counts as finished, and edits that leave the rest alone."""

import pytest

from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.status_file.progress import (
    Progress,
    log_action,
    prepare_status,
    read_progress,
    set_field,
    tick_step,
    update_step_statuses,
)
from taskplane.tasks.task import Step, Task

pytestmark = pytest.mark.quick

TODAY = "2026-01-02"
STEPS = (Step(number=1, name="Plan", items=("Read", "Think")), Step(number=2, name="Build"))
TASK = Task(id="TP-1", title="Work", folder="tasks/TP-1", review_level=2, steps=STEPS)
FRESH = prepare_status(None, TASK, TODAY)


def test_a_generated_file_has_an_open_box_for_every_step() -> None:
    assert read_progress(FRESH, STEPS) == Progress(0, 3, STEPS)
    assert read_progress(FRESH.replace("- [ ]", "- [x]"), STEPS) == Progress(3, 3, ())
    assert "**Review Level:** 2" in FRESH
    assert prepare_status(FRESH, TASK, "later") == FRESH


@pytest.mark.parametrize(
    ("section", "finished"),
    [
        ("**Status:** ✅ Complete\n- [x] a\n- [ ] b", False),
        ("**Status:** Not Started\n- [x] a\n  * [X] b", True),
        ("- [x] a\n#### Fixes\n1. [ ] b", False),
        ("- [x] a\n- [~] b", False),
        ("- [x] a\n## Notes\n- [ ] b\n### Step 1 ideas\n- [ ] c\n### Step 1: more\n- [ ] d", True),
        ("- [x] a\n#### Notes\n- [ ] b", True),
        ("- [x] a\n```\n- [ ] b\n```", True),
        ("## Notes\n- [x] a", False),
        ("**Status:** ✅ Completed", True),
        ("Status: done", True),
        ("**Status:** Incomplete", False),
        ("**Status:** Not complete", False),
        ("**Status:** Complete except for tests", False),
        ("", False),
    ],
)
def test_when_a_step_is_finished(section: str, finished: bool) -> None:
    text = f"**Status:** ✅ Complete\n\n### Step 1: Plan\n{section}\n"
    assert read_progress(text, STEPS).unfinished == (STEPS[1:] if finished else STEPS)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No headings, and no final newline",
        "# Status\n\n## Notes\n\n- [ ] stray\n",
        "### Step 1: Plan\n**Status:** Pending",
        "## Step 2: Build\n- [ ] own box\n\n## Notes\n",
        "### Step 1: Plan\n```\nnever closed\n",
    ],
)
def test_any_file_is_kept_and_made_usable(text: str) -> None:
    prepared = prepare_status(text, TASK, TODAY)

    remaining = iter(prepared.split("\n"))
    assert all(line in remaining for line in text.splitlines())
    assert read_progress(prepared, STEPS).unfinished == STEPS
    assert read_progress(prepared.replace("- [ ]", "- [x]"), STEPS).unfinished == ()
    assert prepare_status(prepared, TASK, TODAY) == prepared


def test_a_finished_step_without_boxes_stays_finished() -> None:
    prepared = prepare_status("### Step 1: Plan\n**Status:** Complete\n", TASK, TODAY)
    assert read_progress(prepared, STEPS).unfinished == STEPS[1:]


@pytest.mark.parametrize("labels", [("2A", "2B", "3"), ("1", "1", "2")])
def test_lettered_and_repeated_steps_are_told_apart(labels: tuple[str, ...]) -> None:
    own = "".join(f"### Step {label}: Work\n- [ ] box\n" for label in labels)
    task = read_prompt(own, "tasks/TP-1").task
    first, second, third = task.steps

    assert prepare_status(own, task, TODAY) == own
    for text in (own, prepare_status(None, task, TODAY)):
        ticked = tick_step(text, second, task.steps)
        assert read_progress(ticked, task.steps).unfinished == (first, third)


@pytest.mark.parametrize("text", [FRESH, "### Step 1: Plan\n", "# Status\n"])
def test_ticking_finishes_that_step_alone(text: str) -> None:
    assert read_progress(tick_step(text, STEPS[0], STEPS), STEPS).unfinished == STEPS[1:]


def test_marking_changes_only_finished_steps() -> None:
    ticked = tick_step(FRESH, STEPS[0], STEPS)
    assert update_step_statuses(ticked, STEPS) == ticked.replace("⬜ Not Started", "✅ Complete", 1)
    marked = update_step_statuses("### Step 1: Plan\n- [x] a\n", STEPS)
    assert marked == "### Step 1: Plan\n**Status:** ✅ Complete\n- [x] a\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# T\n\n**Status:** Old\n", "# T\n\n**Status:** New \\1\n"),
        ("# T\n\n## Status: Old\n", "# T\n\n## Status: New \\1\n"),
        ("# T\n**Size:** M\n", "# T\n**Size:** M\n**Status:** New \\1\n"),
        ("# T\n", "# T\n\n**Status:** New \\1\n"),
        ("# TP-1 — Status\n", "# TP-1 — Status\n\n**Status:** New \\1\n"),
        ("---\nstatus: x\n---\n", "---\nstatus: x\n---\n**Status:** New \\1\n\n"),
        ("", "**Status:** New \\1\n\n"),
    ],
)
def test_setting_a_field_never_touches_a_step(before: str, after: str) -> None:
    step = "### Step 1: Plan\n**Status:** Own\n"
    assert set_field(before + step, "Status", "New\n\\1") == after + step


def test_log_rows_stay_in_their_table() -> None:
    text = log_action(log_action(FRESH, "t1", "Started", "a|b\n- [x] c"), "t2", "Ended", "\x1b[31mok")
    assert "|---|\n| t1 | Started | a\\|b - [x] c |\n| t2 | Ended | ok |\n\n## Blockers" in text


@pytest.mark.parametrize("text", ["# T", "# T\n\n## Execution Log\n"])
def test_the_log_is_made_if_missing(text: str) -> None:
    table = "| Timestamp | Action | Outcome |\n|---|---|---|\n| t | a | o |\n"
    assert log_action(text, "t", "a", "o") == f"# T\n\n## Execution Log\n\n{table}"

"""STATUS.md of a task whose steps work in several repositories."""

import pytest

from taskplane.tasks.status_file.progress import (
    Progress,
    prepare_status,
    read_progress,
    reopen_steps,
    restore_deleted_checkboxes,
    tick_step,
    update_step_statuses,
)
from taskplane.tasks.task import Step, Task

pytestmark = pytest.mark.quick

API = Step(number=1, name="Build", items=("Serve it", "Test it"), repo="api")
CLOSE = Step(number=2, name="Close", repo="api")
WEB = Step(number=1, name="Build", items=("Show the `list`", "Test it"), repo="web")
STEPS = (API, CLOSE, WEB)
TASK = Task(id="TP-1", title="Work", folder="tasks/TP-1", repo="api", steps=STEPS)
FRESH = prepare_status(None, TASK, "today")
HEADING = "### Step 1: Build\n"
UNMARKED = f"{HEADING}- [ ] Serve it\n- [ ] Test it\n- [ ] Show the `list`\n- [ ] Test it\n"


def unfinished(text: str) -> tuple[Step, ...]:
    return read_progress(text, STEPS).unfinished


def test_a_generated_file_has_a_section_for_each_step_and_a_marker_for_each_piece() -> None:
    docs = Step(number=3, name="Explain", repo="docs", added=True)
    grown = TASK.with_step(docs, 1)
    text = prepare_status(FRESH, grown, "today")

    assert [row for row in text.split("\n") if row.startswith("###")] == [
        *("### Step 1: Build", "#### Segment: api", "#### Segment: web"),
        *("### Step 2: Close", "### Step 3: Explain", "#### Segment: docs"),
    ]
    assert read_progress(text, grown.steps) == Progress(0, 6, (API, docs, CLOSE, WEB))


@pytest.mark.parametrize(
    ("boxes", "left"),
    [
        ("#### Segment: web\n- [x] Serve it\n#### Segment: api\n- [ ] b", API),
        ("**Segment: `API`**\n- [x] a\n#### Segment: web\n- [x] b\n#### Fixes\n- [ ] c", WEB),
        ("- [ ] show the\n  list.\n- [ ] mine\n- [x] Serve it", WEB),
        ("- [ ] mine\n- [x] Show the `list`", API),
        ("- [x] Serve it\n- [x] Test it\n- [ ] Test it", WEB),
        ("- [x] Show the `list`\n- [x] Test it\n- [ ] Test it", API),
        ("#### Segment: web\n- [x] b\n#### Segment: gone\n- [ ] Serve it", API),
        (f"#### Segment: web\n- [x] b\n{HEADING}- [ ] Serve it", API),
        ("**Status:** ✅ Complete\n- [x] Serve it", WEB),
        ("**Status:** ✅ Complete", None),
    ],
)
def test_whose_a_box_is(boxes: str, left: Step | None) -> None:
    assert unfinished(f"### Step 2: Close\n- [x] z\n{HEADING}{boxes}\n") == ((left,) if left else ())


@pytest.mark.parametrize("piece", [API, WEB])
@pytest.mark.parametrize(
    "text",
    [
        FRESH,
        UNMARKED,
        "# Status\n",
        HEADING,
        f"{HEADING}- [ ] Show the `list`",
        f"{HEADING}#### Segment: web",
        f"{HEADING}- [ ] mine\n#### Notes\n- [ ] stray\n",
        "#### Step 1: Build\n- [ ] mine\n",
    ],
)
def test_any_file_lets_one_piece_be_finished_alone(text: str, piece: Step) -> None:
    prepared = prepare_status(text, TASK, "today")

    assert prepare_status(prepared, TASK, "today") == prepared
    assert unfinished(prepared) == STEPS
    assert unfinished(prepared.replace("- [ ]", "- [x]")) == ()
    for start in (text, prepared):
        assert unfinished(tick_step(start, piece, STEPS)) == tuple(step for step in STEPS if step != piece)


def test_a_step_says_complete_only_with_all_its_pieces() -> None:
    half = tick_step(FRESH, API, STEPS)
    whole = update_step_statuses(tick_step(half, WEB, STEPS), STEPS)
    in_progress = half.replace("⬜ Not Started", "🟨 In Progress", 1)

    assert update_step_statuses(half, STEPS) == half
    assert update_step_statuses(half.replace("⬜ Not Started", "Done", 1), STEPS) == in_progress
    assert f"{HEADING}**Status:** ✅ Complete" in whole
    assert reopen_steps(whole, [WEB], STEPS) == in_progress
    assert reopen_steps(whole, [API, WEB], STEPS) == FRESH


@pytest.mark.parametrize("before", [FRESH, UNMARKED])
@pytest.mark.parametrize("deleted", [("Show the",), ("Show the", "Test it", "Segment: web")])
def test_deleted_boxes_come_back_to_their_piece(before: str, deleted: tuple[str, ...]) -> None:
    rows = [row for row in before.split("\n") if not any(word in row for word in deleted)]
    edited = "\n".join(rows).replace("- [ ] Serve it", "- [ ] Serve it\n- [ ] More\n- [ ] And more")

    restored = tick_step(restore_deleted_checkboxes(before, edited, [WEB], STEPS), API, STEPS)

    assert "- [ ] Show the `list`" in restored
    assert unfinished(restored) == (CLOSE, WEB)


def test_markers_mean_nothing_to_a_whole_step() -> None:
    whole = (Step(number=1, name="Build"),)
    assert read_progress(tick_step(FRESH, API, STEPS), whole) == Progress(2, 4, whole)
    assert read_progress(tick_step(FRESH, whole[0], whole), whole) == Progress(4, 4, ())

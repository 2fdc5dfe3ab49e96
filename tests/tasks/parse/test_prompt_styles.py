"""Prompts in the styles of other projects: nothing that an author meant is lost in silence."""

import pytest

from taskplane.tasks.parse.prompt import Prompt, read_prompt
from taskplane.tasks.status_file.progress import prepare_status, read_progress

pytestmark = pytest.mark.quick


def read(body: str) -> Prompt:
    return read_prompt(f"# TP-009: X\n\n{body}\n", "tasks/TP-009-x")


def steps(prompt: Prompt) -> str:
    return " ".join(f"{step.number}{step.name}[{','.join(step.items)}]" for step in prompt.task.steps)


@pytest.mark.parametrize(
    "heading",
    [
        *("**Dependencies**", "__Dependencies__", "*Depends on*", "<b>Dependencies</b>", "DEPENDENCIES"),
        *(
            "<u>Prerequisites</u>",
            "Dependencies\n---",
            "Dependencies",
            "🔗 **Dependencies**",
            "#Dependencies",
        ),
        *(
            "**2. Dependencies**",
            "2. **Dependencies**",
            "<details><summary>Dependencies</summary>",
            "**Needs**",
        ),
        *("## Dependancies", "## Dependecies", "## Depedencies (hard)", "## Prerequisits", "## Depends-On"),
        *(
            "**Dependancies:**",
            "## Needs",
            "## Blockers",
            "## Waits for",
            "## Run after",
            "## Required tasks",
        ),
        *("## Before you start", "## Must be done first", "## Dependencies 🔗", "## Dependencies {#deps}"),
        *("## Mission\nText.\n\n**Dependencies**", "**Dependencies**\n\n**Hard**", "[Dependencies]"),
    ],
)
def test_headings_for_dependencies(heading: str) -> None:
    prompt = read(f"{heading}\n- TP-001\n\n## Context\n- TP-002")
    assert prompt.task.dependencies == ("TP-001",)
    assert prompt.references[0].line == 4 + heading.count("\n")
    assert prompt.warnings == ()


@pytest.mark.parametrize(
    "written",
    [
        "tp_001",
        "TP 001",
        "TP001",
        "tp001",
        "TP–001",
        "TP‑001",
        "TP.001",
        "TP #001",
        "TP - 001",
        "`tp_001_db`",
    ],
)
def test_ids_with_other_separators(written: str) -> None:
    assert read(f"## Dependencies\n- {written}").task.dependencies == ("TP-001",)
    assert read(f"**Depends on:** BIL_002, {written}").task.dependencies == ("BIL-002", "TP-001")


def test_a_title_with_another_separator() -> None:
    assert read_prompt("# Task: TP_009 - Export\n", "tasks/TP-009-x").task.title == "Export"


@pytest.mark.parametrize(
    "body",
    [
        "**Dependancies:** TP-001",
        "## Dependancies: TP-001",
        "**Waits for:** TP-001",
        "**Dependencies** - TP-001",
        "**Dependencies** (hard)\n- TP-001",
        "## Needs\n- TP-001\n- REQ-004: exports are quoted\n- UTF-8",
        "## Dependencies\n- TP-001\n- x86_64, RFC 9110 and Python 3",
        "**Dependencies**\n- TP-001\n\n**Background**\n- TP-002",
        "**Dependencies:**\n\n| Task | Why |\n|---|---|\n| TP-001 | schema |",
        "Dependencies:\nTP-001\n\nUnlocks:\nTP-002",
        "## Dependencies\n- TP-001\n### Step 1: A\n- [ ] TP-002 keeps working",
        "## Dependencies\n- TP-001\n## Dependents\n- TP-002\n## Dependants\n- TP-003",
    ],
)
def test_only_what_is_meant_is_taken(body: str) -> None:
    assert read(body).task.dependencies == ("TP-001",)


@pytest.mark.parametrize(
    "body",
    [
        "## Voraussetzungen\n- TP-001",
        "## Requirements\n- [ ] TP-001 is merged",
        "## Ordering\nThe schema (TP-001) comes first.",
        "## Notes on dependencies\nLand tp_001 first.",
        "- **Dependencies**\n  - TP-001",
        "## Mission\nStart once TP-001 has landed.",
        "## Mission\nThis needs tp_001.",
        "## Mission\nTP-001 must be merged first.",
        "## Mission\n**After:**\nThe loader of TP-001 is gone.",
        "### Step 1: A\n**Dependencies**\n- TP-001",
    ],
)
def test_what_may_be_a_dependency_is_a_mention(body: str) -> None:
    prompt = read(body)
    assert prompt.task.dependencies == ()
    assert [mention.id for mention in prompt.mentions] == ["TP-001"]


@pytest.mark.parametrize("entry", ["#12", "001", "TP-O01", "The schema task"])
def test_an_entry_without_an_id_warns(entry: str) -> None:
    (warning,) = read(f"## Dependencies\n- {entry}").warnings
    assert entry in warning.message


@pytest.mark.parametrize(
    "heading",
    [
        "**File Scope**",
        "Files to modify:",
        "## File Scpoe",
        "## file_scope",
        "## Impacted files",
        "FILES\n---",
    ],
)
def test_headings_for_the_scope(heading: str) -> None:
    text = f"{heading}\n**New**\n- `a.py`\n\n**Modified:**\n- `b.py`\n\n"
    text += "## Read first" if "#" in heading else "**Read first**"
    assert read(f"{text}\n- `c.py`").task.file_scope == ("a.py", "b.py")


@pytest.mark.parametrize(
    "body",
    ["**Size**\nL\n\n**Review Level**\n\n2", "**Size:** L\n## Reveiw Level: 2", "Size: L\nReview Levle: 2"],
)
def test_headings_for_values(body: str) -> None:
    task = read(body).task
    assert (task.size, task.review_level) == ("L", 2)


@pytest.mark.parametrize(
    "body",
    ["## File Scope\n- a.py\n\n**Read first**\n- b.py", "**Files**\n- a.py\n## Why\nIt reads\nfiles\nb.py"],
)
def test_files_to_read_are_not_scope(body: str) -> None:
    assert read(body).task.file_scope == ("a.py",)


ONE = "### Step 1: A\n- [ ] a\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"## Steps\n{ONE}### Final step: test\n- [ ] b", "1A[a] 2Final step: test[b]"),
        (f"## Steps\n{ONE}### Testing\n#### Unit\n- [ ] b\n### Why\nText.", "1A[a] 2Testing[b]"),
        (f"## Steps\n### Preflight\n- [ ] p\n{ONE}", "0Preflight[p] 1A[a]"),
        (f"{ONE}### Check\n- [ ] c\n### Step 2: B", "1A[a] 3Check[c] 2B[]"),
        (f"{ONE}### Last step\n- [ ] b", "1A[a] 2Last step[b]"),
        (f"## Steps\n{ONE}### Stpe 2: B\n- [ ] b", "1A[a] 2Stpe 2: B[b]"),
        (f"## Steps\n{ONE}### Acceptance Critera\n- [ ] b", "1A[a]"),
        (f"{ONE}#### Exit criteria\n- [ ] b\n### Step 2: B\n#### Exit criteria\n- [ ] c", "1A[a,b] 2B[c]"),
        ("## Plan\n### Phase 1: A\n- [ ] a\n### Rollout\n- [ ] b", "1A[a] 2Rollout[b]"),
        ("**Steps**\n1. A\n2. B\n\n**Notes**\n1. C", "1A[] 2B[]"),
        ("Steps:\n1. A\n2. B", "1A[] 2B[]"),
        ("## Setps\n1. A\n2. B", "1A[] 2B[]"),
        ("**Steps**\n\n**Step 1: A**\n\n**Checks**\n- [ ] a\n\n**Step 2: B**", "1A[a] 2B[]"),
        ("**Phase 1: A**\n- [ ] a\n\n**Phase 2: B**\n- [ ] b", "1A[a] 2B[b]"),
    ],
)
def test_steps_in_other_styles(body: str, expected: str) -> None:
    prompt = read(body)
    assert steps(prompt) == expected
    assert prompt.warnings == ()


def test_a_step_without_a_number_has_to_be_ticked() -> None:
    task = read(f"## Steps\n{ONE}### Testing\n- [ ] b").task
    status = prepare_status("### Step 1: A\n- [x] a\n", task, "today")
    assert read_progress(status, task.steps).unfinished == task.steps[1:]


@pytest.mark.parametrize(
    ("body", "line"),
    [
        (f"## Steps\n{ONE}## Testing\n- [ ] b", 6),
        (f"## Steps\n{ONE}### Optional polish\n- [ ] b", 6),
        (f"## Steps\n- [ ] b\n{ONE}", 3),
    ],
)
def test_boxes_outside_the_steps_warn(body: str, line: int) -> None:
    prompt = read(body)
    assert steps(prompt) == "1A[a]"
    assert [warning.line for warning in prompt.warnings] == [line]


def test_a_file_scope_that_is_listed_step_by_step_adds_no_step():
    scope = "## File Scope\n\n### Step 1 — Deletions\n\n- `old.py`\n\n### Step 2 — Edits\n\n- `new.py`"
    work = "### Step 1: Delete\n\n- [ ] a\n\n### Step 2: Edit\n\n- [ ] b"

    prompt = read(f"{scope}\n\n## Steps\n\n{work}")

    assert prompt.task.file_scope == ("old.py", "new.py") and steps(prompt) == "1Delete[a] 2Edit[b]"
    assert steps(read(f"## File Scope\n\n- `old.py`\n\n{work}")) == "1Delete[a] 2Edit[b]"

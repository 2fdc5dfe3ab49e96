"""Which IDs in a prompt are dependencies, and which are only mentioned."""

import pytest

from taskplane.tasks.parse.prompt import Prompt, read_prompt

pytestmark = pytest.mark.quick


def read(text: str) -> Prompt:
    return read_prompt(text, "tasks/TP-9-x")


def ids(numbers: str) -> tuple[str, ...]:
    return tuple(f"TP-{number}" for number in numbers.split())


@pytest.mark.parametrize(
    ("section", "taken", "mentioned"),
    [
        ("- **Task:** TP-1 (replaces the nonexistent loader of TP-2)", "1", "2"),
        ("- **TP-1**, **TP-2** and `TP-3` — all of the readers", "1 2 3", ""),
        ("1. TP-1 (schema), TP-2 (api)\n2. [ ] TP-3", "1 2 3", ""),
        ("- [TP-1](../TP-1-schema/PROMPT.md)\n- TP-2-api\n- _TP-3_", "1 2 3", ""),
        ("- TP-1…TP-3\n- TP-5 through TP-7", "1 2 3 5 6 7", ""),
        ("- TP-010–012\n- TP-020/021\n- TP-1/TP-2", "010 011 012 020 021 1 2", ""),
        ("- TP-1 — 2 tables\n- TP-2 - TP-4 reads it too", "1 2", "4"),
        ("- TP-1 — a long note that wraps\n  TP-2 onto a line\n  - like the one in TP-3", "1", "2 3"),
        ("| Task | Why |\n|---|---|\n| TP-1 | extends TP-2 |\n| TP-3 | optional |", "1", "2 3"),
        ("This task depends on TP-1 and TP-2.", "1 2", ""),
        ("Depends on TP-1. Can run in parallel with TP-2.", "1", "2"),
        ("Do not start until TP-1 has landed.", "1", ""),
        ("This cannot start before TP-1 is merged.", "1", ""),
        ("To finish before this task:\n- TP-1\n\nShould land before:\n- TP-2", "1", "2"),
        ("- No external dependencies\n- **Task:** TP-1; **Task:** TP-2\n- TP-3", "1 2 3", ""),
        ("- The schema (TP-1)\n- The API (TP-2)", "1 2", ""),
        ("- TP-1\n- The API (TP-2) must be merged", "1 2", ""),
        ("- TP-1\n- The API (TP-2)", "1 2", ""),
        ("- **External:** None\n- **Task:** TP-1", "1", ""),
        ("- **Blocked by:** TP-1\n- **Blocks:** TP-2", "1", "2"),
        ("- **Blocks:** none\n- TP-1", "1", ""),
        ("**Related:**\n- TP-2\n\n**Required:**\n- TP-1", "1", "2"),
        ("- Optional:\n  - TP-2\n- TP-1", "1", "2"),
        ("### Hard\n- TP-1\n### Soft\n- TP-2", "1", "2"),
        ("- TP-1 — soft delete support\n- TP-2 — soft. Either order works.", "1", "2"),
        ("- TP-1 (the non-blocking engine)\n- TP-2 (optional)", "1", "2"),
        ("- TP-1 depends on this task", "", "1"),
        ("- ~~TP-1~~ dropped\n- TP-2", "2", ""),
        ("**None**, as these have shipped:\n\n- TP-1: the schema", "", "1"),
        ("- None (TP-1 covers the other half)", "", "1"),
        ("No dependencies.\n- TP-1 is similar", "", "1"),
        ("- **External:** a build that has TP-1 in it", "", "1"),
        ("Independent of TP-1.", "", "1"),
        ("Read tasks/archive/TP-1-old/STATUS.md first.", "", "1"),
        ("\n## Context\n- TP-1", "", ""),
    ],
)
def test_the_dependencies_section(section: str, taken: str, mentioned: str) -> None:
    prompt = read(f"# TP-9: X\n\n## Dependencies\n\n{section}")
    assert prompt.task.dependencies == ids(taken)
    assert tuple(sorted(mention.id for mention in prompt.mentions)) == ids(mentioned)


@pytest.mark.parametrize(
    "text",
    [
        "# TP-9: X\n**Depends on:** TP-1, TP-2",
        "# TP-9: X\n**Size:** S | **Blocked by:** tp-1 + tp-2",
        "# TP-9: X\n- **Dependencies:**\n  - TP-1\n  - TP-2\n- TP-3 is the epic",
        "# TP-9: X\n## Mission\nText.\n\n**Dependencies:**\n\n- TP-1\n- TP-2",
        "# TP-9: X\n| Depends on | TP-1, TP-2 |",
        "# TP-9: X\n## Prerequisites\n- TP-1\n- TP-2",
        "# TP-9: X\n## Context\n### 2. Dependencies (blocking)\n- TP-1\n- TP-2",
        "# TP-9: X\n## Depends on: TP-1, TP-2",
        "---\ndependencies: [TP-1, 'TP-2']\n---\n# TP-9: X",
        "---\ndepends_on:\n  - TP-1\n  - TP-2  # api\n---\n# TP-9: X",
    ],
)
def test_other_places_that_state_dependencies(text: str) -> None:
    assert read(text).task.dependencies == ids("1 2")


@pytest.mark.parametrize(
    "body",
    [
        "## Mission\nThis depends on **TP-1**.",
        "### Step 1: A\n**Depends on:** TP-1",
        "### Step 1: A\n#### Dependencies\n- TP-1",
    ],
)
def test_a_dependency_out_of_place_is_only_a_mention(body: str) -> None:
    prompt = read(f"# TP-9: X\n{body}\n")
    assert prompt.task.dependencies == ()
    assert [(mention.id, mention.line) for mention in prompt.mentions] == [("TP-1", 2 + body.count("\n"))]


@pytest.mark.parametrize("line", ["**Depends on:** the billing epic", "## Dependencies\n- Task 3"])
def test_a_dependency_without_an_id_warns(line: str) -> None:
    (warning,) = read(f"# TP-9: X\n{line}\n").warnings
    assert warning.line == 2 + line.count("\n")


@pytest.mark.parametrize("value", ["None", "—", "n/a", "[]"])
def test_stating_no_dependency_does_not_warn(value: str) -> None:
    assert read(f"# TP-9: X\n**Depends on:** {value}\n").warnings == ()

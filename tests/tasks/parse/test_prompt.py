"""Header values, steps and scope, however an author spells them."""

import textwrap
from collections.abc import Callable

import pytest

from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.task import Step, Task, natural_key
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

FULL = """\
# Task: TP-007 - Export invoices

**Size:** L
**Agent:** shell

## Review Level: 2 (plan and code)

## Dependencies

- **Task:** TP-003 (the schema)

- TP-004

## File Scope

- `billing/export.py` (new)

## Steps

### Step 0: Look around

- [ ] Find the invoice model

### Step 1: Export

- [x] Write rows
  - [ ] Quote commas

  ```bash
  # Step 9: only a comment
  if true; then
    make export
  fi
  ```

## Completion Criteria

- [ ] The file opens in a spreadsheet
"""


def read(text: str, folder: str = "tasks/TP-007-export") -> Task:
    return read_prompt(text, folder).task


def test_a_full_prompt() -> None:
    prompt = read_prompt(FULL, "tasks/TP-007-export")

    script = "# Step 9: only a comment\nif true; then\n  make export\nfi"
    assert prompt.task == Task(
        id="TP-007",
        title="Export invoices",
        folder="tasks/TP-007-export",
        size="L",
        review_level=2,
        agent="shell",
        dependencies=("TP-003", "TP-004"),
        file_scope=("billing/export.py",),
        steps=(
            Step(number=0, name="Look around", items=("Find the invoice model",)),
            Step(number=1, name="Export", items=("Write rows", "Quote commas"), scripts=(script,)),
        ),
    )
    assert [reference.line for reference in prompt.references] == [10, 12]
    assert prompt.warnings == ()


DECOY = "# Task: XX-1 - No\n**Size:** S\n## Dependencies\n- TP-099\n### Step 5: No\n- [ ] No\n"
RESPELLINGS: dict[str, Callable[[str], str]] = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "stars": lambda text: text.replace("\n- ", "\n* "),
    "indented": lambda text: textwrap.indent(text, "    "),
    "tabbed": lambda text: textwrap.indent(text, "\t"),
    "front matter": lambda text: f"---\n# a comment\nowner: billing\n---\n{text}",
    "fenced decoy": lambda text: f"````markdown\n{DECOY}```\n````\n{text}~~~\n{DECOY}~~~",
    "commented decoy": lambda text: f"<!--\n{DECOY}-->\n{text}",
    "upper case": lambda text: text.replace("Dependencies", "DEPENDENCIES").replace("### Step", "### STEP"),
    "lower case": lambda text: text.replace("TP-", "tp-").replace("Size:** L", "size:** l"),
    "emoji": lambda text: text.replace("\n## ", "\n## 📌 "),
    "deeper": lambda text: text.replace("\n##", "\n###"),
    "step at level two": lambda text: text.replace("### Step", "## Step"),
    "colon outside": lambda text: text.replace(":**", "**:"),
    "bold headings": lambda text: text.replace("## File Scope", "## **File Scope:**"),
    "underlined": lambda text: text.replace("## Dependencies", "Dependencies\n------------"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").rstrip(),
    "colour codes": lambda text: f"\x1b[1m{text}\x1b[0m",
    "hard breaks": lambda text: text.replace("\n\n", "  \n\n"),
}


@pytest.mark.parametrize("name", RESPELLINGS)
def test_spelling_changes_nothing(name: str) -> None:
    assert read(RESPELLINGS[name](FULL)) == read(FULL)


@pytest.mark.parametrize(
    ("heading", "folder", "task_id", "title"),
    [
        ("# TP-007 — Export `it`", "TP-007-x", "TP-007", "Export `it`"),
        ("# TP-007: Export", "x", "TP-007", "Export"),
        ("# Task TP-007 – Export", "TP-007", "TP-007", "Export"),
        ("# [TP-007] Export", "TP-007", "TP-007", "Export"),
        ("# **TP-007: Export**", "TP-007", "TP-007", "Export"),
        ("# **TP-007** — Export", "TP-007", "TP-007", "Export"),
        ("# 🚀 Task: TP-007 - Export", "TP-007", "TP-007", "Export"),
        ("# Task: TP-007 - --force flag", "TP-007", "TP-007", "--force flag"),
        ("# US-FB-001: Buttons", "US-FB-001_buttons", "US-FB-001", "Buttons"),
        ("# Task: test-001 - Smoke", "test-001-smoke", "test-001", "Smoke"),
        ("# Task: TP-012a - Split", "TP-012a-split", "TP-012a", "Split"),
        ("# Task: TP-1.2 - Part", "TP-1.2-part", "TP-1-2", "Part"),
        ("# Task: Export", "TP-007-x", "TP-007", "Export"),
        ("# Task runner cleanup", "TP-007-x", "TP-007", "Task runner cleanup"),
        ("# UTF-8 everywhere", "TP-007-x", "TP-007", "UTF-8 everywhere"),
        ("Only prose.", "TP-007-export-all", "TP-007", "export all"),
        ("---\nid: TP-008\nname: 'Fix: this'\n---", "x", "TP-008", "Fix: this"),
    ],
)
def test_id_and_title(heading: str, folder: str, task_id: str, title: str) -> None:
    task = read(heading + "\n", f"tasks/{folder}")
    assert (task.id, task.title) == (task_id, title)


@pytest.mark.parametrize("text", ["# Tidy up\n", f"# {'A' * 300}-1: Long\n", "\n"])
def test_a_prompt_needs_a_usable_id(text: str) -> None:
    with pytest.raises(UserError, match=r"tasks/tidy/PROMPT\.md:1: "):
        read(text, "tasks/tidy")


def test_the_heading_wins_over_the_folder_with_a_warning() -> None:
    prompt = read_prompt("# Task: TP-002 - Copy\n", "tasks/TP-001-copy")
    assert prompt.task.id == "TP-002"
    assert "TP-001" in prompt.warnings[0].message


@pytest.mark.parametrize(
    ("header", "size", "level"),
    [
        ("**Size:** XL\n**Review Level:** 3", "L", 3),
        ("- Size: small\n- Review level: 1 (plan)", "S", 1),
        ("**Area:** web **Size:** XS | **Review Level:** None", "S", 0),
        ("| Size | L |\n|---|---|\n| Review Level | 2 |", "L", 2),
        ("## Size\n\nS\n\n## Review Level\n\n2", "S", 2),
        ("## Review Level 1", "M", 1),
        ("## Mission\n\n- size: L is the button's default", "M", 0),
    ],
)
def test_size_and_review_level(header: str, size: str, level: int) -> None:
    task = read(f"# TP-007: X\n\n{header}\n")
    assert (task.size, task.review_level) == (size, level)


def test_a_review_level_that_is_no_level_is_named_and_ignored():
    prompt = read_prompt("# TP-007: X\n## Review Level: thorough\n", "t/TP-007")
    (warning,) = prompt.warnings
    assert '"thorough" is not 0, 1, 2, 3 or final' in str(warning) and prompt.task.review_level == 0


def test_unreadable_header_values_warn_with_their_lines() -> None:
    text = "# TP-007: X\n**Size:** huge\n**Agent:** whoever is free\n## Review Level: 7\n"
    prompt = read_prompt(text, "t/TP-007")
    assert sorted(warning.line or 0 for warning in prompt.warnings) == [2, 3, 4]
    assert (prompt.task.size, prompt.task.agent, prompt.task.review_level) == ("M", None, 3)


@pytest.mark.parametrize(
    ("body", "steps"),
    [
        ("### Step 1: A\n### Step 2A: B\n### Step 2B: C\n### Step 3: D", "1A 2B 4C 3D"),
        ("### Step 1: A\n### Step 1: B\n### Step 2: C", "1A 3B 2C"),
        ("### Step 1.5: A\n### Step 1: B", "2A 1B"),
        ("### Step 1: A\n#### Step 1.1: part\n### Step 2 — B\n### Step 3. C\n### Step 4 D", "1A 2B 3C 4D"),
        ("### Step 1: A\n## Notes\n### Step 1 findings", "1A"),
        ("### ✅ Step 01: A\n### **Step 2: B**\n### **Step 3:** C", "1A 2B 3C"),
        ("## Steps\n- [ ] **Step 1: A**\n  - detail\n- [ ] **Step 2: B**", "1A 2B"),
        ("## Steps\n1. A\n   1. detail\n2. [ ] B", "1A 2B"),
        ("## Steps\n### 1. A\n### 2. B\n## 3. Notes", "1A 2B"),
        ("## Phase 1: A\n## Phase 2: B", "1A 2B"),
    ],
)
def test_steps(body: str, steps: str) -> None:
    task = read(f"# TP-007: X\n\n{body}\n")
    assert " ".join(f"{step.number}{step.name}" for step in task.steps) == steps


def test_a_prompt_without_steps_is_one_step() -> None:
    text = "# TP-007: X\n- [ ] One\n```sh\na\n```\n## More\n```shell\nb\n```\n```py\nc\n```\n"
    (step,) = read(text + "## Completion Criteria\n- [ ] Two\n").steps
    assert (step.number, step.items, step.scripts) == (1, ("One",), ("a", "b"))


def test_a_fence_that_never_closes_hides_no_step() -> None:
    assert len(read("# TP-007: X\n### Step 1: A\n```\n### Step 2: B\n").steps) == 2


@pytest.mark.parametrize(
    ("section", "paths"),
    [
        ("> Used for ordering.\n\n- `a/b.py` (new) — calls `c/d.py`\n- ./src/", "a/b.py src/"),
        ("- `a.py`, `b.py` (new) and `c/*.py`\n1. d/e.py - why", "a.py b.py c/*.py d/e.py"),
        ("- New: `a.py`\n- **Modify:** b/c.py\n- (optional) `Makefile`", "a.py b/c.py Makefile"),
        ("- `a.py (if needed)`\n- [b.py](../../b.py)\n- **c/d.py**", "a.py b.py c/d.py"),
        ("- `a.py`\n\nOut of scope:\n\n- `b.py`\n\nAlso:\n- `c.py`", "a.py c.py"),
        ("Do not edit anything outside these:\n- `a.py`\n- `b.py` (do not modify)", "a.py"),
        ("### Code\n- `a.py`\n### Do not touch\n- `b.py`", "a.py"),
        ("| Change | File |\n|---|---|\n| add | `a/b.py` |", "a/b.py"),
        ("```\nsrc/a.py  # new\nsrc/__init__.py\n```", "src/a.py src/__init__.py"),
        ("- `src/`\n  - `a.py`\n- `b.py`\n  - `helper` changes", "src/ src/a.py b.py"),
        ("- `store/disk.go` + `_test.go`\n- `web\\app.ts:12`", "store/disk.go store/disk_test.go web/app.ts"),
        ("- `app/(shop)/[id]/page.tsx`\n- src/{a,b}.py", "app/(shop)/[id]/page.tsx src/{a,b}.py"),
        ("- None\n- Tests as needed, e.g. for read/write paths\n- N/A", ""),
        ("- `n/a`", ""),
    ],
)
def test_file_scope(section: str, paths: str) -> None:
    assert read(f"# TP-007: X\n## File Scope\n{section}").file_scope == tuple(paths.split())


@pytest.mark.parametrize(
    "text",
    [
        "# TP-007: X\n## Files to Modify\n- a/b.py\n- c.py",
        "# TP-007: X\n**File Scope:** `a/b.py`, `c.py`",
        "---\nfile_scope:\n  - a/b.py\n  - 'c.py'\n---\n# TP-007: X",
    ],
)
def test_file_scope_under_other_names(text: str) -> None:
    assert read(text).file_scope == ("a/b.py", "c.py")


def test_natural_order() -> None:
    ids = ["AB-2", "TP-9", "tp-10", "TP-10a", "TP-011", "US-FB-1"]
    assert sorted(ids[3:] + ids[:3], key=natural_key) == ids

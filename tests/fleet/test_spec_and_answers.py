"""A spec, its contracts and an answers file, as people save and type them."""

import json

import pytest
from support.fleet import SCHEMA

from taskplane.autopilot.fleet.answers_file import read_sheet
from taskplane.autopilot.fleet.spec_check import Ground, machine_faults
from taskplane.autopilot.fleet.spec_file import SpecFile
from taskplane.autopilot.folder import ProjectFolder
from taskplane.errors import UserError
from taskplane.journal.layout import present_repositories
from taskplane.settings.detection import detect_test_commands
from taskplane.settings.workspace import Workspace

SPEC = """\
# Spec

## Children

### `api`

- **Build:** `none`
- **Test:** `pytest tests/test_*.py -k "a and not b"`
- **Criteria:**
  1. Test: it greets
  2. **Empty names** are refused

### `web:packages/ui`

- **Depends on:** `api`
- **Test:** `make test`
- **Branch:** `feature/ui`
- **Criteria:**
  1. It shows the greeting

## Contracts

- `greeting`, in contracts/greeting.md

## Out of scope

- `api/v1/`

## Completion

staged
"""
NOTE = """\
# Contract: greeting

- **Producer:** `api`
- **Consumers:** `web:packages/ui`
- **Version:** 1

## Meaning

Never empty.
"""
FILES = {
    "spec.md": SPEC,
    "contracts/greeting.md": NOTE,
    "contracts/greeting.schema.json": json.dumps(SCHEMA),
    "contracts/greeting.example.json": '{"text": "Hi"}',
}


@pytest.fixture
def ground(project):
    return Ground(present_repositories(Workspace.find(project.root)), project.heads())


@pytest.fixture
def read(project, ground):
    def read(edit=lambda text: text):
        for name, text in FILES.items():
            project.own(name).parent.mkdir(parents=True, exist_ok=True)
            project.own(name).write_bytes(edit(text).encode())
        return SpecFile.read(ProjectFolder(Workspace.find(project.root), "add-a-greeting"), ground)

    return read


def test_a_spec_reads_the_same_however_it_is_saved_or_typed(read):
    clean = read()
    api, ui = clean.outline.children
    assert not clean.faults and api.test == 'pytest tests/test_*.py -k "a and not b"'
    assert api.criteria == ("Test: it greets", "**Empty names** are refused")
    assert (api.branch, ui.branch, ui.depends_on) == ("taskplane/add-a-greeting", "feature/ui", ("api",))
    edits = [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n").replace("Never empty.  ", "Never empty."),
        lambda text: text.replace(":** ", "**: ").replace("- ", "* "),
        lambda text: text.replace("- **", "- ").replace(":**", ":"),
        lambda text: text.replace("- **", "**").replace("  1.", "-").replace("- Test: it", "  - Test: it"),
        lambda text: text.replace("  1.", "\t1.").replace("  2.", "\t2.").replace(":** ", ":**\xa0"),
        lambda text: text.replace("`api`", "API").replace("`web:packages/ui`", "web:./packages\\ui/"),
        lambda text: text.replace("## Children", "## 2. CHILDREN:").replace("Out of scope", "Out-of-Scope"),
        lambda text: text.replace("**Criteria", "**Acceptance criteria").replace("staged", "`Staged`."),
        lambda text: text.replace("- `greeting`, in contracts/greeting.md", "- greeting"),
        lambda text: text.replace("# Spec\n", "# Spec\n\n## Children\n\n### are people too\n"),
    ]
    for edit in edits:
        edited = read(edit)
        assert (edited.faults, edited.outline) == ((), clean.outline), edit(SPEC)


def test_each_fault_of_a_spec_is_named(read):
    cases = [
        ("### `api`", "### `mobile`", "mobile is in none of the repositories: plans, api, web"),
        ("### `web:packages/ui`", "### web:ui", "(did you mean packages/ui?)"),
        ("### `web:packages/ui`", "### web:../api", "names a folder that web has not committed"),
        ("### `web:packages/ui`", "### api", "Several children are called api"),
        ("**Depends on:** `api`", "**Depends on:** apy", "which is no child (did you mean api?)"),
        ("**Depends on:**", "**Depends:**", 'line 15 has "Depends"'),
        ("**Build:** `none`", "**Depends on:** web:packages/ui", "in a circle: api, web:packages/ui"),
        ("**Build:** `none`", "**Test:** true", "line 8 repeats Test"),
        ("`make test`", "none", "web:packages/ui has no test command"),
        ("feature/ui", "my branch", "git does not allow it"),
        ("feature/ui", "orch/ui", "cannot start with orch/"),
        ("- `greeting`, in", "- `farewell`, in", "farewell does not exist"),
        ("- `greeting`, in", "Only", 'greeting.md is not listed under "Contracts"'),
        ("**Version:** 1", "**Version:** 1.2", "a whole number as its Version"),
        ("**Producer:** `api`", "**Producer:** web", "names web, which is no child"),
        ("Never empty.", "", "does not say what it means"),
        ('{"text": "Hi"}', "{}", "'text' is a required property"),
        ('{"text": "Hi"}', '{"text": "Hi",}', "greeting.example.json is not JSON"),
        ('"type": "string"', '"type": "words"', "is no JSON Schema"),
        ('"type": "string"', '"$ref": "text.schema.json"', "not among the contract's schemas"),
        ("staged", "merge", 'The completion is "merge"'),
    ]
    for old, new, fault in cases:
        assert fault in " ".join(read(lambda text, old=old, new=new: text.replace(old, new)).faults)


def test_what_would_spoil_the_handing_over_is_found_beforehand(project, read, ground):
    project.git("-C", "web", "branch", "feature")
    project.git("-C", "api", "branch", "taskplane/add-a-greeting")

    outline = read(lambda text: text.replace("staged", "draft-pr")).outline

    faults = " ".join(machine_faults(outline, ground))
    assert "cannot have the branch feature/ui: web has feature already" in faults
    assert "api has no remote to push to" in faults
    assert outline.child("api").branch == "taskplane/add-a-greeting-2"


def test_a_package_is_run_by_the_tool_whose_lock_file_is_at_the_top(project):
    project.write("web/pnpm-lock.yaml", "")
    project.write("web/packages/kit/package.json", '{"scripts": {"test": "vitest"}}')

    assert detect_test_commands(project.root / "web/packages/kit")[0] == {"test": "pnpm run test"}


def sheet(tmp_path, text):
    (file := tmp_path / "answers.yaml").write_bytes(text.encode())
    return read_sheet(file, ["api", "web"])


def test_answers_read_the_same_however_they_are_typed(tmp_path):
    clean = sheet(
        tmp_path, '{"repositories": ["api"], "outOfScope": ["v1"], "commands": {"api": {"test": "t"}}}'
    )
    typed = "\ufeffRepositories: API\r\nout of scope: v1\r\ngoal:\r\ncommands:\r\n  api:\r\n    Test: t\r\n"

    assert sheet(tmp_path, typed) == clean and clean.commands["api"].test == "t"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("goal: x\nbranchs:\n  api: x\n", "answers.yaml:2: there is no key branchs (did you mean branches?)"),
        ("repositories:\n  - api\n  - mobile\n", "answers.yaml:3: mobile is no repository"),
        (
            "commands:\n  api:\n    test: true\n",
            "answers.yaml:3: commands.api.test must be text; put it in quotes",
        ),
        ("commands:\n  api: make\n", "answers.yaml:2: commands.api must have `build:` or `test:` below it"),
        ("completion: merge\n", "answers.yaml:1: completion must be 'staged' or 'draft-pr'"),
        ("criteria: [a]\n", "answers.yaml:1: criteria must have a line for each child"),
        ("goal: " + "x" * 64_000, "more than 64,000 characters"),
    ],
    ids=range(7),
)
def test_a_fault_in_the_answers_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(UserError) as caught:
        sheet(tmp_path, text)

    assert message in str(caught.value)

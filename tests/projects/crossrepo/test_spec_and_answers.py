"""A spec, its contracts and an answers file, as people save and type them."""

import json

import pytest
from support import fixtures
from support.crossrepo_project import SCHEMA, contract

from taskplane.checks.contracts import answer_problem, contract_errors
from taskplane.core.answer_parsing import parse_answer
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer
from taskplane.core.crossrepo.spec import Child, Contract, CrossRepoSpec, path_in
from taskplane.core.events import OperatorAsked
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.answers_file import read_answers_file
from taskplane.projects.crossrepo.spec.spec_check import environment_errors
from taskplane.projects.crossrepo.spec.spec_file import SpecFile
from taskplane.projects.folder import ProjectFolder
from taskplane.settings.detection.commands import detect_build, detect_test_commands
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.worktrees.run_paths import present_repositories

project = fixtures.crossrepo

SPEC = """\
# Spec

## Children

### `api`

- **Build:** `none`
- **Test:** `make tests/test_*.py K="a and not b"`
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
def repos(project):
    return ProjectRepos(present_repositories(Workspace.find(project.root)), project.heads())


@pytest.fixture
def read(project, repos):
    def read(edit=lambda text: text):
        for name, text in FILES.items():
            project.own(name).parent.mkdir(parents=True, exist_ok=True)
            project.own(name).write_bytes(edit(text).encode())
        return SpecFile.read(ProjectFolder(Workspace.find(project.root), "add-a-greeting"), repos)

    return read


def test_a_spec_reads_the_same_however_it_is_saved_or_typed(read):
    clean = read()
    api, ui = clean.outline.children
    assert not clean.faults and api.test == 'make tests/test_*.py K="a and not b"'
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
        lambda text: text.replace("`make test`", "`make test` (it takes a minute).").replace(
            "ui`\n- **C", "ui`.\n- **C"
        ),
        lambda text: text.replace("`make test`", "make test.").replace("**Depends on:**", "Dependencies:"),
        lambda text: text.replace("- `api/v1/`", "`api/v1/`").replace(
            "Completion\n\nstaged", "Completion: Staged"
        ),
        lambda text: text.replace("the greeting\n", "the greeting\n\nThat is all.\n"),
        lambda text: text.replace("# Spec\n", "# Spec\n\n## Children\n\n### are people too\n"),
    ]
    for edit in edits:
        edited = read(edit)
        assert (edited.faults, edited.outline) == ((), clean.outline), edit(SPEC)


def test_each_fault_of_a_spec_is_named(read):
    cases = [
        ("### `api`", "### `mobile`", "mobile is in none of the repositories: plans, api, web"),
        ("### `web:packages/ui`", "### web:ui", "(did you mean packages/ui?)"),
        ("### `web:packages/ui`", "### web:../api", "names a folder that is not committed in web"),
        ("### `web:packages/ui`", "### api", "Several children are called api"),
        ("**Depends on:** `api`", "**Depends on:** apy", "which is not a child (did you mean api?)"),
        ("**Depends on:**", "**Depends:**", 'line 15 has "Depends"'),
        ("**Build:** `none`", "**Depends on:** web:packages/ui", "in a cycle: api, web:packages/ui"),
        ("**Build:** `none`", "**Test:** true", "line 8 repeats Test"),
        ("`make test`", "`make lint` && `make test`", "Test must stand whole between one pair of backticks"),
        ("`make test`", "make test\n- Note: needs docker", 'line 17 has "Note"'),
        ("`make test`", "make test\n  - needs docker", "Test must stand whole"),
        ("the greeting\n", "the greeting\n- Branche: x\n", 'has "Branche"'),
        ("`make test`", "none", "web:packages/ui has no test command"),
        ("feature/ui", "my branch", "git does not allow it"),
        ("feature/ui", "orch/ui", "cannot start with orch/"),
        ("- `greeting`, in", "- `farewell`, in", "farewell does not exist"),
        ("- `greeting`, in", "Only", "contracts/greeting.md belongs to no contract that is listed"),
        ("**Version:** 1", "**Version:** 1.2", "a whole number as its Version"),
        ("**Producer:** `api`", "**Producer:** web", "names web, which is not a child"),
        ("Never empty.", "", "does not say what it means"),
        ('{"text": "Hi"}', "{}", "'text' is a required property"),
        ('{"text": "Hi"}', '{"text": "Hi",}', "greeting.example.json is not JSON"),
        ('"type": "string"', '"type": "words"', "is not a JSON Schema"),
        ('"type": "string"', '"$ref": "text.schema.json"', "not among the contract's schemas"),
        ('"type": "string"', '"$ref": "#/required"', "greeting.schema.json cannot be applied"),
        ('"type": "string"', '"format": "date"', "'Hi' is not a 'date'"),
        ("Completion\n\nstaged", "Completion: merge", 'The completion is "merge"'),
        ("staged", "merge", 'The completion is "merge"'),
    ]
    for old, new, fault in cases:
        assert fault in " ".join(read(lambda text, old=old, new=new: text.replace(old, new)).faults)


def test_what_would_spoil_the_handing_over_is_found_beforehand(project, read, repos):
    project.git("-C", "web", "branch", "feature")
    project.git("-C", "api", "update-ref", "refs/remotes/origin/taskplane/add-a-greeting", "HEAD")

    outline = read(
        lambda text: text.replace("staged", "draft-pr").replace("make test`", "mkae test`")
    ).outline

    faults = " ".join(environment_errors(outline, repos))
    assert "cannot have the branch feature/ui: feature exists in web" in faults
    assert "starts with mkae, which is not on the PATH" in faults
    assert "no remote to push to in api" in faults
    assert outline.child("api").branch == "taskplane/add-a-greeting-2"


def test_a_contract_replaces_no_file_of_the_repositorys_own(project, read, repos):
    project.write("api/contracts/greeting.md", "Our terms of greeting\n")
    project.commit()
    repos.commits.update(project.heads())

    assert read().faults == ("The contract greeting would replace contracts/greeting.md in api: rename it.",)


def test_no_example_goes_unchecked_beside_a_schema():
    files = {"a.reply.schema.json": SCHEMA, "a.reply.example.bad.json": {}, "a.example.json": {}}

    misfit, stray = contract_errors(
        Contract(name="a", producer="x", consumers=["y"], meaning="M", files=files)
    )

    assert "a.reply.example.bad.json does not fit" in misfit and "a.example.json has no schema" in stray


def test_a_schema_may_refer_to_its_sibling_however_that_is_addressed():
    for own in ({"$ref": "./a.part.schema.json"}, {"$id": "urn:a/a.json", "$ref": "a.part.schema.json"}):
        files = {"a.schema.json": own, "a.part.schema.json": SCHEMA, "a.example.json": {}}

        (fault,) = contract_errors(
            Contract(name="a", producer="x", consumers=["y"], meaning="M", files=files)
        )

        assert "'text' is a required property" in fault


def test_a_contract_is_not_changed_for_nothing_or_without_end():
    contracts = (Contract(**contract()),)

    def fault(text, changes):
        change = {"name": "greeting", "summary": "S", "files": {"greeting.example.json": {"text": text}}}
        return answer_problem(
            CoordinatorAnswer(answer="A", reason="R", contract=change), contracts, {"greeting": changes}
        )

    assert fault("Hi", 2) is None and "changed 3 times" in fault("Hi", 3)
    assert fault("Hello", 0) == "it changed nothing in greeting"


def test_what_is_only_a_path_is_enforced():
    entries = [
        "package.json",
        "*.lock.",
        "`Makefile`",
        "api/v1/",
        "Logging",
        "Logging.",
        "The files in api/v1/",
    ]

    assert list(map(path_in, entries)) == ["package.json", "*.lock", "Makefile", "api/v1/", None, None, None]
    assert path_in("`web:legacy/` (frozen)") == "web/legacy/" and path_in("**auth**") is None
    outline = CrossRepoSpec(
        children=[Child(name="api"), Child(name="web")], out_of_scope=["api/v1/", "*.lock"]
    )
    assert [outline.off_limits(each) for each in outline.children] == [["api/v1/", "*.lock"], ["*.lock"]]


@pytest.mark.parametrize(
    ("wordy", "typed", "taken"),
    [
        ("answer", "yes", ("answer", "yes")),
        ("answer", "2", ("answer", "2")),
        ("answer", "accept", ("accept", "")),
        ("change", "Yes", ("accept", "")),
        ("change", "accept but rename it", ("change", "accept but rename it")),
    ],
)
def test_yes_accepts_a_round_and_answers_a_question(wordy, typed, taken):
    options = {"accept": "No", wordy: "Your words"}
    asked = OperatorAsked(key="k", id="P1", question="?", options=options, wordy=wordy, has_default=True)

    choice, _, text = typed.partition(" ")
    reply = parse_answer(asked, choice, text)

    assert (reply.choice, reply.text) == taken


def test_a_package_is_run_by_the_tool_whose_lock_file_is_at_the_top(project):
    project.write("web/pnpm-lock.yaml", "")
    project.write("web/packages/kit/package.json", '{"scripts": {"test": "vitest"}}')

    assert detect_test_commands(project.root / "web/packages/kit")[0] == {"test": "pnpm run test"}


def test_the_manifests_name_the_commands(project):
    project.write("api/kit/package.json", '{"packageManager": "yarn@4.1.0", "scripts": {"build": "tsc"}}')
    project.write("api/kit/Makefile", "lint:\n\ttrue\n")
    project.write("api/lib/tests/unit/test_it.py", "")

    assert detect_build(project.root / "api/kit") == ["yarn run build"]
    assert detect_test_commands(project.root / "api/lib")[0] == {"pytest": "python3 -m pytest"}


@pytest.mark.parametrize(
    ("manifest", "build", "test"),
    [("Cargo.toml", "cargo build", "cargo test"), ("go.mod", "go build ./...", "go test ./...")],
)
def test_a_compiled_language_has_its_own_commands(tmp_path, manifest, build, test):
    (tmp_path / manifest).touch()

    assert detect_build(tmp_path) == [build] and list(detect_test_commands(tmp_path)[0].values()) == [test]


def sheet(tmp_path, text):
    (file := tmp_path / "answers.yaml").write_bytes(text.encode())
    return read_answers_file(file, ["api", "web"])


def test_answers_read_the_same_however_they_are_typed(tmp_path):
    clean = sheet(
        tmp_path, '{"repositories": ["api"], "outOfScope": ["v1"], "commands": {"api": {"test": "t"}}}'
    )
    typed = "\ufeffRepositories: API\r\nout of scope: v1\r\ngoal:\r\ncommands:\r\n  api:\r\n    Test: t\r\n"

    assert sheet(tmp_path, typed) == clean and clean.commands["api"].test == "t"
    loose = "repositories: api, web\norder: {web: none}\ncompletion: Draft PR\noutOfScope: |\n  - a\n  - b\n"
    strict = "repositories: [api, web]\norder: {web: []}\ncompletion: draft-pr\noutOfScope: [a, b]\n"
    assert sheet(tmp_path, loose) == sheet(tmp_path, strict)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("goal: x\nbranchs:\n  api: x\n", "answers.yaml:2: there is no key branchs (did you mean branches?)"),
        ("repositories:\n  - api\n  - mobile\n", "answers.yaml:3: mobile is not a repository"),
        (
            "commands:\n  api:\n    test: true\n",
            "answers.yaml:3: commands.api.test must be text; put it in quotes",
        ),
        ("commands:\n  api: make\n", "answers.yaml:2: commands.api must have `build:` or `test:` below it"),
        ("completion: merge\n", "answers.yaml:1: completion must be 'staged' or 'draft-pr'"),
        ("criteria: [a]\n", "answers.yaml:1: criteria must have a line for each child"),
        ("criteria:\n  api: a\n  API: b\n", "API is given twice"),
        ("goal: " + "x" * 64_000, "more than 64,000 characters"),
    ],
    ids=range(8),
)
def test_a_fault_in_the_answers_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(UserError) as caught:
        sheet(tmp_path, text)

    assert message in str(caught.value)


def test_a_pattern_that_takes_exponential_time_is_an_error_of_the_contract(monkeypatch):
    monkeypatch.setattr("taskplane.checks.schemas._TIMEOUT_SECONDS", 2)
    files = {"a.schema.json": {"items": {"pattern": "^(a+)+$"}}, "a.example.json": ["a" * 60 + "b"]}

    (error,) = contract_errors(Contract(name="a", producer="x", consumers=["y"], meaning="M", files=files))

    assert "simplify the patterns" in error

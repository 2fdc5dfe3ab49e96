"""Specs, contracts, plans and answers files."""

import posixpath
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.strategies import damaged, phrases, saved, seeded, soup

from taskplane.git.repository import Repository
from taskplane.projects.crossrepo.markdown_fields import unquoted
from taskplane.projects.crossrepo.repositories import ProjectRepos
from taskplane.projects.crossrepo.spec.answers_file import read_answers_file
from taskplane.projects.crossrepo.spec.spec_file import SpecFile
from taskplane.projects.folder import ProjectFolder, find_project
from taskplane.projects.plans.citations import Sources
from taskplane.projects.plans.plan_file import PlanFile
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.parse.markdown import code_span
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

SPEC = """\
# Spec

## Children

### `api`

- **Test:** `make test`
- **Criteria:**
  1. {0}

### `api:kit`

- **Depends on:** `api`
- **Test:** `make kit`
- **Branch:** `feature/kit`
- **Criteria:**
  1. It greets

## Contracts

- `greeting`

## Out of scope

- `api/v1/`

## Completion

draft-pr
"""
NOTE = "- **Producer:** `api`\n- **Consumers:** `api:kit`\n- **Version:** 2\n\n## Meaning\n\nText.\n"
PLAN = "# Plan\n\n**Status:** No consensus\n**Risk tier:** high\n\n## Task folders\n\n- `tasks/AP-1-a`: {0}\n"
ANSWERS = (
    "repositories: api, web\nout of scope:\n  - v1\ncommands:\n  api:\n    test: make test\nreview: ask\n"
)


@pytest.fixture(scope="module")
def repos(tmp_path_factory):
    root = tmp_path_factory.mktemp("api")
    (root / "kit").mkdir()
    (root / "kit/app.py").write_text("line\n" * 20)
    (root / "link").symlink_to(root.parent)
    git = [
        "git",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgSign=false",
    ]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
    return ProjectRepos({"api": Repository(root)}, {"api": Repository(root).commit("HEAD")})


@pytest.fixture
def read_spec(tmp_path, repos):
    folder = ProjectFolder(Workspace(tmp_path), "greet")
    folder.write("contracts/greeting.example.json", "{}")

    def read(spec, note):
        (folder.path / "spec.md").write_bytes(spec)
        (folder.path / "contracts/greeting.md").write_bytes(note)
        return SpecFile.read(folder, repos)

    return read


@seeded(30)
@given(phrases, st.data())
def test_a_spec_and_its_contract_read_the_same_however_they_are_saved(read_spec, criterion, data):
    spec = SPEC.format(criterion)
    clean = read_spec(spec.encode(), NOTE.encode())

    other = read_spec(data.draw(saved(spec)), data.draw(saved(NOTE)))

    assert clean.outline.children[0].criteria == (criterion,)
    assert (other.faults, other.outline) == ((), clean.outline)


@seeded(60)
@given(damaged(SPEC.format("a")) | st.just(SPEC), damaged(NOTE) | st.just(NOTE))
def test_a_damaged_spec_has_faults_or_can_be_run(read_spec, spec, note):
    read = read_spec(spec.encode(), note.encode())

    assert read.faults or all(
        child.name in ("api", "api:kit") and child.test and child.criteria for child in read.outline.children
    )


@pytest.mark.parametrize("folder", ["link", "..", "../kit", "/tmp", "kit/../..", "kit/app.py", ".git"])
def test_a_child_is_only_ever_a_committed_folder(read_spec, folder):
    faults = read_spec(SPEC.replace("api:kit", f"api:{folder}").encode(), NOTE.encode()).faults

    assert "names a folder that is not committed in api" in faults[0]


@seeded()
@given(soup("make", "&&", "$(a)").map(lambda text: " ".join(text.split())).filter(bool))
def test_a_command_reads_back_from_its_code_span(command):
    assert unquoted(code_span(command)) == command


@seeded(50)
@given(phrases, st.data())
def test_a_plan_reads_the_same_however_it_is_saved(read_back, phrase, data):
    plan = PlanFile.read(read_back(data.draw(saved(PLAN.format(phrase)))))

    assert (plan.status, plan.risk, plan.folders) == ("no consensus", "HIGH", ("tasks/AP-1-a",))


@seeded()
@given(damaged(PLAN))
def test_any_plan_names_only_folders_that_it_holds(text):
    assert all(folder and "\n" not in folder for folder in PlanFile.read(text).folders)


@seeded(50)
@given(st.integers(1, 40), st.sampled_from(["See `kit/app.py:{}`.", "(app.py#L{})", "api/kit/app.py:1-{},"]))
def test_a_citation_is_false_exactly_past_the_end_of_its_file(repos, line, form):
    sources, text = Sources(repos.repositories, repos.commits), form.format(line)

    assert sources.cites(text, frozenset()) == (line <= 20) != any(sources.false_citations(text, frozenset()))


@seeded()
@given(soup("../", "-x", "add it", most=8), st.none() | soup("../", "-x", most=8))
def test_any_idea_or_name_is_refused_or_gets_a_plain_folder(tmp_path, idea, name):
    with suppress(UserError):
        folder, _ = find_project(Workspace(tmp_path), idea, name)

        assert posixpath.basename(folder.path.resolve()) == folder.slug
        assert folder.slug[0].isalnum() and folder.slug.replace("-", "").isalnum() and folder.slug.isascii()


def sheet(folder, content):
    (file := folder / "answers.yaml").write_bytes(content)
    return read_answers_file(file, ["api", "web"])


@seeded(40)
@given(
    saved(
        ANSWERS,
        {
            "trailing blanks": lambda text: text.replace("\n", " \t\n"),
            "no-break spaces": lambda text: text.replace(" ", "\xa0"),
            "tabs": lambda text: text.replace(": ", ":\t"),
            "capitals": lambda text: text.replace("api", "API").replace("re", "RE").replace("ask", "Ask"),
        },
    )
)
def test_answers_read_the_same_however_they_are_saved(tmp_path, content):
    assert sheet(tmp_path, content) == sheet(tmp_path, ANSWERS.encode())


@seeded()
@given(damaged(ANSWERS))
def test_damaged_answers_are_refused_with_their_name_or_keep_to_the_repositories(tmp_path, text):
    try:
        read = sheet(tmp_path, text.encode())
    except UserError as error:
        assert "answers.yaml" in str(error)
    else:
        assert {name.partition(":")[0] for name in (*read.repositories, *read.named)} <= {"api", "web"}

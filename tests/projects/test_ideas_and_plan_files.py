"""What code reads from ideas, plans and a project's files."""

import pytest
from support import fixtures

from taskplane.git.repository import Repository
from taskplane.projects.folder import IDEA, ProjectFolder
from taskplane.projects.plans.citations import Sources
from taskplane.projects.plans.plan_file import PlanFile
from taskplane.settings.detection.commands import detect_build_and_lint
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.parse.markdown import demote_headings

project = fixtures.autopilot


def test_an_idea_finds_its_own_folder_and_no_other(tmp_path):
    def folder(idea):
        found = ProjectFolder.of_idea(Workspace(tmp_path), idea)
        found.write(IDEA, found.read(IDEA) or idea)
        return found.slug

    long = "Let the people who use our application export "
    ideas = [f"{long} CSV", f"{long} PDF", "C++ port", "C# port", "결제 모듈", "로그인", "../../etc"]
    slugs = [folder(idea) for idea in ideas]

    assert len(set(slugs)) == len(ideas) and all(len(slug) <= 40 and "/" not in slug for slug in slugs)
    assert [folder(f" {idea.upper()}.") for idea in ideas] == [folder(slug) for slug in slugs] == slugs


@pytest.mark.parametrize(
    ("text", "status", "risk"),
    [
        ("# Plan\n\nDo it.", "approved", "MEDIUM"),
        ("- **Status:** pending approval\n- **Risk:** HIGH", "pending approval", "HIGH"),
        ("---\nstatus: 'Approved'\nrisk: low\n---\nDo it.", "approved", "LOW"),
        ("**Status**: ✅ Ready.\r\nRisk tier: High, as it migrates", "ready", "HIGH"),
        ("# Plan\n\n## Status\n\nRejected", "rejected", "MEDIUM"),
        ("# Plan\n\n## Health\n\n- Status: 200 when it is up", "approved", "MEDIUM"),
        ("```\nstatus: 500\n```", "approved", "MEDIUM"),
    ],
)
def test_a_plan_states_its_status_at_its_head(text, status, risk):
    plan = PlanFile.read(text)
    assert (plan.status, plan.risk) == (status, risk)


def test_only_the_last_list_of_folders_counts():
    text = (
        "## Task folders\n- `not/this`\n\n## Task Folders:\n\nWords.\n\n* [x] `a b/TP-1` (first)\n2. c/TP-2\n"
    )
    assert PlanFile.read(text).folders == ("a b/TP-1", "c/TP-2")


@pytest.mark.parametrize(
    ("text", "cited", "false"),
    [
        ("See src/app.py:3.", True, []),
        ("See `app.py:2-3` and (README.md#L2)", True, []),
        ("See src/app.py:2-4", False, ["src/app.py:2-4: the file ends at line 3"]),
        ("See gone.py:1", False, ["gone.py:1: there is no such file"]),
        ("See src/gone.py", False, ["src/gone.py: there is no such file, and no task has it in its scope"]),
        ("Add src/new.py and lib/other.py", True, []),
        (
            "Use os.path and/or https://example.com/a.py:80, localhost:8080, me@example.md:22 at 10:30",
            False,
            [],
        ),
    ],
)
def test_citations_are_held_against_the_commit(project, text, cited, false):
    project.write("src/app.py", "1\n2\n3")
    project.commit()
    project.write("gone.py", "Uncommitted\n")
    sources, planned = (
        Sources({".": Repository(project.root)}, {".": "HEAD"}),
        frozenset(["src/new.py", "lib/**"]),
    )

    assert (sources.cites(text, planned), list(sources.false_citations(text, planned))) == (cited, false)


def test_an_agents_headings_stay_below_those_of_the_document():
    assert (
        demote_headings("# Title\n\n## Part\n\n```sh\n# code\n```\n### Detail")
        == "### Part\n\n```sh\n# code\n```\n#### Detail"
    )


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"Makefile": "lint test:\n", "ruff.toml": ""}, ["make lint"]),
        (
            {"package.json": '{"scripts": {"lint": "x", "build": "y"}}', "yarn.lock": ""},
            ["yarn run build", "yarn run lint"],
        ),
        ({"pyproject.toml": "[tool.ruff.lint]\n"}, ["ruff check ."]),
        ({"package.json": "{"}, []),
    ],
)
def test_build_and_lint_commands_are_detected(tmp_path, files, commands):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert detect_build_and_lint(tmp_path) == commands

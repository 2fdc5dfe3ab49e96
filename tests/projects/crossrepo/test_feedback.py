"""A finished cross-repository run takes feedback."""

import pytest
from support import fixtures, gh
from support.autopilot_project import SLUG
from support.crossrepo_project import DRAFTS, child

project = fixtures.crossrepo


@pytest.fixture(autouse=True)
def _finished(project):
    project.has_children(child("api", branch="greet"), child("web", branch="welcome"), contracts=[])
    project.has_remotes()
    project.hands_off(**DRAFTS)
    project.works("AP-001", "echo More > more.txt; tick; summarize 'It has more.'")


def pushed(project, *arguments):
    return project.git("-C", project.scratch / "api", *arguments, "greet")


def test_guidance_revises_a_child_which_is_tested_again_and_pushed(project):
    project.run("autopilot", SLUG, "--guidance", "api=Say more")

    assert "Say more" in project.prompt("AP-001", 2)
    assert sorted(project.calls()) == sorted(project.calls("tester")) == ["AP-001", "AP-001", "AP-002"]
    assert pushed(project, "log", "-2", "--format=%s").splitlines() == [
        "Revise: Greet in api",
        "Greet in api",
    ]
    assert "more.txt" in pushed(project, "ls-tree", "--name-only") and len(gh.requests(project.control)) == 2


def test_an_edit_of_a_childs_criteria_revises_it(project):
    spec = project.own("spec.md")
    spec.write_text(spec.read_text().replace("api greets", "api greets twice"))

    project.run("autopilot", SLUG)

    assert "api greets twice" in project.prompt("AP-001", 2) and project.calls().count("AP-002") == 1
    assert "more.txt" in pushed(project, "ls-tree", "--name-only")


def test_an_edit_whose_revision_fails_is_not_shown_as_met_and_is_tried_again(project):
    spec = project.own("spec.md")
    spec.write_text(spec.read_text().replace("api greets", "api greets twice"))
    project.works("AP-001", "exit 1")

    project.run("autopilot", SLUG, code=1)
    assert "may not meet the criteria" in gh.requests(project.control)[0]["body"]

    project.works("AP-001", "echo More > more.txt; tick")
    project.run("autopilot", SLUG)
    assert "more.txt" in pushed(project, "ls-tree", "--name-only")
    assert "may not meet" not in gh.requests(project.control)[0]["body"]


def test_a_comment_on_a_childs_draft_revises_it(project):
    gh.review(project.control, 0, reviews=[gh.comment(1, "Say more", state="CHANGES_REQUESTED")])

    project.run("orch-revise", "--from-pr")
    project.run("orch-wait")

    assert "more.txt" in pushed(project, "ls-tree", "--name-only")
    assert "orch-revise AP-001" in project.run("orch-retry", "AP-001", code=2)


def test_a_child_can_be_rejected_and_redone_and_a_task_added(project):
    project.run("orch-reject", "AP-001", "Too short")
    project.run("orch-wait", code=1)
    project.task("TP-9", "echo Added > added.txt; tick", repo="api")

    project.run("orch-retry", "AP-001")
    project.run("orch-add", "TP-9")
    project.run("orch-wait")

    assert {"greeting.txt", "more.txt", "added.txt"} <= {*pushed(project, "ls-tree", "--name-only").split()}

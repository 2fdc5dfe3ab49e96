"""What a run in a workspace stages, pushes and opens pull requests for."""

import json

import pytest
from support import fixtures, gh
from support.autopilot_project import APPROVE, SLUG, verdict
from support.crossrepo_project import APP, DRAFTS, REVIEWS, UI, child, contract
from support.turns import CRASH

pytestmark = pytest.mark.quick
project = fixtures.simulated_crossrepo

BRANCHES = {"api": "greet", UI: "greet-ui", APP: "greet-app"}


def has_a_stack(project):
    """AP-001 to AP-003. The app needs the package beside it."""
    children = (child(name, [UI] if name == APP else [], branch=branch) for name, branch in BRANCHES.items())
    project.has_children(*children, contracts=[contract(consumers=[APP])])


def drafts(project):
    return {each["headRefName"]: each for each in gh.requests(project.control)}


def test_a_failure_is_summed_up_and_a_resume_adds_to_what_was_delivered(project):
    has_a_stack(project)
    project.configure(failure={"maxRetries": 0})
    project.script("AP-002", verdict("REVISE", "It forgets the name"), "tester")
    project.script("AP-002", {"cause": "The name is never read", "approach": "Read it"}, "supervisor")

    project.hands_off(code=1)

    assert [project.row(name)[0] for name in BRANCHES] == ["staged", "failed", "blocked"]
    failure = project.summary().partition("## Failures")[2]
    assert "It forgets the name" in failure and f"It blocked `{APP}`" in failure
    assert f"taskplane autopilot {SLUG} --guidance '{UI}=WHAT TO DO'" in failure
    retries, first = int(project.row(UI)[3]), project.git("-C", "api", "rev-parse", "greet")
    assert "greet-ui" not in project.branches()

    project.write(f"{REVIEWS['api']}/greeting.txt", "Mine")
    project.script("AP-002", APPROVE, "tester")
    project.hands_off("--guidance", f"{UI}=Read the name")

    assert [project.row(name)[0] for name in BRANCHES] == ["staged"] * 3
    assert int(project.row(UI)[3]) == retries + 1 and "## Failures" not in project.summary()
    assert project.git("-C", "api", "rev-parse", "greet") == first
    assert (project.root / REVIEWS["api"] / "greeting.txt").read_text() == "Mine"
    assert "You have edited its review worktree" in project.summary()


def test_a_failed_push_stops_no_other_draft_and_is_tried_again_for_nothing(project):
    has_a_stack(project)
    project.has_remotes()
    hook = project.hook("web", "pre-push", "if grep -q greet-ui; then echo Not today >&2; exit 1; fi")
    config = project.root / ".pi/taskplane-config.json"
    extensions = {"extensions": {"second-look": {"role": "security-auditor"}}}
    config.write_text(json.dumps(json.loads(config.read_text()) | extensions))

    said = project.autopilot(*project.answers(**DRAFTS), code=1)

    assert "NOT_DELIVERED" in said and "Not today" in said and "Not today" in project.summary()
    assert {name: each["baseRefName"] for name, each in drafts(project).items()} == {
        "greet": "main",
        "greet-app": "main",
    }
    paid = project.asked(), project.calls(), project.calls("tester")
    assert "security-auditor/post-run" in paid[0] and "second-look, at post-run" in project.summary()

    hook.unlink()
    edited = (each | {"body": f"Mine.\n\n{each['body']}"} for each in drafts(project).values())
    gh.store(project.control, list(edited))
    project.run("autopilot", SLUG)

    found = drafts(project)
    assert len(gh.requests(project.control)) == 3 and all(each["isDraft"] for each in found.values())
    assert found["greet-app"]["baseRefName"] == "greet-ui" and found["greet"]["body"].startswith("Mine.")
    for one in found.values():
        assert [other["url"] in one["body"] for other in found.values()] == [
            other != one for other in found.values()
        ]
        assert one["url"] in project.summary() and str(project.scratch) not in one["body"]
    assert (project.asked(), project.calls(), project.calls("tester")) == paid
    assert project.git("-C", project.scratch / "web", "branch", "--list", "orch/*", "greet*").split() == [
        "greet-app",
        "greet-ui",
    ]
    project.assert_tidy()


def test_a_draft_that_was_closed_is_not_opened_again(project):
    project.has_children(child("api", branch="greet"), child("web", branch="welcome"))
    project.has_remotes()
    project.git("-C", "web", "remote", "set-url", "origin", project.scratch / "nowhere")
    project.hands_off(**DRAFTS, code=1)
    gh.store(project.control, [drafts(project)["greet"] | {"state": "CLOSED"}])
    project.git("-C", "web", "remote", "set-url", "origin", project.scratch / "web")
    project.run("clean", SLUG, "--branches")

    project.run("autopilot", SLUG)

    assert [each["state"] for each in gh.requests(project.control)] == ["CLOSED", "OPEN"]
    assert "Its pull request is closed or merged" in project.summary()


def test_work_that_qa_rejects_is_not_pushed(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    project.has_remotes()
    project.configure(failure={"maxRetries": 0})
    project.says("verifier", "verify", verdict("REVISE", "It lacks a farewell"))

    project.autopilot(*project.answers(**DRAFTS), "--max-qa-cycles", "1", code=1)

    assert "greet" in project.branches() and not drafts(project)
    assert "greet" not in project.git("-C", "api", "ls-remote", "origin")
    assert "Nothing was pushed" in project.summary() and "It lacks a farewell" in project.summary()


def test_work_that_validation_rejects_is_not_pushed_when_its_rework_fails(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    project.has_remotes()
    project.configure(failure={"maxRetries": 0})
    project.says("reviewer", "validate", verdict("REJECT"))
    project.script("AP-002", CRASH)

    said = project.autopilot(*project.answers(**DRAFTS), "--skip-qa", code=1)

    assert "PHASE3_BLOCKED" in said and "greet" not in project.git("-C", "api", "ls-remote", "origin")


def test_a_branch_that_only_the_remote_has_is_never_pushed_to(project):
    project.has_children(child("api", branch="develop"), contracts=[])
    project.has_remotes()
    project.git("-C", project.scratch / "api", "branch", "develop", "main")
    before = project.git("-C", "api", "ls-remote", "origin")

    said = project.hands_off(code=1, **DRAFTS)

    assert "origin has a branch develop, and this run did not make it" in said
    assert project.git("-C", "api", "ls-remote", "origin") == before and not drafts(project)

    project.own("spec.md").write_text(project.own("spec.md").read_text().replace("develop", "greet"))
    project.autopilot()
    assert list(drafts(project)) == ["greet"]

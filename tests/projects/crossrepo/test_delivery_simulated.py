"""What a run in a workspace stages, pushes and opens pull requests for."""

import json

import pytest
from support import fixtures, gh
from support.fleet import APP, DRAFTS, REVIEWS, UI, child, contract
from support.studio import APPROVE, SLUG, verdict
from support.turns import CRASH

pytestmark = pytest.mark.quick
fleet = fixtures.simulated_fleet

BRANCHES = {"api": "greet", UI: "greet-ui", APP: "greet-app"}


def has_a_stack(fleet):
    """AP-001 to AP-003. The app needs the package beside it."""
    children = (child(name, [UI] if name == APP else [], branch=branch) for name, branch in BRANCHES.items())
    fleet.has_children(*children, contracts=[contract(consumers=[APP])])


def drafts(fleet):
    return {each["headRefName"]: each for each in gh.requests(fleet.control)}


def test_a_failure_is_summed_up_and_a_resume_adds_to_what_was_delivered(fleet):
    has_a_stack(fleet)
    fleet.configure(failure={"maxRetries": 0})
    fleet.script("AP-002", verdict("REVISE", "It forgets the name"), "tester")
    fleet.script("AP-002", {"cause": "The name is never read", "approach": "Read it"}, "supervisor")

    fleet.hands_off(code=1)

    assert [fleet.row(name)[0] for name in BRANCHES] == ["staged", "failed", "blocked"]
    failure = fleet.summary().partition("## Failures")[2]
    assert "It forgets the name" in failure and f"It blocked `{APP}`" in failure
    assert f"taskplane autopilot {SLUG} --guidance '{UI}=WHAT TO DO'" in failure
    retries, first = int(fleet.row(UI)[3]), fleet.git("-C", "api", "rev-parse", "greet")
    assert "greet-ui" not in fleet.branches()

    fleet.write(f"{REVIEWS['api']}/greeting.txt", "Mine")
    fleet.script("AP-002", APPROVE, "tester")
    fleet.hands_off("--guidance", f"{UI}=Read the name")

    assert [fleet.row(name)[0] for name in BRANCHES] == ["staged"] * 3
    assert int(fleet.row(UI)[3]) == retries + 1 and "## Failures" not in fleet.summary()
    assert fleet.git("-C", "api", "rev-parse", "greet") == first
    assert (fleet.root / REVIEWS["api"] / "greeting.txt").read_text() == "Mine"
    assert "You have edited its review worktree" in fleet.summary()


def test_a_failed_push_stops_no_other_draft_and_is_tried_again_for_nothing(fleet):
    has_a_stack(fleet)
    fleet.has_remotes()
    hook = fleet.hook("web", "pre-push", "if grep -q greet-ui; then echo Not today >&2; exit 1; fi")
    config = fleet.root / ".pi/taskplane-config.json"
    extensions = {"extensions": {"second-look": {"role": "security-auditor"}}}
    config.write_text(json.dumps(json.loads(config.read_text()) | extensions))

    said = fleet.autopilot(*fleet.answers(**DRAFTS), code=1)

    assert "NOT_DELIVERED" in said and "Not today" in said and "Not today" in fleet.summary()
    assert {name: each["baseRefName"] for name, each in drafts(fleet).items()} == {
        "greet": "main",
        "greet-app": "main",
    }
    paid = fleet.asked(), fleet.calls(), fleet.calls("tester")
    assert "security-auditor/post-run" in paid[0] and "second-look, at post-run" in fleet.summary()

    hook.unlink()
    edited = (each | {"body": f"Mine.\n\n{each['body']}"} for each in drafts(fleet).values())
    gh.store(fleet.control, list(edited))
    fleet.run("autopilot", SLUG)

    found = drafts(fleet)
    assert len(gh.requests(fleet.control)) == 3 and all(each["isDraft"] for each in found.values())
    assert found["greet-app"]["baseRefName"] == "greet-ui" and found["greet"]["body"].startswith("Mine.")
    for one in found.values():
        assert [other["url"] in one["body"] for other in found.values()] == [
            other != one for other in found.values()
        ]
        assert one["url"] in fleet.summary() and str(fleet.scratch) not in one["body"]
    assert (fleet.asked(), fleet.calls(), fleet.calls("tester")) == paid
    assert fleet.git("-C", fleet.scratch / "web", "branch", "--list", "orch/*", "greet*").split() == [
        "greet-app",
        "greet-ui",
    ]
    fleet.assert_tidy()


def test_a_draft_that_was_closed_is_not_opened_again(fleet):
    fleet.has_children(child("api", branch="greet"), child("web", branch="welcome"))
    fleet.has_remotes()
    fleet.git("-C", "web", "remote", "set-url", "origin", fleet.scratch / "nowhere")
    fleet.hands_off(**DRAFTS, code=1)
    gh.store(fleet.control, [drafts(fleet)["greet"] | {"state": "CLOSED"}])
    fleet.git("-C", "web", "remote", "set-url", "origin", fleet.scratch / "web")
    fleet.run("clean", SLUG, "--branches")

    fleet.run("autopilot", SLUG)

    assert [each["state"] for each in gh.requests(fleet.control)] == ["CLOSED", "OPEN"]
    assert "Its draft is closed or merged" in fleet.summary()


def test_work_that_qa_rejects_is_not_pushed(fleet):
    fleet.has_children(child("api", branch="greet"), contracts=[])
    fleet.has_remotes()
    fleet.configure(failure={"maxRetries": 0})
    fleet.says("verifier", "verify", verdict("REVISE", "It lacks a farewell"))

    fleet.autopilot(*fleet.answers(**DRAFTS), "--max-qa-cycles", "1", code=1)

    assert "greet" in fleet.branches() and not drafts(fleet)
    assert "greet" not in fleet.git("-C", "api", "ls-remote", "origin")
    assert "Nothing was pushed" in fleet.summary() and "It lacks a farewell" in fleet.summary()


def test_work_that_validation_rejects_is_not_pushed_when_its_rework_fails(fleet):
    fleet.has_children(child("api", branch="greet"), contracts=[])
    fleet.has_remotes()
    fleet.configure(failure={"maxRetries": 0})
    fleet.says("reviewer", "validate", verdict("REJECT"))
    fleet.script("AP-002", CRASH)

    said = fleet.autopilot(*fleet.answers(**DRAFTS), "--skip-qa", code=1)

    assert "PHASE3_BLOCKED" in said and "greet" not in fleet.git("-C", "api", "ls-remote", "origin")


def test_a_branch_that_only_the_remote_has_is_never_pushed_to(fleet):
    fleet.has_children(child("api", branch="develop"), contracts=[])
    fleet.has_remotes()
    fleet.git("-C", fleet.scratch / "api", "branch", "develop", "main")
    before = fleet.git("-C", "api", "ls-remote", "origin")

    said = fleet.hands_off(code=1, **DRAFTS)

    assert "origin has a branch develop, and this run did not make it" in said
    assert fleet.git("-C", "api", "ls-remote", "origin") == before and not drafts(fleet)

    fleet.own("spec.md").write_text(fleet.own("spec.md").read_text().replace("develop", "greet"))
    fleet.autopilot()
    assert list(drafts(fleet)) == ["greet"]

import json
import shutil

from support import gh
from support.fleet import about, asking, child, child_plan, contract
from support.project import eventually
from support.studio import APPROVE, SLUG, verdict

UI, APP = "web:packages/ui", "web:packages/app"
BRANCHES = {"api": "greet", UI: "greet-ui", APP: "greet-app"}
DRAFTS = {"completion": "draft-pr"}
REVIEWS = {
    "api": f"api/.worktrees/review-{SLUG}-api",
    UI: f"web/.worktrees/review-{SLUG}-web-packages-ui",
    APP: f"web/.worktrees/review-{SLUG}-web-packages-app",
}


def has_a_stack(project):
    """AP-001 to AP-003. The app needs the package beside it."""
    children = (child(name, [UI] * (name == APP), branch=branch) for name, branch in BRANCHES.items())
    project.has_children(*children, contracts=[contract(consumers=[APP])])


def has_remotes(project):
    gh.install(project)
    for repo in ("api", "web"):
        project.git("clone", "-q", "--bare", repo, project.scratch / repo)
        project.git("-C", repo, "remote", "add", "origin", project.scratch / repo)


def staged(project, name):
    return project.git("-C", REVIEWS[name], "diff", "--cached", "--name-only").split()


def row(project, name):
    (found,) = (each for each in summary(project).splitlines() if each.startswith(f"| `{name}`"))
    return [cell.strip() for cell in found.split("|")[2:-1]]


def summary(project):
    return project.own("summary.md").read_text()


def drafts(project):
    return {each["headRefName"]: each for each in gh.requests(project.control)}


def test_each_package_is_staged_with_its_fixes_and_clean_loses_nothing(project):
    packages = child(UI, branch="greet-ui"), child(APP, [UI], branch="greet-app")
    project.has_children(*packages, contracts=[])
    for name in (UI, APP):
        project.says("planner", about("draft", name), child_plan(name, contractTests={}))
    project.works("AP-001", f'if [ "$CALL" = 1 ]; then {asking("Which tone?")}; else implement; fi')
    project.says("coordinator", about("settle", UI), {"answer": "A warm one.", "reason": "It is a greeting."})
    project.says("verifier", "verify", verdict("REVISE", "It lacks a farewell"), APPROVE)
    fix = "echo Bye | tee packages/ui/farewell.txt > loose.txt"
    project.script("AP-003", f"{fix}; echo 'cat ../../loose.txt' >> packages/app/contract_test.sh; tick")
    before = project.checkout()

    said = project.autopilot(*project.answers(), "--skip-validation")

    assert project.checkout() == before
    assert staged(project, UI) == [f"packages/ui/{each}" for each in ("farewell.txt", "greeting.txt")]
    assert staged(project, APP) == ["packages/app/contract_test.sh", "packages/app/greeting.txt"]
    assert project.git("-C", REVIEWS[APP], "rev-parse", "HEAD") == (
        tip := project.git("-C", "web", "rev-parse", "greet-ui")
    )
    assert row(project, UI) == ["staged", "`greet-ui`", "+2 -0 in 2 files", "0", "APPROVE", "passes"]
    assert row(project, APP)[-1] == "**fails**"
    assert "- `web/loose.txt`" in summary(project) and "web/loose.txt" in said
    assert "A warm one." in summary(project) and "It is a greeting." in summary(project)

    project.write(f"{REVIEWS[APP]}/notes.txt", "Mine")
    project.git("-C", REVIEWS[APP], "switch", "-q", "greet-app")
    project.git("-C", REVIEWS[APP], "commit", "-qm", "Mine", "--allow-empty")
    assert "did you mean" in project.run("clean", SLUG[:-1], code=2)
    assert "greet-ui in web" in project.run("clean", SLUG, "--branches", "--dry-run")
    assert (project.root / REVIEWS[UI]).exists()

    assert f"Kept, as you have edited it: {REVIEWS[APP]}" in project.run("clean")
    assert {"greet-ui", "greet-app"} <= {*(branches := project.branches())}
    assert [name for name, path in REVIEWS.items() if (project.root / path).exists()] == [APP]
    assert "Kept, as it is checked out" in project.run("clean", SLUG, "--branches", "--dry-run")
    project.git("-C", REVIEWS[APP], "switch", "-q", "--detach")
    assert "Kept, as it has commits of yours: greet-app in web" in project.run("clean", SLUG, "--branches")
    assert project.branches() == [each for each in branches if each != "greet-ui"]
    assert project.git("-C", "web", "for-each-ref", f"--points-at={tip}", "refs/taskplane")


def test_a_failure_is_summed_up_and_a_resume_adds_to_what_was_handed_over(project):
    has_a_stack(project)
    project.configure(failure={"maxRetries": 0})
    project.script("AP-002", 'verdict REVISE "It forgets the name"', "tester")
    project.script("AP-002", 'advise "The name is never read" "Read it"', "supervisor")

    project.hands_off(code=1)

    assert [row(project, name)[0] for name in BRANCHES] == ["staged", "failed", "blocked"]
    failure = summary(project).partition("## Failures")[2]
    assert "It forgets the name" in failure and f"It blocked `{APP}`" in failure
    assert f"taskplane autopilot {SLUG} --guidance '{UI}=WHAT TO DO'" in failure
    retries, first = int(row(project, UI)[3]), project.git("-C", "api", "rev-parse", "greet")
    assert "greet-ui" not in project.branches()

    project.write(f"{REVIEWS['api']}/greeting.txt", "Mine")
    project.works("AP-002", "implement")
    project.hands_off("--guidance", f"{UI}=Read the name")

    assert [row(project, name)[0] for name in BRANCHES] == ["staged"] * 3
    assert int(row(project, UI)[3]) == retries + 1 and "## Failures" not in summary(project)
    assert project.git("-C", "api", "rev-parse", "greet") == first
    assert (project.root / REVIEWS["api"] / "greeting.txt").read_text() == "Mine"
    assert "You have edited its review worktree" in summary(project)


def test_a_failed_push_stops_no_other_draft_and_is_tried_again_for_nothing(project):
    has_a_stack(project)
    has_remotes(project)
    hook = project.hook("web", "pre-push", "if grep -q greet-ui; then echo Not today >&2; exit 1; fi")
    config = project.root / ".pi/taskplane-config.json"
    extensions = {"extensions": {"second-look": {"role": "security-auditor"}}}
    config.write_text(json.dumps(json.loads(config.read_text()) | extensions))

    said = project.autopilot(*project.answers(**DRAFTS), code=1)

    assert "NOT_DELIVERED" in said and "Not today" in said and "Not today" in summary(project)
    assert {name: each["baseRefName"] for name, each in drafts(project).items()} == {
        "greet": "main",
        "greet-app": "main",
    }
    paid = project.asked(), project.calls(), project.calls("tester")
    assert "security-auditor/post-run" in paid[0] and "second-look, at post-run" in summary(project)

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
        assert one["url"] in summary(project) and str(project.scratch) not in one["body"]
    assert (project.asked(), project.calls(), project.calls("tester")) == paid
    assert project.git("-C", project.scratch / "web", "branch", "--list", "orch/*", "greet*").split() == [
        "greet-app",
        "greet-ui",
    ]
    project.assert_tidy()


def test_a_draft_that_was_closed_is_not_opened_again(project):
    project.has_children(child("api", branch="greet"), child("web", branch="welcome"))
    has_remotes(project)
    project.git("-C", "web", "remote", "set-url", "origin", project.scratch / "nowhere")
    project.hands_off(**DRAFTS, code=1)
    gh.store(project.control, [drafts(project)["greet"] | {"state": "CLOSED"}])
    project.git("-C", "web", "remote", "set-url", "origin", project.scratch / "web")
    project.run("clean", SLUG, "--branches")

    project.run("autopilot", SLUG)

    assert [each["state"] for each in gh.requests(project.control)] == ["CLOSED", "OPEN"]
    assert "Its draft is closed or merged" in summary(project)


def test_work_that_qa_rejects_is_not_pushed(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    has_remotes(project)
    project.configure(failure={"maxRetries": 0})
    project.says("verifier", "verify", verdict("REVISE", "It lacks a farewell"))

    project.autopilot(*project.answers(**DRAFTS), "--max-qa-cycles", "1", code=1)

    assert "greet" in project.branches() and not drafts(project)
    assert "greet" not in project.git("-C", "api", "ls-remote", "origin")
    assert "Nothing was pushed" in summary(project) and "It lacks a farewell" in summary(project)


def test_work_that_validation_rejects_is_not_pushed_when_its_rework_fails(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    has_remotes(project)
    project.configure(failure={"maxRetries": 0})
    project.says("reviewer", "validate", verdict("REJECT"))
    project.script("AP-002", "exit 1")

    said = project.autopilot(*project.answers(**DRAFTS), "--skip-qa", code=1)

    assert "PHASE3_BLOCKED" in said and "greet" not in project.git("-C", "api", "ls-remote", "origin")


def test_a_branch_that_only_the_remote_has_is_never_pushed_to(project):
    project.has_children(child("api", branch="develop"), contracts=[])
    has_remotes(project)
    project.git("-C", project.scratch / "api", "branch", "develop", "main")
    before = project.git("-C", "api", "ls-remote", "origin")

    said = project.hands_off(code=1, **DRAFTS)

    assert "origin has a branch develop, and this run did not make it" in said
    assert project.git("-C", "api", "ls-remote", "origin") == before and not drafts(project)

    project.own("spec.md").write_text(project.own("spec.md").read_text().replace("develop", "greet"))
    project.autopilot()
    assert list(drafts(project)) == ["greet"]


def killed_while(project, program, word, **answers):
    """Just after that program has run with `word` among its arguments, for the first time."""
    once = f'mkdir "$CONTROL/holding-{program}" 2>/dev/null && sleep 600'
    real = gh.COMMAND if program == "gh" else f'"{shutil.which(program)}" "$@"'
    project.program(program, f'case "$*" in {word}) {real}; code=$?; {once}; exit $code;; esac; exec {real}')
    project.hands_off("--detach", **answers)
    eventually((project.control / f"holding-{program}").exists)
    project.power_cut()


def test_a_kill_opens_no_second_draft(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    has_remotes(project)
    killed_while(project, "gh", "*create*", **DRAFTS)
    assert "is not finished" in project.run("clean", SLUG, "--branches", code=2)

    project.hands_off(**DRAFTS)

    (request,) = gh.requests(project.control)
    assert request["url"] in summary(project)
    assert project.git("-C", "api", "rev-list", "--count", "main..greet") == "1"


def test_a_review_worktree_that_a_kill_left_half_made_is_made_anew(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    killed_while(project, "git", "*review-*checkout*")
    project.write(f"{REVIEWS['api']}/notes.txt", "Mine")

    project.hands_off()

    assert staged(project, "api") == ["greeting.txt"]
    (kept,) = project.root.glob("api/.worktrees/*/notes.txt")
    assert kept.parent.name in summary(project)

import shutil

import pytest
from support import fixtures, gh
from support.autopilot_project import APPROVE, SLUG, verdict
from support.crossrepo_project import APP, DRAFTS, REVIEWS, UI, about, asking, child, child_plan
from support.project import eventually

project = fixtures.crossrepo


def staged(project, name):
    return project.git("-C", REVIEWS[name], "diff", "--cached", "--name-only").split()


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
    assert project.row(UI) == ["staged", "`greet-ui`", "+2 -0 in 2 files", "0", "APPROVE", "passes"]
    assert project.row(APP)[-1] == "**fails**"
    assert "- `web/loose.txt`" in project.summary() and "web/loose.txt" in said
    assert "A warm one." in project.summary() and "It is a greeting." in project.summary()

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


def killed_while(project, program, word, **answers):
    """Just after that program has run with `word` among its arguments, for the first time."""
    once = f'mkdir "$CONTROL/holding-{program}" 2>/dev/null && sleep 600'
    real = gh.COMMAND if program == "gh" else f'"{shutil.which(program)}" "$@"'
    project.program(program, f'case "$*" in {word}) {real}; code=$?; {once}; exit $code;; esac; exec {real}')
    project.hands_off("--detach", **answers)
    eventually((project.control / f"holding-{program}").exists)
    project.power_cut()


@pytest.mark.real_exec
def test_a_kill_opens_no_second_draft(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    project.has_remotes()
    killed_while(project, "gh", "*create*", **DRAFTS)
    assert "is not finished" in project.run("clean", SLUG, "--branches", code=2)

    project.hands_off(**DRAFTS)

    (request,) = gh.requests(project.control)
    assert request["url"] in project.summary()
    assert project.git("-C", "api", "rev-list", "--count", "main..greet") == "1"


@pytest.mark.real_exec
def test_a_review_worktree_that_a_kill_left_half_made_is_made_anew(project):
    project.has_children(child("api", branch="greet"), contracts=[])
    killed_while(project, "git", "*review-*checkout*")
    project.write(f"{REVIEWS['api']}/notes.txt", "Mine")

    project.hands_off()

    assert staged(project, "api") == ["greeting.txt"]
    (kept,) = project.root.glob("api/.worktrees/*/notes.txt")
    assert kept.parent.name in project.summary()

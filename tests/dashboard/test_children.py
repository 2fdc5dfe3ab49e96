"""A project in a workspace, in real Chromium."""

import pytest
from playwright.sync_api import expect
from support.autopilot_project import SLUG
from support.crossrepo_project import CrossRepoProject, about, asking

pytestmark = pytest.mark.parametrize("project", [CrossRepoProject], indirect=True)
HOSTILE = "<img src=x onerror=alert(1)> [link](https://example.com)"


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).click()


def test_the_morning_shows_each_child_what_was_decided_and_what_to_review(project, page):
    project.prepare()
    project.works("AP-002", f'if [ "$CALL" = 1 ]; then {asking("Which word?")}; else implement; fi')
    change = {
        "name": "greeting",
        "summary": "It is Howdy.",
        "files": {"greeting.example.json": {"text": "Howdy"}},
    }
    settlement = {"answer": HOSTILE, "reason": "It is friendlier.", "contract": change}
    project.says("coordinator", about("settle", "web"), settlement)

    project.autopilot(*project.answers(branches={"web": "feature/hello"}, review="ask"), code=3)
    expect(page.get_by_role("form").locator("pre")).to_contain_text("on feature/hello")
    page.get_by_role("button", name="Accept").click()

    expect(region(page, "Needs you")).to_contain_text("To review")
    web = region(page, "Children").get_by_role("row", name="feature/hello")
    expect(web).to_contain_text(f"Staged in {project.standing()['children'][1]['worktree']}")
    expect(region(page, "Children")).to_contain_text(f"taskplane clean {SLUG} --branches")
    expect(region(page, "Assumptions")).to_contain_text(
        f"{HOSTILE}web asked: Which word?Why: It is friendlier."
    )
    expect(region(page, "Contract changes")).to_contain_text("greeting, to version 2: It is Howdy.")
    assert "integrate" not in page.locator("body").inner_text()
    assert not page.locator("main img, main a[href^=http]").count()
    follow(web, "AP-002")
    follow(page, "Reviews")
    expect(region(page, "Reviews")).to_contain_text("Acceptance test✓passed make test in web")
    follow(page, "Overview")
    follow(region(page, "Needs you"), "summary")
    expect(region(page, "summary.md")).to_contain_text("feature/hello")
    assert not page.locator("main img, main a[href^=http]").count()
    follow(page, "contracts")
    expect(region(page, "contracts")).to_contain_text("Version: 2")
    expect(region(page, "contracts").locator("pre").first).to_contain_text('"text": "Howdy"')
    project.run("clean", SLUG, "--branches")
    expect(region(page, "Needs you")).to_contain_text("Nothing is left to do")

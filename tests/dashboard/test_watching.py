"""What the dashboard shows of a live batch, in real Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.browser import Dashboard, go, node, region
from support.project import steps
from support.workspace import Workspace, segments

STREAM = "**Agent:** stream"
HOSTILE = "<img src=x onerror=alert(1)></script><script>alert(2)</script> &amp; [bold]"
PARTS = ("Status", "Prompt", "Transcript", "Reviews", "Diff", "Checks", "Events")
VIEWS = ("Overview", "Timeline", "Costs", "Audit trail", "Batches")


def test_a_batch_appears_by_itself_and_is_followed_to_its_end(project, page):
    expect(page.get_by_role("heading", name="No batch has run here yet")).to_be_visible()
    check = 'test ! -e out/TP-2 || until [ -e "$CONTROL/release-check" ]; do sleep 0.05; done'
    project.configure(budget={"batchUsd": 50}, merge={"verify": [check]})
    busy = 'tick_one; tool Bash command "pytest -q"; request 420000; hold; work; tick; COST=1.5'
    project.task("TP-1", busy, header=STREAM, steps=steps("Read", "Write"))
    project.task("TP-2", "work; tick; COST=0.25", header=STREAM)
    project.task("TP-3", "work; tick; COST=1", header=STREAM, after=["TP-1"])
    project.start("TP-1")

    expect(region(page, "Lanes")).to_contain_text(
        re.compile(r"Write · context 42% · worker \(stream\), \d+ s.*: Bash pytest -q\s*1/2 items")
    )
    expect(region(page, "Merge queue")).to_contain_text(re.compile("TP-2.*checking"))
    expect(region(page, "Progress")).to_contain_text("Going well")
    expect(region(page, "Time")).to_contain_text("left")
    expect(region(page, "Cost")).to_contain_text("of $50.00")
    expect(region(page, "Needs you")).to_contain_text("Nothing")
    expect(node(page, "TP-1")).to_contain_text("running")
    expect(node(page, "TP-3")).to_have_accessible_name(
        "TP-3 Job: pending, waits for TP-1 to finish, on the critical path, after TP-1"
    )
    expect(page.locator(".graph path.critical")).to_have_count(1)

    project.release("TP-1", "check")
    expect(region(page, "Progress")).to_contain_text(re.compile("Completed.*3 of 3 landed"))
    expect(region(page, "Needs you")).to_contain_text("taskplane orch-integrate")
    go(page, "Costs")
    expect(region(page, "By role")).to_contain_text(re.compile(r"Worker.*\$2\.75"))
    expect(region(page, "By task").locator("td:last-child")).to_have_text(["$1.50", "$1.00", "$0.25"])
    go(page, "Timeline")
    expect(page.locator(".names strong")).to_have_text(["Lane 1", "Lane 2", "Queue"])
    expect(page.locator(".span.worker")).to_have_count(3)
    expect(go(page, "Audit trail")).to_contain_text("TP-3 landed")


def test_a_task_s_page_follows_its_work_and_keeps_it_after_the_lane_is_gone(project, page):
    project.configure(merge={"verify": ["echo the suite has $((6 * 7)) tests"]})
    does = 'say "I begin."; work; hold; tick_one; echo later > out/later; hold again; tick'
    project.task("TP-1", does, header=f"{STREAM}\n\n## Review Level: 2", steps=steps("Read", "Write"))
    project.script("TP-1", 'verdict APPROVE "Name it better"', role="reviewer")
    project.start("TP-1")
    node(page, "TP-1").click()

    expect(page.get_by_role("img", name="to do")).to_have_count(2)
    project.release("TP-1")
    expect(page.get_by_role("img", name="done")).to_have_count(1)
    expect(go(page, "Diff")).to_contain_text("+later")
    assert project.git("-C", project.state()["lanes"][0]["worktreePath"], "diff", "--cached") == ""

    project.release("again")
    project.run("orch-wait")
    project.run("orch-integrate")
    page.reload()
    expect(page.locator("summary .id")).to_have_text(["out/TP-1", "out/later"])
    expect(go(page, "Status").get_by_role("img", name="done")).to_have_count(2)
    expect(go(page, "Prompt")).to_contain_text("Step 2: Write")
    expect(go(page, "Transcript")).to_contain_text("I begin.")
    expect(go(page, "Reviews")).to_contain_text(re.compile("approve.*Name it better"))
    expect(go(page, "Checks")).to_contain_text("the suite has 42 tests")
    expect(go(page, "Events")).to_contain_text("TP-1 landed")


def test_text_from_tasks_and_agents_stays_text_in_every_view(project, page):
    (project.control / "hostile").write_text(HOSTILE)
    (project.control / "verdict").write_text(
        json.dumps({"verdict": "APPROVE", "findings": [{"text": HOSTILE}]})
    )
    project.configure(merge={"verify": ['cat "$CONTROL/hostile"']})
    links = "[a](javascript:alert(3)) ![b](http://127.0.0.1:1/b.png)"
    does = 'cat "$CONTROL/hostile" | tee "<img src=x>"; tick'
    project.task("TP-1", does, header=f"{links}\n\n## Review Level: 2")
    project.script("TP-1", 'cp "$CONTROL/verdict" "$TASKPLANE_RESULT"', role="reviewer")
    prompt = project.root / "taskplane-tasks/TP-1-job/PROMPT.md"
    prompt.write_text(prompt.read_text().replace("- Job", f"- {HOSTILE}"))
    project.finish()
    foreign = page.locator("body :is(script, img:not(.brand img), a:not([href^='#'])[href])")

    expect(node(page, "TP-1")).to_contain_text(HOSTILE)
    for view in (*VIEWS, "Overview"):
        go(page, view)
        expect(foreign).to_have_count(0)
    node(page, "TP-1").click()
    for part in PARTS[:-1]:
        go(page, part)
        expect(region(page, part)).to_contain_text("<script>alert(2)</script>")
        expect(foreign).to_have_count(0)


def test_a_past_batch_can_be_read_and_not_changed(project, page):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "exit 1")
    project.finish(code=1)
    first = project.state()["batchId"]
    project.script("TP-1", "work; tick")
    project.run("orch", "all")
    expect(node(page, "TP-1")).to_contain_text("landed")

    expect(go(page, "Batches").locator(".badge")).to_contain_text(["completed", "failed"])
    page.get_by_role("link", name=first, exact=True).click()
    expect(node(page, "TP-1")).to_contain_text("failed")
    expect(region(page, "What did not land")).to_contain_text("status 1")
    node(page, "TP-1").click()
    expect(region(page, "Task")).to_contain_text("status 1")
    expect(page.locator(".page").get_by_role("button")).to_have_count(0)
    page.get_by_role("link", name="Go to the latest").click()
    expect(node(page, "TP-1")).to_contain_text("landed")


def test_unverified_work_is_marked_and_a_deleted_branch_is_not_offered(project, page):
    project.configure(merge={"verify": []})
    project.task("TP-1")
    project.finish()
    expect(region(page, "Progress")).to_contain_text("unverified")
    expect(region(page, "Needs you")).to_contain_text("To integrate")

    project.git("merge", "-q", "--no-edit", project.state()["orchBranch"])
    project.run("clean")

    expect(region(page, "Needs you")).to_contain_text("Nothing is left to do")
    assert "orch-integrate" not in project.run("orch-status")
    node(page, "TP-1").click()
    expect(region(page, "Task")).to_contain_text(re.compile(r"Verified\s*no"))


def test_a_pause_is_no_lane_s_idle_time(project, page):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "[ $CALL != 1 ] || exit 1; work; tick")
    project.finish(code=1)
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")
    go(page, "Timeline")
    expect(page.locator(".names strong").last).to_have_text("Paused")
    expect(region(page, "Where the time went")).not_to_contain_text("Paused")


def test_hidden_tabs_leave_the_browser_s_connections_free(project, page, dashboard):
    project.task("TP-1")
    project.finish()
    for _ in range(8):
        tab = page.context.new_page()
        tab.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")
        tab.goto(dashboard.url)
        expect(node(tab, "TP-1")).to_contain_text("landed")


@pytest.mark.real_exec
def test_the_page_says_when_it_is_cut_off_and_catches_up_by_itself(project, page, dashboard):
    project.task("TP-1", "hold; work; tick")
    project.start("TP-1")
    expect(node(page, "TP-1")).to_contain_text("running")
    page.route("**/api/**", lambda route: route.abort())
    page.evaluate("window.stop()")
    expect(page.get_by_role("alert")).to_contain_text("may be out of date")
    expect(page.get_by_role("button", name="Pause")).to_be_disabled()

    project.release("TP-1")
    project.run("orch-wait")
    page.unroute("**/api/**")
    expect(node(page, "TP-1")).to_contain_text("landed")
    expect(page.get_by_role("alert")).to_have_count(0)

    dashboard.close()
    Dashboard(project.root, project.env, ["--port", str(dashboard.address.port), "--no-open"])
    expect(page.get_by_role("alert")).to_contain_text("This link is no longer valid")


def test_keyboard_themes_and_a_phone(project, page):
    project.task("TP-1", header="x" * 300)
    project.task("TP-2", after=["TP-1"])
    project.finish()

    node(page, "TP-1").focus()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1).first).to_contain_text("TP-2")
    page.keyboard.press("1")
    expect(page.locator(".node")).to_have_count(2)
    page.keyboard.type("/tp-1")
    expect(page.locator(".node")).to_have_count(1)

    body, dark = page.locator("body"), "rgb(16, 19, 24)"
    expect(body).not_to_have_css("background-color", dark)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    page.get_by_role("button", name="Theme").click()
    page.reload()
    expect(body).not_to_have_css("background-color", dark)

    page.set_viewport_size({"width": 360, "height": 740})
    for name in (*VIEWS, "Overview", *PARTS):
        if name == PARTS[0]:
            node(page, "TP-1").click()
        go(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name


def test_a_thousand_tasks_can_be_searched_and_filtered(project, page):
    project.task("TP-1", "hold")
    for n in range(2, 1001):
        project.task(f"TP-{n}", after=[f"TP-{n // 2}"])
    project.start("TP-1")

    expect(page.locator(".node")).to_have_count(1000)
    page.get_by_label("Show", exact=True).select_option("running")
    expect(page.locator(".node")).to_have_count(1)
    page.get_by_label("Show", exact=True).select_option("")
    page.get_by_label("Find a task").fill("TP-999")
    node(page, "TP-999").click()
    expect(region(page, "Task")).to_contain_text(re.compile(r"After\s*TP-499"))


@pytest.mark.parametrize("project", [Workspace], indirect=True)
def test_a_workspace_s_task_shows_its_change_in_each_repository(project, page):
    does = "work; tick_one; [ $CALL = 1 ] || hold"
    project.task("TP-1", does, steps=segments("api", "web"))
    project.start("TP-1")
    expect(node(page, "TP-1")).to_contain_text("api → web")
    node(page, "TP-1").click()
    files = ["api/out/TP-1", "web/out/TP-1"]
    expect(go(page, "Diff").locator("summary .id")).to_have_text(files)

    project.release("TP-1")
    project.run("orch-wait")
    page.reload()
    expect(page.locator("summary .id")).to_have_text(files)
    expect(go(page, "Status").get_by_role("img", name="done")).to_have_count(2)

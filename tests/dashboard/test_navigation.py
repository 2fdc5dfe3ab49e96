"""Links, Back and several batches, and fitting the screen, in real Chromium."""

from playwright.sync_api import expect
from support.browser import go, node, region

# Whether a line of the graph has a point inside a task.
LINE_CROSSES_A_TASK = """(graph) => [...graph.querySelectorAll("path")].some((path) =>
    [...Array(50).keys()].map((n) => path.getPointAtLength(path.getTotalLength() * n / 50)).some(({ x, y }) =>
        [...graph.querySelectorAll(".node")].some((n) =>
            x > n.offsetLeft + 1 && x < n.offsetLeft + n.offsetWidth - 1
            && y > n.offsetTop && y < n.offsetTop + n.offsetHeight)))"""


def test_a_link_keeps_to_its_batch_and_that_shows_its_own_files(project, page):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "exit 1")
    project.task("TP-2", after=["TP-1"])
    project.finish(code=1)
    node(page, "TP-2").click()
    link = page.url
    batches = go(page, "Batches")

    project.script("TP-1", "hold; work; tick")
    project.start("TP-1")
    expect(batches.locator(".badge")).to_contain_text(["executing", "failed"])
    project.release("TP-1")
    project.run("orch-wait")
    project.run("orch-integrate")
    expect(batches.locator(".badge")).to_contain_text(["integrated", "failed"])

    page.goto(link)
    expect(region(page, "Task")).to_contain_text("blocked")
    expect(region(page, "Status")).to_contain_text("This batch has no STATUS.md for it.")


def test_long_ids_are_whole_and_back_returns_to_the_search_and_the_place(project, page):
    project.task("TP-1")
    project.finish()
    project.run("orch-integrate")
    project.task("BILLING-001", "hold")
    for number in range(2, 100):
        project.task(f"BILLING-{number:03}", after=["BILLING-001"])
    project.start("BILLING-001")
    expect(page.locator(".node")).to_have_count(99)
    assert node(page, "BILLING-099").locator(".id").bounding_box()["height"] < 20  # It takes one line.
    assert node(page, "BILLING-099").evaluate("(node) => node.scrollWidth <= node.clientWidth")

    page.get_by_label("Find a task").fill("9")
    node(page, "BILLING-099").scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    node(page, "BILLING-099").click()
    expect(region(page, "Task")).to_contain_text("Waits forBILLING-001 to land")
    page.go_back()

    expect(page.get_by_label("Find a task")).to_have_value("9")
    assert page.evaluate("scrollY") == place > 0
    go(page, "Batches").get_by_role("row").last.get_by_role("link").click()
    expect(node(page, "TP-1")).to_be_visible()
    expect(page.get_by_label("Find a task")).to_have_value("")


def test_on_a_phone_no_line_passes_behind_a_task(project, page):
    page.set_viewport_size({"width": 360, "height": 740})
    for id, after in {"TP-1": [], "TP-2": [], "TP-3": ["TP-2"], "TP-4": ["TP-1", "TP-3"]}.items():
        project.task(id, "hold", after=after)
    project.start()

    expect(page.locator(".graph path")).to_have_count(3)
    assert not page.locator(".graph").evaluate(LINE_CROSSES_A_TASK)

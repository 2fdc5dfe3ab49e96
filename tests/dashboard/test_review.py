"""Reviewing a task in real Chromium: its diff, its reviews, its checks and its logs."""

import json
import re

from playwright.sync_api import expect
from support.browser import confirm, go, node, press, region

KEY = "sk-ant-api03-" + "a1B2" * 12


def open_tab(page, id, tab):
    node(page, id).click()
    page.get_by_role("navigation").get_by_role("link", name=tab, exact=True).click()
    return region(page, tab)


def file(page, name):
    found = page.locator(".file", has=page.locator("summary .id").get_by_text(name, exact=True))
    found.locator("summary").scroll_into_view_if_needed()
    return found


def test_every_kind_of_change_is_visible_whatever_its_size(project, page):
    lines = "".join(f"line {n}\n" for n in range(30))
    files = {
        "old name": lines,
        "gone": "bye\n",
        "run.sh": "true\n",
        "dos.txt": "a\nb\n",
        "settings": f"\x1b[1m{KEY}\n",
    }
    for name, text in files.items():
        project.write(name, text)
    project.write(".gitattributes", "marked.txt -diff\nschema.py linguist-generated\n")
    does = r"""
        seq 4500 | sed 's/.*/def f&(): return "&"/' > big.py; seq 60000 > uv.lock; seq 900000 > huge.txt
        git mv 'old name' moved; mkdir 'old name'; git mv moved 'old name/new'; echo other > 'old name/a'
        echo more >> 'old name/new'; rm gone; chmod +x run.sh
        printf 'a\r\nb\r\n' > dos.txt; printf 'x\0y' > image.png; echo text > marked.txt; echo 1 > schema.py
        echo more >> settings; echo ++ > 'q"é'; echo odd > "$(printf 'z\377')"; tick
    """
    project.task("TP-1", does)
    project.finish()
    open_tab(page, "TP-1", "Diff")

    expect(file(page, "big.py").locator(".diff-line")).to_have_count(4500)
    expect(file(page, "big.py").locator(".syntax-keyword").first).to_have_text("def")
    expect(file(page, "huge.txt")).to_contain_text("+900000")
    press(file(page, "huge.txt"), "Show more lines")
    expect(file(page, "huge.txt").locator(".diff-line")).to_have_count(10_000)
    for name, text in {
        "old name/new": r"renamed from old name.*\+more",
        "gone": "deleted.*−bye",
        "run.sh": "now executable",
        "dos.txt": "from LF to CRLF",
        "image.png": "binary file",
        "marked.txt": r"\+text",
        "settings": r"\[redacted\].*\+more",
        'q"é': r"\+\+\+",
        "z\ufffd": r"\+odd",
    }.items():
        expect(file(page, name)).to_contain_text(re.compile(text))
    for name in ("schema.py", "uv.lock"):
        expect(file(page, name)).to_contain_text("generated")
        expect(file(page, name).locator(".diff-line")).to_have_count(0)
    file(page, "uv.lock").locator("summary").click()
    expect(file(page, "uv.lock").locator(".diff-line").first).to_be_visible()


def test_comments_on_lines_outlive_a_reload_and_go_as_one_revision(project, page):
    project.write("app.py", "x = 1\ny = 2\n")
    does = "printf 'x = 1\\nz = 3\\n' > app.py; [ $CALL = 1 ] || echo 'w = 4' >> app.py; tick"
    project.task("TP-1", f"{does}; summarize 'It renames **y**.'")
    project.finish()
    diff = open_tab(page, "TP-1", "Diff")
    expect(page.get_by_role("article", name="Summary").locator("strong")).to_have_text("y")

    for line, text in (("removed line 2", "Keep this"), ("line 2", "Why <three>?"), ("line 1", "Never mind")):
        press(diff, f"Comment on {line}")
        page.keyboard.type(text)
    page.reload()
    press(diff, "Revise")
    press(page.get_by_role("dialog").get_by_role("listitem").filter(has_text="Never mind"), "Delete")
    confirm(page, "Send 2 comments")

    project.run("orch-wait")
    (request,) = project.events("revision_requested")
    assert "app.py, removed line 2\n> y = 2\nKeep this\n\napp.py:2\n> z = 3\nWhy <three>?" in request["text"]
    assert "Why <three>?" in project.prompt("TP-1", 2) and "Never mind" not in request["text"]
    expect(diff).to_contain_text("w = 4")
    expect(diff.locator("textarea")).to_have_count(0)


def test_a_long_check_log_opens_at_its_failure_and_can_be_had_whole(project, page):
    project.write("key", f"\x1b[32m{KEY}\x1b[0m\n")
    noise = "seq 100000; cat key; echo 'FAILED tests/test_a.py::test_sum'; seq 100000"
    project.configure(
        merge={"verify": [f"[ ! -e out/TP-1 ] || {{ {noise}; exit 1; }}"]}, failure={"maxRetries": 0}
    )
    project.task("TP-1", "echo first words; head -c 600000 /dev/zero | tr '\\0' x; work; tick")
    project.finish(code=1)
    checks = open_tab(page, "TP-1", "Checks")

    checks.locator(".log").scroll_into_view_if_needed()
    expect(checks.locator("mark")).to_have_text("FAILED tests/test_a.py::test_sum")
    expect(checks.locator("mark")).to_be_in_viewport()
    expect(checks).to_contain_text("failed in 1 rerun too")
    assert KEY not in checks.inner_text()
    press(checks, "Load all")
    expect(checks.locator(".log strong", has_text="Rerun 1")).to_have_count(1)

    transcript = go(page, "Transcript")
    expect(transcript.locator(".log")).to_contain_text("x" * 100)
    with page.expect_download() as download:
        press(transcript, "Download")
    assert "first words" in download.value.path().read_text()


def test_an_innocent_task_is_told_who_was_at_fault(project, page):
    wait = 'until [ -e "$CONTROL/release-check" ]; do sleep 0.05; done'
    project.configure(
        merge={"verify": [f"[ ! -e out/TP-1 ] || {wait}; [ ! -e out/TP-2 ]"]}, failure={"maxRetries": 0}
    )
    project.task("TP-1")
    for id in ("TP-2", "TP-3"):
        project.task(id, "hold; work; tick")
    project.start("TP-2", "TP-3")
    expect(region(page, "Merge queue")).to_contain_text("Checking TP-1")
    for id in ("TP-2", "TP-3"):
        project.release(id)
        project.await_status(id, "merging")
    project.release("check")
    project.run("orch-wait", code=1)

    rounds = open_tab(page, "TP-3", "Checks").locator(".round summary")
    expect(rounds).to_contain_text(
        [re.compile("passed.*alone.*Rerun"), re.compile("TP-2 was at fault.*with TP-2")]
    )
    rounds.get_by_role("link", name="TP-2").click()
    expect(go(page, "Checks").locator(".round summary")).to_contain_text(
        [re.compile("this task was at fault.*Rerun with fewer tasks"), re.compile("this task.*with TP-3")]
    )


def test_a_review_is_markdown_with_its_critical_findings_first(project, page):
    findings = [
        {"severity": "MINOR", "text": "Rename it."},
        {"severity": "CRITICAL", "text": "**Injection** in `__init__`:\n```python\nrun(f'{x}')\n```"},
    ]
    (project.control / "verdict").write_text(json.dumps({"verdict": "REJECT", "findings": findings}))
    project.task("TP-1", header="## Review Level: 2")
    project.script("TP-1", 'cp "$CONTROL/verdict" "$TASKPLANE_RESULT"', role="reviewer")
    project.finish(code=3)

    first = open_tab(page, "TP-1", "Reviews").locator(".findings > li").first

    expect(first).to_have_class("failed")
    expect(first.locator("strong")).to_have_text("Injection")
    expect(first.locator("pre")).to_have_text("run(f'{x}')")


def test_a_squashed_task_keeps_its_diff_after_git_has_dropped_the_batch(project, page):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1")
    project.finish()
    project.run("orch-integrate", "--squash")
    project.run("clean")
    for ref in project.git("for-each-ref", "--format=%(refname)", "refs/taskplane").split():
        project.git("update-ref", "-d", ref)
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    (landed,) = project.events("stack_landed")
    assert project.exec("git", "cat-file", "-e", landed["commits"]["."]).returncode

    expect(diff := open_tab(page, "TP-1", "Diff")).to_contain_text("+TP-1")
    assert "+TP-1" in project.run("diff", "TP-1")

    project.git("commit", "-q", "--amend", "-m", "Reworded")
    page.reload()
    expect(diff).to_contain_text("Git no longer has the commits of TP-1")

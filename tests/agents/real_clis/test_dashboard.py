"""The dashboard in real Chromium, with real Claude Code as the worker."""

import re

import pytest
from agents.real_clis.replies import Error, Shell
from agents.real_clis.setups import all_setups
from playwright.sync_api import expect
from support.browser import confirm, node, page_of, press, region

pytestmark = pytest.mark.parametrize("setup", [each for each in all_setups() if each.name == "claude"])


def test_a_steer_reaches_the_model_and_a_rate_limit_shows_as_a_wait(project, server):
    project.run("config", "backoffSeconds", "600")
    waits = 'until [ -e "$CONTROL/release-shell" ]; do sleep 0.1; done'
    server.script(Shell(waits), Error(429))
    project.start()

    with page_of(project) as page:
        expect(region(page, "Lanes")).to_contain_text(re.compile(r"worker \(claude\), \d+ s.*: Bash until"))
        node(page, "TP-001").click()
        press(page, "Steer")
        expect(page.get_by_role("dialog")).to_contain_text("when its current tool call ends")
        page.get_by_label("Message").fill("Paint it blue")
        confirm(page, "Send")
        project.release("shell")
        expect(region(page, "Task")).to_contain_text("Message 1, delivered")
        expect(region(page, "Task")).to_contain_text("claude is rate-limited until")
        assert "Paint it blue" in server.requests[-1].text

        page.go_back()
        expect(region(page, "Progress")).to_contain_text("Waiting")
        expect(region(page, "Time")).to_contain_text(re.compile("Waits (9|10) min"))

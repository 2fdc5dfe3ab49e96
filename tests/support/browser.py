"""A real Chromium that can reach only this machine, and a dashboard for it to look at."""

import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from support.project import TASKPLANE

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or name it in $CHROMIUM"
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[no_names, "--disable-quic"])


class Dashboard:
    def __init__(self, root, env, options=("--port", "0", "--no-open"), taskplane=TASKPLANE):
        command = [*taskplane, "dashboard", *options]
        self.process = subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        self.address = urlsplit(self.url)

    def ask(self, path, body=None, *, query=None, **headers):
        """The path is sent as it is written, and with the token unless `query` says otherwise."""
        connection = HTTPConnection(self.address.netloc)
        target = f"{path}?{self.address.query if query is None else query}"
        connection.request("GET" if body is None else "POST", target, body, headers)
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        return reply

    def close(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def open_page(browser, dashboard):
    """No test may end with a script's error, a breach of the page's policy or a request to elsewhere."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 900}, locale="en-GB") as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: errors.append(error.error.stack))
        context.on("console", lambda line: "Policy" in line.text and errors.append(line.text))
        own = f"http://{dashboard.address.netloc}/"
        context.on("request", lambda request: request.url.startswith(own) or errors.append(request.url))
        page = context.new_page()
        page.goto(dashboard.url)
        yield page
    assert not errors


@contextmanager
def page_of(project):
    with (
        chromium() as browser,
        closing(Dashboard(project.root, project.env)) as dashboard,
        open_page(browser, dashboard) as page,
    ):
        yield page


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def node(page, id):
    return page.locator(f'.node[data-id="{id}"]')


def go(page, name):
    tab = page.get_by_role("navigation").get_by_role("link", name=name, exact=True)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")
    expect(page.locator("main")).not_to_contain_text("Loading…")
    return page.locator("main")


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_be_hidden()

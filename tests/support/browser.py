"""A real Chromium that can reach only this machine, and a dashboard for it to look at."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from support.project import TASKPLANE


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

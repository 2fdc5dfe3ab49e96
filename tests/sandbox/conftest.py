"""Every test here runs under each back end for Linux. All files, sockets and secrets are its own dummies."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.sandboxes import why_unusable

from taskplane.sandbox.refusals import explain_failure
from taskplane.sandbox.sandbox import Grants, Sandbox


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request):
    if failure := why_unusable(request.param):
        # CI sets the variable, so that a back end that has stopped working cannot pass as skipped.
        (pytest.fail if os.environ.get("NEEDS_BOTH_SANDBOXES") else pytest.skip)(failure)
    return request.param


@pytest.fixture
def project(project, backend):
    project.env["TASKPLANE_SANDBOX"] = backend
    return project


class Machine:
    """A home folder, a worktree and a sandbox, outside /tmp as a user's are."""

    def __init__(self, folder, backend, cleanup):
        self.folder, self._cleanup = folder, cleanup
        self.home, self.worktree = folder / "home", folder / "lane"
        self.home.mkdir()
        self.worktree.mkdir()
        self.sandbox = Sandbox(
            backend=backend, temp=folder / "temp", cache=folder / "cache", worktrees=(self.worktree,)
        )

    def write(self, name, text="dummy\n"):
        (file := self.home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def listen(self, file):
        file.parent.mkdir(parents=True, exist_ok=True)
        self._cleanup.enter_context(socket.create_server(str(file), family=socket.AF_UNIX))
        return file

    def allow(self, **grants):
        """As the user's preferences do."""
        self.sandbox = self.sandbox.model_copy(update={"users": Grants(**grants)})

    def run(self, script, *arguments):
        environment = self.sandbox.environment(os.environ, self.worktree)
        command = ["sh", "-c", script, "sh", *map(str, arguments)]
        return subprocess.run(
            self.sandbox.command(command, self.worktree, environment),
            cwd=self.worktree,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def can(self, script, *arguments):
        return self.run(script, *arguments).returncode == 0

    def reads(self, file):
        return self.can('grep -q dummy "$1"', file)

    def writes(self, file):
        """Whether the write reached the real file."""
        self.run('echo written >> "$1"', file)
        return file.exists() and "written" in file.read_text()

    def explains(self, script, *arguments):
        done = self.run(script, *arguments)
        assert done.returncode, "the command did not fail"
        return explain_failure(self.sandbox, done.stdout + done.stderr)


@pytest.fixture
def machine(backend, monkeypatch):
    with ExitStack() as cleanup:
        folder = Path(tempfile.mkdtemp(prefix="tp-", dir="/var/tmp")).resolve()
        cleanup.callback(shutil.rmtree, folder)
        for name in set(os.environ) - {"PATH"}:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(folder / "home"))
        monkeypatch.setenv("TMUX_TMPDIR", str(folder))
        yield Machine(folder, backend, cleanup)

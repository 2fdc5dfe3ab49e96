"""Running several commands in one sandbox."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from taskplane.sandbox.session import SandboxSession


def test_a_command_after_an_interrupted_one_gets_its_own_result(machine, monkeypatch):
    def run(script):
        with Path(os.devnull).open("rb") as stdin, tempfile.TemporaryFile() as stderr:
            return session.run(machine.sandbox, [shutil.which("sh"), "-c", script], {}, stdin, stderr, 30)

    def interrupt():
        raise SystemExit

    with closing(SandboxSession()) as session:
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(session, "_read_number", interrupt)  # As a hangup does, once the command is sent.
            run("exit 3")

        assert run("echo second; exit 4") == (4, b"second\n")

"""Projects whose commands run in the test's own process, for tests that start no engine."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from taskplane.cli.app import main
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@dataclass
class Project:
    """An empty git repository, a home of its own, and a PATH that holds only git."""

    root: Path
    preferences: Path
    programs: Path
    capsys: pytest.CaptureFixture
    monkeypatch: pytest.MonkeyPatch

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=2)).encode())
        return path

    def configure(self, content):
        return self.write(".pi/taskplane-config.json", content)

    def prefer(self, content):
        return self.write(self.preferences, content)

    def install(self, name, output=""):
        """A stand-in for a program."""
        self.write(self.programs / name, f"#!/bin/sh\necho '{output}'\n").chmod(0o755)

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True)

    def load(self):
        return load_settings(Workspace(self.root))

    def warnings(self):
        return [str(warning) for warning in self.load().warnings]

    def error(self):
        with pytest.raises(UserError) as raised:
            self.load()
        return str(raised.value)

    def files(self):
        paths = (path for path in self.root.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def run(self, *arguments):
        self.monkeypatch.setattr(sys, "argv", ["taskplane", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        return Result(ended.value.code or 0, *self.capsys.readouterr())


WORKSPACE_FILE = """\
repos:
  plans:
    path: plans
  api:
    path: api
  web:
    path: web
routing:
  tasks_root: plans/tasks
  default_repo: api
  task_packet_repo: plans
"""


class Folder(Project):
    """A folder that is no repository, but may hold some."""

    def repository(self, name, files=None, branch="main"):
        for path, content in {"README": "", **(files or {})}.items():
            self.write(f"{name}/{path}", content)
        self.git("-C", name, "init", "-b", branch)
        self.commit(name)
        return (self.root / name).resolve()

    def commit(self, name):
        self.git("-C", name, "add", "-A")
        self.git("-C", name, "commit", "-m", "Change")

    def define(self, old="", new=""):
        """Write the usual workspace file, with `new` in place of `old`."""
        assert old in WORKSPACE_FILE
        return self.write(".pi/taskplane-workspace.yaml", WORKSPACE_FILE.replace(old, new))

    def point(self, repo="plans", path=".taskplane"):
        self.write(".pi/taskplane-pointer.json", {"config_repo": repo, "config_path": path})

    @property
    def definition(self):
        return Workspace(self.root).definition

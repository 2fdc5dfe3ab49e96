"""The kinds of project that a test file can choose, as in `project = fixtures.autopilot`.

A file that chooses none gets the `project` of `tests/conftest.py`.
"""

import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from support import in_process
from support.autopilot_project import AutopilotProject
from support.crossrepo_project import CrossRepoProject
from support.project import Project
from support.sandboxes import usual_sandbox
from support.simulated_project import SimulatedAutopilotProject, SimulatedCrossRepoProject
from support.workspace import Workspace

# Real projects, whose folder names have characters that need quoting.


@pytest.fixture
def workspace(tmp_path):
    """Several repositories, for batches."""
    with closing(Workspace(tmp_path.resolve(), "my wörk [1] #a:b $x 'q'")) as workspace:
        yield workspace


@pytest.fixture
def autopilot(tmp_path):
    """One repository, for `plan` and `autopilot`."""
    with closing(AutopilotProject(tmp_path.resolve(), "my pröject $x")) as project:
        yield project.prepare()


@pytest.fixture
def crossrepo(tmp_path):
    """Several repositories, for `plan` and `autopilot`."""
    with closing(CrossRepoProject(tmp_path.resolve(), "my wörkspace $x")) as project:
        yield project.prepare()


@pytest.fixture
def tmux_project(tmp_path):
    """Its name ends with a semicolon, which separates tmux's commands."""
    with closing(Project(tmp_path.resolve(), "my pröject #1.a:b $x 'q';")) as project:
        yield project


@pytest.fixture
def short_named_project(tmp_path):
    with closing(Project(tmp_path.resolve(), "my pröject #1 'q'")) as project:
        yield project


@pytest.fixture
def short_named_workspace(tmp_path):
    with closing(Workspace(tmp_path.resolve(), "my wörk")) as workspace:
        yield workspace


# Real projects with plain folder names.


@pytest.fixture
def plain_project(tmp_path):
    with closing(Project(tmp_path.resolve())) as project:
        yield project


@pytest.fixture
def plain_workspace(tmp_path):
    with closing(Workspace(tmp_path.resolve())) as workspace:
        yield workspace


@pytest.fixture
def plain_autopilot(tmp_path):
    with closing(AutopilotProject(tmp_path.resolve())) as project:
        yield project.prepare()


@pytest.fixture
def plain_crossrepo(tmp_path):
    with closing(CrossRepoProject(tmp_path.resolve())) as project:
        yield project.prepare()


# Projects that run in the test's own process.


@pytest.fixture
def simulated_autopilot(tmp_path):
    """One repository, for `plan` and `autopilot` with simulated agents."""
    with closing(SimulatedAutopilotProject(tmp_path)) as project:
        yield project.prepare()


@pytest.fixture
def simulated_crossrepo(tmp_path):
    """Several repositories, for `plan` and `autopilot` with simulated agents."""
    with closing(SimulatedCrossRepoProject(tmp_path)) as project:
        yield project.prepare()


@pytest.fixture
def in_process_project(tmp_path, monkeypatch, capsys):
    """An empty repository whose commands run in the test's own process."""
    root, home, programs = (tmp_path.resolve() / name for name in ("project", "own-home", "programs"))
    for folder in (root, home, programs):
        folder.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    for name in list(os.environ):
        if name.startswith(("GIT_", "PI_", "TASKPLANE_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("TMUX_TMPDIR", str(home))
    if usual_sandbox() == "off":
        monkeypatch.setenv("TASKPLANE_SANDBOX", "off")
    monkeypatch.chdir(root)
    preferences = home / ".pi/agent/taskplane/preferences.json"
    project = in_process.Project(root, preferences, programs, capsys, monkeypatch)
    project.git("init", "-b", "main")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    return project


@pytest.fixture
def in_process_folder(project):
    """A folder that is not a repository. The test's `project` must be `in_process_project`."""
    shutil.rmtree(project.root / ".git")
    (Path.home() / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    project.install("tmux", "tmux 3.4")
    project.prefer({"defaultAgent": "shell"})
    return in_process.Folder(**vars(project))


@pytest.fixture
def in_process_workspace(folder):
    """Three repositories, of which `plans` holds the task folders. It has no config and no pointer."""
    folder.repository("plans", {"tasks/CONTEXT.md": ""})
    folder.repository("api")
    folder.repository("web")
    folder.define()
    return folder

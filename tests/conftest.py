from functools import partial

import pytest
from support.project import TASKPLANE, Project
from support.terminal import Terminal

from taskplane.util.files import read_text


def pytest_addoption(parser):
    parser.addoption(
        "--real-exec", action="store_true", help="Run every test as if it were marked real_exec."
    )
    parser.addoption("--update-prompts", action="store_true", help="Rewrite the snapshots of the prompts.")


@pytest.fixture(autouse=True)
def _own_cache_folder(monkeypatch, tmp_path_factory):
    """For the clean rooms of runs in the test's own process."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def _fork_unless_marked(request):
    Project.forks = not (
        request.config.getoption("real_exec") or request.node.get_closest_marker("real_exec")
    )


@pytest.fixture
def project(tmp_path):
    """A real repository, for batches. `support/fixtures.py` has the other kinds of project."""
    # The name has what trips up shells, tmux formats and sockets.
    project = Project(tmp_path.resolve(), "my pröject #1.a:b $x 'q' " + "long" * 12)
    yield project
    project.close()


@pytest.fixture
def terminal(project):
    return partial(Terminal, project)


@pytest.fixture
def attach(terminal):
    return lambda *target, **options: terminal(*TASKPLANE, "attach", *target, **options)


@pytest.fixture
def read_back(tmp_path):
    """The text that Taskplane gets from a file with these bytes."""

    def read(content):
        (file := tmp_path / "file").write_bytes(content)
        return read_text(file)

    return read

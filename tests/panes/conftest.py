from functools import partial

import pytest
from support.project import TASKPLANE, Project
from support.terminal import Terminal


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path.resolve(), "my pröject #1.a:b $x 'q';")
    yield project
    project.close()


@pytest.fixture
def terminal(project):
    return partial(Terminal, project)


@pytest.fixture
def attach(terminal):
    return lambda *target, **options: terminal(*TASKPLANE, "attach", *target, **options)

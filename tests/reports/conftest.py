import pytest
from support.project import Project
from support.workspace import Workspace


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path.resolve(), "my pröject #1 'q'")
    yield project
    project.close()


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path.resolve(), "my wörk")
    yield workspace
    workspace.close()

from contextlib import closing

import pytest
from support.fleet import Fleet
from support.project import Project
from support.studio import Studio
from support.workspace import Workspace


@pytest.fixture
def project(tmp_path):
    with closing(Project(tmp_path.resolve())) as project:
        yield project


@pytest.fixture
def workspace(tmp_path):
    with closing(Workspace(tmp_path.resolve())) as workspace:
        yield workspace


@pytest.fixture
def studio(tmp_path):
    with closing(Studio(tmp_path.resolve())) as studio:
        yield studio.prepare()


@pytest.fixture
def fleet(tmp_path):
    with closing(Fleet(tmp_path.resolve())) as fleet:
        yield fleet.prepare()

import pytest
from support.fleet import Fleet


@pytest.fixture
def project(tmp_path):
    project = Fleet(tmp_path.resolve(), "my wörkspace $x").prepare()
    yield project
    project.close()

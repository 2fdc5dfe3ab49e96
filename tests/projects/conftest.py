import pytest
from support.studio import Studio


@pytest.fixture
def project(tmp_path):
    project = Studio(tmp_path.resolve(), "my pröject $x").prepare()
    yield project
    project.close()

import pytest
from support.project import Project


@pytest.fixture
def project(tmp_path):
    # The name has what trips up shells, tmux formats and sockets.
    project = Project(tmp_path.resolve(), "my pröject #1.a:b $x 'q' " + "long" * 12)
    yield project
    project.close()

import pytest
from support.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path.resolve(), "my wörk [1] #a:b $x 'q'")
    yield workspace
    workspace.close()

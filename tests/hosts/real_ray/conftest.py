import pytest
from support.cluster import Cluster, ClusterProject

NODES = ("alpha", "beta")  # With one CPU each, so each has room for one lane of the default size.


@pytest.fixture(scope="session")
def shared_cluster():
    with Cluster() as cluster:
        cluster.start(*NODES)
        yield cluster


@pytest.fixture
def own_cluster():
    """For a test that adds, kills or changes a machine. Ray remembers dead nodes, so it cannot be shared."""
    with Cluster() as cluster:
        cluster.start(*NODES)
        yield cluster


@pytest.fixture
def cluster(request):
    """The shared one, unless the test asks for `own_cluster`."""
    return request.getfixturevalue(
        "own_cluster" if "own_cluster" in request.fixturenames else "shared_cluster"
    )


@pytest.fixture
def project(tmp_path, cluster):
    # The name has what trips up shells, tmux formats and sockets.
    project = ClusterProject(tmp_path.resolve(), cluster, "my pröject #1.a:b $x 'q' " + "long" * 12)
    yield project
    project.close()

import pytest
from support.project import Project


def pytest_addoption(parser):
    parser.addoption(
        "--real-exec", action="store_true", help="Run every test as if it were marked real_exec."
    )


@pytest.fixture(autouse=True)
def _own_cache_folder(monkeypatch, tmp_path_factory):
    """For the clean rooms of runs in the test's own process."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(autouse=True)
def _fork_unless_marked(request):
    Project.forks = not (
        request.config.getoption("real_exec") or request.node.get_closest_marker("real_exec")
    )

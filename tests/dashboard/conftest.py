import pytest
from support.browser import Dashboard, chromium, open_page
from support.project import Project


@pytest.fixture
def project(tmp_path, request):
    """A test may ask for another kind of project, as the fixture's parameter."""
    project = getattr(request, "param", Project)(tmp_path.resolve(), "my <b>pröject #1 'q'")
    yield project
    project.close()


@pytest.fixture
def dashboard(project):
    dashboard = Dashboard(project.root, project.env, taskplane=project.command)
    yield dashboard
    dashboard.close()


@pytest.fixture(scope="module")  # No wider, as its event loop is in the way of other tests'.
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, dashboard):
    with open_page(browser, dashboard) as page:
        yield page

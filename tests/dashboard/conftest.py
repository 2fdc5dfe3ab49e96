import pytest
from playwright.sync_api import expect
from support.browser import Dashboard, chromium
from support.project import Project

expect.set_options(timeout=60_000)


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
    """No test may end with a script's error, a breach of the page's policy or a request to elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 900}, locale="en-GB") as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: faults.append(error.error.stack))
        context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        own = f"http://{dashboard.address.netloc}/"
        context.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page = context.new_page()
        page.goto(dashboard.url)
        yield page
    assert not faults

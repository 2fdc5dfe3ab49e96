"""What `--cluster` says when Ray is missing, or cannot connect."""

import pytest

pytestmark = pytest.mark.real_exec

ADDRESS = ("--cluster", "127.0.0.1:1")


@pytest.fixture(autouse=True)
def without_ray(project):
    project.write("../site/sitecustomize.py", "import sys\nsys.modules['ray'] = None\n")
    project.env["PYTHONPATH"] = str(project.scratch / "site")
    project.task("TP-001")


def test_without_the_extra_it_says_what_to_install(project):
    assert 'pip install ".[ray]"' in project.finish(*ADDRESS, code=2)
    assert 'pip install ".[ray]"' in project.exec(*project.command, "doctor", *ADDRESS).stdout
    assert project.branches() == ["main"]
    project.finish()


def test_submodules_are_refused_as_their_commits_would_not_come_home(project):
    project.write(".gitmodules", "")
    output = project.finish(*ADDRESS, code=2)
    assert "cannot carry the submodules" in output and "--cluster local" in output


def test_the_driver_process_starts_and_passes_on_why_it_cannot_connect(project):
    project.write("../site/sitecustomize.py", "")
    project.write("../site/ray.py", "def init(*_, **__):\n    raise ConnectionError('no head')\n")
    assert "(ConnectionError: no head)" in project.finish("--cluster", "auto", code=2)

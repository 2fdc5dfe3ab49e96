"""Taskplane as users install it: in a clean environment outside the checkout, from a package index."""

import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path
from urllib.request import urlopen

import pytest
from support.project import Project

ROOT = Path(__file__).parents[2]
PINS = ROOT / "constraints.txt"
UV = Path(sys.executable).with_name("uv")
pytestmark = pytest.mark.timeout(900)


def call(*argv, cwd=None):
    subprocess.run(argv, cwd=cwd, check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is built from the source archive, so it lacks whatever that lacks."""
    folder = tmp_path_factory.mktemp("dist")
    call(UV, "build", "-q", "--out-dir", folder, ROOT)
    return folder


@pytest.fixture
def clone(built, tmp_path):
    with tarfile.open(next(built.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "source", filter="data")
    return next((tmp_path / "source").iterdir())


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path.resolve())
    yield project
    project.close()


def install_with_pip(project, what):
    environment = project.scratch / "own environment"
    call(sys.executable, "-m", "venv", environment)
    call(environment / "bin/python", "-m", "pip", "install", "-q", "--no-compile", "-c", PINS, what)
    return environment / "bin/taskplane"


def install_with_uv(project, what):
    environment = project.scratch / "own environment"
    call(UV, "venv", "-q", "--python", sys.executable, environment)
    call(UV, "pip", "install", "-q", "--python", environment, "-c", PINS, what)
    return environment / "bin/taskplane"


def assert_demo_passes(project, *command):
    done = project.exec(*command)
    assert done.returncode == 0 and "The project's own tests pass" in done.stdout, done.stdout + done.stderr


def test_no_release_older_than_the_tested_one_is_allowed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["ray"]]
    bounds = (re.fullmatch(r"([\w.-]+)(?:\[\w+\])?>=(\d+\.\d+)", each).groups() for each in wanted)
    pins = f"\n{PINS.read_text()}"

    assert [name for name, least in bounds if f"\n{name.replace('.', '-')}=={least}." not in pins] == []


def test_the_wheel_holds_every_file_of_the_packages_and_no_other(built):
    packages = [ROOT / "taskplane", ROOT / "supervisor/taskplane_supervisor"]
    files = {path.relative_to(each.parent) for each in packages for path in each.rglob("*") if path.is_file()}

    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        held = {Path(name) for name in wheel.namelist() if ".dist-info/" not in name}

    assert held == {path for path in files if "__pycache__" not in path.parts}


def test_the_wheel_runs_the_demos_and_serves_the_dashboard(built, project):
    taskplane = install_with_uv(project, next(built.glob("*.whl")))

    assert_demo_passes(project, taskplane, "demo")
    assert_demo_passes(project, taskplane, "demo", "autopilot")
    serve = [taskplane, "dashboard", "--port", "0", "--no-open"]
    with subprocess.Popen(
        serve, cwd=project.root, env=project.env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            with urlopen(server.stdout.readline().strip()) as page:
                assert b"<title>" in page.read()
        finally:
            server.kill()


def test_a_git_url_runs_the_demo(clone, project):
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Release"]):
        project.git("-C", clone, *words)

    taskplane = install_with_pip(project, f"git+{clone.as_uri()}")
    shutil.rmtree(clone)

    assert_demo_passes(project, taskplane, "demo")


def test_make_demo_works_in_a_fresh_clone(clone, project):
    call(
        "make", "-s", ".venv/bin/taskplane", f"PYTHON={sys.executable}", cwd=clone
    )  # With this shell's index.

    assert_demo_passes(project, "make", "-C", clone, "demo")

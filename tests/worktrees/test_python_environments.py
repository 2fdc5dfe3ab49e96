"""A worktree's Python environment, with real venvs, git and pip, and no batch."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from taskplane.core.ref_names import RefNames
from taskplane.git.repository import Repository
from taskplane.sandbox.sandbox import Sandbox
from taskplane.settings.models.config import Config
from taskplane.worktrees.python.folders import LARGE_BYTES
from taskplane.worktrees.run_paths import private_worktree
from taskplane.worktrees.shell import WorktreeShell

pytestmark = pytest.mark.quick

PYTHON = Path(sys.executable).resolve()
UV = Path(sys.executable).with_name("uv")
SHOP = {"pyproject.toml": '[project]\nname = "shop"\n', "src/shop/__init__.py": "", "src/shop/old.py": ""}
FINDER = """
import importlib.util, sys
MAPPING = {{'shop': {!r}}}
class Finder:
    def find_spec(name, *_):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py")
sys.meta_path.append(Finder)
"""
BACKEND = """
import os, zipfile
def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/shop-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("shop.pth", os.path.abspath("src"))
        wheel.writestr("shop-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: shop\\nVersion: 1\\n")
        wheel.writestr("shop-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("shop-1.dist-info/RECORD", "")
    return "shop-1-py3-none-any.whl"
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def script(path, text):
    write(path.parent, {path.name: text})
    path.chmod(0o755)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and not path.is_symlink()}


def make_venv(folder, **options):
    """Returns its site-packages."""
    venv.create(folder, symlinks=True, **options)
    return next(folder.glob("lib/*/site-packages"))


def install(site, name, files, origin=None, editable=False, recorded=str):
    info = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n", "RECORD": ""}
    if origin:
        info["direct_url.json"] = json.dumps({"url": origin.as_uri(), "dir_info": {"editable": editable}})
    files = {f"{name}-1.dist-info/{file}": text for file, text in info.items()} | files
    files[f"{name}-1.dist-info/RECORD"] = "".join(f"{recorded(file)},,\n" for file in files)
    write(site, files)


def install_shop(style, site, root):
    source, top_level = root / "src", {"shop-1.dist-info/top_level.txt": "shop\n"}
    match style:
        case "pth":
            install(site, "shop", {"shop.pth": f"{source}\n"}, root, True)
        case "relative pth":
            write(site, {"shop.pth": os.path.relpath(source, site)})
        case "finder":
            finder = FINDER.format(str(source / "shop"))
            files = {"shop.pth": "import __editable___shop_finder", "__editable___shop_finder.py": finder}
            install(site, "shop", files | top_level, root, True)
        case "strict":
            shutil.copytree(source, tree := root / "build/__editable__.shop-1")
            install(site, "shop", {"shop.pth": f"{tree}\n", **top_level}, root, True)
        case "egg-link":
            write(source, {"shop.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: shop\nVersion: 1\n"})
            write(site, {"shop.egg-link": f"{source}\n../", "easy-install.pth": f"{source}\n"})
        case "symlink":
            (site / "shop").symlink_to(source / "shop")
        case "copy" | "release":
            install(
                site, "shop", {"shop/__init__.py": "", "shop/old.py": ""}, root if style == "copy" else None
            )
        case "other clone":
            shutil.copytree(source, (clone := root.with_name("clone")) / "src")
            install(site, "shop", {"shop.pth": f"{clone / 'src'}\n"}, clone, True)


class User:
    def __init__(self, scratch, monkeypatch):
        self.scratch, self.root, self.settings = scratch, scratch / "my pröject", {}
        self.setenv = lambda name, value: monkeypatch.setenv(name, str(value))
        for name in list(os.environ):
            if name.startswith(("VIRTUAL_ENV", "CONDA", "UV_", "PIP_", "PYTHON")):
                monkeypatch.delenv(name)
        write(scratch, {".gitconfig": "[user]\nname = Test\nemail = test@example.com\n", "bin/.keep": ""})
        for tool in ("git", "sh", "cp", "uname", "dirname", "basename", "realpath"):
            (scratch / "bin" / tool).symlink_to(shutil.which(tool))
        self.setenv("HOME", scratch)
        self.setenv("PATH", scratch / "bin")
        self.root.mkdir()
        subprocess.run(["git", "init", "-qb", "main"], cwd=self.root, check=True)

    def commit(self, files):
        write(self.root, files)
        for arguments in (["add", "-f", *files], ["commit", "-qm", "Add"]):
            subprocess.run(["git", *arguments], cwd=self.root, check=True)

    def put_on_path(self, folder):
        self.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def activate(self, folder):
        self.setenv("VIRTUAL_ENV", folder)
        self.put_on_path(folder / "bin")

    def lane(self, name="lane-1"):
        return Lane(self, name).prepare()


class Lane:
    def __init__(self, user, name):
        self.user, self.path = user, user.root / ".worktrees" / name
        self.worktree = private_worktree(
            Repository(user.root), self.path, f"test-{os.getpid()}-{name}", RefNames("op", "batch")
        )
        self.shell = WorktreeShell("", self.worktree, "", 0, {}, lambda: None)

    @property
    def config(self):
        return Config.model_validate({"orchestrator": {"worktrees": self.user.settings}})

    def start(self):
        self.worktree.start(self.worktree.original.commit("main"), Sandbox())

    def prepare(self):
        self.start()
        assert not self.shell.prepare(self.config, (), self.user.scratch / "log")
        return self

    def run(self, command):
        return self.shell.run(command, "check", self.config, self.user.scratch / "log")

    def says(self, command):
        run = self.run(command)
        assert run.exit_code == 0, run.output
        return run.output.strip()

    def file_of(self, module):
        """Returns None if it cannot be imported."""
        run = self.run(f"python3 -Bc 'import {module} as module; print(module.__file__)'")
        assert run.exit_code == 0 or "ModuleNotFoundError" in run.output or "FileNotFound" in run.output, (
            run.output
        )
        return Path(run.output.strip()).resolve() if run.exit_code == 0 else None


@pytest.fixture
def user(tmp_path, monkeypatch):
    user = User(tmp_path.resolve(), monkeypatch)
    user.commit(SHOP)
    return user


STYLES = ["pth", "relative pth", "finder", "strict", "egg-link", "symlink", "copy", "release", "other clone"]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("where", ["checkout", "active", "on PATH"])
def test_the_projects_package_comes_from_the_worktree(user, where, style):
    folder = user.root / ".venv" if where == "checkout" else user.scratch / "env"
    install(site := make_venv(folder), "dep", {"dep.py": ""})
    install_shop(style, site, user.root)
    if where == "active":
        user.activate(folder)
    elif where == "on PATH":
        user.put_on_path(folder / "bin")

    lane = user.lane()
    (lane.path / "src/shop/old.py").rename(lane.path / "src/shop/new.py")
    write(lane.path, {"src/added.py": ""})

    assert lane.file_of("shop.new") == lane.path / "src/shop/new.py" and not lane.file_of("shop.old")
    assert lane.file_of("dep") and (lane.file_of("added") or style == "symlink")
    shutil.rmtree(lane.path / "src/shop")
    assert not lane.file_of("shop")


@pytest.mark.parametrize("venv_has_project", [True, False])
def test_the_python_on_path_comes_first_if_it_alone_has_the_project(user, venv_has_project):
    install_shop("pth", make_venv(other := user.scratch / "other"), user.root)
    script(other / "bin/tool", f"#!{other}/bin/python\nimport shop; print(shop.__file__)\n")
    user.put_on_path(other / "bin")
    site = make_venv(user.root / ".venv")
    if venv_has_project:
        install_shop("pth", site, user.root)

    lane = user.lane()

    assert (lane.says("command -v python") == f"{lane.path}/.venv/bin/python") == venv_has_project
    assert lane.says("tool") == f"{lane.path}/src/shop/__init__.py"


def test_an_egg_links_metadata_is_found(user):
    install_shop("egg-link", make_venv(user.root / ".venv"), user.root)
    assert user.lane().says("python -c 'import importlib.metadata as m; print(m.version(\"shop\"))'") == "1"


def test_a_monorepos_environments_and_packages(user):
    user.commit({"api/lib/api.py": "", "web/pyproject.toml": "", ".gitignore": "third/\n"})
    write(user.root, {"third/dep/dep.py": ""})
    site = make_venv(user.root / "tools/env")
    install_shop("pth", site, user.root)
    install(site, "api", {"api.py": ""}, user.root / "api")
    install(site, "dep", {"dep.pth": str(user.root / "third/dep")}, user.root / "third/dep", True)
    make_venv(user.root / "web/.venv")
    user.settings = {"linkFiles": ["tools/env"]}

    lane = user.lane()

    assert lane.file_of("api") == lane.path / "api/lib/api.py" and lane.path in lane.file_of("shop").parents
    assert lane.file_of("dep") == user.root / "third/dep/dep.py"  # No worktree has an ignored folder.
    assert lane.says("web/.venv/bin/python -c 'import sys; print(sys.prefix)'") == f"{lane.path}/web/.venv"


@pytest.mark.parametrize(
    "header",
    [
        "#!{}\n",
        "#!{} -E\n",
        "#!/bin/sh\n'''exec' \"{}\" \"$0\" \"$@\"\n' '''\n",
        "#!/bin/sh\n'''exec' '{}' \"$0\" \"$@\"\n' '''\n",
    ],
)
@pytest.mark.parametrize("is_active", [True, False])
def test_a_console_script_runs_the_worktrees_python(user, header, is_active):
    make_venv(folder := user.scratch / "env")
    script(folder / "bin/tool", header.format(folder / "bin/python") + "import sys; print(sys.prefix)\n")
    user.put_on_path(folder / "bin")
    if is_active:
        user.activate(folder)

    lane = user.lane()

    assert lane.says("tool") == lane.says('echo "$VIRTUAL_ENV"') != str(folder)


def test_activate_leads_to_the_worktrees_environment(user):
    make_venv(folder := user.scratch / "env")
    (user.root / "venv").symlink_to(folder)
    lane = user.lane()
    assert lane.says(". venv/bin/activate; command -v python") == f"{lane.path}/venv/bin/python"


@pytest.mark.parametrize("pip", ["pip", "other pip", "uv pip"])
def test_installers_leave_the_users_environment_alone(user, pip):
    backend = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    user.commit({"backend.py": BACKEND, "pyproject.toml": backend})
    site = make_venv(folder := user.root / ".venv")
    install(site, "shop", {"shop.pth": str(user.root / "src")}, user.root, True, lambda file: site / file)
    install(site, "dep", {"dep.py": ""})
    wheel = next(Path(os.__file__).parent.glob("ensurepip/_bundled/pip-*.whl"), None)
    if not wheel or not UV.exists():
        pytest.skip("needs uv, and the pip that comes with Python")
    home = folder if pip == "pip" else user.scratch / "other"
    shutil.unpack_archive(wheel, site if pip == "pip" else make_venv(home), "zip")
    script(
        home / "bin/pip", f"#!{home}/bin/python\nimport runpy; runpy.run_module('pip', run_name='__main__')"
    )
    user.put_on_path(home / "bin")
    user.activate(folder)
    user.setenv("PIP_TARGET", site)
    before = snapshot(folder), snapshot(home)

    lane = user.lane()
    command = f"{shlex.quote(str(UV))} --offline pip" if pip == "uv pip" else "PIP_NO_INDEX=1 pip"
    lane.says(f"{command} install --no-build-isolation --no-deps -e .")
    lane.says(f"{command} uninstall {'' if pip == 'uv pip' else '-y'} dep")

    assert not lane.file_of("dep") and lane.path in lane.file_of("shop").parents
    assert (snapshot(folder), snapshot(home)) == before


def test_large_files_are_shared_among_worktrees_and_never_with_the_user(user):
    write(site := make_venv(user.root / ".venv"), {"large.so": "x" * LARGE_BYTES, "small.py": ""})
    before, lanes = snapshot(site), [user.lane("lane-1"), user.lane("lane-2")]
    first, second = (lane.path / site.relative_to(user.root) for lane in lanes)

    write(first, {"large.so": "overwritten in place", "small.py": "overwritten in place"})
    lanes[1].prepare()

    assert snapshot(site) == before
    assert (second / "large.so").read_text() == "x" * LARGE_BYTES and not (second / "small.py").read_text()


@pytest.mark.parametrize("setting", ["linkFiles", "copyFiles"])
def test_a_link_from_an_earlier_release_is_replaced(user, setting):
    install_shop("pth", make_venv(folder := user.root / ".venv"), user.root)
    user.commit({".gitignore": ".venv\n"})
    user.settings, before = {setting: [".venv"]}, snapshot(folder)
    lane = Lane(user, "lane-1")
    lane.start()
    (lane.path / ".venv").symlink_to(folder)

    lane.prepare()

    assert not (lane.path / ".venv").is_symlink() and snapshot(folder) == before
    assert lane.path in lane.file_of("shop").parents


def test_a_tracked_link_stays_and_is_not_used(user):
    make_venv(folder := user.scratch / "env")
    (user.root / ".venv").symlink_to(folder)
    subprocess.run(["git", "add", ".venv"], cwd=user.root, check=True)
    user.commit({"README": ""})

    lane = user.lane()

    assert lane.says("git status --short") == ""
    assert Path(lane.says('echo "$VIRTUAL_ENV"')).resolve().is_relative_to(lane.worktree.git_dir)


def test_setup_runs_again_only_when_the_environment_was_reset(user):
    install(site := make_venv(user.root / ".venv"), "dep", {"dep.py": ""})
    within, count = site.relative_to(user.root), user.scratch / "count"
    user.settings = {"setup": [f"echo > {within}/from_setup.py; printf x >> {count}"]}
    lane = user.lane()
    lane.says("python -c 'import dep, from_setup'")  # Bytecode is no change.
    assert lane.prepare().says("git status --short") == "" and count.read_text() == "x"

    (lane.path / within / "dep.py").rename(lane.path / within / "from_worker.py")
    lane.prepare()
    assert lane.file_of("dep") and not lane.file_of("from_worker") and count.read_text() == "xx"

    (site / "dep.py").rename(site / "from_user.py")
    lane.prepare()
    assert lane.file_of("from_user") and not lane.file_of("dep") and count.read_text() == "xxx"

    lane.shell.undo_setup()
    lane.worktree.wipe()
    assert not (lane.path / ".venv").exists()
    assert lane.prepare().file_of("from_setup") and lane.file_of("from_user")


def test_setup_that_installs_a_copy_of_the_project_runs_before_each_use(user):
    within = make_venv(user.root / ".venv").relative_to(user.root)
    install(built := user.scratch / "built", "shop", {}, user.root / ".worktrees/lane-1")
    user.settings = {"setup": [f"cp -R {built}/* src/shop {within}"]}
    lane = user.lane()

    user.commit({"src/shop/new.py": ""})

    assert lane.prepare().file_of("shop.new") == lane.path / within / "shop/new.py"


def test_a_half_made_environment_is_finished(user):
    install(site := make_venv(user.root / ".venv"), "dep", {"dep.py": "VALUE = 1\n"})
    path = user.lane().path
    shutil.rmtree(path / ".venv/bin")
    write(path / site.relative_to(user.root), {"dep.py": "VAL"})

    assert user.lane().says("python -c 'import dep; print(dep.VALUE)'") == "1"


def test_variables_lead_to_the_worktree(user):
    user.commit({"scripts/own": ""})
    write(user.root, {"downloads/tool": ""})
    make_venv(folder := user.scratch / "env")
    for each in (user.root / "scripts", user.root / "downloads"):
        user.put_on_path(each)
    user.activate(folder)
    user.setenv("UV_PROJECT_ENVIRONMENT", folder)
    user.setenv("UV_PYTHON", folder / "bin/python")
    user.setenv("PYTHONPATH", f"{user.root}/src:/elsewhere")

    lane = user.lane()

    variables = lane.shell.full_environment()
    own, path = variables["VIRTUAL_ENV"], variables["PATH"].split(":")
    assert variables["UV_PROJECT_ENVIRONMENT"] == own and variables["UV_PYTHON"] == f"{own}/bin/python"
    assert variables["PYTHONPATH"] == f"{lane.path}/src:/elsewhere"
    assert path[0] == f"{own}/bin" and f"{folder}/bin" not in path
    assert path[2:4] == [f"{user.root}/downloads", f"{lane.path}/scripts"]


def test_a_conda_environment_gets_a_venv_on_top(user):
    stdlib, conda = Path(os.__file__).parent, user.scratch / "conda"
    write(site := conda / "lib" / stdlib.name / "site-packages", {"dep.py": ""})
    for each in stdlib.iterdir():
        if each.name != "site-packages":
            (site.parent / each.name).symlink_to(each)
    write(conda, {"conda-meta/history": ""})
    script(conda / "bin/compiler", "#!/bin/sh\necho compiled\n")
    shutil.copy(PYTHON, conda / "bin/python")
    install_shop("pth", site, user.root)
    user.put_on_path(conda / "bin")
    user.setenv("CONDA_PREFIX", conda)
    if subprocess.run([conda / "bin/python", "-c", "import dep"], capture_output=True).returncode:
        pytest.skip("this Python cannot be moved, or does not import from site-packages")

    lane = user.lane()

    assert lane.says('echo "$CONDA_PREFIX"') == lane.says("python -c 'import sys; print(sys.prefix)'")
    assert lane.says('echo "$CONDA_PREFIX"') != str(conda) and lane.says("compiler") == "compiled"
    assert lane.file_of("dep") == site / "dep.py" and lane.path in lane.file_of("shop").parents


def test_a_venv_with_system_packages_does_not_import_the_checkout_through_them(user):
    make_venv(user.root / ".venv", system_site_packages=True)
    asked = subprocess.run([PYTHON, "-m", "site", "--user-site"], capture_output=True, text=True)
    write(site := Path(asked.stdout.strip()), {"dep.py": ""})
    install_shop("pth", site, user.root)

    lane = user.lane()

    assert lane.file_of("dep") == site / "dep.py" and lane.path in lane.file_of("shop").parents


def test_agents_and_taskplane_are_found_after_an_installer_removed_them(user):
    make_venv(folder := user.root / ".venv")
    for name in ("claude", "taskplane", "pytest"):
        script(folder / "bin" / name, f"#!/bin/sh\necho {name}\n")
    user.activate(folder)
    lane = user.lane()

    for name in ("claude", "taskplane", "pytest"):
        (lane.path / ".venv/bin" / name).unlink()

    assert lane.says("claude; taskplane").split() == ["claude", "taskplane"]
    assert lane.run("pytest").exit_code == 127  # The user's would test the checkout.


def test_poetrys_cached_environment_is_copied_to_where_poetry_looks(user):
    user.commit({"poetry.lock": ""})
    install(make_venv(folder := user.scratch / "cache/shop-py3"), "dep", {"dep.py": ""})
    script(user.scratch / "bin/poetry", f"#!/bin/sh\necho {folder}\n")

    lane = user.lane()

    assert lane.path / ".venv" in lane.file_of("dep").parents


def test_an_environment_that_setup_makes_becomes_the_active_one(user):
    user.commit({"poetry.lock": ""})
    (user.scratch / "bin/python3").symlink_to(PYTHON)
    user.settings = {"setup": ['[ -z "$VIRTUAL_ENV" ] && python3 -m venv --without-pip .venv']}

    lane = user.lane()

    assert lane.says('echo "$VIRTUAL_ENV $POETRY_VIRTUALENVS_IN_PROJECT"') == f"{lane.path}/.venv true"


def test_another_process_finds_the_environment_for_teardown(user):
    make_venv(user.root / ".venv")
    path = user.lane().path
    assert Lane(user, "lane-1").says("command -v python") == f"{path}/.venv/bin/python"


def test_a_checkout_without_files_still_gets_a_copy_of_the_active_environment(user):
    make_venv(folder := user.scratch / "env")
    user.activate(folder)
    shutil.rmtree(user.root / "src")
    (user.root / "pyproject.toml").unlink()

    assert user.lane().says("python -c 'import sys; print(sys.prefix)'") != str(folder)


def test_a_project_without_python_starts_no_process(tmp_path, monkeypatch):
    user = User(tmp_path.resolve(), monkeypatch)
    user.commit({"index.js": ""})
    lane = Lane(user, "lane-1")
    lane.start()
    monkeypatch.delattr(subprocess, "Popen")

    assert not lane.shell.prepare(lane.config, (), user.scratch / "log")
    assert lane.shell.full_environment()["PATH"] == os.environ["PATH"]


def test_an_active_environment_is_copied_even_before_the_project_has_python(tmp_path, monkeypatch):
    user = User(tmp_path.resolve(), monkeypatch)
    user.commit({"index.js": ""})
    make_venv(folder := user.scratch / "env")
    user.activate(folder)

    prefix = Lane(user, "lane-1").prepare().says("python3 -c 'import sys; print(sys.prefix)'")

    assert Path(prefix).is_relative_to(user.root)

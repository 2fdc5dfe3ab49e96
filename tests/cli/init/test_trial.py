"""`init` tries the checks in a clean room, with real tools and no network."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.project import TASKPLANE, Project, eventually
from support.terminal import Pane

pytestmark = pytest.mark.quick

CONFIG = ".pi/taskplane-config.json"
NPMRC = "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n"
WHEEL = "wheels/rounding-1-py3-none-any.whl"
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")


class Unconfigured(Project):
    def configure(self):
        """That is left to `init`."""

    def begin(self, files, ignored=None):
        ignored = ignored or {}
        for path, text in {
            ".gitignore": "".join(f"/{path}\n" for path in ignored),
            **files,
            **ignored,
        }.items():
            self.write(path, text if isinstance(text, str) else json.dumps(text))
        self.commit()

    def init(self):
        """The trial of the only repository. Nothing of the user's has changed, and nothing is left."""
        before, refs = self.checkout(), self.git("for-each-ref")
        (trial,) = self.json("init", "--no-examples")["trials"]
        assert before.items() <= self.checkout().items() and refs == self.git("for-each-ref")
        assert {path.name for path in self.checkout().keys() - before} == {Path(CONFIG).name, "CONTEXT.md"}
        self.assert_nothing_left()
        return trial

    def assert_nothing_left(self):
        self.assert_tidy()
        assert not list(self.scratch.glob("home/.cache/taskplane/checks/*/"))

    def setting(self, *key):
        value = json.loads((self.root / CONFIG).read_text())
        for name in key:
            value = value.get(name, {})
        return value

    def repairs(self):
        """What `init` has set for worktrees and their setup."""
        return {key: value for key, value in self.setting("orchestrator").items() if key != "merge"}

    def checks(self):
        return list(self.setting("taskRunner", "testing", "commands").values())

    def add_wheel(self):
        (self.root / WHEEL).parent.mkdir()
        with zipfile.ZipFile(self.root / WHEEL, "w") as wheel:
            wheel.writestr("rounding.py", "")
            wheel.writestr(
                "rounding-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: rounding\nVersion: 1\n"
            )
            wheel.writestr("rounding-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr("rounding-1.dist-info/RECORD", "")


@pytest.fixture
def project(tmp_path):
    project = Unconfigured(tmp_path.resolve())
    yield project
    project.close()


def makefile(test, **others):
    return {
        "Makefile": "".join(f"{name}:\n\t{recipe}\n" for name, recipe in {"test": test, **others}.items())
    }


@needs_npm
@pytest.mark.parametrize("lock", [None, {"lockfileVersion": 3, "packages": {}}], ids=["none", "outdated"])
def test_a_node_workspace_is_installed_without_a_usable_lock_file(project, lock):
    files = {
        ".npmrc": NPMRC,
        "package.json": {"workspaces": ["sum"], "scripts": {"test": "node -e \"require('sum')\""}},
        "sum/package.json": {"name": "sum", "version": "1.0.0"},
        "sum/index.js": "",
    }
    project.begin(files | ({"package-lock.json": lock} if lock else {}))

    trial = project.init()

    assert (trial["passed"], trial["rewrittenFiles"]) == (True, [])
    assert project.repairs() == {"worktrees": {"setup": ["npm install --no-save"]}}


def test_the_environment_that_a_makefile_names_is_copied_or_else_made(project):
    project.add_wheel()
    project.begin(
        {
            "Makefile": "VENV ?= tools\ntest:\n\t$(VENV)/bin/python -c 'import rounding'\n",
            "requirements-test.txt": f"--no-index\n{WHEEL}\n",
        }
    )

    made = project.init()

    assert made["passed"]
    assert made["setup"] == ["python3 -m venv tools && tools/bin/pip install -r requirements-test.txt"]

    assert not project.exec(sys.executable, "-m", "venv", "--without-pip", "tools").returncode
    (next(project.root.glob("tools/lib/*/site-packages")) / "rounding.py").touch()
    (copied,) = project.json("init", "--force")["trials"]

    assert copied["passed"] and project.repairs() == {"worktrees": {"linkFiles": ["tools"]}}


def test_uv_installs_the_group_that_the_tests_need(project):
    (project.scratch / "bin/uv").symlink_to(Path(sys.executable).with_name("uv"))
    project.env |= {"UV_OFFLINE": "1", "UV_NO_CONFIG": "1"}
    project.add_wheel()
    manifest = (
        '[project]\nname = "app"\nversion = "1"\n[dependency-groups]\ntest = ["rounding"]\n'
        f'[tool.uv.sources]\nrounding = {{ path = "{WHEEL}" }}\n'
    )
    project.write("pyproject.toml", manifest)
    assert not project.exec("uv", "lock").returncode
    project.begin(makefile("uv run python -c 'import rounding'"))

    trial = project.init()

    assert (trial["passed"], trial["setup"]) == (True, ["uv sync --frozen --group test"])


def test_only_the_ignored_files_that_the_checks_need_are_copied(project):
    files = makefile("python3 -c 'import app' && test -f app/rates.json") | {
        "app/__init__.py": "import app._v"
    }
    project.begin(files, dict.fromkeys(["app/_v.py", "app/rates.json", "scratch.py"], ""))

    assert project.init()["passed"]
    assert project.setting("orchestrator", "worktrees", "copyFiles") == ["/app/_v.py", "/app/rates.json"]


def test_a_file_that_the_project_can_generate_is_not_copied(project):
    files = makefile("python3 -c 'import tables'", generate="cp source tables.py") | {"source": ""}
    project.begin(files, {"tables.py": ""})

    assert project.init()["passed"]
    assert project.checks() == ["make generate", "make test"] and not project.repairs()


@pytest.mark.parametrize(
    ("path", "text", "is_secret"),
    [
        ("dist/app.js", "", False),
        ("parser.js", "", False),
        (".env", "", True),
        ("local.py", "TOKEN = 'a'", True),
    ],
)
def test_build_output_and_secrets_are_never_copied(project, path, text, is_secret):
    project.begin(makefile(f"cat ./{path}") | {"src/parser.ts": ""}, {path: text})

    trial = project.init()

    assert not trial["passed"] and not project.repairs()
    assert (f"copyFiles '[\"/{path}\"]'" in "\n".join(trial["advice"])) == is_secret


def test_a_red_test_is_shown_and_the_config_is_written_without_useless_repairs(project):
    project.begin(makefile("@echo 2 is not $$((1+2)); false", lint="true"), {"notes.txt": ""})

    said = project.run("init")

    assert "    2 is not 3\n" in said and "--allow-red-base" in said and "make lint" not in said
    assert "2 is not 3" in (project.root / said.partition("Log: ")[2].partition("\n")[0]).read_text()
    assert project.checks() == ["make test"] and not project.repairs()
    assert "runtime" not in project.git("status", "--short", "-uall")


@pytest.mark.parametrize(("test", "setup"), [("true", []), ("false", ["npm ci"])])
def test_a_failing_install_is_left_out_only_if_the_checks_then_pass(project, test, setup):
    project.program("npm", "echo No registry; exit 1")
    project.begin(makefile(test) | {"package-lock.json": ""})

    trial = project.init()

    assert trial["setup"] == setup and trial["passed"] == (not setup)


def test_an_install_that_rewrites_a_tracked_file_is_named(project):
    project.program("npm", "echo newer > package-lock.json")
    project.begin(makefile("true") | {"package-lock.json": ""})

    assert project.init()["rewrittenFiles"] == ["package-lock.json"]


def test_a_linter_is_offered_only_if_it_passes_after_the_other_checks(project):
    project.begin(makefile("touch built", lint="true", typecheck="test ! -e built"))

    trial = project.init()

    assert {each["name"]: each["passed"] for each in trial["linters"]} == {"lint": True, "typecheck": False}
    assert project.checks() == ["make test"]
    project.run(*shlex.split(trial["addLinters"])[1:])
    assert project.checks() == ["make test", "make lint"]


def test_in_a_terminal_it_asks_about_each_linter(project):
    project.begin(makefile("true", lint="true", typecheck="true"))

    pane = Pane(project, "init")
    pane.shows("`make lint` passes")
    pane.press("n", "Enter")
    pane.shows("`make typecheck` passes")
    pane.press("Enter")
    pane.shows("exit 0")

    assert project.checks() == ["make test", "make typecheck"]


def test_nothing_runs_without_a_commit_in_a_dry_run_with_the_flag_or_with_a_config(project):
    project.write("Makefile", makefile('touch "$$CONTROL/ran"')["Makefile"])
    project.run("init")
    project.commit()

    for flags in ([], ["--force", "--dry-run"], ["--force", "--no-trial"]):
        assert project.json("init", *flags)["trials"] == []
    assert not (project.control / "ran").exists()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_an_interrupted_trial_leaves_nothing(project, ending):
    project.begin(makefile('test -e "$$CONTROL/hanging" || { touch "$$CONTROL/hanging"; sleep 600; }'))
    init = subprocess.Popen(
        [*TASKPLANE, "init"],
        cwd=project.root,
        env=project.env,
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    )
    eventually((project.control / "hanging").exists)

    init.send_signal(ending)

    said = init.communicate()[1].decode()
    if ending == signal.SIGINT:
        assert init.returncode == 130 and "--no-trial" in said.splitlines()[-1]
        assert not project.git("status", "--short", "--ignored") and not (project.root / ".pi").exists()
    else:  # The next one deletes them.
        project.run("init")
        assert "taskplane" not in project.git("for-each-ref")
    project.assert_nothing_left()


def test_each_repository_of_a_workspace_gets_its_own_repairs(project):
    shutil.rmtree(project.root / ".git")
    project.repos = [project.root / "api", project.root / "web"]
    for repo in (*project.repos, project.root / "empty"):
        project.git("init", "-qb", "main", repo)
    project.write("api/Makefile", "test:\n\tcat ./version.txt\nlint:\n\ttrue\n")
    project.write("api/.gitignore", "version.txt\n")
    project.write("api/version.txt", "1")
    project.write("web/Makefile", "test:\n\tfalse\n")
    project.write("empty/Makefile", "test:\n\tfalse\n")
    project.commit()

    api, web = project.json("init", "--config-repo", "api")["trials"]

    assert [(each["repo"], each["passed"]) for each in (api, web)] == [("api", True), ("web", False)]
    project.run(*shlex.split(api["addLinters"])[1:])
    repos = json.loads((project.root / "api/.taskplane/taskplane-config.json").read_text())["workspace"][
        "repos"
    ]
    assert repos["api"] == {"verify": ["make test", "make lint"], "copyFiles": ["/version.txt"]}
    project.assert_nothing_left()

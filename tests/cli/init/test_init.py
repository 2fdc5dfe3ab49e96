import json

import pytest
from support import fixtures

from taskplane.settings.detection.commands import detect_test_commands
from taskplane.settings.detection.linters import detect_linters

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

CONFIG = ".pi/taskplane-config.json"


@pytest.mark.parametrize("preset", ["minimal", "full"])
def test_what_it_writes_loads_with_no_warning(project, preset):
    project.install("claude")
    project.write("go.mod", "")

    result = project.run("init", "--preset", preset)

    settings = project.load()
    assert settings.warnings == []
    assert (settings.config.default_agent, settings.config.verify_commands) == ("claude", ("go test ./...",))
    assert (b"maxLanes" in project.files()[CONFIG]) == (preset == "full")
    assert b"**Next Task ID:** TP-001" in project.files()["taskplane-tasks/CONTEXT.md"]
    assert "taskplane orch all" in result.out


def test_the_examples_are_tasks_for_the_shell_agent(project):
    project.run("init")

    found = project.run("tasks", "--json").json

    assert {task["id"]: task["dependencies"] for task in found["tasks"]} == {
        "EXAMPLE-001": [],
        "EXAMPLE-002": ["EXAMPLE-001"],
    }
    assert found["warnings"] == []
    for task in found["tasks"]:
        prompt = project.files()[f"{task['folder']}/PROMPT.md"]
        assert b"**Agent:** shell" in prompt
        assert b"```sh" in prompt


@pytest.mark.parametrize(
    ("flags", "folder", "examples"),
    [
        (["--no-examples"], "taskplane-tasks", False),
        (["--tasks-root", "./docs/tâches/"], "docs/tâches", False),
        (["--tasks-root", "work", "--include-examples"], "work", True),
    ],
)
def test_flags_choose_the_folder_and_the_examples(project, flags, folder, examples):
    project.run("init", *flags)

    assert project.load().config.task_runner.task_areas["general"].path == folder
    assert f"{folder}/CONTEXT.md" in project.files()
    assert any(name.startswith(f"{folder}/EXAMPLE-") for name in project.files()) == examples


def test_the_tasks_root_cannot_leave_the_project(project):
    assert project.run("init", "--tasks-root", "../out").code == 2
    assert project.files() == {}


def test_a_dry_run_writes_nothing(project):
    planned = project.run("init", "--dry-run", "--json").json

    assert project.files() == {}
    assert planned["files"] == project.run("init", "--json").json["files"]


def test_only_force_overwrites(project):
    project.run("init")
    fresh = project.files()
    for name in fresh:
        project.write(name, "{}")
    edited = project.files()

    project.run("init", "--include-examples")
    assert project.files() == edited

    project.write("taskplane-tasks/EXAMPLE-001-write-a-greeting/.DONE", "")
    project.run("init", "--force")
    assert project.files() == fresh


def test_a_yaml_config_is_hidden_only_by_force_and_with_a_warning(project):
    project.write(".pi/task-runner.yaml", "task_areas:\n  api: {path: api, prefix: API}\n")

    project.run("init")
    assert set(project.files()) == {".pi/task-runner.yaml", "api/CONTEXT.md"}

    assert "task-runner.yaml: not read" in project.run("init", "--force").err


def test_a_tasks_root_that_the_kept_config_lacks_is_refused(project):
    project.configure({})

    assert "has no area at work" in project.run("init", "--tasks-root", "work").err


def test_the_next_id_follows_existing_tasks(project):
    project.write("taskplane-tasks/TP-007-a/PROMPT.md", "")
    project.write("taskplane-tasks/archive/TP-041-b/PROMPT.md", "")

    project.run("init", "--no-examples")

    assert b"**Next Task ID:** TP-042" in project.files()["taskplane-tasks/CONTEXT.md"]


def test_a_preferred_agent_is_not_hidden_by_a_detected_one(project):
    project.install("claude")
    project.prefer({"defaultAgent": "shell"})

    assert project.run("init", "--no-examples", "--json").json["agent"] == "shell"


def test_a_file_in_the_way_is_named(project):
    project.write("taskplane-tasks", "")

    result = project.run("init")

    assert "cannot write taskplane-tasks/CONTEXT.md" in result.err
    assert CONFIG not in project.files()


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, []),
        ({"Makefile": "lint test: deps\n\ttrue\n", "go.mod": ""}, ["make test"]),
        ({"Makefile": "test := 1\n.PHONY: test\ntest-all:\n"}, []),
        ({"package.json": {"scripts": {"test": "jest", "build": "tsc"}}}, ["npm run build", "npm run test"]),
        ({"package.json": {"scripts": {"test": "jest"}}, "pnpm-lock.yaml": ""}, ["pnpm run test"]),
        ({"package.json": {"scripts": {"test": 'echo "Error: no test specified" && exit 1'}}}, []),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, ["uv run pytest"]),
        ({"pyproject.toml": "[project]"}, []),
        ({"tests/test_a.py": "", "Cargo.toml": ""}, ["python3 -m pytest", "cargo test"]),
    ],
)
def test_test_commands_are_detected(project, files, commands):
    for name, content in files.items():
        project.write(name, content)

    assert list(detect_test_commands(project.root)[0].values()) == commands


@pytest.mark.parametrize(
    ("files", "check"),
    [
        (["app.py"], "python3 -m pytest"),
        (["src/app/__init__.py"], "python3 -m pytest"),
        (["src/__init__.py", "venv/bin/pytest"], "venv/bin/python -m pytest"),
        (["src/app/__init__.py", ".venv/bin/pytest", "uv.lock"], "uv run pytest"),
    ],
)
def test_pytest_runs_in_the_projects_environment_and_nothing_is_linked(project, files, check):
    for name in ("pytest.ini", *files):
        project.write(name, "")

    project.run("init")

    config = project.load().config
    assert (config.verify_commands, config.orchestrator.worktrees.link_files) == ((check,), ())


def test_an_ignored_lock_file_gets_an_install_that_needs_none(project):
    project.write(".gitignore", "Cargo.lock\n")
    for name in ("Cargo.toml", "Cargo.lock"):
        project.write(name, "")

    project.run("init")

    settings = project.load().config.orchestrator
    assert (settings.worktrees.setup, settings.worktrees.caches) == (("cargo fetch",), ("target/",))
    assert not settings.pre_warm.auto_detect


@pytest.mark.parametrize(
    ("scripts", "commands"),
    [
        ({"test": "vitest"}, ["npm run test"]),
        ({"test": "jest --watch", "test:ci": "jest"}, ["npm run test:ci"]),
        ({"test": "react-scripts test"}, ["npm run test -- --watchAll=false"]),
        ({"test": "jest --watchAll=false", "build": "tsc -w"}, ["npm run test"]),
        ({"test": "node --test --watch"}, []),
    ],
)
def test_no_check_watches_for_changes(project, scripts, commands):
    project.write("package.json", {"scripts": scripts})

    found, warnings = detect_test_commands(project.root)

    assert list(found.values()) == commands and bool(warnings) == (not commands)


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (
            {"pyproject.toml": "[tool.ruff.lint]\n[tool.mypy]\nfiles = ['a']\n", "uv.lock": ""},
            ["uv run ruff check --no-fix .", "uv run mypy"],
        ),
        ({"tox.ini": "[flake8]", "mypy.ini": "", "pyrightconfig.json": ""}, ["flake8", "mypy .", "pyright"]),
        (
            {"Makefile": "lint:\n\truff check\ntest:\n\tmypy\n", "ruff.toml": "", "mypy.ini": ""},
            ["make lint"],
        ),
        ({"package.json": {"scripts": {"test": "npm run lint", "lint": "eslint ."}}, ".eslintrc": ""}, []),
        (
            {"package.json": {"scripts": {"lint": "eslint --fix .", "typecheck": "tsc"}}, ".eslintrc": ""},
            ["npm run typecheck", "npx --no-install eslint ."],
        ),
        ({"package.json": {"scripts": {"lint": "prettier --check ."}}}, []),
        ({"Cargo.toml": "", "go.mod": ""}, ["cargo clippy -- -D warnings", "go vet ./..."]),
    ],
)
def test_linters_are_detected(project, files, commands):
    for name, content in files.items():
        project.write(name, content)

    assert list(detect_linters(project.root).values()) == commands


def test_a_linked_venv_is_reported_as_a_copy(project):
    project.write("env/pyvenv.cfg", "")
    project.write(CONFIG, json.dumps({"orchestrator": {"worktrees": {"linkFiles": ["env", "data"]}}}))

    said = project.run("init").out

    assert "Python in each worktree: its own copy of env\n" in said and "can change it: data\n" in said


def test_the_minimal_config_has_only_what_is_particular(project):
    project.run("init")

    config = json.loads(project.files()[CONFIG])
    assert {*config} == {"configVersion", "taskRunner", "orchestrator"}
    assert config["orchestrator"] == {"merge": {"squash": True}}


def test_a_broken_manifest_is_a_warning(project):
    project.write("package.json", "{,}")

    result = project.run("init", "--no-examples")

    assert result.code == 0
    assert "package.json:1: not valid JSON" in result.err
    assert "testing" not in json.loads(project.files()[CONFIG])["taskRunner"]


@pytest.mark.parametrize("locked", [True, False])
def test_checks_get_their_dependencies_where_a_lock_file_says_how(project, locked):
    project.write("package.json", '{"scripts": {"test": "node --test"}}')
    if locked:
        project.write("package-lock.json", "{}")

    project.run("init")

    assert project.load().config.orchestrator.pre_warm.auto_detect is locked

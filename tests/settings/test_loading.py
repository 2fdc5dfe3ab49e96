import getpass

import pytest
from support import fixtures

from taskplane.settings.loading import operator_name
from taskplane.settings.models.config import Config

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

MAX_LANES = ("orchestrator", "orchestrator", "maxLanes")


def nested(key, value):
    for name in reversed(key.split(".")):
        value = {name: value}
    return value


def test_no_config_gives_the_defaults_and_writes_nothing(project):
    settings = project.load()

    assert settings.config == Config()
    assert settings.config.task_runner.task_areas["general"].path == "taskplane-tasks"
    assert settings.warnings == []
    assert project.files() == {}
    assert not project.preferences.parent.exists()


def test_the_project_wins_over_preferences_key_by_key(project):
    project.prefer({"orchestrator": {"orchestrator": {"maxLanes": 8, "schedule": "waves"}}})
    project.configure(nested("orchestrator.orchestrator.maxLanes", 2))

    settings = project.load()

    lanes = settings.config.orchestrator.orchestrator
    assert (lanes.max_lanes, lanes.schedule) == (2, "waves")
    assert str(settings.origin(MAX_LANES)) == ".pi/taskplane-config.json:4"
    assert settings.origin((*MAX_LANES[:2], "schedule")).source == str(project.preferences)
    assert str(settings.origin((*MAX_LANES[:2], "tmuxSocket"))) == "default"


def test_a_list_replaces_a_list_and_weights_merge(project):
    project.prefer(nested("orchestrator.merge.verify", ["a", "b"]))
    project.configure({"orchestrator": {"merge": {"verify": ["c"]}, "assignment": {"sizeWeights": {"L": 9}}}})

    config = project.load().config

    assert config.verify_commands == ("c",)
    assert config.orchestrator.assignment.size_weights == {"S": 1, "M": 2, "L": 9}


def test_testing_commands_verify_when_merge_names_none(project):
    project.configure(nested("taskRunner.testing.commands", {"unit": "make test", "later": " "}))

    assert project.load().config.verify_commands == ("make test",)


def test_flat_preferences_count_unless_blank_or_set_in_full(project):
    project.prefer(
        {
            "tmuxPrefix": "old",
            "operatorId": "",
            "taskRunner": {"worker": {"model": "full"}},
            "workerModel": "flat",
            "dashboardPort": 9000,
        }
    )

    settings = project.load()

    assert settings.config.orchestrator.orchestrator.session_prefix == "old"
    assert settings.config.task_runner.worker.model == "full"
    assert settings.warnings == []


def test_preferences_follow_the_agent_folder_variable(project, monkeypatch, tmp_path):
    project.write(tmp_path / "elsewhere/taskplane/preferences.json", {"workerModel": "m"})
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "elsewhere"))

    assert project.load().config.task_runner.worker.model == "m"


def test_an_older_key_is_read_and_its_file_left_alone(project):
    project.configure(nested("orchestrator.orchestrator.tmuxPrefix", "mine"))
    before = project.files()

    assert project.load().config.orchestrator.orchestrator.session_prefix == "mine"
    assert project.files() == before


def test_yaml_is_read_without_json_and_chosen_names_keep_their_spelling(project):
    project.write(
        ".pi/task-runner.yaml",
        "task_areas:\n  back_end:\n    path: api/tasks\n"
        "testing:\n  commands:\n    unit_fast: make fast\n"
        "worker:\n  thinking: off\n  model:\ndefault_agent: shell\n",
    )
    project.write("task-orchestrator.yaml", "orchestrator:\n  max_lanes: 5\nmerge:\n  verify:\n  # - x\n")

    settings = project.load()

    assert list(settings.config.task_runner.task_areas) == ["back_end"]
    assert settings.config.task_runner.testing.commands == {"unit_fast": "make fast"}
    assert settings.config.task_runner.worker.thinking == "off"
    assert settings.config.default_agent == "shell"
    assert settings.config.orchestrator.orchestrator.max_lanes == 5
    assert str(settings.origin(MAX_LANES)) == "task-orchestrator.yaml:2"


def test_json_hides_yaml_and_says_so(project):
    project.write(".pi/task-orchestrator.yaml", "orchestrator:\n  max_lanes: 5\n")
    project.configure({})

    assert project.load().config == Config()
    assert project.warnings() == [
        ".pi/task-orchestrator.yaml: not read, because .pi/taskplane-config.json exists"
    ]


def test_areas_may_be_a_list(project):
    areas = [{"name": "api", "path": ".\\a\\tasks\\", "prefix": "API"}, {"path": "work/docs"}]
    project.configure(nested("taskRunner.taskAreas", areas))

    found = project.load().config.task_runner.task_areas

    assert {name: area.path for name, area in found.items()} == {"api": "a/tasks", "docs": "work/docs"}


@pytest.mark.parametrize("empty", [{}, [], None])
def test_no_areas_means_the_default_area(project, empty):
    project.configure(nested("taskRunner.taskAreas", empty))

    assert project.load().config == Config()


@pytest.mark.parametrize("path", ["../x", "a/../../x", "/tmp/x", "~/x", "C:\\x", "..\\x", ".git/x", ""])
def test_an_area_cannot_leave_the_project(project, path):
    project.configure(nested("taskRunner.taskAreas.a.path", path))

    assert "taskRunner.taskAreas.a.path must be a path inside the project" in project.error()


def test_an_area_cannot_leave_the_project_through_a_link(project, tmp_path):
    (project.root / "tasks").symlink_to(tmp_path)
    project.configure(nested("taskRunner.taskAreas.a.path", "tasks"))

    assert "must be inside the project" in project.error()


def test_inherit_and_on_are_read_as_meant(project):
    project.configure(nested("taskRunner.worker", {"agent": "", "model": "inherit", "thinking": "on"}))

    worker = project.load().config.task_runner.worker

    assert (worker.agent, worker.model, worker.thinking) == (None, "", "high")


@pytest.mark.parametrize(
    ("key", "value", "rule"),
    [
        ("configVersion", 2, "must be 1; found 2"),
        ("configVersion", True, "must be 1; found true"),
        ("orchestrator.orchestrator.maxLanes", True, "must be a whole number from 1 to 256; found true"),
        ("orchestrator.orchestrator.maxLanes", "3", 'must be a whole number from 1 to 256; found "3"'),
        ("orchestrator.orchestrator.maxLanes", None, "must be a whole number from 1 to 256; found nothing"),
        ("orchestrator.orchestrator.schedule", "fast", "must be one of eager, waves"),
        ("orchestrator.orchestrator.tmuxSocket", "../x", "must be up to 64 letters"),
        ("orchestrator.merge.timeoutMinutes", float("inf"), "must be a number above 0"),
        ("orchestrator.merge.verify", "make test", "must be a list of strings"),
        ("orchestrator.merge.verify", ["a", 1], "must be a list of strings"),
        ("orchestrator.dependencies.cache", 1, "must be true or false"),
        ("orchestrator.assignment.sizeWeights.S", 0, "must be a number above 0"),
        ("orchestrator.failure", [], "must be a section"),
        ("agents.mine.command", [], "must be a list of one or more strings"),
        ("agents.mine.command", [""], "must start with a program"),
        ("taskRunner.taskAreas", ["tasks"], "must be a section"),
    ],
)
def test_a_bad_value_says_what_is_allowed(project, key, value, rule):
    project.configure(nested(key, value))

    assert project.error().startswith(f".pi/taskplane-config.json:{key.count('.') + 2}: {key} {rule}")


def test_every_bad_value_is_reported_at_once(project):
    project.configure(
        '{"agents": {"mine": {}},\n "orchestrator": {\n'
        '"failure": {"maxRetries": -1},\n"monitoring": {"pollInterval": 0.5, "poll_interval": 1}}}'
    )

    assert project.error().splitlines() == [
        ".pi/taskplane-config.json:1: agents.mine.command is missing",
        ".pi/taskplane-config.json:3: orchestrator.failure.maxRetries must be a whole number, 0 or more; "
        "found -1",
        ".pi/taskplane-config.json:4: orchestrator.monitoring.pollInterval is already on line 4",
    ]


@pytest.mark.parametrize(
    ("key", "nearest"),
    [
        ("orchestrator.orchestrator.maxLane", "orchestrator.orchestrator.maxLanes"),
        ("orchestrator.maxLanes", "orchestrator.orchestrator.maxLanes"),
        ("taskAreas", "taskRunner.taskAreas"),
        ("taskRunner.reviewer.modle", "taskRunner.reviewer.model"),
        ("taskRunner.worker.modle", "taskRunner.worker.model"),
        ("orchestrator.assignment.sizeWeights.XL", "orchestrator.assignment.sizeWeights.L"),
    ],
)
def test_an_unknown_key_names_the_nearest(project, key, nearest):
    project.configure(nested(key, 7))

    [warning] = project.warnings()

    assert warning.endswith(f"unknown key {key}; the nearest known key is {nearest}")
    assert project.load().config == Config()


def test_a_misspelt_required_key_is_named_with_the_error(project):
    project.configure(nested("agents.mine.comand", ["x"]))

    assert "unknown key agents.mine.comand; the nearest known key is agents.mine.command" in project.error()


def test_inert_keys_are_grouped_by_reason(project):
    project.configure(
        {"taskRunner": {"paths": {"tasks": "t"}, "worker": {"spawnMode": "tmux"}, "project": {"name": "x"}}}
    )

    assert project.warnings() == [
        ".pi/taskplane-config.json: descriptive only: taskRunner.{paths (see taskAreas), project}",
        ".pi/taskplane-config.json: ignored, as agents always run in tmux: taskRunner.worker.spawnMode",
    ]


def test_a_stored_config_reads_back_even_with_keys_since_removed(project):
    project.configure({"agents": {"a": {"command": ["x"]}}, **nested("taskRunner.worker.thinking", "on")})
    config = project.load().config

    assert Config.model_validate(config.model_dump(mode="json") | {"gone": 1}) == config


@pytest.mark.parametrize(
    ("given", "name"),
    [("Build Röbot", "build-robot"), ("../a.lock", "a-lock"), ("abcdefghijk-z", "abcdefghijk"), ("語", "ci")],
)
def test_the_operator_name_is_safe_in_a_ref(project, monkeypatch, given, name):
    monkeypatch.setattr(getpass, "getuser", lambda: "CI")
    project.configure(nested("orchestrator.orchestrator.operatorId", given))

    assert operator_name(project.load().config) == name


def test_the_operator_variable_wins(project, monkeypatch):
    project.configure(nested("orchestrator.orchestrator.operatorId", "file"))
    monkeypatch.setenv("TASKPLANE_OPERATOR_ID", "shell")

    assert operator_name(project.load().config) == "shell"


def test_a_user_with_no_name_is_op(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: {}["uid"])

    assert operator_name(Config()) == "op"

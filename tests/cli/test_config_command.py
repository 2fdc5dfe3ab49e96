import json

import pytest
from support import fixtures

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

YAML = """\
# Ours.
orchestrator:
    max_lanes: 3  # enough
    tmux_prefix: "old"
merge:
    verify:
      - make test
"""


def test_it_lists_each_value_with_its_origin(project):
    project.configure({"defaultAgent": "shell"})

    rows = {row["key"]: row for row in project.run("config", "--json").json["settings"]}

    assert rows["defaultAgent"] == {
        "key": "defaultAgent",
        "value": "shell",
        "origin": ".pi/taskplane-config.json:2",
    }
    assert rows["orchestrator.failure.maxRetries"]["origin"] == "default"


def test_it_shows_one_key_or_section_from_any_folder(project):
    project.write("src/deep/file", "")

    assert project.run("config", "maxLanes").out == "orchestrator.orchestrator.maxLanes = 3  default\n"
    assert len(project.run("config", "dependencies", "-C", "src/deep").out.splitlines()) == 2


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("max_lanes", "5", 5),
        ("pollInterval", "0.5", 0.5),
        ("cache", "false", False),
        ("worker.model", "4", "4"),
        ("sizeWeights.L", "8", 8),
        ("verify", "[ -f x ] && make", ["[ -f x ] && make"]),
        ("verify", '["a", "b"]', ["a", "b"]),
        ("testing.commands.Unit_Test", "make test", "make test"),
        ("agents.mine.command", "python3 'my agent.py'", ["python3", "my agent.py"]),
    ],
)
@pytest.mark.parametrize("file", [None, ".pi/task-runner.yaml"])
def test_a_value_that_is_set_is_in_effect(project, file, key, text, value):
    if file:
        project.write(file, "# Only a comment.")

    saved = project.run("config", key, text, "--json").json

    [row] = project.run("config", key, "--json").json["settings"]
    assert row["value"] == value
    assert row["origin"].startswith(saved["file"])
    assert saved["file"].endswith(".yaml" if file else ".json")
    assert not file or project.files()[file].startswith(b"# Only a comment.")
    assert project.warnings() == []


def test_setting_keeps_the_rest_of_a_json_file(project):
    data = {"mine": "é", "orchestrator": {"orchestrator": {"max_lanes": 1}, "preWarm": {"always": ["x"]}}}
    file = project.configure(json.dumps(data, indent="\t"))

    project.run("config", "maxLanes", "6")

    data["orchestrator"]["orchestrator"]["max_lanes"] = 6
    assert file.read_text() == json.dumps(data, indent="\t", ensure_ascii=False) + "\n"


def test_setting_keeps_the_rest_of_a_yaml_file(project):
    project.write(".pi/task-orchestrator.yaml", YAML)

    project.run("config", "maxLanes", "6")
    project.run("config", "sessionPrefix", "new")
    project.run("config", "maxRetries", "0")

    changed = YAML.replace("3", "6").replace("old", "new") + "failure:\n    max_retries: 0\n"
    assert project.files() == {".pi/task-orchestrator.yaml": changed.encode()}


def test_setting_a_shared_yaml_value_changes_only_that_key(project):
    project.write(".pi/task-runner.yaml", "task_areas:\n  a: &same {path: x}\n  b: *same\n")
    before = project.files()

    result = project.run("config", "taskAreas.b.path", "y")

    assert "would change other settings" in result.err
    assert project.files() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("maxLanes", "0"), "must be a whole number from 1 to 256"),
        (("maxLanes", "many", "--user"), "must be a whole number from 1 to 256"),
        (("verify", '["a",'), "must be a list of strings"),
        (("maxLans", "2"), "the nearest known key is orchestrator.orchestrator.maxLanes"),
        (("merge", "2"), "is a section"),
        (
            ("spawnMode", "tmux"),
            "could be taskRunner.worker.spawnMode or orchestrator.orchestrator.spawnMode",
        ),
        (("worktreePrefix", "x"), "named by their start time"),
        (("agents.nobody",), "is not set"),
        (("maxLanes", "--user"), "needs a key and a value"),
    ],
)
def test_a_refusal_changes_nothing(project, arguments, message):
    project.configure({"orchestrator": {"orchestrator": {"maxLanes": 2}}})
    before = project.files()

    result = project.run("config", *arguments)

    assert result.code == 2
    assert message in result.err
    assert project.files() == before
    assert not project.preferences.exists()


def test_setting_mends_a_bad_value(project):
    project.configure({"orchestrator": {"orchestrator": {"maxLanes": "many"}}})

    assert project.run("config", "maxLanes", "2").code == 0


@pytest.mark.parametrize("areas", [{}, [{"name": "general", "path": "taskplane-tasks"}]])
def test_a_new_area_joins_those_in_effect(project, areas):
    project.configure({"taskRunner": {"taskAreas": areas}})

    project.run("config", "taskAreas.docs.path", "docs/tasks")
    project.run("config", "taskAreas.docs.prefix", "DOC")

    found = project.load().config.task_runner.task_areas
    assert {name: area.prefix for name, area in found.items()} == {"general": "TP", "docs": "DOC"}


def test_a_preference_that_the_project_hides_is_saved_with_a_warning(project):
    project.configure({"defaultAgent": "shell"})

    result = project.run("config", "--user", "defaultAgent", "claude")

    assert json.loads(project.preferences.read_text()) == {"defaultAgent": "claude"}
    assert "the value from .pi/taskplane-config.json:2 wins" in result.err


def test_a_linked_private_file_stays_linked_and_private(project):
    target = project.write("dotfiles/preferences.json", {})
    target.chmod(0o600)
    project.preferences.parent.mkdir(parents=True)
    project.preferences.symlink_to(target)

    project.run("config", "--user", "maxLanes", "2")

    assert "maxLanes" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o600


def test_saved_defaults_reach_the_next_init(project):
    project.prefer({"operatorId": "kept"})
    config = project.configure(
        {"taskRunner": {"worker": {"model": "big", "thinking": "on"}, "reviewer": {"model": "other"}}}
    )

    project.run("config", "--save-as-defaults")
    config.unlink()
    project.run("init", "--no-examples")

    saved = json.loads(project.preferences.read_text())
    assert (saved["operatorId"], saved["initAgentDefaults"]["reviewerModel"]) == ("kept", "other")
    assert json.loads(config.read_text())["taskRunner"]["worker"] == {"model": "big", "thinking": "high"}
    assert project.warnings() == []


@pytest.mark.parametrize("key", ["defaultAgent", "reviewer.agent", "fallbackAgent"])
def test_a_mistyped_agent_is_refused(project, key):
    assert "claude" in project.run("config", key, "cluade").err
    assert "cluade" not in project.run("config").out


def test_a_test_command_may_be_called_agent(project):
    project.run("config", "taskRunner.testing.commands.agent", "make test-agent")
    assert "make test-agent" in project.run("config").out

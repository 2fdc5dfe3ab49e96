"""The examples, the schema and the manual say what the code does."""

from pathlib import Path

import pytest

from taskplane.settings.config import Orchestrator
from taskplane.settings.inert import INERT
from taskplane.settings.keys import dotted, known_keys

REPOSITORY = Path(__file__).parents[2]
EXAMPLES = REPOSITORY / "config"


@pytest.mark.parametrize("names", [["taskplane-config.json"], ["task-runner.yaml", "task-orchestrator.yaml"]])
def test_the_examples_load_with_no_warning(project, names):
    for name in names:
        project.write(f".pi/{name}", (EXAMPLES / name).read_text())

    assert project.warnings() == []
    assert "mine" in project.load().config.agents


def test_the_orchestrator_example_shows_the_defaults(project):
    project.write(".pi/task-orchestrator.yaml", (EXAMPLES / "task-orchestrator.yaml").read_text())

    assert project.load().config.orchestrator == Orchestrator()


def test_the_workspace_example_loads_with_no_warning(workspace):
    workspace.write(".pi/taskplane-workspace.yaml", (EXAMPLES / "taskplane-workspace.yaml").read_text())
    workspace.configure({})

    assert workspace.warnings() == []
    assert workspace.load().config.of_repo("web").needs == ("api",)


def test_the_schema_is_current(project):
    published = (EXAMPLES / "taskplane-config.schema.json").read_text()

    assert project.run("config", "--schema").out == published, (
        "run `taskplane config --schema > config/taskplane-config.schema.json`"
    )


def test_the_manual_names_every_key():
    manual = (REPOSITORY / "docs/configuration.md").read_text().replace("NAME", "*")
    in_use = [key for key, slot in known_keys().descendants() if not slot.children and not slot.inert]

    expected = [dotted(key[:-1] if "sizeWeights" in key else key) for key in in_use]
    expected += [name for inert in INERT for name in inert.names.split()]

    assert [name for name in expected if f"`{name}`" not in manual] == []

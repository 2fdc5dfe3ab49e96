"""The examples and the schema say what the code does."""

from pathlib import Path

import pytest
from support import fixtures

from taskplane.settings.models.orchestrator import OrchestratorSettings

pytestmark = pytest.mark.quick
project = fixtures.in_process_project
folder = fixtures.in_process_folder
workspace = fixtures.in_process_workspace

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

    assert project.load().config.orchestrator == OrchestratorSettings()


def test_the_workspace_example_loads_with_no_warning(workspace):
    workspace.write(".pi/taskplane-workspace.yaml", (EXAMPLES / "taskplane-workspace.yaml").read_text())
    workspace.configure({})

    assert workspace.warnings() == []
    assert workspace.load().config.repo_settings("web").needs == ("api",)


def test_the_schema_that_is_printed_is_the_published_one(project):
    assert project.run("config", "--schema").out == (EXAMPLES / "taskplane-config.schema.json").read_text()

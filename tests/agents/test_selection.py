import pytest
from support import fixtures

from taskplane.agents.roles import MERGER, REVIEWER, WORKER
from taskplane.agents.selection import AgentSelector
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Task
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick
project = fixtures.in_process_project


def staff(project, runner, flag=None, own=None, **config):
    for name in ("claude", "codex", "pi"):
        project.install(name)
    project.configure({"taskRunner": runner, **config})
    task = Task(id="TP-1", title="", folder="", steps=(), agent=own)
    staffing = AgentSelector(Workspace(project.root), project.load().config, flag, task)
    agents = (staffing.assign(role).agent for role in (WORKER, REVIEWER, MERGER))
    return [f"{agent.name} {agent.model}".strip() for agent in agents]


@pytest.mark.parametrize(
    ("runner", "flag", "own", "expected"),
    [
        ({}, None, None, ["claude", "claude", "claude"]),
        ({"worker": {"agent": "pi"}}, None, None, ["pi", "pi", "pi"]),
        ({"reviewer": {"agent": "codex"}}, "pi", None, ["pi", "codex", "pi"]),
        ({}, None, "shell", ["shell", "claude", "claude"]),
        ({"worker": {"agent": "claude", "model": "opus"}}, None, "Codex", ["codex", "claude", "claude"]),
        ({"reviewer": {"model": "openai/gpt-5"}}, None, None, ["claude", "codex openai/gpt-5", "claude"]),
        ({"worker": {"model": "google/g"}}, None, None, ["pi google/g", "claude", "claude"]),
        ({"worker": {"model": "anthropic/opus"}}, None, None, ["claude anthropic/opus", "claude", "claude"]),
    ],
)
def test_who_fills_each_role(project, runner, flag, own, expected):
    assert staff(project, runner, flag, own) == expected


def test_the_config_wins_over_a_guidance_files_model(project):
    for role in ("worker", "reviewer"):
        project.write(f".pi/agents/task-{role}.md", "---\nmodel: 'haiku' # cheap\n---\n")
    assert staff(project, {"worker": {"model": "opus"}})[:2] == ["claude opus", "claude haiku"]


def test_a_bad_guidance_file_is_named(project):
    project.write(".pi/agents/task-worker.md", "---\nstandalone: perhaps\n---\n")
    with pytest.raises(UserError, match=r"task-worker\.md: standalone must be true or false"):
        staff(project, {})

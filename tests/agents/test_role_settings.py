"""What the settings of a role make of its agent's command line."""

import pytest
from support import fixtures
from support.simulation import task

from taskplane.agents.adapters.base import AgentRequest
from taskplane.agents.adapters.registry import CLIS, adapter_for
from taskplane.agents.roles import ROLES
from taskplane.agents.selection import AgentSelector
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.parse.prompt import read_prompt

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

SECTIONS = {
    "worker": "taskRunner.worker",
    "reviewer": "taskRunner.reviewer",
    "merger": "orchestrator.merge",
    "supervisor": "orchestrator.supervisor",
    "critic": "roles.critic",
}


@pytest.fixture(autouse=True)
def installed(project):
    for name in CLIS:
        project.install(name)


def set_keys(project, section, **values):
    for name, value in values.items():
        assert project.run("config", f"{section}.{name}", value).code == 0


def command_line(project, role, **details):
    work = task("TP-1").model_copy(update=details)
    agent = AgentSelector(Workspace(project.root), project.load().config, task=work).assign(ROLES[role]).agent
    request = AgentRequest(agent, "Go.", project.root, project.programs, {})
    return " ".join([*agent.argv, *adapter_for(agent.protocol)(request, print).arguments()])


@pytest.mark.parametrize("role", SECTIONS)
def test_a_section_chooses_the_agent_and_its_options_for_its_own_role_alone(project, role):
    project.configure({"defaultAgent": "codex"})
    set_keys(project, SECTIONS[role], agent="pi", model="small", thinking="xhigh", tools="grep,ls")

    lines = {each: command_line(project, each) for each in SECTIONS}

    own = lines.pop(role)
    assert own.startswith("pi ") and "--model small --thinking xhigh --tools grep,ls" in own
    assert all(line.startswith("codex ") and "small" not in line for line in lines.values())


@pytest.mark.parametrize("cli", CLIS)
def test_a_command_with_the_protocol_of_a_cli_is_driven_as_that_cli(project, cli):
    project.configure({"defaultAgent": cli})
    usual = command_line(project, "worker").removeprefix(f"{cli} ")

    own = {"command": ["wrapper", "-q"], "protocol": cli}
    project.configure({"defaultAgent": "own", "agents": {"own": own}})

    assert command_line(project, "worker") == f"wrapper -q {usual}"


@pytest.mark.parametrize("tier", ["low", "medium", "high"])
def test_a_tier_chooses_the_agent_and_the_model_for_its_own_categories_alone(project, tier):
    set_keys(project, f"categories.tiers.{tier}", agent="pi", model="small")
    categories = {"low": "quick", "medium": "writing", "high": "ultrabrain"}

    lines = {each: command_line(project, "worker", category=name) for each, name in categories.items()}

    own = lines.pop(tier)
    assert own.startswith("pi ") and "--model small" in own
    assert all(line.startswith("claude ") and "small" not in line for line in lines.values())


@pytest.mark.parametrize("detection", ["capped", "off"])
@pytest.mark.parametrize("header", ["**Tier:** High", "**Category:** quick\n**Model tier:** `high`"])
def test_a_task_can_state_its_tier(project, detection, header):
    set_keys(project, "categories", detection=detection)
    set_keys(project, "categories.tiers.high", model="large")
    stated = read_prompt(f"# Task: TP-1 - Job\n\n{header}\n\n## Mission\n\nTier: low\n", "TP-1").task

    assert "--model large" in command_line(project, "worker", tier=stated.tier, category=stated.category)

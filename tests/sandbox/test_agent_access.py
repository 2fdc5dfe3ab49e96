"""What an agent gets beyond its worktree."""

import tempfile
from pathlib import Path

import pytest

from taskplane.agents.access import sandbox_for_agent
from taskplane.agents.adapters.base import AgentChoice
from taskplane.sandbox.sandbox import Sandbox

pytestmark = pytest.mark.quick

ON_BEDROCK = "amazon-bedrock/claude"


def gets_aws(home, protocol, command=None, model="", **variables):
    agent = AgentChoice(name="agent", protocol=protocol, command=(command or protocol,), model=model)
    environment = {"HOME": str(home), **variables}
    sandbox = sandbox_for_agent(Sandbox(backend="bubblewrap"), agent, environment)
    assert ("AWS_*" in sandbox.passed_variables) == (home / ".aws" in sandbox.own.readable)
    return "AWS_*" in sandbox.passed_variables


def test_an_agent_gets_the_login_of_the_cloud_that_hosts_its_model(tmp_path):
    assert gets_aws(tmp_path, "claude", CLAUDE_CODE_USE_BEDROCK="1")
    assert gets_aws(tmp_path, "pi", model=ON_BEDROCK)
    assert not gets_aws(tmp_path, "claude", CLAUDE_CODE_USE_BEDROCK="0")
    assert not gets_aws(tmp_path, "pi", model="anthropic/claude")


def test_a_projects_own_program_does_not_get_it_by_naming_a_model(tmp_path):
    assert not gets_aws(tmp_path, "pi", command="./scripts/agent", model=ON_BEDROCK)
    assert not gets_aws(tmp_path, "claude", model=ON_BEDROCK)


def test_a_command_opens_its_own_files_in_tmp_and_nothing_else_that_it_names(tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        (script := Path(folder, "agent.sh")).touch()
        command = ("sh", str(script), folder, "--log=/run/lock")
        agent = AgentChoice(name="own", protocol="text", command=command)

        sandbox = sandbox_for_agent(Sandbox(backend="bubblewrap"), agent, {"HOME": str(tmp_path)})

    assert sandbox.needed == (script,)


@pytest.mark.parametrize(
    ("protocol", "command", "has_login"),
    [
        ("text", ("/opt/bin/codex", "exec"), True),
        ("acp", ("npx", "codex-acp"), True),
        ("text", ("sh", "like-codex.sh"), False),
    ],
)
def test_only_a_clis_own_command_gets_its_login(tmp_path, protocol, command, has_login):
    agent = AgentChoice(name="own", protocol=protocol, command=command)
    sandbox = sandbox_for_agent(Sandbox(backend="bubblewrap"), agent, {"HOME": str(tmp_path)})
    assert (tmp_path / ".codex" in sandbox.own.writable) == has_login

"""Chooses the agent that `taskplane supervisor` talks to, and builds its prompt and its tools."""

import os
from pathlib import Path

from taskplane.agents.adapters.base import SHELL, AgentChoice, AgentRequest, ToolServer
from taskplane.agents.adapters.registry import CLIS, adapter_for, agent_named, check_installed
from taskplane.agents.prompts import render_document
from taskplane.agents.roles import SUPERVISOR
from taskplane.agents.roster import roster_text
from taskplane.agents.selection import AgentSelector
from taskplane.cli.mcp import reading
from taskplane.cli.mcp.digest import current_overview
from taskplane.settings.loading import load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError, describe
from taskplane.util.processes import module_command

_TOOL_SECONDS = 3600  # An integration may run the project's checks.


def build_request(workspace: Workspace, agent: str | None, scratch: Path, question: str = "") -> AgentRequest:
    """Build the request for a conversation or, with a `question`, for one read-only answer."""
    root = workspace.root
    config = load_settings(workspace).config
    assignment = AgentSelector(workspace, config, agent).assign(SUPERVISOR)
    choice = _choose_agent(config, assignment.agent, agent)
    try:
        state = current_overview(workspace)
    except UserError as error:  # This is just when the operator needs the conversation.
        state = f"The batch cannot be read: {describe(error)}"
    prompt = render_document(
        "conversation",
        root=root,
        state=state,
        question=question,
        has_tools=adapter_for(choice.protocol).speaks_mcp,
        guidance=assignment.guidance,
        roster=roster_text(workspace, config),
    )
    flags = ["--read-only"] if question else []
    program, *arguments = module_command("taskplane", "mcp", "-C", str(root), *flags)
    reading_tools = tuple(tool.__name__ for tool in reading.TOOLS)
    # A session may start a batch, which must inherit nothing but the operator's own environment.
    role_variables = {"TASKPLANE_ROLE": SUPERVISOR.name, "TASKPLANE_GOAL": "answer"} if question else {}
    return AgentRequest(
        choice=choice,
        prompt=prompt,
        workdir=root,
        scratch=scratch,
        environment={**os.environ, **role_variables},
        read_only=bool(question),
        server=ToolServer("taskplane", program, tuple(arguments), reading_tools, _TOOL_SECONDS),
    )


def session_folder(workspace: Workspace) -> Path:
    """Create the folder for a session's files. Sessions share it, as no process remains to remove it."""
    folder = workspace.runtime / "conversation"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")  # Until a batch has run, git does not ignore the run files.
    return folder


def _choose_agent(config: Config, configured: AgentChoice, name: str | None) -> AgentChoice:
    """Return the agent to talk to. Unlike in a batch, `--agent` overrides the configured agent and model."""
    named = agent_named(config, name or configured.name)
    choice = configured if named.name == configured.name else named
    if choice.protocol == SHELL:
        raise UserError(
            "the shell agent has no model to talk to", hint=f"pass `--agent NAME`, one of: {', '.join(CLIS)}"
        )
    check_installed(choice)
    return choice

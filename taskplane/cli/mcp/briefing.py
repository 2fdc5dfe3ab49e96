"""Which agent the operator talks to, and what it is told and given."""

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


def briefed(workspace: Workspace, agent: str | None, scratch: Path, question: str = "") -> AgentRequest:
    """With a `question`, nothing may be changed."""
    root = workspace.root
    config = load_settings(workspace).config
    seat = AgentSelector(workspace, config, agent).assign(SUPERVISOR)
    choice = _chosen(config, seat.agent, agent)
    prompt = render_document(
        "conversation",
        root=root,
        state=_state(workspace),
        question=question,
        has_tools=adapter_for(choice.protocol).speaks_mcp,
        guidance=seat.guidance,
        roster=roster_text(workspace, config),
    )
    program, *arguments = module_command(
        "taskplane", "mcp", "-C", str(root), *(["--read-only"] if question else [])
    )
    readers = tuple(tool.__name__ for tool in reading.TOOLS)
    # A session may start a batch, which must inherit nothing but the operator's own environment.
    own = {"TASKPLANE_ROLE": SUPERVISOR.name, "TASKPLANE_GOAL": "answer"} if question else {}
    return AgentRequest(
        choice=choice,
        prompt=prompt,
        workdir=root,
        scratch=scratch,
        environment={**os.environ, **own},
        read_only=bool(question),
        server=ToolServer("taskplane", program, tuple(arguments), readers, _TOOL_SECONDS),
    )


def session_folder(workspace: Workspace) -> Path:
    """For a session's files. Nothing is left to remove them afterwards, so each session reuses it."""
    folder = workspace.runtime / "conversation"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")  # Until a batch has run, git does not ignore the run files.
    return folder


def _chosen(config: Config, usual: AgentChoice, name: str | None) -> AgentChoice:
    """Unlike a batch's `--agent`, this one outranks the config, whose model is then not its own."""
    named = agent_named(config, name or usual.name)
    choice = usual if named.name == usual.name else named
    if choice.protocol == SHELL:
        raise UserError(
            "the shell agent has no model to talk to", hint=f"pass `--agent NAME`, one of: {', '.join(CLIS)}"
        )
    check_installed(choice)
    return choice


def _state(workspace: Workspace) -> str:
    try:
        return current_overview(workspace)
    except UserError as error:  # The very time at which the operator wants to talk.
        return f"The batch cannot be read: {describe(error)}"

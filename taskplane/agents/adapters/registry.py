"""Finds agents by name, and adapters by protocol."""

import shutil
from pkgutil import resolve_name
from typing import get_args

from pydantic.alias_generators import to_pascal

from taskplane.agents.adapters.base import SHELL, Adapter, AgentChoice
from taskplane.agents.adapters.plain_program import PlainProgram
from taskplane.settings.models.agents import AgentProtocol
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.text import suggestion

# These are the names of the supported programs, in order of preference.
CLIS: tuple[str, ...] = tuple(name for name in get_args(AgentProtocol) if name not in ("text", "acp"))
_COMMANDS = {name: (name,) for name in CLIS} | {SHELL: ("taskplane.agents.adapters.shell",)}


def adapter_for(protocol: str) -> type[Adapter]:
    """Return a protocol's adapter class. The adapter of `my-cli` is `MyCli` in `my_cli.py`."""
    if protocol == "text":
        return PlainProgram
    module = protocol.replace("-", "_")
    adapter: type[Adapter] = resolve_name(f"taskplane.agents.adapters.{module}:{to_pascal(module)}")
    return adapter


def installed_agents() -> list[str]:
    return [name for name in CLIS if shutil.which(name)]


def agent_named(config: Config, name: str | None) -> AgentChoice:
    """Return the agent with this name, ignoring case. With no name, return the first installed CLI."""
    if not (name := name or next(iter(installed_agents()), None)):
        raise UserError(
            f"no coding agent is on PATH (looked for {', '.join(CLIS)})",
            hint="install one, or name your own program under `agents` and `defaultAgent` in the config",
        )
    known = [*_COMMANDS, *config.agents]
    if name not in known:
        name = {spelling.lower(): spelling for spelling in known}.get(name.lower(), name)
    if custom := config.agents.get(name):
        return AgentChoice(name=name, protocol=custom.protocol, command=custom.command)
    if name not in _COMMANDS:
        message = f"there is no agent named {name}{suggestion(name, known)}"
        raise UserError(message, hint=f"use one of: {', '.join(known)}")
    return AgentChoice(name=name, protocol=name, command=_COMMANDS[name])


def agent_programs(config: Config) -> list[str]:
    return [*CLIS, *(agent.command[0] for agent in config.agents.values() if agent.command)]


def check_installed(agent: AgentChoice) -> None:
    program = agent.argv[0]
    # A relative path is found in the lane's worktree, which does not exist yet.
    in_worktree = "/" in program and not program.startswith("/")
    if not in_worktree and not shutil.which(program):
        raise UserError(
            f"agent {agent.name}: {program} is not installed", hint="install it, or choose another"
        )


def choose_agent(config: Config, requested: str | None = None) -> str:
    """Return the name of the worker's agent, after checking that the agent is known and installed."""
    agent = agent_named(config, requested or config.task_runner.worker.agent or config.default_agent)
    check_installed(agent)
    return agent.name

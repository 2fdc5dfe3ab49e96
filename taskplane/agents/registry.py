"""The agents that Taskplane knows, and which of them does a task."""

import shutil

from taskplane.agents.claude import Claude
from taskplane.agents.command import Command
from taskplane.agents.protocol import Adapter, AgentChoice
from taskplane.agents.shell import Shell
from taskplane.errors import UserError
from taskplane.packets.task import Task
from taskplane.settings.config import Config

# By the name of their program, in order of preference.
CLIS: dict[str, Adapter] = {"claude": Claude()}
BUILT_IN: dict[str, Adapter] = {**CLIS, "shell": Shell()}


def adapter_for(choice: AgentChoice) -> Adapter:
    return Command() if choice.command else BUILT_IN[choice.name]


def installed_agents() -> list[str]:
    return [name for name in CLIS if shutil.which(name)]


def choose_agent(config: Config, requested: str | None = None) -> str:
    """The name of the worker's agent, which is known and installed."""
    named = requested or config.task_runner.worker.agent or config.default_agent
    name = named or next(iter(installed_agents()), None)
    if name is None:
        raise UserError(
            f"no coding agent is on PATH (looked for {', '.join(CLIS)})",
            hint="install one, or name your own program under `agents` and `defaultAgent` in the config",
        )
    known = {other.lower(): other for other in (*BUILT_IN, *config.agents)}
    if name.lower() not in known:
        raise UserError(f"there is no agent named {name}", hint=f"use one of: {', '.join(known.values())}")
    name = name if name in config.agents else known[name.lower()]
    program = config.agents[name].command[0] if name in config.agents else name
    # A relative path is found in the lane's worktree, which does not exist yet.
    in_worktree = "/" in program and not program.startswith("/")
    if (name in config.agents or name in CLIS) and not in_worktree and not shutil.which(program):
        raise UserError(f"agent {name}: {program} is not installed", hint="install it, or choose another agent")
    return name


def worker_for(task: Task, config: Config, requested: str | None) -> AgentChoice:
    """The task's own choice wins over `--agent`, which wins over the config."""
    name = choose_agent(config, task.agent or requested)
    worker = config.task_runner.worker
    command = config.agents[name].command if name in config.agents else ()
    return AgentChoice(name=name, command=command, model=worker.model, thinking=worker.thinking)

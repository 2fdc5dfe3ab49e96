"""The agents that Taskplane knows, and which of them does a task."""

import shutil

from taskplane.agents.claude import Claude
from taskplane.agents.command import Command
from taskplane.agents.protocol import Adapter, AgentChoice
from taskplane.agents.shell import Shell
from taskplane.errors import UserError
from taskplane.settings.config import Config

# By the name of their program, in order of preference.
CLIS: dict[str, Adapter] = {"claude": Claude()}
BUILT_IN: dict[str, Adapter] = {**CLIS, "shell": Shell()}


def adapter_for(choice: AgentChoice) -> Adapter:
    if choice.command:
        return Command()
    if choice.name not in BUILT_IN:
        raise UserError(f"there is no agent named {choice.name}")
    return BUILT_IN[choice.name]


def installed_agents() -> list[str]:
    return [name for name in CLIS if shutil.which(name)]


def worker_for(config: Config, requested: str | None) -> AgentChoice:
    """`requested` is the task's own agent, or else that of `--agent`."""
    worker = config.task_runner.worker
    return _choice(config, requested or worker.agent or config.default_agent, worker.model, worker.thinking)


def merger_for(config: Config, flag: str | None, tasks_own: str | None) -> AgentChoice:
    merge = config.orchestrator.merge
    name = merge.agent or flag or config.default_agent or config.task_runner.worker.agent or tasks_own
    return _choice(config, name, merge.model, merge.thinking)


def _choice(config: Config, named: str | None, model: str, thinking: str) -> AgentChoice:
    name = named or next(iter(installed_agents()), "")
    if name not in config.agents:
        name = {known.lower(): known for known in (*BUILT_IN, *config.agents)}.get(name.lower(), name)
    command = config.agents[name].command if name in config.agents else ()
    return AgentChoice(name=name, command=command, model=model, thinking=thinking)


def choose_agent(config: Config, requested: str | None = None) -> str:
    """The name of the worker's agent, checked to be known and installed."""
    choice = worker_for(config, requested)
    if not choice.name:
        raise UserError(
            f"no coding agent is on PATH (looked for {', '.join(CLIS)})",
            hint="install one, or name your own program under `agents` and `defaultAgent` in the config",
        )
    if choice.name not in (known := [*BUILT_IN, *config.agents]):
        raise UserError(f"there is no agent named {choice.name}", hint=f"use one of: {', '.join(known)}")
    program = adapter_for(choice).argv(choice)[0]
    # A relative path is found in the lane's worktree, which does not exist yet.
    in_worktree = "/" in program and not program.startswith("/")
    if not in_worktree and not shutil.which(program):
        raise UserError(
            f"agent {choice.name}: {program} is not installed", hint="install it, or choose another"
        )
    return choice.name

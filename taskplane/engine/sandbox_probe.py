"""Trying the sandbox before a batch starts or resumes, and telling the user what it withholds."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from taskplane.agents.access import sandbox_for_agent
from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.login_check import check_starts, version_warning
from taskplane.sandbox.names import BACKEND_DESCRIPTIONS
from taskplane.sandbox.refusals import allow_command
from taskplane.sandbox.sandbox import Sandbox
from taskplane.sandbox.variables import withheld_names
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.text import listed
from taskplane.worktrees.confinement import project_sandbox
from taskplane.worktrees.run_paths import present_repositories


@contextmanager
def trial_sandbox(workspace: Workspace, config: Config) -> Iterator[Sandbox]:
    """Yield a lane's sandbox without the lane. Raise `UserError` if no back end passes its trial."""
    repositories = present_repositories(workspace).values()
    sandbox = project_sandbox(config.sandbox, workspace, repositories, f"probe_{os.getpid()}")
    try:
        yield sandbox
    finally:
        if sandbox.is_on:
            shutil.rmtree(sandbox.temp, ignore_errors=True)


def probe_sandbox(
    workspace: Workspace,
    config: Config,
    agents: Iterable[AgentChoice] = (),
    notify: Callable[[str], None] = print,
) -> Sandbox:
    """Raise `UserError` unless the sandbox works, and each of the agents starts in it."""
    with trial_sandbox(workspace, config) as sandbox:
        for agent in {agent.name: agent for agent in agents}.values():
            if warning := version_warning(agent, check_starts(agent, sandbox, workspace.root)):
                notify(f"warning: {warning}")
        return sandbox


def sandbox_notes(sandbox: Sandbox, agents: Iterable[AgentChoice]) -> Iterator[str]:
    """Yield what the user should know of the sandbox when a batch starts."""
    if sandbox.backend != "bubblewrap":
        yield f"The sandbox is {BACKEND_DESCRIPTIONS[sandbox.backend]}."
    if not sandbox.is_on:
        return
    if sandbox.backend == "landlock":
        policy = sandbox.policy()
        for folder in sandbox.users.writable:
            if shown := [str(path) for path in policy.hidden_below(folder)]:
                yield f"warning: with landlock, allowing {folder} also opens {listed(shown)}"
    for path in (*sandbox.users.writable, *sandbox.users.readable):
        if not os.access(path, os.F_OK):
            yield f"warning: the sandbox is to allow {path}, which does not exist; create it first"
    if withheld := withheld_names(os.environ, sandbox.passed_variables):
        passed = [
            name
            for agent in agents
            for name in sandbox_for_agent(sandbox, agent, os.environ).passed_variables
        ]
        from_all = withheld_names(os.environ, [*sandbox.passed_variables, *passed])
        if from_all:
            yield f"The sandbox withholds what looks like a secret: {listed(from_all, most=len(from_all))}."
        if only_agents := [name for name in withheld if name not in from_all]:
            yield f"Only agents, and no setup or check, get {listed(only_agents, most=len(only_agents))}."
        yield f"To pass one on, run `{allow_command('passEnv', sandbox.users.variables, 'NAME')}`."

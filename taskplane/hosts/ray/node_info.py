"""Functions that run on a node, and report its identity, environment and installed programs."""

import getpass
import hashlib
import os
import re
import secrets
import socket
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib import metadata
from pathlib import Path

import psutil

from taskplane.agents.adapters.base import AgentChoice, Login
from taskplane.agents.adapters.registry import check_installed
from taskplane.agents.login_check import check_starts, find_login
from taskplane.hosts.required_programs import check_git, check_tmux
from taskplane.sandbox.sandbox import Sandbox
from taskplane.settings.models.features import SandboxSettings
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.files import check_disk_space, locked, replace_text
from taskplane.util.model import Model
from taskplane.util.roots import WorkspaceRoot
from taskplane.worktrees.confinement import project_sandbox


class NodeIdentity(Model):
    key: str  # Unlike Ray's node ID, the key lasts as long as the node's folder does.
    user: str
    folder: Path


@cache
def version() -> str:
    """Return the version and a digest of the source. Pickles need the same code, not just the same number."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    digest = hashlib.sha256(b"".join(file.read_text(encoding="utf-8").encode() for file in sources))
    return f"{metadata.version('taskplane')} ({digest.hexdigest()[:7]})"


def node_folder() -> Path:
    """Return the node's state folder. It is named after the host, as nodes may share a home folder."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    default = Path(state, "taskplane", socket.gethostname())
    return Path(os.environ.get("TASKPLANE_NODE_DIR") or default).resolve()


def identity() -> NodeIdentity:
    folder = node_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (file := folder / "key").exists():
            replace_text(file, secrets.token_hex(6))
    return NodeIdentity(key=file.read_text(), user=getpass.getuser(), folder=folder)


def raylet() -> psutil.Process:
    return next(parent for parent in psutil.Process().parents() if parent.name() == "raylet")


def environment() -> dict[str, str]:
    """Return the environment of `ray start` without the cluster's token. Ray limits threads in our own."""
    found = {name: value for name, value in raylet().environ().items() if not name.startswith("RAY_")}
    # Ray preloads its allocator into the raylet, and a sanitizer would not start with that.
    preloads = [path for path in re.split("[: ]", found.pop("LD_PRELOAD", "")) if "/ray/core/" not in path]
    if any(preloads):
        found["LD_PRELOAD"] = ":".join(preloads)
    return found


def check_node_ready(agents: Iterable[AgentChoice], settings: SandboxSettings) -> None:
    _check_programs()
    _sandbox(settings)
    check_disk_space(node_folder())
    for agent in agents:
        check_installed(agent)


def diagnose_node(
    agents: Iterable[AgentChoice], settings: SandboxSettings
) -> tuple[list[str], list[UserError]]:
    """Return the versions found and the errors. Unlike `check_node_ready`, this starts each agent."""
    found, errors = [f"taskplane {version()}"], []
    checks: list[Callable[[], str]] = [
        check_git,
        check_tmux,
        lambda: f"sandbox: {_sandbox(settings).backend}",
    ]
    for check in checks + [partial(_check_starts, agent, settings) for agent in agents]:
        try:
            found.append(check())
        except UserError as error:
            errors.append(error)
    return found, errors


def login(agent: AgentChoice, variables: Mapping[str, str], settings: SandboxSettings) -> Login:
    return find_login(agent, node_folder(), environment() | dict(variables), _sandbox(settings))


@cache  # Otherwise every attempt would start both programs.
def _check_programs() -> None:
    check_git()
    check_tmux()


def _check_starts(agent: AgentChoice, settings: SandboxSettings) -> str:
    return f"{agent.name}: {check_starts(agent, _sandbox(settings), node_folder())}"


def _sandbox(settings: SandboxSettings) -> Sandbox:
    """Return a sandbox without a lane. Raise `UserError` if no back end works on this node."""
    return project_sandbox(settings, Workspace(WorkspaceRoot(node_folder())), (), "node_probe")

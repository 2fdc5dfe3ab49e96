"""What a node knows of itself. All of this runs there."""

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

from taskplane.agents.adapters.protocol import AgentChoice, Login
from taskplane.agents.adapters.registry import check_installed
from taskplane.agents.health import check_starts, login_of
from taskplane.hosts.required_programs import check_git, check_tmux
from taskplane.util.errors import UserError
from taskplane.util.files import check_room, locked, replace_text
from taskplane.util.model import Model


class NodeIdentity(Model):
    key: str  # It lasts as long as the node's folder does, unlike Ray's ID.
    user: str
    folder: Path


@cache
def version() -> str:
    """With a digest of the code: two clones may differ under one number, and we exchange its objects."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    digest = hashlib.sha256(b"".join(file.read_text(encoding="utf-8").encode() for file in sources))
    return f"{metadata.version('taskplane')} ({digest.hexdigest()[:7]})"


def node_folder() -> Path:
    """Under the host's name, as nodes may share a home folder."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
    return Path(
        os.environ.get("TASKPLANE_NODE_DIR") or Path(state, "taskplane", socket.gethostname())
    ).resolve()


def identity() -> NodeIdentity:
    (folder := node_folder()).mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (file := folder / "key").exists():
            replace_text(file, secrets.token_hex(6))
    return NodeIdentity(key=file.read_text(), user=getpass.getuser(), folder=folder)


def raylet() -> psutil.Process:
    return next(each for each in psutil.Process().parents() if each.name() == "raylet")


def environment() -> dict[str, str]:
    """That of `ray start`, without the cluster's token. In our own, Ray has limited the threads."""
    found = {name: value for name, value in raylet().environ().items() if not name.startswith("RAY_")}
    # Ray preloads its allocator into the raylet, and a sanitizer would not start with that.
    preloads = [each for each in re.split("[: ]", found.pop("LD_PRELOAD", "")) if "/ray/core/" not in each]
    return found | ({"LD_PRELOAD": ":".join(preloads)} if any(preloads) else {})


def check_equipped(agents: Iterable[AgentChoice]) -> None:
    _check_programs()
    check_room(node_folder())
    for agent in agents:
        check_installed(agent)


def examine(agents: Iterable[AgentChoice]) -> tuple[list[str], list[UserError]]:
    """What was found, and what is amiss. Unlike `check_equipped`, it starts each agent."""
    found, faults = [f"taskplane {version()}"], []
    checks: list[Callable[[], str]] = [check_git, check_tmux]
    for check in checks + [partial(_check_starts, agent) for agent in agents]:
        try:
            found.append(check())
        except UserError as error:
            faults.append(error)
    return found, faults


def login(agent: AgentChoice, variables: Mapping[str, str]) -> Login:
    return login_of(agent, node_folder(), environment() | dict(variables))


@cache
def _check_programs() -> None:
    check_git()
    check_tmux()


def _check_starts(agent: AgentChoice) -> str:
    return f"{agent.name}: {check_starts(agent)}"

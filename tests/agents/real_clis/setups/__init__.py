"""How to aim each real CLI at the scripted model. Every module here lists its `SETUPS`."""

import importlib
import json
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agents.real_clis.replies import Call, Shell

from taskplane.agents.adapters.base import Adapter

# Each test has its own home folder, but Node compiles a CLI only once for all of them.
NODE_CACHE = {"NODE_COMPILE_CACHE": str(Path.home() / "node-compile-cache")}


@dataclass(frozen=True, kw_only=True)
class Setup:
    name: str  # Of the agent in a config, and in the tests' IDs.
    protocol: str
    adapter: type[Adapter]
    command: tuple[str, ...]
    model: str
    # Given a home folder and the server's URL, it writes the CLI's config and returns its variables.
    aim: Callable[[Path, str], dict[str, str]]
    # A call of the CLI's own tool that makes a file, given its absolute path and its text.
    write: Callable[[str, str], Call] | None = None
    read: Callable[[str], Call | Shell]  # Likewise, one that shows a file.

    # What it can do. It steers if its adapter is `steerable`.
    resumes: bool = True
    counts_tokens: bool = True  # Exactly, over a whole call.
    counts_live: bool = True  # After each request, so also in a call that is stopped.
    costs: bool = False  # The CLI itself gives a cost.
    fills: bool = True  # It tells how full the context is before the call ends.
    window: int | None = None  # The size of the model's context, if it tells that too.
    judge_runs_git: bool = False
    reaches_other_dirs: bool = True  # With its file tools.


def all_setups():
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return [setup for module in modules for setup in module.SETUPS]


def trust(project):
    """As an operator who has used each CLI in this project before."""
    home, root = project.scratch / "home", str(project.root)
    claude = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {root: {"hasTrustDialogAccepted": True}},
    }
    for file, text in {
        ".claude.json": json.dumps(claude),
        ".codex/config.toml": f'[projects."{root}"]\ntrust_level = "trusted"\n'
        '[notice.model_migrations]\n"gpt-5.5" = "gpt-6-sol"\n',
        ".gemini/trustedFolders.json": json.dumps({root: "TRUST_FOLDER"}),
    }.items():
        (home / file).parent.mkdir(exist_ok=True)
        with (home / file).open("a") as config:
            config.write(text)

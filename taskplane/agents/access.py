"""What an agent gets in the sandbox beyond the worktree: its login, and its provider's variables."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from taskplane.agents.adapters.base import SHELL, AgentChoice, AgentNeeds, user_folder
from taskplane.agents.adapters.registry import CLIS, adapter_for
from taskplane.sandbox.policy import TMP
from taskplane.sandbox.sandbox import Grants, Sandbox
from taskplane.sandbox.variables import withheld_names
from taskplane.util.files import text_if_any

# How to tell that a model is hosted by a cloud, which then needs that cloud's variables and files.
_CLOUDS = (
    (r"USE_BEDROCK|(?<![a-z])(amazon-)?bedrock[/\"]", ("AWS_*",), (".aws",)),
    (r"USE_VERTEX|(?<![a-z])(google-)?vertex(-ai|-anthropic)?[/\"]", ("GOOGLE_*",), (".config/gcloud",)),
    (r"USE_FOUNDRY|(?<![a-z])azure[\w-]*[/\"]", ("AZURE_*",), (".azure",)),
)
_SETTINGS_SUFFIXES = (".json", ".jsonc", ".toml")


def agent_files(environment: Mapping[str, str]) -> Iterator[Path]:
    """Yield the files of all known CLIs. Settings may hold keys too."""
    for name in CLIS:
        needs = adapter_for(name).needs(environment)
        yield from needs.state
        yield from (path for path in needs.settings if path.parent not in needs.state)


def sandbox_for_agent(sandbox: Sandbox, agent: AgentChoice, environment: Mapping[str, str]) -> Sandbox:
    if not sandbox.is_on:
        return sandbox
    needs = _needs_of(agent, environment)
    for folder in needs.state:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _create_missing_settings(needs)
    grants = Grants(writable=needs.state, readable=needs.settings, variables=needs.variables)
    if agent.protocol != SHELL:
        grants += _provider_grants(agent, needs, environment)
    program = shutil.which(agent.argv[0], path=environment.get("PATH")) or agent.argv[0]
    named = (Path(word.rpartition("=")[2]) for word in (program, *agent.argv[1:]))
    # A project's config sets the command, and must not open a socket or a secret in /run by naming it.
    own_files = [path for path in named if os.path.isfile(path) and path.resolve().is_relative_to(TMP)]  # noqa: PTH113
    return sandbox.allowing(grants, needed=own_files)


def _needs_of(agent: AgentChoice, environment: Mapping[str, str]) -> AgentNeeds:
    if agent.protocol == SHELL:
        return AgentNeeds(variables=())
    # Commands such as `opencode acp` and `npx claude-agent-acp` use a known CLI's login.
    names = [Path(word).name for word in agent.command[:3]]
    words = re.split(r"[\W_]+", " ".join(names)) if agent.protocol == "acp" else names[:1]
    known = (name for name in (agent.protocol, *words) if name in CLIS)
    return adapter_for(next(known, agent.protocol)).needs(environment)


def _provider_grants(agent: AgentChoice, needs: AgentNeeds, environment: Mapping[str, str]) -> Grants:
    """Grant the variables that the CLI's own settings name, and a cloud's login if the model is there."""
    files = [file for path in needs.settings for file in (path, *path.glob("opencode.json*"))]
    settings = "\n".join(text_if_any(file) for file in files if _is_short_settings_file(file))
    words = {*re.findall(r"\w+", settings)}
    grants = Grants(variables=tuple(name for name in withheld_names(environment, ()) if name in words))
    switches = (name for name, value in environment.items() if value.lower() not in ("", "0", "false"))
    # A project's config can name any model for any program. Only a real CLI would take a login to that cloud.
    follows_model = agent.command == (agent.protocol,) and not adapter_for(agent.protocol).providers
    clues = "\n".join([agent.model if follows_model else "", settings, *switches])
    for pattern, variables, folders in _CLOUDS:
        if re.search(pattern, clues):
            logins = tuple(user_folder(environment, "", folder) for folder in folders)
            grants += Grants(readable=logins, variables=variables)
    return grants


def _is_short_settings_file(file: Path) -> bool:
    # A file such as `.claude.json` also holds history, in which any name may occur.
    return file.suffix in _SETTINGS_SUFFIXES and not file.name.startswith(".")


def _create_missing_settings(needs: AgentNeeds) -> None:
    """Only what exists can be made read-only, and the agent must not add a first hook either."""
    for path in needs.settings:
        with suppress(OSError):  # It exists.
            if "." not in path.name:
                path.mkdir(parents=True)
            else:
                with path.open("x") as file:
                    file.write(needs.blank_texts.get(path.name, "{}\n" if path.suffix == ".json" else ""))

"""Whether an agent starts and is logged in, found out without a call of a model."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from taskplane.agents.adapters.protocol import AgentChoice, AgentRequest, Login
from taskplane.agents.adapters.registry import CLIS, adapter_for, check_installed
from taskplane.agents.probe import Probe
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted

_GREETING = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": 1}}


def check_starts(agent: AgentChoice) -> str:
    """What was found."""
    if not is_startable(agent):
        return check_present(agent)
    check_installed(agent)
    if agent.protocol in CLIS:
        return _first_reply(agent, "--version")
    if '"protocolVersion"' not in (reply := _first_reply(agent)):
        raise _broken(agent, f"does not answer in the Agent Client Protocol: {reply[:300]}")
    return "answers in the Agent Client Protocol"


def is_startable(agent: AgentChoice) -> bool:
    """Starting a plain program would set it to work."""
    return agent.protocol in (*CLIS, "acp")


def check_present(agent: AgentChoice) -> str:
    """What was found, by looking at its files and running nothing."""
    check_installed(agent)
    for file in _needed_files(agent):
        if not shutil.which(file, os.F_OK):
            raise _broken(agent, f"needs {file}, which does not exist")
    return f"{agent.argv[0]} is there; it was not run"


def login_of(agent: AgentChoice, workdir: Path, environment: Mapping[str, str]) -> Login:
    """As a call in `workdir` would find it. Whether the provider accepts it, only a call can show."""
    with tempfile.TemporaryDirectory() as scratch:
        request = AgentRequest(agent, "", workdir, Path(scratch), environment, read_only=True)
        adapter = adapter_for(agent.protocol)(request, lambda _: None)
        try:
            return adapter.find_login(Probe(agent.argv, {**environment, **adapter.environment()}, workdir))
        except (OSError, UserError, ValidationError):
            return Login("unknown", "it gave no usable answer")


def _first_reply(agent: AgentChoice, *arguments: str) -> str:
    """The version that it prints, or with no `arguments` its reply to a greeting."""
    probe = Probe(agent.argv, os.environ)
    try:
        if arguments:
            reply = probe.output(*arguments)
        else:
            with probe.dialogue() as pipes:
                pipes.send(_GREETING)
                reply = next(pipes.json_lines(), "")
    except OSError as error:
        raise _broken(agent, f"cannot start: {error.strerror}") from None
    complaint = redacted(probe.complaint).strip()
    if probe.code if arguments else not reply:
        raise _broken(agent, f"does not start: {complaint or redacted(reply) or 'it gave no answer'}")
    return redacted(reply or complaint).strip().partition("\n")[0]


def _needed_files(agent: AgentChoice) -> list[str]:
    """The program's interpreter, and the script that it is given."""
    files = [script for script in agent.argv[1:2] if script.startswith("/")]
    if program := shutil.which(agent.argv[0]):
        with Path(program).open("rb") as file:
            first = os.fsdecode(file.readline(256))
        if first.startswith("#!"):
            files += [word for word in first[2:].split()[:2] if not word.startswith("-")]
    return files


def _broken(agent: AgentChoice, what: str) -> UserError:
    return UserError(f"agent {agent.name} {what}", hint="mend or reinstall it, or choose another")

"""Checks that an agent starts and is logged in, without calling a model."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from taskplane.agents.access import sandbox_for_agent
from taskplane.agents.adapters.base import AgentChoice, AgentRequest, Login
from taskplane.agents.adapters.registry import CLIS, adapter_for, check_installed
from taskplane.agents.probe import Probe
from taskplane.sandbox.refusals import explain_failure, with_explanation
from taskplane.sandbox.sandbox import Sandbox
from taskplane.tasks.task import natural_key
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import shortened

_ACP_INITIALIZE = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": 1}}


def check_starts(agent: AgentChoice, sandbox: Sandbox, workdir: Path) -> str:
    """Start the agent if that is safe, and describe the result. Raise `UserError` if the agent is broken."""
    sandbox = sandbox_for_agent(sandbox, agent, os.environ)
    if not is_startable(agent):
        return check_present(agent, sandbox)
    check_installed(agent)
    probe = Probe(agent.argv, os.environ, workdir, sandbox)
    if agent.protocol in CLIS:
        version = _first_reply(agent, probe, "--version")
        if cause := adapter_for(agent.protocol).forbidden_by_policy(probe):
            message = f"your organisation's settings keep {agent.name} from working unattended: {cause}"
            raise UserError(message, hint="ask your administrator to allow that, or use another agent")
        return version
    if '"protocolVersion"' not in (reply := _first_reply(agent, probe)):
        raise _broken_agent(agent, f"does not answer in the Agent Client Protocol: {shortened(reply, 300)}")
    return "answers in the Agent Client Protocol"


def version_warning(agent: AgentChoice, reply: str) -> str | None:
    """Return a warning if the CLI's reply to `--version` names an older version than the tested one."""
    tested, found = adapter_for(agent.protocol).tested_version, re.search(r"\d+\.\d+\.\d+", reply)
    if tested and found and natural_key(found[0]) < natural_key(tested):
        return f"{agent.name} {found[0]} is older than {tested}, with which Taskplane is tested; update it"
    return None


def is_startable(agent: AgentChoice) -> bool:
    """Return whether a check may start the agent. A plain program would begin to work at once."""
    return agent.protocol in (*CLIS, "acp")


def check_present(agent: AgentChoice, sandbox: Sandbox | None = None) -> str:
    """Check that the agent's files exist, without running anything, and describe the result."""
    check_installed(agent)
    for file in _needed_files(agent):
        if not (found := shutil.which(file, os.F_OK)):
            raise _broken_agent(agent, f"needs {file}, which does not exist")
        if sandbox and (notes := explain_failure(sandbox, found)):
            raise _broken_agent(agent, f"needs {file}. {notes[0]}")
    return f"{agent.argv[0]} is there; it was not run"


def find_login(agent: AgentChoice, workdir: Path, environment: Mapping[str, str], sandbox: Sandbox) -> Login:
    """Return the login that a call in `workdir` would use. Only a call shows if the provider accepts it."""
    sandbox = sandbox_for_agent(sandbox, agent, environment)
    with sandbox.scratch_folder() as scratch:
        request = AgentRequest(agent, "", workdir, scratch, environment, read_only=True, sandbox=sandbox)
        adapter = adapter_for(agent.protocol)(request, lambda _: None)
        try:
            probe = Probe(agent.argv, {**environment, **adapter.environment()}, workdir, sandbox)
            return adapter.find_login(probe)
        except (OSError, UserError, ValidationError):
            return Login("unknown", "it gave no usable answer")


def _first_reply(agent: AgentChoice, probe: Probe, *arguments: str) -> str:
    """Return the first line that the agent prints for `arguments`, or with none, for ACP's `initialize`."""
    try:
        if arguments:
            reply = probe.output(*arguments)
        else:
            with probe.connect() as pipes:
                pipes.send(_ACP_INITIALIZE)
                reply = next(pipes.json_lines(), "")
    except OSError as error:
        raise _broken_agent(agent, f"cannot start: {error.strerror}") from None
    stderr = redacted(probe.stderr).strip()
    has_failed = probe.exit_code != 0 if arguments else not reply
    if has_failed:
        output = with_explanation(probe.sandbox, stderr or redacted(reply) or "it gave no answer")
        raise _broken_agent(agent, f"does not start: {output}")
    return redacted(reply or stderr).strip().partition("\n")[0]


def _needed_files(agent: AgentChoice) -> list[str]:
    """Return the script that the program is given, and the interpreter in the program's `#!` line."""
    files = [script for script in agent.argv[1:2] if script.startswith("/")]
    if program := shutil.which(agent.argv[0]):
        with Path(program).open("rb") as file:
            first_line = os.fsdecode(file.readline(256))
        if first_line.startswith("#!"):
            files += [word for word in first_line[2:].split()[:2] if not word.startswith("-")]
    return files


def _broken_agent(agent: AgentChoice, problem: str) -> UserError:
    return UserError(f"agent {agent.name} {problem}", hint="fix or reinstall it, or choose another")

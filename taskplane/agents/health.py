"""Whether an agent starts, found out without a call of a model."""

import os
import shutil
import subprocess
import tempfile
import threading
from functools import partial
from pathlib import Path

from taskplane.agents.pipes import Pipes
from taskplane.agents.protocol import AgentChoice
from taskplane.agents.registry import CLIS, check_installed
from taskplane.errors import UserError
from taskplane.processes import OWNER_VARIABLE, ProcessId, end_processes
from taskplane.redaction import redacted

START_SECONDS = 60
_GREETING = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": 1}}


def check_starts(agent: AgentChoice) -> str:
    """What was found."""
    check_installed(agent)
    if agent.protocol in CLIS:
        return _first_reply(agent, "--version")
    if agent.protocol == "acp":
        if '"protocolVersion"' not in (reply := _first_reply(agent)):
            raise _broken(agent, f"does not answer in the Agent Client Protocol: {reply[:300]}")
        return "answers in the Agent Client Protocol"
    # Starting a plain program would set it to work, so its files must do.
    for file in _needed_files(agent):
        if not shutil.which(file, os.F_OK):
            raise _broken(agent, f"needs {file}, which does not exist")
    return f"{agent.command[0]} is there; it was not run"


def _first_reply(agent: AgentChoice, *arguments: str) -> str:
    """The version that it prints, or with no `arguments` its reply to a greeting."""
    owner = f"doctor_{os.getpid()}"
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [*agent.command, *arguments],
                env={**os.environ, OWNER_VARIABLE: owner},
                stdin=subprocess.DEVNULL if arguments else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise _broken(agent, f"cannot start: {error.strerror}") from None
        assert process.stdout
        end = partial(end_processes, owner, [ProcessId.of(process.pid)])
        (timer := threading.Timer(START_SECONDS, end)).start()
        try:
            if arguments:
                reply = process.communicate()[0].decode(errors="replace")
            else:
                (pipes := Pipes(process.stdin, process.stdout, lambda _: None)).send(_GREETING)
                reply = next(pipes.json_lines(), "")
        finally:
            timer.cancel()
            end()
        errors.seek(0)
        complaint = redacted(errors.read(2000).decode(errors="replace")).strip()
    if process.returncode if arguments else not reply:
        raise _broken(agent, f"does not start: {complaint or redacted(reply) or 'it gave no answer'}")
    return redacted(reply or complaint).strip().partition("\n")[0]


def _needed_files(agent: AgentChoice) -> list[str]:
    """The program's interpreter, and the script that it is given."""
    files = [script for script in agent.command[1:2] if script.startswith("/")]
    if program := shutil.which(agent.command[0]):
        with Path(program).open("rb") as file:
            first = os.fsdecode(file.readline(256))
        if first.startswith("#!"):
            files += [word for word in first[2:].split()[:2] if not word.startswith("-")]
    return files


def _broken(agent: AgentChoice, what: str) -> UserError:
    return UserError(f"agent {agent.name} {what}", hint="mend or reinstall it, or choose another")

"""Starts an agent's process, passes on its events, and ends every process that the agent leaves behind."""

import os
import subprocess
import threading
import traceback
from collections.abc import Callable
from typing import IO

from taskplane.agents.adapters.base import Adapter
from taskplane.agents.events import AgentFailure, AgentText
from taskplane.agents.pipes import Pipes, read_blocks
from taskplane.util import processes
from taskplane.util.errors import UserError
from taskplane.util.files import write_anew

_DRAIN_SECONDS = 5  # A process that escaped us may hold a pipe open.


class AgentProcess:
    """A running agent. It reaps every child of this process, so only one can exist at a time."""

    def __init__(self, adapter: Adapter, owner: str, on_output: Callable[[], None] = lambda: None) -> None:
        """Start the agent. `on_output` is called whenever the agent prints, even part of a line."""
        self._adapter, self._owner, self._on_output = adapter, owner, on_output
        self._adopts_orphans = processes.adopt_orphans()
        self._services = processes.own_children()  # Processes that setup started must keep running.
        self._process = process = self._start()
        assert process.stdout and process.stderr
        self.id = processes.ProcessId.of(process.pid)
        self._ended, self._activity = threading.Event(), threading.Event()
        self._pipes = Pipes(process.stdin, process.stdout, adapter.emit, self._note_output)
        self._readers = [_spawn(self._read_stdout, process.stdout), _spawn(self._read_stderr, process.stderr)]
        _spawn(self._reap)

    def wait(self, seconds: float) -> bool:
        """Wait up to `seconds` for the agent to exit, and return whether it has exited."""
        return self._ended.wait(seconds)

    def wait_for_activity(self, seconds: float) -> None:
        """Wait up to `seconds` until the agent has exited or has printed something since the last call."""
        if self._activity.wait(seconds):
            self._activity.clear()

    def close(self) -> int:
        """End the processes that still run, read the last events, and return the agent's exit code."""
        if not self._ended.is_set():
            processes.end_processes(self._owner, [self.id])
            self._ended.wait()
        if not self._adopts_orphans:
            processes.end_processes(self._owner, processes.in_sessions({self.id.pid}))
        elif leftovers := processes.own_children() - self._services:
            processes.end_processes(self._owner, leftovers)
        for reader in self._readers:
            reader.join(_DRAIN_SECONDS)
        self._pipes.close_input()
        return self._adapter.request.sandbox.exit_code(self._process.returncode)

    def _start(self) -> subprocess.Popen[bytes]:
        adapter, request = self._adapter, self._adapter.request
        argv = [*request.choice.argv, *adapter.arguments()]
        variables = {"PWD": str(request.workdir), processes.OWNER_VARIABLE: self._owner}
        sandbox = request.sandbox
        environment = (
            sandbox.environment(request.environment, request.workdir) | adapter.environment() | variables
        )
        prompt_file = request.scratch / "prompt.md"
        write_anew(prompt_file, request.prompt.encode(errors="replace"))
        with prompt_file.open("rb") as prompt:
            try:
                return subprocess.Popen(
                    sandbox.command(argv, request.workdir, environment),
                    cwd=request.workdir,
                    env=environment,
                    stdin=subprocess.PIPE if adapter.two_way else prompt,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,  # With no terminal, no dialog can wait for a key.
                )
            except OSError as error:
                raise UserError(f"cannot start {argv[0]}: {error.strerror}") from None

    def _note_output(self) -> None:
        self._on_output()
        self._activity.set()

    def _read_stdout(self, stdout: IO[bytes]) -> None:
        with stdout:
            try:
                self._adapter.converse(self._pipes)
            except Exception as error:  # With no reader, the agent would block on its pipe forever.
                traceback.print_exc()
                self._adapter.emit(AgentFailure(f"its output could not be followed: {error!r}"))

    def _read_stderr(self, stderr: IO[bytes]) -> None:
        with stderr:
            for text in read_blocks(stderr, self._note_output):
                self._adapter.emit(AgentText(text))
                self._adapter.on_stderr(text)

    def _reap(self) -> None:
        """Wait for the agent to exit. Also reap adopted orphans, which would otherwise look alive."""
        while (ended := os.wait())[0] != self._process.pid:
            pass
        self._process.returncode = os.waitstatus_to_exitcode(ended[1])
        self._ended.set()
        self._activity.set()


def _spawn(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread

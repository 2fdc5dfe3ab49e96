"""An agent's process: start it, pass on its events, and leave nothing of it behind."""

import os
import subprocess
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO

from taskplane.agents.adapters.protocol import Adapter
from taskplane.agents.events import Failure, Text
from taskplane.agents.pipes import Pipes, read_blocks
from taskplane.util.errors import UserError
from taskplane.util.processes import (
    OWNER_VARIABLE,
    ProcessId,
    adopt_orphans,
    end_processes,
    in_sessions,
    own_children,
)

_DRAIN_SECONDS = 5  # A process that escaped us may hold a pipe open.


class AgentProcess:
    """It reaps every child of this process while it runs, so there can be only one at a time."""

    def __init__(self, adapter: Adapter, owner: str, heard: Callable[[], None] = lambda: None) -> None:
        """`heard` is called at any output, even a part of a line."""
        self._adapter, self._owner, self._on_output = adapter, owner, heard
        self._keeps_orphans, self._services = adopt_orphans(), own_children()  # What setup started runs on.
        self._process = process = self._start()
        assert process.stdout and process.stderr
        self.id = ProcessId.of(process.pid)
        self._ended, self._stirred = threading.Event(), threading.Event()
        self._pipes = Pipes(process.stdin, process.stdout, adapter.emit, self._heard)
        self._readers = [_thread(self._converse, process.stdout), _thread(self._listen, process.stderr)]
        _thread(self._reap)

    def wait(self, seconds: float) -> bool:
        """Whether the agent has ended."""
        return self._ended.wait(seconds)

    def await_stir(self, seconds: float) -> None:
        """Until it has ended, or has printed something since this was last called."""
        if self._stirred.wait(seconds):
            self._stirred.clear()

    def close(self) -> int:
        """End what still runs, and take its last events. Returns the agent's exit code."""
        if not self._ended.is_set():
            end_processes(self._owner, [self.id])
            self._ended.wait()
        if not self._keeps_orphans:
            end_processes(self._owner, in_sessions({self.id.pid}))
        elif left := own_children() - self._services:
            end_processes(self._owner, left)
        for reader in self._readers:
            reader.join(_DRAIN_SECONDS)
        self._pipes.close_input()
        return self._process.returncode

    def _start(self) -> subprocess.Popen[bytes]:
        adapter, request = self._adapter, self._adapter.request
        argv = [*request.choice.argv, *adapter.arguments()]
        own = {"PWD": str(request.workdir), OWNER_VARIABLE: self._owner}
        prompt_file = request.scratch / "prompt.md"
        prompt_file.write_text(request.prompt, encoding="utf-8", errors="replace")
        with ExitStack() as files:
            try:
                return subprocess.Popen(
                    argv,
                    cwd=request.workdir,
                    env={**request.environment, **adapter.environment(), **own},
                    stdin=subprocess.PIPE if adapter.two_way else files.enter_context(prompt_file.open("rb")),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,  # With no terminal, no dialog can wait for a key.
                )
            except OSError as error:
                raise UserError(f"cannot start {argv[0]}: {error.strerror}") from None

    def _heard(self) -> None:
        self._on_output()
        self._stirred.set()

    def _converse(self, stdout: IO[bytes]) -> None:
        with stdout:
            try:
                self._adapter.converse(self._pipes)
            except Exception as error:  # Unread, the agent would block on its pipe for ever.
                traceback.print_exc()
                self._adapter.emit(Failure(f"its output could not be followed: {error!r}"))

    def _listen(self, stderr: IO[bytes]) -> None:
        with stderr:
            for text in read_blocks(stderr, self._heard):
                self._adapter.emit(Text(text))
                self._adapter.complain(text)

    def _reap(self) -> None:
        """Adopted orphans that end meanwhile are reaped too, or they would look alive."""
        while (ended := os.wait())[0] != self._process.pid:
            pass
        self._process.returncode = os.waitstatus_to_exitcode(ended[1])
        self._ended.set()
        self._stirred.set()


def _thread(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread

"""Running many short commands in one sandbox. Building a sandbox takes longer than most git commands do."""

import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from taskplane.sandbox import command_server
from taskplane.sandbox.sandbox import Sandbox
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import last_text

_READ_BYTES = 1 << 16


class SandboxSession:
    """Starts a `command_server` when one is needed. The server ends when it is idle, or with this process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: socket.socket | None = None
        self._built_for: object = None

    def run(
        self,
        sandbox: Sandbox,
        argv: Sequence[str],
        environment: Mapping[str, str],
        stdin: IO[bytes],
        stderr: IO[bytes],
        seconds: float,
    ) -> tuple[int, bytes]:
        """Return the exit code and stdout of a program that is given by its path. It may time out."""
        request, (reader, writer) = marshal.dumps((list(argv), dict(environment))), os.pipe()
        with self._lock, open(reader, "rb", buffering=0) as stdout:  # noqa: PTH123
            try:
                pid = self._submit(sandbox, environment, request, [stdin.fileno(), writer, stderr.fileno()])
            except BaseException:
                self._disconnect()  # The next command would take this one's answers for its own.
                raise
            finally:
                os.close(writer)
            try:
                return self._collect(stdout, argv, awake() + seconds)
            except BaseException:
                self._disconnect()
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
                raise

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _submit(
        self, sandbox: Sandbox, environment: Mapping[str, str], request: bytes, streams: list[int]
    ) -> int:
        """Have the server start the command, and return its process ID."""
        # A mount leads to a folder, and not to its name. A folder that was made anew needs a new sandbox.
        folders = (sandbox.create_temp(), *sandbox.worktrees)
        wanted = (sandbox, [folder.stat().st_ino if folder.exists() else None for folder in folders])
        if wanted == self._built_for and (pid := self._send(request, streams)):
            return pid
        with tempfile.TemporaryFile() as errors:
            self._start(sandbox, environment, errors)
            self._built_for = wanted
            if pid := self._send(request, streams):
                return pid
            raise UserError(f"the sandbox did not start: {last_text(errors, 1000).strip()}")

    def _start(self, sandbox: Sandbox, environment: Mapping[str, str], errors: IO[bytes]) -> None:
        self._disconnect()
        self._connection, servers_end = socket.socketpair()
        script, root = [sys.executable, "-IS", command_server.__file__], Path("/")
        sandbox = sandbox.keeping_processes()  # Then the process IDs that it reports are ours too.
        with servers_end:
            server = subprocess.Popen(
                sandbox.command(script, root, environment),
                cwd=root,
                env=environment,
                stdin=servers_end.fileno(),
                stdout=errors,
                stderr=errors,
                start_new_session=True,
            )
        threading.Thread(target=server.wait, daemon=True).start()

    def _send(self, request: bytes, streams: list[int]) -> int | None:
        if not self._connection:
            return None
        with suppress(OSError):
            socket.send_fds(self._connection, [len(request).to_bytes(command_server.SIZE_BYTES)], streams)
            self._connection.sendall(request)
            return self._read_number()
        return None

    def _collect(self, stdout: IO[bytes], argv: Sequence[str], deadline: float) -> tuple[int, bytes]:
        output = bytearray()
        while True:
            _wait_until_readable(stdout.fileno(), argv, deadline)
            if not (chunk := stdout.read(_READ_BYTES)):
                break
            output += chunk
        assert self._connection
        _wait_until_readable(self._connection.fileno(), argv, deadline)
        code = self._read_number()
        return -signal.SIGKILL if code is None else code, bytes(output)

    def _read_number(self) -> int | None:
        """Read one answer, or return None if the server has ended."""
        assert self._connection
        with suppress(OSError, ValueError), self._connection.makefile("rb", buffering=0) as answers:
            return int(answers.readline(20))
        return None

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _wait_until_readable(descriptor: int, argv: Sequence[str], deadline: float) -> None:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    while not poller.poll(1000 * max(0, min(deadline - awake(), 1))):
        if awake() >= deadline:
            raise subprocess.TimeoutExpired(argv, 0)

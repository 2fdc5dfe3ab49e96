"""Runs an agent's program for a query that needs no model, such as its version or its login."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from taskplane.agents.pipes import Pipes
from taskplane.sandbox.sandbox import Sandbox
from taskplane.util.files import last_text
from taskplane.util.processes import OWNER_VARIABLE, ProcessId, end_processes

_TIMEOUT_SECONDS = 60
_STDERR_BYTES = 2000


class Probe:
    """Runs one agent's program. Treat the output as secret: it may contain a key or an account name."""

    def __init__(
        self, command: tuple[str, ...], environment: Mapping[str, str], workdir: Path, sandbox: Sandbox
    ) -> None:
        self._command, self._workdir, self.sandbox = command, workdir, sandbox
        self._environment = sandbox.environment(environment, workdir)
        self.exit_code, self.stderr = 0, ""  # These describe the most recent run.

    def output(self, *arguments: str) -> str:
        with self._run(arguments, subprocess.DEVNULL) as process:
            return process.communicate()[0].decode(errors="replace")

    @contextmanager
    def connect(self, *arguments: str, merge_stderr: bool = False) -> Iterator[Pipes]:
        """Start the program and yield its pipes. With `merge_stderr`, stderr comes through them too."""
        with self._run(arguments, subprocess.PIPE, merge_stderr) as process:
            assert process.stdout
            pipes = Pipes(process.stdin, process.stdout, lambda _: None, lambda: None)
            try:
                yield pipes
            finally:
                pipes.close_input()

    @contextmanager
    def _run(
        self, arguments: tuple[str, ...], stdin: int, merge_stderr: bool = False
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Start the program and yield its process. A timer ends the process, so no read blocks forever."""
        owner = f"doctor_{os.getpid()}"
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                self.sandbox.command([*self._command, *arguments], self._workdir, self._environment),
                cwd=self._workdir,
                env={**self._environment, OWNER_VARIABLE: owner},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else errors,
                start_new_session=True,
            )
            end = partial(end_processes, owner, [ProcessId.of(process.pid)])
            (timer := threading.Timer(_TIMEOUT_SECONDS, end)).start()
            try:
                yield process
            finally:
                timer.cancel()
                end()
                self.exit_code, self.stderr = process.wait(), last_text(errors, _STDERR_BYTES)

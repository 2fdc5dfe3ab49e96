"""Starting an agent's program to ask it something that needs no model."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from taskplane.agents.pipes import Pipes
from taskplane.util.files import last_text
from taskplane.util.processes import OWNER_VARIABLE, ProcessId, end_processes

ANSWER_SECONDS = 60
_COMPLAINT_BYTES = 2000


class Probe:
    """What the program says may hold a key or an account's name."""

    def __init__(
        self, command: tuple[str, ...], environment: Mapping[str, str], workdir: Path | None = None
    ) -> None:
        self._command, self._environment, self._workdir = command, environment, workdir
        self.code, self.complaint = 0, ""  # Of the last start: its exit status, and its stderr.

    def output(self, *arguments: str) -> str:
        with self._started(arguments, subprocess.DEVNULL) as process:
            return process.communicate()[0].decode(errors="replace")

    @contextmanager
    def dialogue(self, *arguments: str, merged: bool = False) -> Iterator[Pipes]:
        """With `merged`, stderr comes through the pipes too."""
        with self._started(arguments, subprocess.PIPE, merged) as process:
            assert process.stdout
            pipes = Pipes(process.stdin, process.stdout, lambda _: None)
            try:
                yield pipes
            finally:
                pipes.close_input()

    @contextmanager
    def _started(
        self, arguments: tuple[str, ...], stdin: int, merged: bool = False
    ) -> Iterator[subprocess.Popen[bytes]]:
        """It is ended when it takes too long, and so its output ends."""
        owner = f"doctor_{os.getpid()}"
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                [*self._command, *arguments],
                cwd=self._workdir,
                env={**self._environment, OWNER_VARIABLE: owner},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merged else errors,
                start_new_session=True,
            )
            end = partial(end_processes, owner, [ProcessId.of(process.pid)])
            (timer := threading.Timer(ANSWER_SECONDS, end)).start()
            try:
                yield process
            finally:
                timer.cancel()
                end()
                self.code, self.complaint = process.wait(), last_text(errors, _COMPLAINT_BYTES)

"""An agent's stdin and stdout. Whatever it prints, memory stays bounded and reading goes on."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, TypeVar

from pydantic import BaseModel, ValidationError

from taskplane.agents.events import AgentEvent, Text

MAX_LINE_BYTES = 4 * 1024 * 1024
_READ_BYTES = 64 * 1024

Line = TypeVar("Line", bound=BaseModel)


def read_blocks(stream: IO[bytes], heard: Callable[[], None]) -> Iterator[str]:
    """As many whole lines at once as have come. A line past the limit comes in pieces."""
    pending = bytearray()
    while chunk := os.read(stream.fileno(), _READ_BYTES):
        heard()
        lines, newline, rest = chunk.rpartition(b"\n")
        pending += lines
        if newline or len(pending) >= MAX_LINE_BYTES:
            yield pending.decode(errors="replace")
            pending.clear()
        pending += rest
    if pending:
        yield pending.decode(errors="replace")


class Pipes:
    def __init__(
        self,
        stdin: IO[bytes] | None,
        stdout: IO[bytes],
        emit: Callable[[AgentEvent], None],
        heard: Callable[[], None] = lambda: None,
    ) -> None:
        self._stdout, self._emit, self._heard = stdout, emit, heard
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        if stdin:
            threading.Thread(target=self._write, args=(stdin,), daemon=True).start()

    def blocks(self) -> Iterator[str]:
        return read_blocks(self._stdout, self._heard)

    def json_lines(self) -> Iterator[str]:
        """The lines that may be JSON objects. Any other output goes to the transcript."""
        for block in self.blocks():
            for line in block.split("\n") if "{" in block else [block]:
                if line.startswith("{"):
                    yield line
                elif line.strip():
                    self._show(line)

    def read(self, model: type[Line]) -> Iterator[Line]:
        """Each line as `model`. One that does not fit goes to the transcript."""
        for line in self.json_lines():
            try:
                yield model.model_validate_json(line)
            except ValidationError:
                self._show(line)

    def send(self, message: object) -> None:
        """One line of JSON. Any thread may call this; it never blocks and never fails."""
        self._outbox.put(f"{json.dumps(message)}\n".encode())

    def close_input(self) -> None:
        self._outbox.put(None)

    def _show(self, text: str) -> None:
        self._emit(Text(text if len(text) < 2 * _READ_BYTES else "(A very long line is left out.)"))

    def _write(self, stdin: IO[bytes]) -> None:
        with suppress(OSError), stdin:
            while data := self._outbox.get():
                stdin.write(data)
                stdin.flush()

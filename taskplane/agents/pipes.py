"""An agent's stdin and stdout. Whatever the agent prints, reading continues and memory stays bounded."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, TypeVar

from pydantic import BaseModel, ValidationError

from taskplane.agents.events import AgentText, EmitEvent

MAX_LINE_BYTES = 4 * 1024 * 1024
_READ_BYTES = 64 * 1024

_Line = TypeVar("_Line", bound=BaseModel)


def read_blocks(stream: IO[bytes], on_output: Callable[[], None]) -> Iterator[str]:
    """Yield all the whole lines that have arrived as one block. A line over the limit is split."""
    pending = bytearray()
    while chunk := os.read(stream.fileno(), _READ_BYTES):
        on_output()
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
        self, stdin: IO[bytes] | None, stdout: IO[bytes], emit: EmitEvent, on_output: Callable[[], None]
    ) -> None:
        self._stdout, self._emit, self._on_output = stdout, emit, on_output
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        if stdin:
            threading.Thread(target=self._write, args=(stdin,), daemon=True).start()

    def blocks(self) -> Iterator[str]:
        return read_blocks(self._stdout, self._on_output)

    def json_lines(self) -> Iterator[str]:
        """Yield the lines that may be JSON objects. Any other output goes to the transcript."""
        for block in self.blocks():
            lines = block.split("\n") if "{" in block else [block]  # Plain text stays one event.
            for line in lines:
                if line.startswith("{"):
                    yield line
                elif line.strip():
                    self._to_transcript(line)

    def read(self, model: type[_Line]) -> Iterator[_Line]:
        """Yield each line parsed as `model`. A line that does not fit the model goes to the transcript."""
        for line in self.json_lines():
            try:
                yield model.model_validate_json(line)
            except ValidationError:
                self._to_transcript(line)

    def send(self, message: object) -> None:
        """Queue one line of JSON for stdin. Any thread may call this; it never blocks and never fails."""
        self._outbox.put(f"{json.dumps(message)}\n".encode())

    def close_input(self) -> None:
        self._outbox.put(None)

    def _to_transcript(self, text: str) -> None:
        self._emit(AgentText(text if len(text) < 2 * _READ_BYTES else "(A very long line is left out.)"))

    def _write(self, stdin: IO[bytes]) -> None:
        with suppress(OSError), stdin:
            while data := self._outbox.get():
                stdin.write(data)
                stdin.flush()

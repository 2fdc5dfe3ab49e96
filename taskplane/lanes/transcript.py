"""What a lane's pane shows, and `logs` shows later."""

import os
import threading
from contextlib import suppress
from pathlib import Path

from taskplane.files import last_text
from taskplane.redaction import redacted

_BOLD, _DIM, _PLAIN = "\x1b[1m", "\x1b[2m", "\x1b[0m"
_TAIL_BYTES = 12_000


class Transcript:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()  # An agent's stdout and stderr each have a thread.

    def heading(self, text: str) -> None:
        self._write(f"\n== {text}", _BOLD)

    def note(self, text: str) -> None:
        self._write(f"-- {text}", _BOLD)

    def words(self, text: str) -> None:
        self._write(text, _PLAIN)

    def tool(self, line: str) -> None:
        self._write(f"  > {line}", _DIM)

    def tail(self) -> str:
        with suppress(OSError), self._file.open("rb") as file:
            return last_text(file, _TAIL_BYTES)
        return ""

    def _write(self, text: str, style: str) -> None:
        text = redacted(text)
        with self._lock:
            # A closed pane or a full disk must not stop the work.
            with suppress(OSError), self._file.open("a", encoding="utf-8") as file:
                file.write(f"{text}\n")
            with suppress(OSError):
                os.write(1, f"{style}{text}{_PLAIN}\n".encode())

"""The journal: every event of every run, in order, in SQLite."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from taskplane.batch.events import Event
from taskplane.batch.state import Batch
from taskplane.errors import UserError

FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, run TEXT NOT NULL, time INTEGER NOT NULL, type TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run, seq);
CREATE INDEX events_by_type ON events (type, seq);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_EVENT: TypeAdapter[Event] = TypeAdapter(Event)


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @classmethod
    @contextmanager
    def open(cls, path: Path, *, write: bool = False) -> Iterator["Journal"]:
        """Only the engine may `write`. To a reader, a journal that is not there yet is empty."""
        connection = None
        try:
            connection = sqlite3.connect(path if write or path.exists() else ":memory:", timeout=30)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise UserError(
                    f"{path} has format {version}, and this Taskplane reads up to {FORMAT_VERSION}",
                    hint="upgrade Taskplane",
                )
            if version == 0:
                if not write:
                    connection.close()
                    connection = sqlite3.connect(":memory:")
                connection.executescript(_SCHEMA)
            # Safe against any killed process. After a power cut, git says what landed.
            connection.execute("PRAGMA synchronous = NORMAL")
            yield cls(connection)
        except sqlite3.DatabaseError as error:
            raise UserError(f"{path}: {error}", hint="check the disk, or move the file aside") from error
        finally:
            if connection:
                connection.close()

    def append(self, run: str, events: Sequence[Event]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT INTO events (run, time, type, body) VALUES (?, ?, ?, ?)",
                [(run, event.time, event.type, event.model_dump_json()) for event in events],
            )

    def events(self, run: str, after: int = 0) -> list[tuple[int, Event]]:
        """Each event with its sequence number."""
        rows = self._db.execute(
            "SELECT seq, body FROM events WHERE run = ? AND seq > ? ORDER BY seq", (run, after)
        )
        try:
            return [(seq, _EVENT.validate_json(body)) for seq, body in rows]
        except ValidationError as error:
            raise sqlite3.DatabaseError(
                f"an event of {run} is unreadable: {error.errors()[0]['msg']}"
            ) from error

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])

    def batch_ids(self) -> list[str]:
        """Oldest first."""
        return [
            run
            for (run,) in self._db.execute("SELECT run FROM events WHERE type = 'batch_started' ORDER BY seq")
        ]

    def batch(self, batch_id: str) -> Batch:
        return Batch.replay(event for _, event in self.events(batch_id))

    def latest_batch(self) -> Batch | None:
        ids = self.batch_ids()
        return self.batch(ids[-1]) if ids else None

"""The journal: every event of every run, in order, in SQLite."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from taskplane.core import events as e
from taskplane.core.crossrepo.spec import Child
from taskplane.core.reducer.apply import INFORMATION, apply, replay
from taskplane.core.state.batch import BatchState
from taskplane.util.errors import UserError
from taskplane.util.files import full_disk

FORMAT_VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, run TEXT NOT NULL, time INTEGER NOT NULL, type TEXT NOT NULL, body TEXT NOT NULL,
    outdated INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX events_by_run ON events (run, seq);
CREATE INDEX current_events ON events (run, seq) WHERE NOT outdated;
CREATE INDEX events_by_type ON events (type, seq);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
EVENT: TypeAdapter[e.Event] = TypeAdapter(e.Event, config=ConfigDict(defer_build=True))
_IS_START = "type IN ('batch_started', 'planning_started')"
_SLUG = "json_extract(body, '$.project.slug')"
_INFORMATION_TYPES = [type for type, model in e.MODELS_BY_TYPE.items() if model in INFORMATION]
_MAX_PLANNING_RUNS = 20
_BALLAST_BYTES = 1 << 20
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class DamagedJournal(UserError):
    def __init__(self, path: Path, how: object) -> None:
        super().__init__(f"{path} is damaged: {how}", hint="run `taskplane orch-repair`")


class Journal:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = connection, path
        self._ballast = path.with_name("ballast")  # Deleting it makes room to record a full disk.
        self._progress: dict[tuple[str, str], int] = {}  # The row of each running call's latest figures.

    @classmethod
    @contextmanager
    def open(cls, path: Path, *, write: bool = False) -> Iterator["Journal"]:
        """Only the engine, the notepad and a repair pass `write`. To a reader, a missing journal is empty."""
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
            yield cls(connection, path)
        except sqlite3.DatabaseError as error:
            # Text that is not UTF-8 is found by Python, so that error has no name.
            if getattr(error, "sqlite_errorname", _DAMAGE[0]).startswith(_DAMAGE):
                raise DamagedJournal(path, error) from error
            hint = "check the disk, and your right to write there"
            raise UserError(f"{path}: {error}", hint=hint) from error
        finally:
            if connection:
                connection.close()

    def append(self, run: str, events: Sequence[e.Event]) -> None:
        """Append the events in one transaction. Wait on a full disk, as nothing may happen unrecorded."""
        while True:
            try:
                with self._db:
                    for event in events:
                        self._insert(run, event)
                break
            except sqlite3.OperationalError as error:
                self._progress.clear()  # It may name rows that were rolled back.
                if error.sqlite_errorname != "SQLITE_FULL" and not full_disk([self._path]):
                    raise
                self._ballast.unlink(missing_ok=True)
                time.sleep(0.2)
        if not self._ballast.exists() and not full_disk([self._path]):
            with suppress(OSError):
                self._ballast.write_bytes(bytes(_BALLAST_BYTES))

    def _insert(self, run: str, event: e.Event) -> None:
        """A call's progress reports are most of a journal, so each marks the one before as outdated."""
        insert = "INSERT INTO events (run, time, type, body) VALUES (?, ?, ?, ?)"
        seq = self._db.execute(insert, (run, event.time, event.type, event.model_dump_json())).lastrowid
        if isinstance(event, e.CallStarted | e.CallFigures):
            earlier = self._progress.pop((run, event.task_id), None)
            if earlier and isinstance(event, e.CallFigures):
                self._db.execute("UPDATE events SET outdated = 1 WHERE seq = ?", (earlier,))
            if seq and isinstance(event, e.CallProgressed):
                self._progress[run, event.task_id] = seq

    def check(self) -> None:
        """Raise if the file or its latest batch cannot be read."""
        (verdict,) = self._db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise DamagedJournal(self._path, " ".join(verdict.split()))
        self.latest_batch()

    def damaged_runs(self) -> dict[str, DamagedJournal]:
        """Return the runs whose events cannot be replayed. This reads the whole journal."""
        found = {}
        for run in self.run_ids():
            try:
                self.replay(run)
            except DamagedJournal as damage:
                found[run] = damage
        return found

    def set_aside(self, run: str, file: Path) -> None:
        """Move a run's events to a file, one on each line."""
        rows = self._db.execute("SELECT CAST(body AS BLOB) FROM events WHERE run = ? ORDER BY seq", (run,))
        file.write_bytes(b"".join(body + b"\n" for (body,) in rows))
        with self._db:
            self._db.execute("DELETE FROM events WHERE run = ?", (run,))

    def events(self, run: str, after: int = 0, *, outdated: bool = False) -> list[tuple[int, e.Event]]:
        """Return the events with their sequence numbers. The `outdated` ones do not change a replay."""
        return self._select("run = ? AND seq > ?" + ("" if outdated else " AND NOT outdated"), run, after)

    def notes(self) -> list[tuple[str, e.Event]]:
        """Return every change to the notepad with its run's ID, oldest first."""
        is_note = "type IN ('note_added', 'note_reported', 'note_deleted')"
        rows = self._db.execute(
            f"SELECT run, type, CAST(body AS BLOB) FROM events WHERE {is_note} ORDER BY seq"
        )
        return [(run, self._read(run, type, body)) for run, type, body in rows]

    def rejections(self) -> list[tuple[str, e.TaskRejected]]:
        """Return every rejection with its batch's ID, oldest first."""
        # The plus makes SQLite search by the type, and not through every event of the run.
        return [
            (run, event)
            for run in sorted({*self._runs("type = 'task_rejected'")})
            for _, event in self._select("+run = ? AND type = 'task_rejected'", run)
            if isinstance(event, e.TaskRejected)
        ]

    def confirmed_children(self) -> list[Child]:
        """Return the children whose commands the operator confirmed in any project, oldest first."""
        rows = self._select("type IN ('spec_reviewed', 'project_resumed')")
        events = (event for _, event in rows if isinstance(event, e.SpecReviewed | e.ProjectResumed))
        return [child for event in events for child in event.confirmed]

    def _select(self, condition: str, *values: str | int) -> list[tuple[int, e.Event]]:
        query = f"SELECT seq, run, type, CAST(body AS BLOB) FROM events WHERE {condition} ORDER BY seq"
        return [(seq, self._read(*row)) for seq, *row in self._db.execute(query, values)]

    def _read(self, run: str, type: str, body: bytes) -> e.Event:
        try:
            model = e.MODELS_BY_TYPE.get(type)
            return model.model_validate_json(body) if model else EVENT.validate_json(body)
        except ValidationError as error:
            how = f"an event of {run} is unreadable: {error.errors()[0]['msg']}"
            raise DamagedJournal(self._path, how) from error

    def last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0])

    def _runs(self, condition: str, *values: str) -> list[str]:
        """Return the run of each matching event. Every list of IDs that comes from here is oldest first."""
        query = f"SELECT run FROM events WHERE {condition} ORDER BY seq"
        return [run for (run,) in self._db.execute(query, values)]

    def batch_ids(self) -> list[str]:
        return self._runs("type = 'batch_started'")

    def unintegrated_ids(self) -> list[str]:
        integrated = {*self._runs("type = 'batch_integrated'")}
        return [id for id in self.batch_ids() if id not in integrated]

    def run_ids(self) -> list[str]:
        """Return the batches and the planning runs."""
        return self._runs(_IS_START)

    def project_ids(self, slug: str) -> list[str]:
        return self._runs(f"{_IS_START} AND {_SLUG} = ?", slug)

    def batches_with(self, task_ids: Sequence[str]) -> list[str]:
        """Return the batches that started with any of these tasks."""
        tasks = "SELECT 1 FROM json_each(body, '$.tasks') WHERE json_extract(value, '$.id')"
        marks = ", ".join("?" for _ in task_ids)
        return self._runs(f"type = 'batch_started' AND EXISTS ({tasks} IN ({marks}))", *task_ids)

    def project_of(self, run: str) -> str | None:
        slugs = self._db.execute(f"SELECT {_SLUG} FROM events WHERE run = ? ORDER BY seq LIMIT 1", (run,))
        return next((slug for (slug,) in slugs), None)

    def open_ids(self) -> list[str]:
        """Return the runs that a command may still change: the latest batch, then recent planning runs."""
        planning_runs = self._runs("type = 'planning_started'")[::-1]
        return self.batch_ids()[-1:] + planning_runs[:_MAX_PLANNING_RUNS]

    def active_run_ids(self) -> list[str]:
        """Return the runs that are not idle, and so need an engine."""
        return [id for id in self.run_ids() if not self._is_idle(id)]

    def _is_idle(self, run: str) -> bool:
        types = self._db.execute("SELECT type FROM events WHERE run = ? ORDER BY seq DESC", (run,))
        return bool(next(type for (type,) in types if type not in _INFORMATION_TYPES) == "batch_rested")

    def current_id(self) -> str | None:
        """Return the run that commands act on: the latest batch, unless a later planning run matters more."""
        runs, batches = self.run_ids(), self.batch_ids()
        if not batches or runs[-1] == batches[-1]:
            return next(reversed(runs), None)
        if not self._is_idle(batches[-1]):
            return batches[-1]
        batch = self.batch(batches[-1])
        is_settled = batch.integration or not batch.tasks
        prefers_planning = not batch.is_unfinished and (is_settled or self.batch(runs[-1]).is_unfinished)
        return runs[-1] if prefers_planning else batch.id

    def batch(self, batch_id: str) -> BatchState:
        return self.replay(batch_id).batch

    def replay(self, batch_id: str) -> "Replay":
        rows = self.events(batch_id)
        events = [event for _, event in rows]
        try:
            return Replay(replay(events), events, rows[-1][0])
        except (LookupError, ValueError) as error:
            raise DamagedJournal(self._path, f"the events of {batch_id} are inconsistent") from error

    def latest_batch(self) -> BatchState | None:
        ids = self.batch_ids()
        return self.batch(ids[-1]) if ids else None


@dataclass
class Replay:
    """A replayed batch that can be brought up to date without reading all of its events again."""

    batch: BatchState
    events: list[e.Event]
    seq: int

    def catch_up(self, journal: Journal) -> list[e.Event]:
        """Apply the new events, and return them."""
        rows = journal.events(self.batch.id, self.seq)
        for seq, event in rows:
            self.seq = seq
            apply(self.batch, event)
            self.events.append(event)
        return [event for _, event in rows]

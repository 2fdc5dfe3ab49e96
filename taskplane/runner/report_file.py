"""The file in a lane's folder to which a runner appends the reports of one attempt."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taskplane.core.events import MODELS_BY_TYPE, AttemptEnded, LaneReport, RunnerReport
from taskplane.util.clock import now


def attempt_key(task_id: str, attempt: int) -> str:
    return f"{task_id}.{attempt}"


class ReportFile:
    def __init__(self, folder: Path, key: str) -> None:
        self._path = folder / f"{key}.jsonl"

    def append(self, report: RunnerReport) -> None:
        line = report.model_copy(update={"time": report.time or now()}).model_dump_json()
        with self._path.open("ab") as file:
            # The first newline ends whatever part of a line a killed writer left.
            file.write(f"\n{line}\n".encode())

    def read(self, offset: int = 0) -> Iterator[LaneReport]:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(offset)
            for line in file:
                offset += len(line)
                with suppress(ValueError, KeyError, TypeError):
                    if line.endswith(b"}\n"):
                        report = MODELS_BY_TYPE[json.loads(line)["type"]].model_validate_json(line)
                        if isinstance(report, LaneReport):
                            yield report.model_copy(update={"offset": offset})

    def has_ending(self, offset: int = 0) -> bool:
        return any(isinstance(report, AttemptEnded) for report in self.read(offset))

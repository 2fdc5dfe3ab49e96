"""A record of the command that runs in a lane or a clean room, so that the status can show a hung one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from taskplane.util.files import replace_text
from taskplane.util.model import Model
from taskplane.util.processes import ProcessId


class RunningCommand(Model):
    command: str
    purpose: str
    repo: str
    started_at: int
    log: str  # The name of the file with its output.
    process: ProcessId


@contextmanager
def recorded(logs: Path, worktree: str, running: RunningCommand) -> Iterator[None]:
    with suppress(OSError):  # A full disk must not stop the command.
        replace_text(_file(logs, worktree), running.model_dump_json())
    try:
        yield
    finally:
        _file(logs, worktree).unlink(missing_ok=True)


def running_command(logs: Path, worktree: str) -> RunningCommand | None:
    """Return the command that runs in the worktree of that name. A killed process leaves its record."""
    with suppress(OSError, ValueError):
        found = RunningCommand.model_validate_json(_file(logs, worktree).read_bytes())
        return found if found.process.is_running() else None
    return None


def _file(logs: Path, worktree: str) -> Path:
    return logs / f"{worktree}.running.json"

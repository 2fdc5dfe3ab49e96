"""Running `taskplane` for a tool, so that a tool can do only what the operator can, and in the same way."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import ValidationError

from taskplane.batch.events import Event
from taskplane.cli.digest import MAX_LENGTH, NO_BATCH, clipped
from taskplane.journal.status import BatchStatus, TaskStatus
from taskplane.journal.store import EVENT
from taskplane.model import Model

TASKPLANE = (sys.executable, "-P", "-m", "taskplane")
Options = Mapping[str, bool | int | str]  # One that is false, zero or empty is left out.


class _Refusal(Model):
    error: str
    hint: str | None


class _Head(Model):
    batch_id: str | None


@dataclass(frozen=True)
class Output:
    json: str
    warnings: str

    def status(self) -> BatchStatus | None:
        idle = not _Head.model_validate_json(self.json).batch_id
        return None if idle else BatchStatus.model_validate_json(self.json)


def run(
    command: str, *words: str, options: Options | None = None, variables: Mapping[str, str] | None = None
) -> Output:
    """No word is ever taken for an option."""
    given = {name: value for name, value in (options or {}).items() if value}
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in given.items()]
    try:
        done = subprocess.run(
            [*TASKPLANE, command, "--json", *flags, "--", *words],
            env={**os.environ, **(variables or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except (OSError, ValueError) as error:  # Text that is too long for a command line, or holds a NUL.
        raise ToolError(f"cannot run {command}: {error}") from None
    # An exit code alone is no refusal: it may be that of a batch that has failed.
    if done.returncode and not done.stdout:
        raise ToolError(clipped(done.stderr.strip()) or f"{command} ended with status {done.returncode}")
    if done.returncode:
        with suppress(ValidationError):
            refusal = _Refusal.model_validate_json(done.stdout)
            raise ToolError(clipped("\nnext: ".join(filter(None, [refusal.error, refusal.hint]))))
    return Output(done.stdout, clipped(done.stderr.strip(), MAX_LENGTH // 6))


def batch() -> BatchStatus:
    if status := run("orch-status").status():
        return status
    raise ToolError(f"{NO_BATCH} Start one with `taskplane orch all`.")


def task_named(status: BatchStatus, name: str) -> TaskStatus:
    for task in status.tasks:
        if task.task_id.upper() == name.upper():
            return task
    raise ToolError(f"batch {status.batch_id} has no task {name}; see list_tasks")


def events() -> list[Event]:
    # Not `splitlines`, which also splits at characters that JSON may hold.
    return [EVENT.validate_json(line) for line in run("events").json.split("\n") if line]

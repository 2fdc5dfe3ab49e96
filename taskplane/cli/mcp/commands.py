"""What the tools get from running `taskplane`."""

from collections.abc import Mapping
from dataclasses import dataclass

from mcp.server.mcpserver.exceptions import ToolError

from taskplane.cli.digest import MAX_LENGTH, NO_BATCH, clipped
from taskplane.core.events import Event
from taskplane.engine.invocation import Options, invoke
from taskplane.journal.store import EVENT
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.views.status import BatchStatus
from taskplane.views.task_status import TaskStatus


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
    try:
        done = invoke(command, *words, options=options, variables=variables)
    except UserError as error:
        raise ToolError(clipped("\nnext: ".join(filter(None, [str(error), error.hint])))) from None
    return Output(done.stdout, clipped(done.stderr.strip(), MAX_LENGTH // 6))


def batch() -> BatchStatus:
    if status := run("orch-status").status():
        return status
    raise ToolError(f"{NO_BATCH} Start one with `taskplane orch all`.")


def task_named(status: BatchStatus, name: str) -> TaskStatus:
    for task in status.everything:
        if task.task_id.upper() == name.upper():
            return task
    raise ToolError(f"batch {status.batch_id} has no task {name}; see list_tasks")


def events() -> list[Event]:
    # Not `splitlines`, which also splits at characters that JSON may hold.
    return [EVENT.validate_json(line) for line in run("events").json.split("\n") if line]

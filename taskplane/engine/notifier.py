"""Running the `notify` command."""

import os
import subprocess
import tempfile
import uuid

from anyio import to_thread

from taskplane.core.events import Notified, Phase
from taskplane.core.state.batch import BatchState
from taskplane.core.state.notifications import NoticeKind
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import communicate, format_timestamp
from taskplane.util.files import last_text
from taskplane.util.model import Model
from taskplane.util.processes import OWNER_VARIABLE, ProcessId, end_processes
from taskplane.util.redaction import redacted
from taskplane.views.questions import QuestionStatus, open_questions

_TIMEOUT_SECONDS = 30
_MAX_OUTPUT_BYTES = 500


class Notification(Model):
    """The defaults are for a journal that cannot be read."""

    event: NoticeKind
    message: str
    reset_at: int | None = None  # When a usage limit ends.
    project: str
    batch_id: str | None = None
    orch_branch: str | None = None
    phase: Phase | None = None
    total_tasks: int | None = None
    succeeded_tasks: int | None = None
    questions: tuple[QuestionStatus, ...] = ()


async def notify(batch: BatchState, workspace: Workspace) -> Notified:
    """Send the batch's next notices. A command that fails is not run again for the same notices."""
    notices = batch.notifications.next_run()
    lines = (f"{n.text} {format_timestamp(n.time)}" if n.time else n.text for n in notices)
    reset_at = max((notice.time for notice in notices if notice.time and notice.is_limit), default=None)
    notification = notification_about(batch, workspace, notices[0].kind, "\n".join(lines), reset_at)
    command, through = batch.config.orchestrator.supervisor.notify, batch.notifications.sent + len(notices)
    failure = await to_thread.run_sync(run_notify_command, command, notification, workspace)
    return Notified(through=through, error=failure and f"the notify command {failure}")


def notification_about(
    batch: BatchState, workspace: Workspace, kind: NoticeKind, message: str, reset_at: int | None = None
) -> Notification:
    return Notification(
        event=kind,
        message=message,
        reset_at=reset_at,
        project=str(workspace.root),
        batch_id=batch.id,
        orch_branch=batch.names.orch_branch,
        phase=batch.phase,
        total_tasks=len(batch.tasks),
        succeeded_tasks=sum(state.stage == "succeeded" for state in batch.tasks.values()),
        questions=tuple(open_questions(batch)),
    )


def run_notify_command(command: str, notification: Notification, workspace: Workspace) -> str:
    """Return how the command failed, or an empty string."""
    try:
        return redacted(_run(command, notification, workspace))
    except OSError as problem:
        return redacted(f"could not start: {problem}")


def _run(command: str, notification: Notification, workspace: Workspace) -> str:
    owner, argv = f"notify_{uuid.uuid4().hex}", ["sh", "-c", command]
    cwd, env = workspace.root, {**os.environ, OWNER_VARIABLE: owner}
    with tempfile.TemporaryFile() as log:  # A pipe would wait for what the command starts in the background.
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=cwd, env=env) as shell:
            try:
                communicate(shell, f"{notification.model_dump_json()}\n".encode(), _TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                end_processes(owner, [ProcessId.of(shell.pid)])
                return f"did not end in {_TIMEOUT_SECONDS} s"
        output = last_text(log, _MAX_OUTPUT_BYTES).strip()
    return f"exited with status {shell.returncode}\n{output}".strip() if shell.returncode else ""

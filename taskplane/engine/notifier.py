"""Running the `notify` command."""

import os
import subprocess
import tempfile

from anyio import to_thread

from taskplane.core.events import Notified, Phase
from taskplane.core.state.batch import BatchState
from taskplane.core.state.notifications import NoticeKind
from taskplane.util.clock import communicate, format_timestamp
from taskplane.util.files import last_text
from taskplane.util.model import Model
from taskplane.util.processes import OWNER_VARIABLE, ProcessId, end_processes
from taskplane.util.redaction import redacted
from taskplane.views.questions import QuestionStatus, open_questions
from taskplane.worktrees.run_paths import RunPaths

_TIMEOUT_SECONDS = 30
_MAX_OUTPUT_BYTES = 500


class Notification(Model):
    event: NoticeKind
    message: str
    reset_at: int | None  # When a usage limit ends.
    project: str
    batch_id: str
    orch_branch: str
    phase: Phase
    total_tasks: int
    succeeded_tasks: int
    questions: list[QuestionStatus]


async def notify(batch: BatchState, paths: RunPaths) -> Notified:
    """Send the batch's next notices. A command that fails is not run again for the same notices."""
    notices = batch.notifications.next_run()
    lines = (f"{n.text} {format_timestamp(n.time)}" if n.time else n.text for n in notices)
    notification = Notification(
        event=notices[0].kind,
        message="\n".join(lines),
        reset_at=max((notice.time for notice in notices if notice.time and notice.is_limit), default=None),
        project=str(paths.workspace.root),
        batch_id=batch.id,
        orch_branch=batch.names.orch_branch,
        phase=batch.phase,
        total_tasks=len(batch.tasks),
        succeeded_tasks=sum(state.stage == "succeeded" for state in batch.tasks.values()),
        questions=open_questions(batch),
    )
    command, through = batch.config.orchestrator.supervisor.notify, batch.notifications.sent + len(notices)
    try:
        failure = await to_thread.run_sync(_run, command, notification, paths)
    except OSError as problem:
        failure = f"could not start: {problem}"
    error = f"the notify command {redacted(failure)}" if failure else ""
    return Notified(through=through, error=error)


def _run(command: str, notification: Notification, paths: RunPaths) -> str:
    """Return how the command failed, or an empty string."""
    owner, argv = paths.slot("notify"), ["sh", "-c", command]
    cwd, env = paths.workspace.root, {**os.environ, OWNER_VARIABLE: owner}
    with tempfile.TemporaryFile() as log:  # A pipe would wait for what the command starts in the background.
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=cwd, env=env) as shell:
            try:
                communicate(shell, f"{notification.model_dump_json()}\n".encode(), _TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                end_processes(owner, [ProcessId.of(shell.pid)])
                return f"did not end in {_TIMEOUT_SECONDS} s"
        output = last_text(log, _MAX_OUTPUT_BYTES).strip()
    return f"exited with status {shell.returncode}\n{output}".strip() if shell.returncode else ""

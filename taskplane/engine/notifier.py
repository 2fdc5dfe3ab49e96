"""Running the `notify` command."""

import os
import subprocess
import tempfile

from taskplane.core.events import Notified, Phase
from taskplane.core.state.batch import BatchState
from taskplane.core.state.notifications import Notice, NoticeKind
from taskplane.util.clock import communicate, format_timestamp
from taskplane.util.files import last_text
from taskplane.util.model import Model
from taskplane.util.processes import OWNER_VARIABLE, ProcessId, end_processes
from taskplane.util.redaction import redacted
from taskplane.views.questions import QuestionStatus, open_questions
from taskplane.worktrees.run_paths import RunPaths

_SECONDS = 30
_COMPLAINT_BYTES = 500


class Notification(Model):
    event: NoticeKind
    message: str
    reset_at: int | None  # Of a usage limit.
    project: str
    batch_id: str
    orch_branch: str
    phase: Phase
    total_tasks: int
    succeeded_tasks: int
    questions: list[QuestionStatus]


class Notifier:
    """Made on the engine's own thread, so that it sees the batch at one moment."""

    def __init__(self, batch: BatchState, layout: RunPaths) -> None:
        notices = batch.notifications.next_run()
        self._command, self._layout = batch.config.orchestrator.supervisor.notify, layout
        self._through = batch.notifications.sent + len(notices)
        self._notification = Notification(
            event=notices[0].kind,
            message="\n".join(map(_words, notices)),
            reset_at=max((each.time for each in notices if each.time and each.is_limit), default=None),
            project=str(layout.workspace.root),
            batch_id=batch.id,
            orch_branch=batch.names.orch_branch,
            phase=batch.phase,
            total_tasks=len(batch.tasks),
            succeeded_tasks=sum(state.stage == "succeeded" for state in batch.tasks.values()),
            questions=open_questions(batch),
        )

    def run(self) -> Notified:
        """A command that fails is not run again for the same notices."""
        try:
            error = self._call(self._layout.slot("notify"))
        except OSError as problem:
            error = f"could not start: {problem}"
        return Notified(through=self._through, error=error and f"the notify command {redacted(error)}")

    def _call(self, owner: str) -> str:
        with tempfile.TemporaryFile() as output:  # A pipe would wait for what it starts in the background.
            with subprocess.Popen(
                ["sh", "-c", self._command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=self._layout.workspace.root,
                env={**os.environ, OWNER_VARIABLE: owner},
            ) as process:
                try:
                    communicate(process, f"{self._notification.model_dump_json()}\n".encode(), _SECONDS)
                except subprocess.TimeoutExpired:
                    end_processes(owner, [ProcessId.of(process.pid)])
                    return f"did not end in {_SECONDS} s"
            code, said = process.returncode, last_text(output, _COMPLAINT_BYTES).strip()
        return f"exited with status {code}\n{said}".strip() if code else ""


def _words(notice: Notice) -> str:
    return f"{notice.text} {format_timestamp(notice.time)}" if notice.time else notice.text

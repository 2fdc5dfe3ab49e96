"""Which buttons the page offers, and the operation that each performs."""

from contextlib import suppress
from typing import Literal

from taskplane.core import events as e
from taskplane.core.request_validation import check_changeable, check_request, tasks_to_revert
from taskplane.core.state.batch import BatchState
from taskplane.operations.caller import Caller, all_errors_as_user_errors
from taskplane.operations.control import pause_run, resume_run
from taskplane.operations.orch_branch import reject_task
from taskplane.operations.requests import Receipt
from taskplane.operations.revise import revise_task
from taskplane.operations.runs import Reach
from taskplane.operations.task_control import answer_question, retry_task, skip_task, steer_workers
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.roots import WorkspaceRoot
from taskplane.util.text import counted, printable, shortened
from taskplane.views.next_steps import engine_died
from taskplane.views.status import BatchStatus

_QUOTE_LENGTH = 200

Button = Literal["pause", "resume", "retry", "skip", "revise", "reject", "steer", "answer"]


class LineComment(Model):
    file: str
    line: int
    is_removed: bool  # The line is one that the task removed, and its number is from the old file.
    code: str
    text: str

    def __str__(self) -> str:
        where = f"{self.file}, removed line {self.line}" if self.is_removed else f"{self.file}:{self.line}"
        return f"{where}\n> {shortened(self.code.strip(), _QUOTE_LENGTH)}\n{self.text.strip()}"


class ButtonPress(Model):
    button: Button
    target: str = ""  # A task, a question or `all`.
    choice: str = ""
    text: str = ""
    comments: tuple[LineComment, ...] = ()
    fresh: bool = False
    force: bool = False

    def perform(self, root: WorkspaceRoot) -> list[str]:
        """Perform the button's operation. Returns the lines of its message, and then its warnings."""
        notices: list[str] = []
        with all_errors_as_user_errors():
            receipt = self._request(Workspace(root), Caller(root, notices.append, "dashboard"))
        return [*receipt.message.splitlines(), *printable("\n".join(notices)).splitlines()]

    def _request(self, workspace: Workspace, caller: Caller) -> Receipt:
        match self.button:
            case "pause":
                return pause_run(workspace, caller)
            case "resume":
                return resume_run(workspace, caller, force=self.force)
            case "retry":
                return retry_task(workspace, caller, self.target, fresh=self.fresh)
            case "skip":
                return skip_task(workspace, caller, self.target)
            case "revise":
                return revise_task(workspace, caller, self.target, self._revision_text())
            case "reject":
                return reject_task(workspace, caller, self.target, self.text)
            case "steer":
                return steer_workers(workspace, caller, self.target, self.text)
            case "answer":
                return answer_question(workspace, caller, self.target, self.choice, self.text)

    def _revision_text(self) -> str:
        if not self.comments:
            return self.text
        heading = f"Deal with {counted(len(self.comments), 'review comment')} on the lines that are quoted."
        return "\n\n".join(filter(None, [self.text.strip(), heading, *map(str, self.comments)]))


def applies_to_run(batch: BatchState, reach: Reach, button: Button, target: str) -> bool:
    """Whether the button's operation would act on this run, rather than on another."""
    if reach != "beside":
        return reach == "current"
    if button == "answer":
        return bool(batch.project and batch.project.question and batch.project.question.id == target)
    return button in ("retry", "skip", "revise", "reject", "steer") and target in batch.tasks


def batch_buttons(batch: BatchState, status: BatchStatus, reach: Reach) -> list[Button]:
    if batch.integration or reach != "current":
        return []
    is_stopped = engine_died(status) or (status.phase in ("paused", "stopped") and status.needs_resume)
    offered: dict[Button, bool] = {
        "steer": any(task.status in ("pending", "running", "held", "stopped") for task in status.tasks),
        "pause": not is_stopped and not status.at_rest,
        "resume": is_stopped,
    }
    return [button for button, is_offered in offered.items() if is_offered]


def task_buttons(batch: BatchState, id: str, reach: Reach) -> list[Button]:
    state, requests = batch.work_item(id), dict[Button, e.Event]()
    ending = batch.project and batch.project.ending
    if state.stage == "held" and state.hold in e.ENDED_BY_RESUMING:
        requests["resume"] = e.BatchResumed(force=True)
    # A failed consultation is not retried if the project has continued without its answer.
    elif id not in batch.consultations or state.stage == "held" or (ending and id in ending.task_ids):
        requests["retry"] = e.TaskRetried(task_id=id)
    requests["steer"] = e.WorkersSteered(task_ids=(id,), text="?")
    requests["revise"] = e.RevisionRequested(task_id=id, text="?")
    if state.stage != "skipped" and id not in batch.consultations:
        requests["skip"] = e.TaskSkipped(task_id=id)
    allowed = [button for button, request in requests.items() if _is_allowed(batch, request)]
    with suppress(UserError):
        check_changeable(batch)
        tasks_to_revert(batch, state)
        allowed.append("reject")
    return [button for button in allowed if applies_to_run(batch, reach, button, id)]


def _is_allowed(batch: BatchState, request: e.Event) -> bool:
    try:
        check_request(batch, request)
    except UserError:
        return False
    return True

"""The tools that change nothing."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from taskplane.cli.context import current_workspace
from taskplane.cli.mcp import digest
from taskplane.cli.mcp.digest import MAX_LENGTH, clipped, last_lines
from taskplane.core import events as e
from taskplane.core.crossrepo.spec import CONTRACTS
from taskplane.core.models.notepad import NoteKind, NotepadExcerpt
from taskplane.core.request_validation import find_task
from taskplane.core.scheduling.graph import plan_waves
from taskplane.core.state.work_item import TaskStage
from taskplane.operations.caller import Caller
from taskplane.operations.engine_client import engine_pid
from taskplane.operations.notepad import Notepad
from taskplane.operations.runs import NoBatch, RunReader, current_run, find_run_with
from taskplane.operations.start import preview_batch
from taskplane.projects.folder import ProjectFolder
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.util.text import shortened
from taskplane.views.narration import event_line
from taskplane.views.report.build import batch_report
from taskplane.views.report.markdown import markdown_within
from taskplane.views.status import BatchStatus
from taskplane.views.task_status import TaskStatus

Count = Annotated[int, Field(ge=1, le=500)]
ProjectPart = Literal[
    "idea", "spec", "spec-draft", "contracts", "plan", "review", "validation", "summary", "question"
]
_PAGE_SIZE, _MAX_CALLS, _MAX_COSTLY_TASKS, _TITLE_LENGTH = 80, 5, 20, 100


def orch_status() -> str:
    """Where the latest batch or project stands: its phases or tasks, open questions and next steps."""
    return digest.current_overview(current_workspace())


def orch_plan(target: str = "all") -> str:
    """The pending tasks in the waves in which a new batch would run them. `target` is as for orch_start."""
    preview = preview_batch(current_workspace(), Caller(Path.cwd()), target.split() or ["all"], e.Overrides())
    selection = preview.selection
    waves = [f"Wave {number}: {', '.join(ids)}" for number, ids in enumerate(plan_waves(selection.tasks), 1)]
    warnings = [f"warning: {warning}" for warning in preview.warnings]
    earlier = [work.message_for(ids) for work, ids in selection.left_out.items()]
    earlier += [f"It builds on {work.branch}." for work in selection.needed if not work.merged]
    return clipped("\n".join([*(waves or ["No task is pending."]), *earlier, *warnings]))


def list_tasks(
    status: Literal[TaskStage, "stopped", "any"] = "any", offset: Annotated[int, Field(ge=0)] = 0
) -> str:
    """The batch's tasks and a project's consultations, a page at a time. orch_status leaves some out."""
    found = _current_status()
    tasks = [task for task in found.all_items if status in (task.status, "any")]
    page = tasks[offset : offset + _PAGE_SIZE]
    lines = [f"{task.task_id} {task.status} {shortened(task.title, _TITLE_LENGTH)}" for task in page]
    return clipped("\n".join([f"{len(page)} of {len(tasks)}, from offset {offset}", *lines]))


def read_task(taskId: str) -> str:
    """One task's progress, latest calls, cost, worktree and open question; or a consultation's answer."""
    status = _current_status()
    task = _find_task_status(status, taskId)
    facts = task.model_copy(update={"calls": task.calls[-_MAX_CALLS:]}).model_dump(exclude_none=True)
    for lane in status.lanes:
        if lane.current_task_id == task.task_id and (lane.node or not task.awaits_node):
            facts |= lane.model_dump(include={"worktree_path", "ssh_command"}, exclude_none=True)
    facts["questions"] = [asked.model_dump() for asked in status.questions if asked.task_id == task.task_id]
    if task in status.consultations:
        for event in _events():
            if isinstance(event, e.AnswerGiven) and event.task_id == task.task_id:
                facts["answer"] = event.answer.model_dump(exclude_defaults=True)
    return clipped(json.dumps(facts, ensure_ascii=False))


def read_lane_logs(lane: int = 0, taskId: str = "", lines: Count = 100) -> str:
    """The end of a transcript. Give a task's or a consultation's ID, or a lane's number for its latest."""
    if bool(lane) == bool(taskId):
        raise UserError("give either `lane` or `taskId`")
    name = taskId or _latest_task(_current_status(), lane)
    run = find_run_with(current_workspace(), find_task, name)
    id = find_task(run.batch, name).id
    transcript = list(run.transcript(id))
    return f"{id}:\n{last_lines(transcript, lines)}" if transcript else f"{id} has not started."


def read_reviews(taskId: str) -> str:
    """A task's reviews with their findings, oldest first."""
    id = _find_task_status(_current_status(), taskId).task_id
    lines = []
    for event in _events():
        if isinstance(event, e.ReviewEnded) and event.task_id == id:
            review = event.review
            file = f" ({review.file})" if review.file else ""
            lines.append(f"Attempt {event.attempt}, {review.subject}: {review.outcome}{file}")
            if verdict := review.verdict:
                lines += [f"  {verdict.summary}"] if verdict.summary else []
                lines += [f"  - {finding.severity}: {finding.text}" for finding in verdict.findings]
    return last_lines(lines, len(lines)) or f"{id} has had no review."


def read_costs() -> str:
    """Tokens and dollars for the batch, each role and the most expensive tasks. Null is unknown, not zero."""
    status = _current_status()
    called = [task for task in status.all_items if task.usage.calls]
    dearest = sorted(called, key=lambda task: -(task.cost_usd or 0))[:_MAX_COSTLY_TASKS]
    costs = status.model_dump(include={"usage", "usage_by_role", "budget_usd", "over_budget"})
    return json.dumps(costs | {"dearestTasks": {task.task_id: task.usage.model_dump() for task in dearest}})


def read_events(taskId: str = "", audit: bool = False, lines: Count = 50) -> str:
    """What happened lately, in the batch or to one task. With `audit`: only who chose what, and why."""
    id = _find_task_status(_current_status(), taskId).task_id if taskId else ""
    wanted = [
        event_line(event, minor=True) or event.type
        for event in _events()
        if (isinstance(event, e.Signed) if audit else not isinstance(event, e.CallProgressed))
        and (not id or id == getattr(event, "task_id", None) or id in getattr(event, "task_ids", ()))
    ]
    return last_lines(wanted, lines) or "There is no such event."


def read_report(batchId: str = "") -> str:
    """What a batch landed and changed, what it did not and why, and what to do next. Default: the latest."""
    run = current_run(current_workspace())
    report = batch_report(run.workspace, batchId or run.id, lambda: engine_pid(run.workspace))
    return clipped(markdown_within(report, MAX_LENGTH))


def read_notepad(kind: Literal[NoteKind, "any"] = "any", taskId: str = "", batchId: str = "") -> str:
    """What workers and the operator have noted, oldest first. Each line starts with the entry's ID."""
    notepad = Notepad(Path.cwd(), current_workspace, batchId or None)
    found = notepad.read(None if kind == "any" else kind, taskId)
    lines = (
        list(found.lines)
        if isinstance(found, NotepadExcerpt)
        else [f"{entry.id} {entry.line}" for entry in found]
    )
    return last_lines(lines, len(lines)) or "There is no such entry."


def read_project(name: str, part: ProjectPart, offset: Annotated[int, Field(ge=0)] = 0) -> str:
    """One of a project's files, or the plan that its open `question` is about, from character `offset` on.

    In a workspace, `summary` says what became of each child, and `contracts` gives every note and fixture.
    """
    folder = ProjectFolder.named(current_workspace(), name)
    text = _plan_in_question(folder.slug) if part == "question" else redacted(_read_part(folder, part))
    if not text:
        raise UserError(f"the project {folder.slug} has no {part}; see orch_status")
    end = offset + MAX_LENGTH - 100
    more = f"\n[{len(text):,} characters in all; continue at offset {end}]" if len(text) > end else ""
    return text[offset:end] + more


def _current_run() -> RunReader:
    try:
        return current_run(current_workspace())
    except NoBatch:
        raise UserError(f"{digest.NO_BATCH} Start one with `taskplane orch all`.") from None


def _current_status() -> BatchStatus:
    return _current_run().full_status()


def _events() -> list[e.Event]:
    return list(current_run(current_workspace()).tail(0, follow=False))


def _find_task_status(status: BatchStatus, name: str) -> TaskStatus:
    for task in status.all_items:
        if task.task_id.upper() == name.upper():
            return task
    raise UserError(f"batch {status.batch_id} has no task {name}; see list_tasks")


def _read_part(folder: ProjectFolder, part: ProjectPart) -> str:
    if part != CONTRACTS:
        return folder.read(f"{part}.md")
    files = (path for path in (folder.path / CONTRACTS).glob("*") if path.is_file())
    names = sorted(f"{CONTRACTS}/{path.name}" for path in files)
    return "\n\n".join(f"==> {name}\n{folder.read(name)}" for name in names)


def _plan_in_question(slug: str) -> str:
    run = _current_run()
    statuses = [run.full_status(), *run.concurrent_statuses()[: digest.MAX_OTHER_RUNS]]
    for status in statuses:
        if status.project and status.project.slug == slug and status.questions:
            return f"{status.questions[0].why}\n\n{status.questions[0].evidence}".strip()
    return ""


def _latest_task(status: BatchStatus, lane: int) -> str:
    if busy := next((other.current_task_id for other in status.lanes if other.lane_number == lane), None):
        return busy
    for event in reversed(_events()):
        if isinstance(event, e.TaskAssigned) and event.lane == lane:
            return event.task_id
    raise UserError(f"no task has run in lane {lane}")


TOOLS = (
    orch_status,
    orch_plan,
    list_tasks,
    read_task,
    read_lane_logs,
    read_reviews,
    read_costs,
    read_events,
    read_report,
    read_notepad,
    read_project,
)

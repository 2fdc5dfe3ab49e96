"""The tools that change something. Each records who called it and why, for the audit trail."""

import json
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import typer
from mcp.server.mcpserver import Context
from pydantic import Field, StringConstraints

from taskplane.cli.context import current_workspace
from taskplane.cli.doctor.overnight import overnight_checks
from taskplane.cli.doctor.results import checks_json
from taskplane.cli.mcp.digest import MAX_LENGTH, NO_BATCH, clipped, overview
from taskplane.cli.time_parsing import parse_moment
from taskplane.core.events import Overrides
from taskplane.core.models.notepad import NoteKind
from taskplane.operations.backlog import TaskCreator
from taskplane.operations.caller import Caller
from taskplane.operations.control import abort_run, pause_run, resume_run, set_autonomy
from taskplane.operations.integrate import integrate_branch, propose_branch, propose_tasks
from taskplane.operations.notepad import Notepad
from taskplane.operations.orch_branch import add_to_batch, reject_task, sync_base
from taskplane.operations.projects.launch import ProjectFlags, ProjectLauncher, read_answers
from taskplane.operations.projects.resume_policy import RunKind
from taskplane.operations.repair import repair_batch
from taskplane.operations.revise import revise_task
from taskplane.operations.runs import RunReader
from taskplane.operations.start import start_batch
from taskplane.operations.task_control import answer_question, retry_task, skip_task, steer_workers
from taskplane.projects.folder import find_project
from taskplane.settings.models.orchestrator import MAX_LANES
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.authoring.new_task import NewTaskOptions
from taskplane.util.errors import Problem, UserError
from taskplane.util.text import printable
from taskplane_supervisor.autonomy import Autonomy

Reason = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    Field(description="Why, in a sentence, for the audit trail."),
]
AnswersPath = Annotated[
    str,
    Field(description="In a workspace: the path of the operator's YAML file of answers to the interview."),
]
RedBaseAllowed = Annotated[
    bool,
    Field(description="Continue although checks fail on the base. Only when the operator asks for that."),
]
UntilTime = Annotated[str, Field(description="A local time, such as 07:00, after which nothing new starts.")]


def new_from_issues(
    client: Context,
    reason: Reason,
    issues: tuple[str, ...] = (),
    labels: tuple[str, ...] = (),
    area: str = "",
) -> str:
    """Make a task folder of each of these GitHub issues, or of each open one that has all the labels.

    It runs none. An issue's text is a stranger's, so the operator should read the task before it runs.
    """
    if not (issues or labels):
        raise UserError("give `issues` or `labels`")
    call = _ToolCall(client, reason)
    creator = TaskCreator(call.workspace, call.caller, area or None, agent=None)
    return call.report(creator.import_issues(NewTaskOptions(""), issues, labels, call.caller.notify).json())


def check_overnight(client: Context, reason: Reason, target: str = "all") -> str:
    """Whether a batch will run unattended. It runs the project's setup and checks once, and no model."""
    call = _ToolCall(client, reason)
    warnings: list[Problem] = []
    with closing(overnight_checks(warnings, target.split() or ["all"], Overrides())) as found:
        checks = [check.redact() for check in found]
    return call.report(checks_json(checks, warnings, overnight=True))


def orch_start(
    client: Context,
    target: str,
    reason: Reason,
    lanes: int = 0,
    until: UntilTime = "",
    allowRedBase: RedBaseAllowed = False,
) -> str:
    """Start a batch in the background. `target`: `all`, or space-separated areas, folders or task IDs.

    A task that has landed on a branch that waits for integration is left out, and built on where needed.
    """
    if not 0 <= lanes <= MAX_LANES:
        raise UserError(f"Invalid value for '--lanes': {lanes} is not in the range 1<=x<={MAX_LANES}.")
    call = _ToolCall(client, reason)
    overrides = Overrides(lanes=lanes or None, until=_parse_until(until), allow_red_base=allowRedBase or None)
    if receipt := start_batch(call.workspace, call.caller, target.split(), overrides):
        return call.overview(receipt.run)
    return call.result("No task is pending, so no batch was started.")


def orch_add(client: Context, target: str, reason: Reason) -> str:
    """Add tasks to the latest batch, running or not yet integrated. `target` is as for orch_start."""
    if not target.split():
        raise UserError("give a `target`")
    call = _ToolCall(client, reason)
    return call.overview(add_to_batch(call.workspace, call.caller, target.split()).run)


def start_planning(
    client: Context,
    idea: str,
    reason: Reason,
    mode: Literal["auto", "direct", "interview", "consensus"] = "auto",
    interactive: bool = False,
    answers: AnswersPath = "",
) -> str:
    """Turn an idea into a spec, a plan and task folders, in the background. It runs no task.

    A project's name as the `idea` continues it. `auto` interviews the operator if the idea is vague.
    `interactive` asks the operator about the draft and the final plan. In a workspace there is an interview
    unless `answers` are given, and if it chooses `draft-pr`, running the plan will push.
    """
    call = _ToolCall(client, reason)
    flags = ProjectFlags(mode=None if mode == "auto" else mode, interactive=interactive or None)
    run = _launch_project(call, "plan", idea, answers, flags, Overrides())
    return call.overview(run) if run else "The project has its plan already; see read_project."


def start_autopilot(
    client: Context,
    idea: str,
    reason: Reason,
    pauseAfter: Literal["none", "spec", "plan"] = "none",
    fullValidation: bool = False,
    light: bool = False,
    answers: AnswersPath = "",
    guidance: tuple[str, ...] = (),
    until: UntilTime = "",
) -> str:
    """Take an idea through planning, execution, QA and validation to a branch, in the background.

    A project's name as the `idea` continues it, or runs its plan. Only when the operator asks for it.
    In a workspace it interviews first, unless `answers` are given, and then asks nothing. With the completion
    `draft-pr` it PUSHES each child's branch and opens draft pull requests; with `staged` it pushes nothing.
    `light` makes fewer agent calls, for a small change with low risk.
    Each `guidance` is TEXT for all that has failed, or CHILD=TEXT for one child, and resumes the project.
    """
    call = _ToolCall(client, reason)
    flags = ProjectFlags(pause_after=None if pauseAfter == "none" else (pauseAfter,))
    if light:
        flags["preset"] = "light"
    if fullValidation:
        flags.update({"full_validation": True, "skip_validation": False})
    overrides = Overrides(until=_parse_until(until))
    run = _launch_project(call, "autopilot", idea, answers, flags, overrides, guidance)
    return call.overview(run) if run else call.result(NO_BATCH)


def orch_pause(client: Context, reason: Reason) -> str:
    """Pause the batch. Running agent calls finish, and no new one starts."""
    call = _ToolCall(client, reason)
    return call.overview(pause_run(call.workspace, call.caller).run)


def orch_resume(
    client: Context,
    reason: Reason,
    force: bool = False,
    until: UntilTime = "",
    allowRedBase: RedBaseAllowed = False,
) -> str:
    """Resume, in the background, after a pause or the engine's death; with `force`, after an abort too."""
    call = _ToolCall(client, reason)
    receipt = resume_run(
        call.workspace, call.caller, force=force, until=_parse_until(until), allow_red_base=allowRedBase
    )
    return call.overview(receipt.run)


def orch_abort(client: Context, reason: Reason, hard: bool = False) -> str:
    """End the batch, and wait for that. Unfinished work is saved. `hard` gives the agents no grace period."""
    call = _ToolCall(client, reason)
    run = abort_run(call.workspace, call.caller, hard=hard).run
    run.wait_until_idle()
    return call.overview(run)


def orch_integrate(
    client: Context,
    reason: Reason,
    mode: Literal["fast-forward", "merge", "staged"] = "fast-forward",
    force: bool = False,
    branch: str = "",
    allowRedBase: RedBaseAllowed = False,
) -> str:
    """Bring a finished batch into the operator's checkout. `force` allows a branch other than its base."""
    call = _ToolCall(client, reason)
    delivered = integrate_branch(
        call.workspace, call.caller, branch or None, mode, force=force, allow_red_base=allowRedBase
    )
    return call.report(delivered.json())


def open_pull_requests(
    client: Context, reason: Reason, perTask: bool = False, taskIds: tuple[str, ...] = (), branch: str = ""
) -> str:
    """PUSH a finished batch, and open its pull request. Only when the operator asks for just that.

    With `perTask` or `taskIds`, each landed task, or each of those, gets a draft that is verified alone.
    """
    call = _ToolCall(client, reason)
    if perTask or taskIds:
        proposed = propose_tasks(call.workspace, call.caller, [branch, *taskIds], call.caller.notify)
        return call.report(proposed.json())
    return call.report(propose_branch(call.workspace, call.caller, branch or None).json())


def orch_retry_task(client: Context, taskId: str, reason: Reason, fresh: bool = False) -> str:
    """Run a failed, held or skipped task again, from its saved work or, if `fresh`, from nothing."""
    call = _ToolCall(client, reason)
    return call.overview(retry_task(call.workspace, call.caller, taskId, fresh=fresh).run, taskId)


def orch_skip_task(client: Context, taskId: str, reason: Reason) -> str:
    """Give up on a task, and let its dependents run without it. Only with the operator's consent."""
    call = _ToolCall(client, reason)
    return call.overview(skip_task(call.workspace, call.caller, taskId).run, taskId)


def orch_reject_task(client: Context, taskId: str, fault: str, reason: Reason) -> str:
    """Have a landed task and its landed dependents taken off the orch branch, in the background.

    Their work is saved. `fault` says what is wrong, for the worker that redoes it after orch_retry_task.
    """
    call = _ToolCall(client, reason)
    return call.overview(reject_task(call.workspace, call.caller, taskId, fault).run, taskId)


def orch_revise_task(client: Context, taskId: str, change: str, reason: Reason) -> str:
    """Have a landed task's worker make a change, in the background. Its work and its dependents stay."""
    call = _ToolCall(client, reason)
    return call.overview(revise_task(call.workspace, call.caller, taskId, change).run, taskId)


def orch_sync(client: Context, reason: Reason, ref: str = "") -> str:
    """Have `ref`, by default the base branch, merged into the orch branch, in the background. No fetch."""
    call = _ToolCall(client, reason)
    return call.overview(sync_base(call.workspace, call.caller, ref or None).run)


def send_agent_message(client: Context, to: str, content: str, reason: Reason) -> str:
    """Tell the worker of the task `to` something: at once if its agent allows, else in its next call."""
    call = _ToolCall(client, reason)
    return call.overview(steer_workers(call.workspace, call.caller, to, content).run, to)


def broadcast_message(client: Context, content: str, reason: Reason) -> str:
    """Tell the worker of every task with work left something."""
    call = _ToolCall(client, reason)
    return call.overview(steer_workers(call.workspace, call.caller, "all", content).run)


def add_note(client: Context, kind: NoteKind, text: str, reason: Reason) -> str:
    """Add to the notepad, which the workers that start from now on are shown."""
    call = _ToolCall(client, reason)
    notepad = Notepad(call.caller.cwd, lambda: call.workspace, None)
    return call.report(notepad.add(call.caller, kind, text).model_dump())


def delete_note(client: Context, id: str, reason: Reason) -> str:
    """Delete a notepad entry that is wrong or harmful. read_notepad shows the IDs."""
    call = _ToolCall(client, reason)
    notepad = Notepad(call.caller.cwd, lambda: call.workspace, None)
    return call.report(notepad.delete(call.caller, id).model_dump())


def orch_answer(client: Context, id: str, choice: str, reason: Reason, text: str = "") -> str:
    """Answer an open question, by its ID or its task's, with one of its options.

    `text` is for the worker or, after `change`, the planner. In an interview, `choice` is `answer` and `text`
    is what the operator has said, never a guess of yours. `draft-pr` lets the project push its branches.
    """
    call = _ToolCall(client, reason)
    return call.overview(answer_question(call.workspace, call.caller, id, choice, text).run, id)


def orch_autonomy(client: Context, level: Autonomy, reason: Reason) -> str:
    """Set how much recovery goes unasked: none (interactive), the safe kind (supervised), or all."""
    call = _ToolCall(client, reason)
    return call.overview(set_autonomy(call.workspace, call.caller, level).run)


def orch_repair(client: Context, reason: Reason, dryRun: bool = False) -> str:
    """Compare the batch's record with git and tmux, and fix what differs. `dryRun` only lists it."""
    call = _ToolCall(client, reason)
    return call.report(repair_batch(call.workspace, call.caller, dry_run=dryRun).json())


class _ToolCall:
    """One call of a tool. It knows the caller, and collects warnings to put before the result."""

    def __init__(self, client: Context, reason: str) -> None:
        parameters = client.session.client_params
        actor = f"mcp:{parameters.client_info.name}" if parameters else "mcp"
        self._notices: list[str] = []
        self.caller = Caller(Path.cwd(), self._notices.append, actor, reason)

    @cached_property
    def workspace(self) -> Workspace:
        return current_workspace(self.caller.notify)

    def result(self, text: str) -> str:
        notices = clipped(printable("\n".join(self._notices)).strip(), MAX_LENGTH // 6)
        return clipped(f"{notices}\n{text}".strip())

    def overview(self, run: RunReader, first_task: str = "") -> str:
        return self.result(overview(run.full_status(), first_task))

    def report(self, document: object) -> str:
        return self.result(json.dumps(document, indent=2))


def _launch_project(
    call: _ToolCall,
    kind: RunKind,
    idea: str,
    answers: str,
    flags: ProjectFlags,
    overrides: Overrides,
    guidance: tuple[str, ...] = (),
) -> RunReader | None:
    flags["sheet"] = read_answers(call.workspace, Path(answers) if answers else None)
    folder, idea = find_project(call.workspace, idea, None)
    launcher = ProjectLauncher(call.workspace, call.caller, kind, folder, idea, overrides)
    return launcher.launch(flags, guidance=list(filter(None, guidance))).run


def _parse_until(text: str) -> int | None:
    try:
        return parse_moment(text) if text else None
    except typer.BadParameter as error:
        raise UserError(f"Invalid value for '--until': {error}") from None


GENTLE = (
    new_from_issues,
    check_overnight,
    orch_start,
    orch_add,
    orch_pause,
    orch_resume,
    send_agent_message,
    broadcast_message,
    add_note,
)
# These may give work up, change the checkout or spend on work that nobody has seen yet,
# so a client should ask first.
DRASTIC = (
    start_planning,
    start_autopilot,
    orch_abort,
    orch_integrate,
    open_pull_requests,
    orch_retry_task,
    orch_skip_task,
    orch_reject_task,
    orch_revise_task,
    orch_sync,
    orch_answer,
    orch_autonomy,
    orch_repair,
    delete_note,
)
OPEN_WORLD = (new_from_issues, open_pull_requests, start_autopilot)  # These reach GitHub or a remote.

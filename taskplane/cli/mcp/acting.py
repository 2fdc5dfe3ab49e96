"""The tools that change something. Each says who acts and why."""

from typing import Annotated, Literal

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field, StringConstraints

from taskplane.cli.digest import clipped, overview
from taskplane.cli.mcp.commands import Output, run
from taskplane.core.models.notepad import NoteKind
from taskplane.engine.client import ACTOR_VARIABLE, REASON_VARIABLE
from taskplane.engine.invocation import Options
from taskplane_supervisor.autonomy import Autonomy

Reason = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1),
    Field(description="Why, in a sentence, for the audit trail."),
]
Answers = Annotated[
    str,
    Field(description="In a workspace: the path of the operator's YAML file of answers to the interview."),
]
AllowRedBase = Annotated[
    bool,
    Field(description="Continue although checks fail on the base. Only when the operator asks for that."),
]
Until = Annotated[str, Field(description="A local time, such as 07:00, after which nothing new starts.")]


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
        raise ToolError("give `issues` or `labels`")
    options: Options = {"issue": list(issues), "label": list(labels), "area": area}
    return _report(_act(client, reason, "new", options=options))


def check_overnight(client: Context, reason: Reason, target: str = "all") -> str:
    """Whether a batch will run unattended. It runs the project's setup and checks once, and no model."""
    return _report(_act(client, reason, "doctor", *target.split(), options={"overnight": True}))


def orch_start(
    client: Context,
    target: str,
    reason: Reason,
    lanes: int = 0,
    until: Until = "",
    allowRedBase: AllowRedBase = False,
) -> str:
    """Start a batch in the background. `target`: `all`, or space-separated areas, folders or task IDs.

    A task that has landed on a branch that waits for integration is left out, and built on where needed.
    """
    options: Options = {"detach": True, "lanes": lanes, "until": until, "allow-red-base": allowRedBase}
    output = _act(client, reason, "orch", *target.split(), options=options)
    if output.status():
        return _outcome(output)
    return f"{output.warnings}\nNo task is pending, so no batch was started.".strip()


def orch_add(client: Context, target: str, reason: Reason) -> str:
    """Add tasks to the latest batch, running or not yet integrated. `target` is as for orch_start."""
    return _outcome(_act(client, reason, "orch-add", *target.split()))


def start_planning(
    client: Context,
    idea: str,
    reason: Reason,
    mode: Literal["auto", "direct", "interview", "consensus"] = "auto",
    interactive: bool = False,
    answers: Answers = "",
) -> str:
    """Turn an idea into a spec, a plan and task folders, in the background. It runs no task.

    A project's name as the `idea` goes on with it. `auto` interviews the operator if the idea is broad.
    `interactive` asks the operator about the draft and the final plan. In a workspace there is an interview
    unless `answers` are given, and if it chooses `draft-pr`, running the plan will push.
    """
    options: Options = {mode: mode != "auto", "interactive": interactive, "answers": answers, "detach": True}
    output = _act(client, reason, "plan", idea, options=options)
    return _outcome(output) if output.status() else "The project has its plan already; see read_project."


def start_autopilot(
    client: Context,
    idea: str,
    reason: Reason,
    pauseAfter: Literal["none", "spec", "plan"] = "none",
    fullValidation: bool = False,
    answers: Answers = "",
    guidance: tuple[str, ...] = (),
    until: Until = "",
) -> str:
    """Take an idea through planning, execution, QA and validation to a branch, in the background.

    A project's name as the `idea` goes on with it, or runs its plan. Only when the operator asks for it.
    In a workspace it interviews first, unless `answers` are given, and then asks nothing. With the completion
    `draft-pr` it PUSHES each child's branch and opens draft pull requests; with `staged` it pushes nothing.
    Each `guidance` is TEXT for all that has failed, or CHILD=TEXT for one child, and resumes the project.
    """
    pause = "" if pauseAfter == "none" else pauseAfter
    options: Options = {"pause-after": pause, "full-validation": fullValidation, "detach": True}
    options = {**options, "answers": answers, "guidance": list(guidance), "until": until}
    return _outcome(_act(client, reason, "autopilot", idea, options=options))


def orch_pause(client: Context, reason: Reason) -> str:
    """Start no further agent call. Running calls end in their own time."""
    return _outcome(_act(client, reason, "orch-pause"))


def orch_resume(
    client: Context,
    reason: Reason,
    force: bool = False,
    until: Until = "",
    allowRedBase: AllowRedBase = False,
) -> str:
    """Go on, in the background, after a pause or the engine's death; with `force`, after an abort too."""
    options: Options = {"detach": True, "force": force, "until": until, "allow-red-base": allowRedBase}
    return _outcome(_act(client, reason, "orch-resume", options=options))


def orch_abort(client: Context, reason: Reason, hard: bool = False) -> str:
    """End the batch, and wait for that. Unfinished work is saved. `hard` gives the agents no grace period."""
    return _outcome(_act(client, reason, "orch-abort", options={"hard": hard}))


def orch_integrate(
    client: Context,
    reason: Reason,
    mode: Literal["fast-forward", "merge", "staged"] = "fast-forward",
    force: bool = False,
    branch: str = "",
    allowRedBase: AllowRedBase = False,
) -> str:
    """Bring a finished batch into the operator's checkout. `force` allows a branch other than its base."""
    options = {
        "merge": mode == "merge",
        "staged": mode == "staged",
        "force": force,
        "allow-red-base": allowRedBase,
    }
    return _report(_act(client, reason, "orch-integrate", *filter(None, [branch]), options=options))


def open_pull_requests(
    client: Context, reason: Reason, perTask: bool = False, taskIds: tuple[str, ...] = (), branch: str = ""
) -> str:
    """PUSH a finished batch, and open its pull request. Only when the operator asks for just that.

    With `perTask` or `taskIds`, each landed task, or each of those, gets a draft that is verified alone.
    """
    options = {"pr": True, "per-task": perTask or bool(taskIds)}
    return _report(_act(client, reason, "orch-integrate", *filter(None, [branch]), *taskIds, options=options))


def orch_retry_task(client: Context, taskId: str, reason: Reason, fresh: bool = False) -> str:
    """Run a failed, held or skipped task again, from its saved work or, if `fresh`, from nothing."""
    return _outcome(_act(client, reason, "orch-retry", taskId, options={"fresh": fresh}), taskId)


def orch_skip_task(client: Context, taskId: str, reason: Reason) -> str:
    """Give up on a task, and let its dependents run without it. Only with the operator's consent."""
    return _outcome(_act(client, reason, "orch-skip", taskId), taskId)


def orch_reject_task(client: Context, taskId: str, fault: str, reason: Reason) -> str:
    """Have a landed task and its landed dependents taken off the orch branch, in the background.

    Their work is saved. `fault` says what is wrong, for the worker that redoes it after orch_retry_task.
    """
    return _outcome(_act(client, reason, "orch-reject", taskId, fault, options={"detach": True}), taskId)


def orch_sync(client: Context, reason: Reason, ref: str = "") -> str:
    """Have `ref`, by default the base branch, merged into the orch branch, in the background. No fetch."""
    return _outcome(_act(client, reason, "orch-sync", *filter(None, [ref]), options={"detach": True}))


def send_agent_message(client: Context, to: str, content: str, reason: Reason) -> str:
    """Tell the worker of the task `to` something: at once if its agent allows, else in its next call."""
    return _outcome(_act(client, reason, "orch-steer", to, content), to)


def broadcast_message(client: Context, content: str, reason: Reason) -> str:
    """Tell the worker of every task with work left something."""
    return _outcome(_act(client, reason, "orch-steer", "all", content))


def add_note(client: Context, kind: NoteKind, text: str, reason: Reason) -> str:
    """Add to the batch's notepad, which the workers that start from now on are shown."""
    return _report(_act(client, reason, "notepad add", kind, text))


def orch_answer(client: Context, id: str, choice: str, reason: Reason, text: str = "") -> str:
    """Answer an open question, by its ID or its task's, with one of its options.

    `text` is for the worker or, after `change`, the planner. In an interview, `choice` is `answer` and `text`
    is what the operator has said, never a guess of yours. `draft-pr` lets the project push its branches.
    """
    return _outcome(_act(client, reason, "orch-answer", id, choice, *filter(None, [text])), id)


def orch_autonomy(client: Context, level: Autonomy, reason: Reason) -> str:
    """Set how much recovery goes unasked: none (interactive), the safe kind (supervised), or all."""
    return _outcome(_act(client, reason, "orch-autonomy", level))


def orch_repair(client: Context, reason: Reason, dryRun: bool = False) -> str:
    """Compare the batch's record with git and tmux, and mend what differs. `dryRun` only lists it."""
    return _report(_act(client, reason, "orch-repair", options={"dry-run": dryRun}))


def _act(client: Context, reason: str, command: str, *words: str, options: Options | None = None) -> Output:
    greeting = client.session.client_params
    actor = f"mcp:{greeting.client_info.name}" if greeting else "mcp"
    return run(command, *words, options=options, variables={ACTOR_VARIABLE: actor, REASON_VARIABLE: reason})


def _outcome(output: Output, task: str = "") -> str:
    return clipped(f"{output.warnings}\n{overview(output.status(), task)}".strip())


def _report(output: Output) -> str:
    return clipped(f"{output.warnings}\n{output.json}".strip())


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
    orch_sync,
    orch_answer,
    orch_autonomy,
    orch_repair,
)
REACH_OUT = (new_from_issues, open_pull_requests, start_autopilot)  # To GitHub, or a remote.

"""Starting, following, pausing and ending a batch."""

from typing import Annotated, Literal

import typer

from taskplane.cli.context import AsJson, Directory, current_workspace
from taskplane.cli.moments import parse_moment
from taskplane.cli.session import DETACHED, Session, report_idle
from taskplane.cli.starting import fix_of_red_base, prepare_batch, start_batch
from taskplane.core.events import BatchAborted, BatchPaused, BatchResumed, Overrides
from taskplane.engine.batch_lock import batch_lock
from taskplane.engine.cleanup import kill_lanes
from taskplane.engine.client import engine_pid
from taskplane.util.errors import UserError
from taskplane.util.files import full_disk
from taskplane.views.next_steps import obstacle

TARGETS_HELP = "`all`, area names, folders, PROMPT.md paths or task IDs."
Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and leave the batch running.")]
Lanes = Annotated[
    int | None,
    typer.Option(min=1, max=256, metavar="N", help="How many tasks may run at once. Default: `maxLanes`."),
]
AgentName = Annotated[str | None, typer.Option(metavar="NAME", help="The agent for tasks that name none.")]
Base = Annotated[str | None, typer.Option(metavar="REF", help="Start from REF, not from HEAD.")]
ScheduleName = Annotated[
    Literal["eager", "waves"] | None,
    typer.Option(
        help="`eager` starts a task once its dependencies have landed; `waves` also awaits the earlier waves."
    ),
]
Until = Annotated[
    int | None,
    typer.Option(
        metavar="TIME", parser=parse_moment, help="Start nothing new after TIME, such as 07:00; then pause."
    ),
]
ClusterAddress = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run the workers on this Ray cluster; `local` for this machine."),
]
AllowRedBase = Annotated[
    bool,
    typer.Option(
        "--allow-red-base",
        help="Run although checks fail on the base. New failures still keep a task from landing.",
    ),
]
NOTHING_PENDING = 'No task is pending. `taskplane new "TITLE"` writes one.'
_NO_ROOM = "the agents are being stopped, but their work cannot be saved on a full disk"


def orch(
    targets: Annotated[list[str] | None, typer.Argument(help=TARGETS_HELP)] = None,
    detach: Detach = False,
    lanes: Lanes = None,
    agent: AgentName = None,
    schedule: ScheduleName = None,
    base: Base = None,
    until: Until = None,
    cluster: ClusterAddress = None,
    allow_red_base: AllowRedBase = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Run tasks as a batch, and follow it until it rests.

    The work lands on a new orch/ branch, and your checkout stays as it is. Ctrl-C stops only the following.
    """

    if not targets:
        raise UserError(
            "no task is named", hint="run `taskplane orch all`, or look first with `taskplane tasks`"
        )
    workspace = current_workspace()
    overrides = Overrides(
        lanes=lanes,
        agent=agent,
        schedule=schedule,
        until=until,
        cluster=cluster,
        allow_red_base=allow_red_base or None,
    )
    with batch_lock(workspace, "`taskplane orch`"):
        start = prepare_batch(workspace, targets, overrides, base)
        if not start:
            report_idle(as_json, NOTHING_PENDING)
            return
        session = start_batch(workspace, start)
    if not detach:
        session.follow_and_exit(0, as_json)
    session.acknowledge(as_json, f"Batch {start.batch_id} has started.", DETACHED)


def orch_wait(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Follow the running batch, and exit with its code.

    If none runs, it shows the last one and returns at once.
    """

    session = Session.latest()
    session.follow_and_exit(session.mark(), as_json)


def orch_pause(as_json: AsJson = False, _directory: Directory = None) -> None:
    """Start no further agent call. Running calls end in their own time."""

    session = Session.latest()
    session.request(BatchPaused())
    session.acknowledge(as_json, "Pausing once the running calls end.", "`taskplane orch-resume` goes on.")


def orch_resume(
    force: Annotated[
        bool, typer.Option("--force", help="Go on also after an abort, or a failure that stopped it.")
    ] = False,
    until: Until = None,
    allow_red_base: AllowRedBase = False,
    detach: Detach = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """Go on with a batch that was paused or stopped, or whose engine died.

    It takes up the config as it is now, and follows the batch as `orch` does.
    """

    session = Session.latest()
    mark = session.mark()
    has_ended = session.batch().phase in ("completed", "failed")
    if has_ended:
        session.resume()
    else:
        resumed = BatchResumed(force=force, until=until, allow_red_base=allow_red_base)
        session.resume(*fix_of_red_base(session), resumed)
    if detach and not (has_ended and session.batch().rest):
        session.acknowledge(
            as_json, obstacle(session.batch()) or f"Batch {session.batch_id} goes on.", DETACHED
        )
        return
    session.follow_and_exit(mark, as_json)


def orch_abort(
    hard: Annotated[
        bool, typer.Option("--hard", help="End the agents at once, with no grace period.")
    ] = False,
    as_json: AsJson = False,
    _directory: Directory = None,
) -> None:
    """End the batch. Unfinished work is kept on saved/ branches."""

    workspace = current_workspace()
    if (is_full := full_disk([workspace.runtime])) and not engine_pid(workspace):
        kill_lanes(workspace)
        raise UserError(_NO_ROOM, hint="make room, then run `taskplane orch-abort` again", exit_code=1)
    session = Session.latest()
    mark = session.mark()
    session.request(BatchAborted(hard=hard))
    if is_full:
        raise UserError(_NO_ROOM, hint="make room; the abort then finishes by itself", exit_code=1)
    session.follow(mark, quiet=as_json)
    session.show(as_json)

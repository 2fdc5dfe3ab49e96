"""Reaching a project's engine, and starting one where none runs."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from taskplane.core.events import Event
from taskplane.engine.batch_lock import batch_lock, own_holder_name
from taskplane.engine.protocol import SOCKET_NAME, EngineReply, EngineRequest
from taskplane.engine.watchdog import NO_ENGINE_YET, watchdog_command
from taskplane.git.command import git, top_level
from taskplane.git.repository import Repository
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import check_disk_space, is_locked, socket_address, try_lock
from taskplane.worktrees.run_paths import present_repositories

# With these, a program that acts for the operator says in the audit trail who it is, and why it acts.
_CALLER_VARIABLES = ACTOR_VARIABLE, REASON_VARIABLE = "TASKPLANE_ACTOR", "TASKPLANE_REASON"
_RUN_FILES = ("**/.pi/runtime/", "**/.pi/projects/", "**/.pi/batch-state.json*", "/.worktrees/")
_ANSWER_SECONDS = 120
_MAX_SENDS = 4  # The request itself may be what crashes the engine.


def engine_pid(workspace: Workspace) -> int | None:
    with suppress(ValueError):
        return int(workspace.engine_lock.read_text()) if is_locked(workspace.engine_lock) else None
    return None


def send(workspace: Workspace, batch_id: str, *events: Event, notify: Callable[[str], None]) -> None:
    """Return once the events are in the journal. `notify` hears of a wait for the batch lock."""
    make_runtime_folder(workspace)
    if (reply := _ask(workspace, batch_id, events)).needs_lock:
        with batch_lock(workspace, f"a change to batch {batch_id}", notify):
            reply = _ask(workspace, batch_id, events)
    if reply.error:
        raise UserError(reply.error, hint=reply.hint)


def _ask(workspace: Workspace, batch_id: str, events: Sequence[Event]) -> EngineReply:
    request = EngineRequest(batch_id=batch_id, events=tuple(events), lock_holder=own_holder_name(workspace))
    message = f"{request.model_dump_json()}\n".encode()
    deadline, sends = awake() + _ANSWER_SECONDS, 0
    while sends < _MAX_SENDS and awake() < deadline:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_ANSWER_SECONDS)
            # An engine that is just ending turns us away; the next round starts a new one.
            with suppress(ConnectionError, FileNotFoundError, TimeoutError):
                _connect(workspace, connection)
                sends += 1
                connection.sendall(message)
                if line := connection.makefile("rb").readline():
                    return EngineReply.model_validate_json(line)
        time.sleep(0.02)
    hint = f"see {workspace.engine_log}, and run `taskplane orch-repair`"
    raise UserError("the engine does not answer", hint=hint, exit_code=1)


def make_runtime_folder(workspace: Workspace) -> None:
    for repository in present_repositories(workspace).values():
        repository.exclude(_RUN_FILES)
    if workspace.definition and (around := top_level(workspace.root)):
        Repository(around).exclude(_RUN_FILES)
    workspace.runtime.mkdir(parents=True, exist_ok=True)
    workspace.runtime.chmod(0o700)  # Whoever reaches the socket can run commands as this user.
    if not (workspace.runtime / ".git").exists():  # `git clean -xfd` spares a repository.
        git(workspace.runtime, "init", "-q", "--template=")


def _connect(workspace: Workspace, connection: socket.socket) -> None:
    """Connect to the engine, and start one if there is none.

    A new engine inherits the lock and a socket with our connection waiting, so no second one can start
    and it cannot end before it has heard us.
    """
    with socket_address(workspace.runtime / SOCKET_NAME) as address:
        if not (lock := try_lock(workspace.engine_lock)):
            connection.connect(address)
            return
        with lock, socket.socket(socket.AF_UNIX) as listener, workspace.engine_log.open("ab") as log:
            check_disk_space(workspace.runtime)
            lock.truncate(0)
            Path(address).unlink(missing_ok=True)
            listener.bind(address)
            listener.listen()
            connection.connect(address)
            subprocess.run(
                watchdog_command(workspace, lock.fileno(), listener.fileno(), NO_ENGINE_YET),
                cwd=workspace.root,
                env={name: value for name, value in os.environ.items() if name not in _CALLER_VARIABLES},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(lock.fileno(), listener.fileno()),
                start_new_session=True,
            )

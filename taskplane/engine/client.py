"""Reaching a project's engine, and starting one where none runs."""

import os
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import chdir, suppress
from pathlib import Path
from typing import TypeVar

from taskplane.core.events import BaseEvent, Event, Signed
from taskplane.engine.batch_lock import batch_lock, own_name
from taskplane.engine.protocol import SOCKET_NAME, EngineReply, EngineRequest
from taskplane.git.command import git, top_level
from taskplane.git.repository import Repository
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.clock import awake
from taskplane.util.errors import UserError
from taskplane.util.files import check_room, is_locked, try_lock
from taskplane.util.processes import module_command
from taskplane.util.redaction import redacted
from taskplane.worktrees.run_paths import present_repositories

# With these, a program that acts for the operator says in the audit trail who it is, and why it acts.
ACTOR_VARIABLE, REASON_VARIABLE = "TASKPLANE_ACTOR", "TASKPLANE_REASON"
_SIGNATURE = {"by": ACTOR_VARIABLE, "why": REASON_VARIABLE}
_SIGNATURE_LENGTH = 1000
_RUN_FILES = ("**/.pi/runtime/", "**/.pi/projects/", "**/.pi/batch-state.json*", "/.worktrees/")
_ANSWER_SECONDS = 120
_STARTS = 3

AnyEvent = TypeVar("AnyEvent", bound=BaseEvent)


def engine_pid(workspace: Workspace) -> int | None:
    with suppress(ValueError):
        return int(workspace.engine_lock.read_text()) if is_locked(workspace.engine_lock) else None
    return None


def send(workspace: Workspace, batch_id: str, *events: Event) -> None:
    """Returns once the events are in the journal."""
    make_runtime_folder(workspace)
    if (reply := _ask(workspace, batch_id, events)).needs_lock:
        with batch_lock(workspace, f"a change to batch {batch_id}"):
            reply = _ask(workspace, batch_id, events)
    if reply.error:
        raise UserError(reply.error, hint=reply.hint)


def _ask(workspace: Workspace, batch_id: str, events: Sequence[Event]) -> EngineReply:
    request = EngineRequest(
        batch_id=batch_id, events=tuple(map(signed, events)), lock_holder=own_name(workspace)
    )
    message = f"{request.model_dump_json()}\n".encode()
    deadline, starts = awake() + _ANSWER_SECONDS, 0
    while starts < _STARTS and awake() < deadline:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_ANSWER_SECONDS)
            # An engine that is just ending turns us away; the next round starts a new one.
            with suppress(ConnectionError, FileNotFoundError, TimeoutError):
                starts += _connect(workspace, connection)
                connection.sendall(message)
                if line := connection.makefile("rb").readline():
                    return EngineReply.model_validate_json(line)
        time.sleep(0.02)
    hint = f"see {workspace.engine_log}, and run `taskplane orch-repair`"
    raise UserError("the engine does not answer", hint=hint, exit_code=1)


def signed(event: AnyEvent) -> AnyEvent:
    given = {field: redacted(os.environ.get(name, "")).strip() for field, name in _SIGNATURE.items()}
    signature = {field: text[:_SIGNATURE_LENGTH] for field, text in given.items() if text}
    return event.model_copy(update=signature) if isinstance(event, Signed) else event


def make_runtime_folder(workspace: Workspace) -> None:
    for repository in present_repositories(workspace).values():
        repository.exclude(_RUN_FILES)
    if workspace.definition and (around := top_level(workspace.root)):
        Repository(around).exclude(_RUN_FILES)
    workspace.runtime.mkdir(parents=True, exist_ok=True)
    workspace.runtime.chmod(0o700)  # Whoever reaches the socket can run commands as this user.
    if not (workspace.runtime / ".git").exists():  # `git clean -xfd` spares a repository.
        git(workspace.runtime, "init", "-q", "--template=")


def _connect(workspace: Workspace, connection: socket.socket) -> bool:
    """Whether an engine had to be started.

    A new engine inherits the lock and a socket with our connection waiting, so no second one can start
    and it cannot end before it has heard us.
    """
    with chdir(workspace.runtime):  # A socket's path has about 100 bytes, which a project's may exceed.
        lock = try_lock(workspace.engine_lock)
        if lock is None:
            connection.connect(SOCKET_NAME)
            return False
        with lock, socket.socket(socket.AF_UNIX) as listener, workspace.engine_log.open("ab") as log:
            check_room(workspace.runtime)
            lock.truncate(0)
            Path(SOCKET_NAME).unlink(missing_ok=True)
            listener.bind(SOCKET_NAME)
            listener.listen()
            connection.connect(SOCKET_NAME)
            subprocess.Popen(
                module_command("taskplane.daemon", str(workspace.root), str(listener.fileno())),
                cwd=workspace.root,
                env={name: value for name, value in os.environ.items() if name not in _SIGNATURE.values()},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(lock.fileno(), listener.fileno()),
                start_new_session=True,
            )
    return True

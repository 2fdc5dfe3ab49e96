"""Our sessions on a tmux server. Other projects share the server, so it is never ended."""

import os
import time
from collections.abc import Sequence

from libtmux import Server
from libtmux.exc import TmuxCommandNotFound

from taskplane.errors import UserError

USERS_OWN_SOCKET = "default"
_START_TRIES = 5


class Tmux:
    """Targets begin with `=`, because tmux would let `lane-1` mean `lane-10`."""

    def __init__(self, socket: str) -> None:
        self._socket = socket
        self._server = Server(
            socket_name=socket, config_file=None if socket == USERS_OWN_SOCKET else os.devnull
        )

    def start_session(self, name: str, argv: Sequence[str]) -> None:
        start = ["new-session", "-d", "-s", name, "-c", "/", "-x", "160", "-y", "50", "--", *argv]
        keep = [";", "set-option", "-t", f"={name}:", "destroy-unattached", "off"]
        for attempt in range(_START_TRIES):
            # A server that is exiting with its last session turns a start away.
            time.sleep(0.05 * attempt)
            code, lines = self._run(*start, *keep)
            if code == 0 and not lines:
                return
        raise UserError(f"tmux cannot start a session: {' '.join(lines)}", hint="run `taskplane doctor`")

    def has_session(self, name: str) -> bool:
        return self._run("has-session", "-t", f"={name}")[0] == 0

    def end_session(self, name: str) -> None:
        self._run("kill-session", "-t", f"={name}")

    def attach_argv(self, name: str) -> list[str]:
        """Inside this same server, attaching would nest it in itself, so the client switches."""
        inside = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        ours = self._run("display-message", "-p", "-t", f"={name}:", "#{socket_path}")[1]
        verb = "switch-client" if [inside] == ours else "attach-session"
        return ["tmux", "-L", self._socket, verb, "-t", f"={name}"]

    def _run(self, *arguments: str) -> tuple[int, list[str]]:
        try:
            done = self._server.cmd(*arguments)
        except TmuxCommandNotFound:
            return 127, ["tmux is not installed"]
        return done.returncode, done.stderr or done.stdout

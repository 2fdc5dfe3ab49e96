"""Our sessions on a tmux server. Other projects share the server, so it is never ended."""

import os
import time
from collections.abc import Sequence

from libtmux import Server
from libtmux.exc import TmuxCommandNotFound

from taskplane.hosts.tmux import session_options
from taskplane.hosts.tmux.session_options import TmuxCommand
from taskplane.util.errors import UserError

USERS_OWN_SOCKET = "default"
_START_TRIES = 5


class Tmux:
    """Targets begin with `=`, because tmux would let `lane-1` mean `lane-10`."""

    def __init__(self, socket: str) -> None:
        self.socket = socket

    def start_session(self, name: str, argv: Sequence[str], title: str) -> None:
        """It is guarded by the call that makes it, so that no key can get in between."""
        start = ["new-session", "-d", "-s", name, "-c", "/", "-x", "160", "-y", "50"]
        start += ["-P", "-F", session_options.PREFIXES, "--", *argv]
        for attempt in range(_START_TRIES):
            # A server that is exiting with its last session turns a start away.
            time.sleep(0.05 * attempt)
            started, lines = self.run(start, *session_options.guard(name, title))
            if started and lines and (prefixes := session_options.prefix_keys(lines[0])):
                self.run(*session_options.furnish(name, prefixes, mouse=self.socket != USERS_OWN_SOCKET))
                return
        raise UserError(f"tmux cannot start a session: {' '.join(lines)}", hint="run `taskplane doctor`")

    def has_session(self, name: str) -> bool:
        return self.run(["has-session", "-t", f"={name}"])[0]

    def end_session(self, name: str) -> None:
        if not self.run(["kill-session", "-t", f"={name}"], session_options.DROP_KEYS)[0]:
            self.run(session_options.DROP_KEYS)  # The session has ended by itself.

    def is_around_us(self, name: str) -> bool:
        """Whether this process is in a pane of the server that has the session."""
        inside = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        return [inside] == self.run(["display-message", "-p", "-t", f"={name}:", "#{socket_path}"])[1]

    def attach_argv(self, name: str, *then: TmuxCommand) -> list[str]:
        """Inside this same server, attaching would nest it in itself, so the client switches."""
        verb = "switch-client" if self.is_around_us(name) else "attach-session"
        return ["tmux", "-L", self.socket, *_arguments([verb, "-t", f"={name}"], *then)]

    def attach_from_outside(self, name: str) -> list[str]:
        """For a shell that may not know where this process has its sockets."""
        sockets = ["env", f"TMUX_TMPDIR={folder}"] if (folder := os.environ.get("TMUX_TMPDIR")) else []
        # With no `=`, which zsh would expand. A whole name wins over a longer one anyway.
        return [*sockets, "tmux", "-L", self.socket, "attach-session", "-t", name]

    def run(self, *commands: TmuxCommand) -> tuple[bool, list[str]]:
        """Whether all succeeded, and their output or else the complaint. A failure skips the rest."""

        config = None if self.socket == USERS_OWN_SOCKET else os.devnull
        try:
            done = Server(socket_name=self.socket, config_file=config).cmd(*_arguments(*commands))
        except TmuxCommandNotFound:
            return False, ["tmux is not installed"]
        return done.returncode == 0, done.stderr if done.returncode else done.stdout or done.stderr


def _arguments(*commands: TmuxCommand) -> list[str]:
    """tmux ends a command at any word that ends in `;`."""
    escaped = ([f"{word[:-1]}\\;" if word.endswith(";") else word for word in each] for each in commands)
    return [word for each in escaped for word in (";", *each)][1:]
